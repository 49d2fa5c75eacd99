#ifndef TALKMAP_PROTO_POSTGRESQL_WIRE_H
#define TALKMAP_PROTO_POSTGRESQL_WIRE_H

#include "base/bytes.h"
#include "talkmap/protocol.h"

/* The shapes of PostgreSQL's messages, protocol 3.x. */

/* A type, and a length that counts itself. */
#define PG_HEADER_SIZE 5

enum pg_client_type {
    /* Opens a connection and has no type. Its length is short, so it begins with this byte. */
    PG_OPENING = 0,
    PG_BIND = 'B',
    PG_CLOSE = 'C',
    PG_DESCRIBE = 'D',
    PG_EXECUTE = 'E',
    PG_FUNCTION_CALL = 'F',
    PG_FLUSH = 'H',
    PG_PARSE = 'P',
    PG_QUERY = 'Q',
    PG_SYNC = 'S',
    PG_TERMINATE = 'X',
    PG_COPY_DONE = 'c', /* from either side */
    PG_COPY_DATA = 'd', /* from either side */
    PG_COPY_FAIL = 'f',
    PG_PASSWORD = 'p',
};

enum pg_server_type {
    PG_PARSE_COMPLETE = '1',
    PG_BIND_COMPLETE = '2',
    PG_CLOSE_COMPLETE = '3',
    PG_NOTIFICATION = 'A',
    PG_COMMAND_COMPLETE = 'C',
    PG_DATA_ROW = 'D',
    PG_ERROR = 'E',
    PG_COPY_IN = 'G',
    PG_COPY_OUT = 'H',
    PG_EMPTY_QUERY = 'I',
    PG_BACKEND_KEY = 'K',
    PG_NOTICE = 'N',
    PG_AUTHENTICATION = 'R',
    PG_PARAMETER_STATUS = 'S',
    PG_ROW_DESCRIPTION = 'T',
    PG_FUNCTION_RESULT = 'V',
    PG_COPY_BOTH = 'W',
    PG_READY = 'Z',
    PG_NO_DATA = 'n',
    PG_PORTAL_SUSPENDED = 's',
    PG_PARAMETER_DESCRIPTION = 't',
    PG_PROTOCOL_VERSION = 'v',
};

/* What an opening has in place of a version. */
enum pg_opening_code {
    PG_CANCEL_REQUEST = 80877102,
    PG_SSL_REQUEST = 80877103,
    PG_GSS_REQUEST = 80877104,
};

struct pg_message {
    struct slice body; /* its first bytes */
    uint64_t start_ns;
    uint32_t size; /* of the whole body */
    char type;
};

static inline size_t pg_header_size(char type)
{
    return PG_HEADER_SIZE - (type == PG_OPENING);
}

/* Takes a string and its NUL off `rest`. With no NUL it is false, and `string` is all that was left. */
static inline bool pg_take_string(struct slice *rest, struct slice *string)
{
    const char *end = rest->length ? memchr(rest->data, '\0', rest->length) : NULL;

    *string = end ? slice_head(*rest, (size_t)(end - rest->data)) : *rest;
    *rest = slice_skip(*rest, string->length + (end != NULL));
    return end != NULL;
}

bool pg_is_type(enum direction from, char type);
/* Sets the type and size from a whole header. False if `from` sends no such type, or none of that size. */
bool pg_read_header(enum direction from, const char *header, struct pg_message *message);
/* Whether the fields fit the type and the size, as far as `body` goes. */
bool pg_is_well_formed(enum direction from, const struct pg_message *message);

enum probe_result pg_probe(const struct probe_input *input);

#endif
