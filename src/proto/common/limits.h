#ifndef TALKMAP_PROTO_COMMON_LIMITS_H
#define TALKMAP_PROTO_COMMON_LIMITS_H

/* What the parsers other than HTTP/1's report through `counters_hit_limit`. */

#define LIMIT_PENDING_CALLS "pending_calls"      /* too many requests or streams wait on one connection */
#define LIMIT_UNPAIRED_CALLS "unpaired_calls"    /* a request whose response was lost, or can't be told */
#define LIMIT_UNREADABLE "unreadable_messages"   /* bytes that break the protocol, or a mode that isn't read */
#define LIMIT_UNNAMED_CALLS "unnamed_calls"      /* counted, but its endpoint or status is `unknown` */
#define LIMIT_STATEMENTS "prepared_statements"   /* a connection's table of them is full */
#define LIMIT_HTTP2_HEADERS "http2_header_bytes" /* a header block is too long to keep */

/* The endpoint, or the status, that could not be learned. */
#define UNKNOWN_NAME SLICE("unknown")

#endif
