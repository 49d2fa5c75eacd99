#ifndef TALKMAP_PROTO_HTTP2_STREAMS_H
#define TALKMAP_PROTO_HTTP2_STREAMS_H

#include "proto/http2/stream.h"

#define HTTP2_MAX_STREAMS 8192

/* The streams of a connection whose requests were seen and whose responses have not ended. Frames of any other,
 * such as a pushed one or the first after an upgrade, change nothing. Starts zeroed. */
struct http2_streams {
    struct pairing pairing;
    uint32_t newest_id;
    bool losing; /* the server's last bytes were missed, and may answer a request that is still to be read */
};

static inline bool http2_streams_has(const struct http2_streams *streams, uint32_t id)
{
    return pairing_find(&streams->pairing, id, NULL, NULL);
}

/* `start_ns` is the time of the block's first byte. `ends` says that its sender has no more for this stream. */
void http2_streams_take_fields(struct http2_streams *streams, struct parse_context *context, enum direction from,
                               uint32_t id, const struct http2_fields *fields, uint64_t start_ns, bool ends);
void http2_streams_take_body(struct http2_streams *streams, struct parse_context *context, enum direction from,
                             uint32_t id, struct slice body, uint64_t missed, bool ends);
void http2_streams_reset(struct http2_streams *streams, struct parse_context *context, enum direction from, uint32_t id,
                         uint32_t code);
/* The server will answer no stream above `last_id`. */
void http2_streams_refuse(struct http2_streams *streams, struct parse_context *context, uint32_t last_id);

/* Some of the server's frames were missed, so any open stream may have been answered or ended. */
static inline void http2_streams_doubt(struct http2_streams *streams)
{
    pairing_doubt_waiting(&streams->pairing);
    streams->losing = true;
}

/* Some of this sender's frames were missed, so what follows in any open body doesn't continue what was kept. */
void http2_streams_break_bodies(struct http2_streams *streams, enum direction from);

#endif
