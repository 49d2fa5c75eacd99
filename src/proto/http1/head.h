#ifndef TALKMAP_PROTO_HTTP1_HEAD_H
#define TALKMAP_PROTO_HTTP1_HEAD_H

#include <llhttp.h>

#include "proto/http1/start_line.h"

/* How the headers say that the body ends. The method and the status can overrule them. */
enum framing {
    FRAMING_UNSTATED, /* a request has no body; a response's runs to the close */
    FRAMING_LENGTH,
    FRAMING_CHUNKED,
    FRAMING_BROKEN, /* a length that is no number, or two that differ */
};

/* The slices point into the parsed bytes. */
struct head {
    struct start_line line;
    struct slice headers; /* without the empty line */
    enum framing framing;
    uint64_t body_length; /* 0 unless FRAMING_LENGTH */
    bool upgrade;         /* it has an Upgrade header */
    bool refused;         /* by llhttp, so it was read leniently */
};

/* Has llhttp read a head from the start of `bytes`, and returns its length; 0 if it is unfinished or refused. `parser`
 * is then ready for the body, and pauses behind each chunk's size and at the message's end. */
size_t head_parse(llhttp_t *parser, struct slice bytes, enum direction from, struct head *head);

/* Reads a head that is cut short, or that llhttp refuses and servers may not: an unknown method, odd bytes, bare line
 * feeds, a repeated length. `lines` has no empty line. False if it begins with no start line. */
bool head_parse_leniently(struct slice lines, enum direction from, struct head *head);
/* Makes `parser` ready for the body of such a head, as `head_parse` does. */
void head_prepare_body(llhttp_t *parser, const struct head *head);

/* Whether the header line that begins with these bytes is needed to find the body's end. */
bool head_line_is_framing(struct slice line);

#endif
