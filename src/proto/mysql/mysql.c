#include "proto/mysql/mysql.h"

static enum probe_result probe(const struct probe_input *input)
{
    (void)input;
    return PROBE_NO;
}

const struct protocol MYSQL_PROTOCOL = {.name = "mysql", .probe = probe};
