#ifndef TALKMAP_PROTO_MEMCACHED_LINES_H
#define TALKMAP_PROTO_MEMCACHED_LINES_H

#include <stdint.h>

#include "talkmap/slice.h"

/* What a line of the text protocol says. Lines have no line end here. */

/* Commands of one kind have the same replies. */
enum command_kind {
    KIND_FETCH = 1 << 0,
    KIND_STORE = 1 << 1,
    KIND_DELETE = 1 << 2,
    KIND_COUNT = 1 << 3,
    KIND_TOUCH = 1 << 4,
    KIND_META_GET = 1 << 5,
    KIND_META_CHANGE = 1 << 6,
    KIND_META_OTHER = 1 << 7,
    KIND_ADMIN = 1 << 8,
    KIND_LEAVE = 1 << 9, /* the server closes the connection, unless it refuses */
    KIND_UNKNOWN = 1 << 10,
};

struct command_line {
    struct slice name; /* static; `unknown` if memcached has no such command */
    enum command_kind kind;
    uint32_t value_length; /* of what follows the line, with its line end; 0 if nothing does */
    uint32_t echo;         /* a hash of the flag that a meta reply will repeat; 0 for none */
    bool well_formed;
    bool no_reply;
    bool quiet;
};

struct reply_line {
    struct slice status;  /* static */
    unsigned kinds;       /* of the commands that it can answer */
    unsigned quiet_kinds; /* of those that can have it in spite of the flag `q` */
    uint32_t value_length;
    uint32_t echoes[2]; /* of its opaque token and its key */
    bool continues;     /* more lines of the reply follow */
    bool error;
};

struct command_line command_line_parse(struct slice line);
/* False if no reply has such a line. */
bool reply_line_parse(struct slice line, struct reply_line *reply);
/* Whether a command's line can begin with these bytes. */
bool command_line_may_begin(struct slice bytes);

#endif
