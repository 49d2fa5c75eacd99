#ifndef TALKMAP_PROTO_SOCKS_WIRE_H
#define TALKMAP_PROTO_SOCKS_WIRE_H

#include <stdint.h>

#include "proto/common/endpoint.h"

/* The messages of SOCKS 4 and 4a, of SOCKS 5 (RFC 1928), and of its login by password (RFC 1929). */

#define SOCKS_MAX_MESSAGE 520

enum socks_message {
    SOCKS_GREETING,
    SOCKS_CHOICE,
    SOCKS_LOGIN,
    SOCKS_VERDICT,
    SOCKS_REQUEST,
    SOCKS_REPLY,
    SOCKS4_REQUEST,
    SOCKS4_REPLY,
};

enum socks_command {
    SOCKS_CONNECT = 1,
    SOCKS_BIND = 2,
    SOCKS_ASSOCIATE = 3,
};

/* The length of the message that `bytes`, which is not empty, begins. If it is more than there is, it may still grow.
 * 0 if this is no such message. */
size_t socks_measure(enum socks_message kind, struct slice bytes);

/* Names a whole request of either version, such as `CONNECT example.org:443`. The result lies in `text`. */
struct slice socks_name_request(struct slice request, char text[ENDPOINT_MAX_LENGTH]);
/* Names the code of a reply of either version that is no success. */
struct slice socks_name_refusal(uint8_t code);

#endif
