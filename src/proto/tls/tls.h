#ifndef TALKMAP_PROTO_TLS_TLS_H
#define TALKMAP_PROTO_TLS_TLS_H

#include "talkmap/protocol.h"

/* Recognises TLS records and reads only the server name. Only a hello tells who sent it: any other record is
 * reported as PROBE_FROM_CLIENT, which is no evidence of its sender's role. */
extern const struct protocol TLS_PROTOCOL;

#endif
