#include "proto/tls/hello.h"

#include "proto/common/cursor.h"

#define CLIENT_HELLO 1
#define HANDSHAKE_HEADER 4
#define MAJOR_VERSION 3
#define VERSION_AND_RANDOM 34
#define SERVER_NAME_EXTENSION 0
#define HOST_NAME 0

static struct slice read_name(struct slice extension)
{
    struct cursor cursor = {extension, false};

    cursor_take(&cursor, 2); /* the length of a list that has one entry */
    bool is_host = cursor_take_number(&cursor, 1) == HOST_NAME;
    struct slice name = cursor_take_vector(&cursor, 2);
    return is_host && !cursor.ran_out ? name : (struct slice){0};
}

bool hello_find_server_name(struct slice handshake, struct slice *name)
{
    struct cursor cursor = {handshake, false};

    *name = (struct slice){0};
    if (handshake.length <= HANDSHAKE_HEADER)
        return handshake.length && handshake.data[0] != CLIENT_HELLO;
    if (cursor_take_number(&cursor, 1) != CLIENT_HELLO || handshake.data[HANDSHAKE_HEADER] != MAJOR_VERSION)
        return true;
    struct slice body = cursor_take_vector(&cursor, 3);
    bool whole = !cursor.ran_out;

    cursor = (struct cursor){body, false};
    cursor_take(&cursor, VERSION_AND_RANDOM);
    cursor_take_vector(&cursor, 1); /* the session */
    cursor_take_vector(&cursor, 2); /* ciphers */
    cursor_take_vector(&cursor, 1); /* compression methods */
    cursor_take(&cursor, 2);        /* the length of the extensions */
    while (!cursor.ran_out) {
        size_t type = cursor_take_number(&cursor, 2);
        struct slice extension = cursor_take_vector(&cursor, 2);

        if (type == SERVER_NAME_EXTENSION && !cursor.ran_out) {
            *name = read_name(extension);
            return true;
        }
    }
    return whole;
}
