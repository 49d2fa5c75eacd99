#include "proto/dns/dns.h"

static enum probe_result probe(const struct probe_input *input)
{
    (void)input;
    return PROBE_NO;
}

const struct protocol DNS_PROTOCOL = {.name = "dns", .probe = probe};
