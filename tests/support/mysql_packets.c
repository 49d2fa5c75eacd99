#include "support/mysql_packets.h"

#include <stdlib.h>

static void put(struct packets *packets, struct slice bytes)
{
    if (bytes.length > sizeof packets->data - packets->length)
        abort();
    memcpy(packets->data + packets->length, bytes.data, bytes.length);
    packets->length += bytes.length;
}

static void put_integer(struct packets *packets, uint32_t value, size_t size)
{
    for (size_t index = 0; index < size; index++)
        put(packets, (struct slice){&(char){(char)(value >> 8 * index)}, 1});
}

static void begin(struct packets *packets, size_t length)
{
    put_integer(packets, (uint32_t)length, 3);
    put_integer(packets, packets->sequence++, 1);
}

void packets_add(struct packets *packets, struct slice payload)
{
    begin(packets, payload.length);
    put(packets, payload);
}

void packets_command(struct packets *packets, uint8_t code, struct slice rest)
{
    packets->sequence = 0;
    begin(packets, 1 + rest.length);
    put_integer(packets, code, 1);
    put(packets, rest);
}

void packets_execute(struct packets *packets, uint32_t id, uint8_t flags)
{
    const struct slice parameter = SLICE("\1\0\0\0\0\1\xfe\0\7" MYSQL_PASSWORD);

    packets->sequence = 0;
    begin(packets, 6 + parameter.length);
    put_integer(packets, COM_STMT_EXECUTE, 1);
    put_integer(packets, id, 4);
    put_integer(packets, flags, 1);
    put(packets, parameter);
}

void packets_greeting(struct packets *packets, uint32_t capabilities)
{
    const struct slice before = SLICE("\n8.0.36\0\x2a\0\0\0abcdefgh\0");
    const struct slice after = SLICE("\x15\0\0\0\0\0\0\0\0\0\0ijklmnopqrst\0caching_sha2_password\0");

    packets->sequence = 0;
    begin(packets, before.length + 7 + after.length);
    put(packets, before);
    put_integer(packets, capabilities, 2);
    put(packets, SLICE("\xff\2\0"));
    put_integer(packets, capabilities >> 16, 2);
    put(packets, after);
}

void packets_login(struct packets *packets, uint32_t capabilities)
{
    const struct slice user = SLICE("shop\0\7" MYSQL_PASSWORD "orders\0mysql_clear_password\0");
    const char rest[MYSQL_LOGIN_FIXED_LENGTH - 4] = {0, 0, 0, 1, 45};

    packets->sequence = capabilities & MYSQL_CAN_TLS ? 2 : 1;
    begin(packets, MYSQL_LOGIN_FIXED_LENGTH + user.length);
    put_integer(packets, capabilities, 4);
    put(packets, (struct slice){rest, sizeof rest});
    put(packets, user);
}

void packets_ok(struct packets *packets, uint8_t affected, uint8_t status)
{
    packets_add(packets, (struct slice){(char[]){0, (char)affected, 0, (char)(status | 2), 0, 0, 0}, 7});
}

void packets_error(struct packets *packets, uint16_t number, const char *message)
{
    begin(packets, 9 + strlen(message));
    put_integer(packets, MYSQL_ERROR, 1);
    put_integer(packets, number, 2);
    put(packets, SLICE("#HY000"));
    put(packets, slice_of(message));
}

void packets_end(struct packets *packets, uint8_t status)
{
    const char payload[] = {(char)MYSQL_EOF, 0, 0, (char)(status | 2), 0, 0, 0};

    packets_add(packets, (struct slice){payload, packets->omits_eof ? 7 : 5});
}

void packets_definitions(struct packets *packets, size_t count)
{
    for (size_t index = 0; index < count; index++)
        packets_add(packets, SLICE("\003def\4shop\1t\1t\4name\4name\x0c\x21\0\xff\0\0\0\xfd\0\0\0\0\0"));
    if (count && !packets->omits_eof)
        packets_end(packets, 0);
}

void packets_rows(struct packets *packets, size_t count)
{
    packets_add(packets, SLICE("\2"));
    packets_definitions(packets, 2);
    /* An empty string and a NULL begin as an OK and as a request for a file do. */
    for (size_t index = 0; index < count; index++)
        packets_add(packets, index % 2 ? SLICE("\xfb\7" MYSQL_PASSWORD) : SLICE("\0\7" MYSQL_PASSWORD));
}

void packets_prepared(struct packets *packets, uint8_t id, uint8_t parameters, uint8_t columns)
{
    const char payload[12] = {0, (char)id, 0, 0, 0, (char)columns, 0, (char)parameters};

    packets_add(packets, (struct slice){payload, sizeof payload});
    packets_definitions(packets, parameters);
    packets_definitions(packets, columns);
}

enum parse_result packets_send(struct packets *packets, struct parser *parser, enum direction from)
{
    struct slice bytes = packets_bytes(packets);

    packets->length = 0;
    packets->sequence = 1;
    return parser_feed(parser, from, bytes);
}
