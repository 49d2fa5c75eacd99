#ifndef TALKMAP_PROTO_DNS_PROBE_H
#define TALKMAP_PROTO_DNS_PROBE_H

#include "talkmap/protocol.h"

/* On a stream, each message follows its length. */
#define DNS_PREFIX_SIZE 2

enum probe_result dns_probe(const struct probe_input *input);

#endif
