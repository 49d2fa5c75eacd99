#ifndef TALKMAP_PROTO_MYSQL_COMPRESSION_H
#define TALKMAP_PROTO_MYSQL_COMPRESSION_H

#include "proto/common/framer.h"

/* Unwraps one direction of a compressed connection. Each frame is a zlib stream of its own, or is stored as it is. */

/* Three bytes of length, a sequence number, and three bytes of the length when inflated, which is 0 if stored. */
#define MYSQL_FRAME_HEADER_SIZE 7
#define MYSQL_INFLATE_ROOM 8192

/* Starts zeroed. It holds memory only within a frame. */
struct mysql_frames {
    struct z_stream_s *stream;
    struct framer framer;
    uint32_t plain_remaining;
};

/* Takes from `bytes` and gives the next `plain` bytes, which lie in `bytes` or in `room`. They are empty only once
 * `bytes` is used up. False if the frame is broken or the pool refuses. */
bool mysql_frames_next(struct mysql_frames *frames, struct pool *pool, struct slice *bytes,
                       char room[MYSQL_INFLATE_ROOM], struct slice *plain);

/* Makes the next byte the first of a frame, and gives back all memory. */
void mysql_frames_reset(struct mysql_frames *frames, struct pool *pool);

#endif
