#include "proto/socks/wire.h"

#include <stdio.h>

#include "base/bytes.h"
#include "base/macros.h"
#include "talkmap/address.h"

#define SOCKS4_FIXED 8
#define ADDRESS_AT 4
#define MAX_METHODS 16 /* fewer are defined, so more is another protocol */

enum address_type {
    ADDRESS_IPV4 = 1,
    ADDRESS_NAME = 3,
    ADDRESS_IPV6 = 4,
};

/* The end of the text at `at`, which begins with its length. */
static size_t behind_counted(struct slice bytes, size_t at)
{
    return at + 1 + (at < bytes.length ? (uint8_t)bytes.data[at] : 0U);
}

/* The end of the text at `at`, which ends with a NUL. */
static size_t behind_terminated(struct slice bytes, size_t at)
{
    return at < bytes.length ? at + strnlen(bytes.data + at, bytes.length - at) + 1 : at + 1;
}

/* Version 4a says with the address 0.0.0.x that a name follows the user's. */
static bool has_name(struct slice request)
{
    return request.length >= SOCKS4_FIXED && read_big_32(request.data + ADDRESS_AT) - 1 < UINT8_MAX;
}

static size_t measure_addressed(struct slice bytes)
{
    if (bytes.length < ADDRESS_AT)
        return ADDRESS_AT;
    switch (bytes.data[ADDRESS_AT - 1]) {
    case ADDRESS_IPV4:
    case 0: /* some servers leave it out of a refusal */
        return ADDRESS_AT + 4 + 2;
    case ADDRESS_IPV6:
        return ADDRESS_AT + 16 + 2;
    case ADDRESS_NAME:
        return behind_counted(bytes, ADDRESS_AT) + 2;
    default:
        return 0;
    }
}

static size_t measure_version_4(struct slice bytes)
{
    size_t length = behind_terminated(bytes, SOCKS4_FIXED);

    if (bytes.length > 1 && bytes.data[1] != SOCKS_CONNECT && bytes.data[1] != SOCKS_BIND)
        return 0;
    length = has_name(bytes) ? behind_terminated(bytes, length) : length;
    return length <= SOCKS_MAX_MESSAGE ? length : 0;
}

size_t socks_measure(enum socks_message kind, struct slice bytes)
{
    char version = bytes.data[0];

    switch (kind) {
    case SOCKS_GREETING:
        return version == 5 && (bytes.length < 2 || (bytes.data[1] > 0 && bytes.data[1] <= MAX_METHODS))
                   ? behind_counted(bytes, 1)
                   : 0;
    case SOCKS_CHOICE:
        return version == 5 ? 2 : 0;
    case SOCKS_LOGIN:
        return version == 1 ? behind_counted(bytes, behind_counted(bytes, 1)) : 0;
    case SOCKS_VERDICT:
        return version == 1 || version == 5 ? 2 : 0;
    case SOCKS4_REQUEST:
        return version == 4 ? measure_version_4(bytes) : 0;
    case SOCKS4_REPLY:
        return version == 0 || version == 4 ? SOCKS4_FIXED : 0;
    default:
        return version == 5 ? measure_addressed(bytes) : 0;
    }
}

struct slice socks_name_request(struct slice request, char text[ENDPOINT_MAX_LENGTH])
{
    const char *bytes = request.data;
    bool old = bytes[0] == 4;
    uint16_t port = read_big_16(old ? bytes + 2 : bytes + request.length - 2);
    const char *command = bytes[1] == SOCKS_CONNECT ? "CONNECT" : bytes[1] == SOCKS_BIND ? "BIND" : "ASSOCIATE";
    char address_text[ADDRESS_TEXT_SIZE];
    int length;

    if (old ? has_name(request) : bytes[ADDRESS_AT - 1] == ADDRESS_NAME) {
        size_t start = old ? behind_terminated(request, SOCKS4_FIXED) : ADDRESS_AT + 1;
        length = snprintf(text, ENDPOINT_MAX_LENGTH, "%s %.*s:%u", command,
                          (int)(request.length - start - (old ? 1 : 2)), bytes + start, port);
    } else {
        struct address address = !old && bytes[ADDRESS_AT - 1] == ADDRESS_IPV6
                                     ? address_from_ipv6(bytes + ADDRESS_AT, port)
                                     : address_from_ipv4(bytes + ADDRESS_AT, port);
        length = snprintf(text, ENDPOINT_MAX_LENGTH, "%s %s", command, address_format(&address, true, address_text));
    }
    return (struct slice){text, MIN((size_t)length, ENDPOINT_MAX_LENGTH - 1)};
}

struct slice socks_name_refusal(uint8_t code)
{
    static const char *const names[] = {
        [2] = "NOT_ALLOWED", [3] = "NETWORK_UNREACHABLE", [4] = "HOST_UNREACHABLE", [5] = "REFUSED",
        [6] = "TTL_EXPIRED", [7] = "BAD_COMMAND",         [8] = "BAD_ADDRESS_TYPE", [91] = "REJECTED",
        [92] = "NO_IDENTD",  [93] = "WRONG_USER",
    };

    return slice_of(code < ARRAY_LENGTH(names) && names[code] ? names[code] : "FAILURE");
}
