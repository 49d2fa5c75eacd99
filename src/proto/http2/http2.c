#include "proto/http2/http2.h"

static enum probe_result probe(const struct probe_input *input)
{
    (void)input;
    return PROBE_NO;
}

const struct protocol HTTP2_PROTOCOL = {.name = "http2", .probe = probe};
