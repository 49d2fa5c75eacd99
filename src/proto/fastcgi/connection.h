#ifndef TALKMAP_PROTO_FASTCGI_CONNECTION_H
#define TALKMAP_PROTO_FASTCGI_CONNECTION_H

#include "base/macros.h"
#include "proto/common/framer.h"
#include "proto/common/pairing.h"

/* Of a request's parameters, and of a response's headers. */
#define FASTCGI_MAX_HEAD (64 * KIB)
#define FASTCGI_MAX_ERRORS (4 * KIB)

/* Its name is the URI, and its tag the HTTP status. */
struct fastcgi_exchange {
    struct exchange exchange;
    struct buffer head;  /* the response's, until it is whole */
    struct buffer lines; /* its headers and its error stream, as a sample shows them */
    uint32_t error_bytes;
    bool in_body;
    bool in_error_line;
};

struct fastcgi_connection {
    struct pairing pairing;
    struct framer framers[2];
    bool guessing[2]; /* where that direction's next record begins */
    /* The request whose parameters are being read. Its id is 0 if there is none. */
    uint16_t opening_id;
    uint64_t opening_ns;
    struct buffer parameters;
};

/* request.c. Adds the request whose parameters have ended, as far as they were read. */
void fastcgi_add_request(struct fastcgi_connection *connection, struct parse_context *context);

/* response.c */
void fastcgi_add_output(struct fastcgi_exchange *call, struct parse_context *context, struct slice bytes);
void fastcgi_add_errors(struct fastcgi_exchange *call, struct parse_context *context, struct slice bytes);
/* `end` is the body of the record that ends it. */
void fastcgi_end_response(struct fastcgi_exchange *call, struct parse_context *context, struct slice end);

#endif
