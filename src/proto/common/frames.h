#ifndef TALKMAP_PROTO_COMMON_FRAMES_H
#define TALKMAP_PROTO_COMMON_FRAMES_H

#include "proto/common/framer.h"
#include "talkmap/protocol.h"

/* Drives both framers of a protocol in which every message is a header and a body of the length that it states. After
 * a loss, bad bytes or a late start it guesses: the next frame is one that begins a segment and has a header that the
 * parser finds convincing. */

struct frame_shape {
    uint32_t length; /* of the body */
    uint32_t wanted; /* how much of its beginning `take` gets */
};

/* Each function gets the parser's state. The frame's header, length and time are in that direction's framer. */
struct frame_rules {
    size_t header_sizes[2];
    /* False if this is no header, or while `guessing` not surely one. Otherwise the frame begins. */
    bool (*begin)(void *state, struct parse_context *context, enum direction from, bool guessing,
                  struct frame_shape *shape);
    /* May be NULL. Gets all of the body, piece by piece. `data` is NULL for bytes that were lost. */
    void (*pass)(void *state, struct parse_context *context, enum direction from, struct slice piece);
    /* The frame has ended. A loss may have cut `head` short. */
    void (*take)(void *state, struct parse_context *context, enum direction from, struct slice head);
    /* Whole frames may have been missed. */
    void (*lose)(void *state, struct parse_context *context, enum direction from);
};

/* Starts zeroed, and must be the first member of the parser's state. */
struct frames {
    struct framer framers[2];
    uint32_t wanted[2];
    uint32_t segment_starts[2]; /* while guessing: a bit for each byte of the unfinished header that began a segment */
    bool placed[2];             /* it is known where the next frame begins */
    bool started;
};

void frames_feed(struct frames *frames, const struct frame_rules *rules, struct parse_context *context,
                 enum direction from, struct slice bytes);
/* PARSE_OK if the gap lay behind the wanted part of one body. */
enum parse_result frames_gap(struct frames *frames, const struct frame_rules *rules, struct parse_context *context,
                             enum direction from, uint64_t length);
/* Gives back the memory of the directions that are between frames, or with `all` of both. */
void frames_shrink(struct frames *frames, struct pool *pool, bool all);

#endif
