#include "proto/redis/redis.h"

static enum probe_result probe(const struct probe_input *input)
{
    (void)input;
    return PROBE_NO;
}

const struct protocol REDIS_PROTOCOL = {.name = "redis", .probe = probe};
