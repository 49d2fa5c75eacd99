#ifndef TALKMAP_PROTO_REDIS_PROBE_H
#define TALKMAP_PROTO_REDIS_PROBE_H

#include "talkmap/protocol.h"

enum probe_result redis_probe(const struct probe_input *input);

#endif
