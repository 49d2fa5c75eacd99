#ifndef TALKMAP_PROTO_HTTP1_START_LINE_H
#define TALKMAP_PROTO_HTTP1_START_LINE_H

#include "talkmap/protocol.h"

/* Finds request and status lines where llhttp can't be used: among other bytes, and in a head that it refuses. */

#define START_LINE_MAX_METHOD 64
#define START_LINE_VERSION_LENGTH (sizeof "HTTP/1.1" - 1)
#define START_LINE_STATUS_PREFIX (sizeof "HTTP/1.1 200" - 1)

/* The slices point into the parsed bytes. A part that has not come yet is empty, or 0. */
struct start_line {
    struct slice method;
    struct slice target;
    struct slice version;
    int status;
    size_t length; /* with its line end */
};

enum start_line_result {
    START_LINE_BAD,
    START_LINE_PARTIAL,
    START_LINE_WHOLE,
};

enum start_line_result start_line_parse(struct slice bytes, enum direction from, struct start_line *line);

/* For bytes that may be from the middle of a message: false for what is more likely a piece of a method (`ET`) or a
 * method behind the end of a body (`abcGET`). */
bool start_line_method_is_credible(struct slice method);

enum probe_result start_line_probe(const struct probe_input *input);

/* Looks for `HTTP/1.x NNN` across any split. Starts zeroed. */
struct status_search {
    char seen[START_LINE_STATUS_PREFIX];
    uint8_t length;
    bool passed_over; /* set when a byte other than a line end proves to be no part of a match */
};

/* Takes bytes up to the end of the next match, which is then in `seen`, or takes them all and returns false. */
bool status_search_next(struct status_search *search, struct slice *bytes);

#endif
