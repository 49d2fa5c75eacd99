#include "proto/tls/hello.h"

#include <stdint.h>

#define CLIENT_HELLO 1
#define HANDSHAKE_HEADER 4
#define MAJOR_VERSION 3
#define VERSION_AND_RANDOM 34
#define SERVER_NAME_EXTENSION 0
#define HOST_NAME 0

struct cursor {
    struct slice rest;
    bool ran_out;
};

static struct slice take(struct cursor *cursor, size_t length)
{
    struct slice taken = slice_head(cursor->rest, length);

    cursor->ran_out |= taken.length < length;
    cursor->rest = slice_skip(cursor->rest, length);
    return taken;
}

static size_t take_number(struct cursor *cursor, size_t size)
{
    struct slice bytes = take(cursor, size);
    size_t number = 0;

    for (size_t index = 0; index < bytes.length; index++)
        number = number << 8 | (uint8_t)bytes.data[index];
    return number;
}

static struct slice take_vector(struct cursor *cursor, size_t length_size)
{
    return take(cursor, take_number(cursor, length_size));
}

static struct slice read_name(struct slice extension)
{
    struct cursor cursor = {extension, false};

    take(&cursor, 2); /* the length of a list that has one entry */
    bool is_host = take_number(&cursor, 1) == HOST_NAME;
    struct slice name = take_vector(&cursor, 2);
    return is_host && !cursor.ran_out ? name : (struct slice){0};
}

bool hello_find_server_name(struct slice handshake, struct slice *name)
{
    struct cursor cursor = {handshake, false};

    *name = (struct slice){0};
    if (handshake.length <= HANDSHAKE_HEADER)
        return handshake.length && handshake.data[0] != CLIENT_HELLO;
    if (take_number(&cursor, 1) != CLIENT_HELLO || handshake.data[HANDSHAKE_HEADER] != MAJOR_VERSION)
        return true;
    struct slice body = take_vector(&cursor, 3);
    bool whole = !cursor.ran_out;

    cursor = (struct cursor){body, false};
    take(&cursor, VERSION_AND_RANDOM);
    take_vector(&cursor, 1); /* the session */
    take_vector(&cursor, 2); /* ciphers */
    take_vector(&cursor, 1); /* compression methods */
    take(&cursor, 2);        /* the length of the extensions */
    while (!cursor.ran_out) {
        size_t type = take_number(&cursor, 2);
        struct slice extension = take_vector(&cursor, 2);

        if (type == SERVER_NAME_EXTENSION && !cursor.ran_out) {
            *name = read_name(extension);
            return true;
        }
    }
    return whole;
}
