#ifndef TALKMAP_PROTO_HTTP2_SEARCH_H
#define TALKMAP_PROTO_HTTP2_SEARCH_H

#include "proto/http2/frame.h"
#include "proto/http2/streams.h"

/* Tells frames from other bytes: to detect the protocol, and to find the place again after a loss. */

enum probe_result http2_probe(const struct probe_input *input);

/* What is known of the connection in which a frame is sought. */
struct http2_clues {
    const struct http2_streams *streams;
    enum direction from;
    uint32_t longest_frame; /* that this sender is known to be allowed */
};

/* If a frame begins somewhere in `bytes`, drops what is before it and returns true. Otherwise leaves only the end
 * in which one may yet turn out to begin, which is shorter than PROBE_MAX_BYTES. */
bool http2_search(const struct http2_clues *clues, struct slice *bytes);

#endif
