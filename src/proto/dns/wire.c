#include "proto/dns/wire.h"

#define MAX_LABEL 63
#define POINTER 0xc0
#define POINTER_MASK 0x3fff
#define MAX_POINTERS 32
#define QUESTION_TAIL 4
#define RECORD_TAIL 10

struct slice dns_next_label(const struct dns_name *name, size_t *at)
{
    if (*at >= name->length)
        return (struct slice){"", 0};
    struct slice label = {name->labels + *at + 1, (uint8_t)name->labels[*at]};

    *at += 1 + label.length;
    return label;
}

bool dns_read_name(struct slice bytes, size_t *at, struct dns_name *name)
{
    size_t pointers = 0;

    name->length = 0;
    for (size_t next = *at; next < bytes.length;) {
        size_t length = (uint8_t)bytes.data[next];

        if (length >= POINTER && next + 1 < bytes.length && pointers < MAX_POINTERS) {
            size_t target = read_big_16(bytes.data + next) & POINTER_MASK;

            if (target >= next || target < DNS_HEADER_SIZE)
                return false;
            if (!pointers++)
                *at = next + 2;
            next = target;
            continue;
        }
        if (!length) {
            *at = pointers ? *at : next + 1;
            return true;
        }
        if (length > MAX_LABEL || next + length >= bytes.length || name->length + 1 + length >= DNS_MAX_NAME)
            return false;
        name->labels[name->length++] = bytes.data[next++];
        for (; length; length--, next++) {
            char byte = bytes.data[next];
            name->labels[name->length++] = (char)(byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte);
        }
    }
    return false;
}

/* Follows no pointer, so walking a message takes time in proportion to its size. */
static bool skip_name(struct slice bytes, size_t *at)
{
    while (*at < bytes.length) {
        size_t length = (uint8_t)bytes.data[*at];

        *at += length >= POINTER ? 2 : 1 + length;
        if (!length || length > MAX_LABEL)
            return !length || length >= POINTER;
    }
    return false;
}

bool dns_read_message(struct dns_message *message, struct slice bytes)
{
    size_t at = DNS_HEADER_SIZE;

    if (bytes.length < DNS_HEADER_SIZE)
        return false;
    message->bytes = bytes;
    message->id = read_big_16(bytes.data);
    message->flags = read_big_16(bytes.data + 2);
    message->questions = read_big_16(bytes.data + 4);
    message->answers = read_big_16(bytes.data + 6);
    message->authorities = read_big_16(bytes.data + 8);
    message->additionals = read_big_16(bytes.data + 10);
    message->opcode = message->flags >> 11 & 0xf;
    message->name.length = message->type = message->class = 0;
    for (size_t index = 0; index < message->questions; index++, at += QUESTION_TAIL) {
        if (!(index ? skip_name(bytes, &at) : dns_read_name(bytes, &at, &message->name)) ||
            at + QUESTION_TAIL > bytes.length)
            return false;
        if (!index) {
            message->type = read_big_16(bytes.data + at);
            message->class = read_big_16(bytes.data + at + 2);
        }
    }
    message->records_at = at;
    return true;
}

bool dns_read_record(const struct dns_message *message, size_t *at, struct dns_record *record)
{
    struct slice bytes = message->bytes;

    record->name_at = *at;
    if (!skip_name(bytes, at) || *at + RECORD_TAIL > bytes.length)
        return false;
    record->type = read_big_16(bytes.data + *at);
    record->class = read_big_16(bytes.data + *at + 2);
    record->lifetime = read_big_32(bytes.data + *at + 4);
    record->data_at = *at + RECORD_TAIL;
    record->data = (struct slice){bytes.data + record->data_at, read_big_16(bytes.data + *at + 8)};
    *at = record->data_at + record->data.length;
    return *at <= bytes.length;
}

static size_t count_records(const struct dns_message *message)
{
    return (size_t)message->answers + message->authorities + message->additionals;
}

bool dns_is_whole(const struct dns_message *message)
{
    struct dns_record record;
    size_t at = message->records_at;

    for (size_t left = count_records(message); left; left--) {
        if (!dns_read_record(message, &at, &record))
            return false;
    }
    return at == message->bytes.length;
}

unsigned dns_response_code(const struct dns_message *message)
{
    unsigned code = message->flags & DNS_CODE_MASK;
    struct dns_record record;
    size_t at = message->records_at;

    for (size_t left = message->additionals ? count_records(message) : 0;
         left && dns_read_record(message, &at, &record); left--) {
        if (record.type == DNS_OPT && left <= message->additionals)
            return record.lifetime >> 24 << 4 | code;
    }
    return code;
}
