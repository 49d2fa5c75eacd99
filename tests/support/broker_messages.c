#include "support/broker_messages.h"

#include <bson/bson.h>
#include <stdlib.h>

static char room[1 << 20];

static char *put_number(char *at, size_t size, uint64_t number)
{
    while (size--)
        *at++ = (char)(size < sizeof number ? number >> 8 * size : 0);
    return at;
}

static char *put_fields(char *at, const char *fields)
{
    for (size_t length; *(fields += strspn(fields, " ")); fields += length) {
        const char *value = fields + strcspn(fields, ":=") + 1;
        size_t size = strtoul(fields, NULL, 10);
        uint64_t number = (uint64_t)strtoll(value, NULL, 10);

        length = strcspn(fields, " ");
        size_t text = (size_t)(fields + length - value);
        if (value[-1] == '=')
            at = mempcpy(*fields == 'c' ? put_number(at, 1, text + 1) : put_number(at, size, text), value, text);
        else
            at = *fields == 'z' ? (char *)memset(at, 'z', number) + number : put_number(at, size, number);
    }
    return at;
}

static struct slice end_kafka(const char *end)
{
    put_number(room, 4, (uint64_t)(end - room - 4));
    return (struct slice){room, (size_t)(end - room)};
}

struct slice kafka_request(int key, int version, int id, const char *fields)
{
    char *at = put_number(put_number(put_number(room + 4, 2, (uint64_t)key), 2, (uint64_t)version), 4, (uint64_t)id);

    return end_kafka(put_fields(put_fields(at, "2=shop"), fields));
}

struct slice kafka_response(int id, const char *fields)
{
    return end_kafka(put_fields(put_number(room + 4, 4, (uint64_t)id), fields));
}

static struct slice end_amqp(int type, int channel, char *end)
{
    put_number(put_number(put_number(room, 1, (uint64_t)type), 2, (uint64_t)channel), 4, (uint64_t)(end - room - 7));
    *end++ = '\xce';
    return (struct slice){room, (size_t)(end - room)};
}

struct slice amqp_method(int channel, int class, int number, const char *fields)
{
    return end_amqp(1, channel, put_fields(put_number(room + 7, 4, (uint64_t)(class << 16 | number)), fields));
}

struct slice amqp_frame(int type, int channel, const char *fields)
{
    return end_amqp(type, channel, put_fields(room + 7, fields));
}

struct slice mongodb_legacy(int opcode, int id, int answers, struct slice before, const char *json)
{
    bson_t *document = json ? bson_new_from_json((const uint8_t *)json, -1, NULL) : NULL;
    char *end = mempcpy(room + 16, before.data, before.length);

    if (json && !document)
        abort();
    if (document)
        end = mempcpy(end, bson_get_data(document), document->len);
    bson_destroy(document);
    memcpy(room, (int32_t[]){(int32_t)(end - room), id, answers, opcode}, 16);
    return (struct slice){room, (size_t)(end - room)};
}

struct slice mongodb_message(int id, int answers, uint32_t flags, const char *json)
{
    return mongodb_legacy(2013, id, answers, (struct slice){(const char[]){(char)flags, 0, 0, 0, 0}, 5}, json);
}

struct slice message_copy(struct slice message)
{
    char *copy = malloc(message.length);

    if (!copy)
        abort();
    return (struct slice){memcpy(copy, message.data, message.length), message.length};
}
