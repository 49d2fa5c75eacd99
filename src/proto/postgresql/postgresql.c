#include "proto/postgresql/postgresql.h"

static enum probe_result probe(const struct probe_input *input)
{
    (void)input;
    return PROBE_NO;
}

const struct protocol POSTGRESQL_PROTOCOL = {.name = "postgresql", .probe = probe};
