/* Finds the document in each kind of message. */
#include "proto/mongodb/wire.h"

#include "base/ascii.h"
#include "base/bytes.h"
#include "proto/common/cursor.h"

#define EMPTY_DOCUMENT 5
#define SECTION_BODY 0
#define SECTION_SEQUENCE 1

static uint32_t take_32(struct cursor *cursor)
{
    struct slice bytes = cursor_take(cursor, sizeof(uint32_t));

    return cursor->ran_out ? 0 : read_little_32(bytes.data);
}

static struct slice take_string(struct cursor *cursor)
{
    struct slice text = cursor_take(cursor, strnlen(cursor->rest.data, cursor->rest.length));

    cursor_take(cursor, 1);
    return cursor->ran_out ? SLICE("") : text;
}

/* Something that begins with a length that counts itself. It may be cut off. */
static struct slice take_sized(struct cursor *cursor)
{
    struct cursor ahead = *cursor;
    uint32_t length = take_32(&ahead);

    return cursor_take(cursor, MAX(length, sizeof length));
}

static bool open_document(struct slice bytes, bson_t *document)
{
    return bytes.length >= EMPTY_DOCUMENT && bson_init_static(document, (const uint8_t *)bytes.data, bytes.length);
}

bool wire_next_document(struct slice *sequence, bson_t *document)
{
    struct cursor cursor = {*sequence, false};
    struct slice bytes = take_sized(&cursor);

    *sequence = cursor.rest;
    return open_document(bytes, document);
}

static void end_document(uint8_t *bytes, size_t length)
{
    memcpy(bytes, &(uint32_t){BSON_UINT32_TO_LE((uint32_t)length + 1)}, sizeof(uint32_t));
    bytes[length] = 0;
}

/* libbson reads only whole documents, so one that is cut off is ended behind its last whole field. */
static void read_document(struct wire_message *message, struct slice bytes)
{
    size_t whole = sizeof(uint32_t);
    bson_iter_t field;

    message->is_whole = open_document(bytes, &message->document);
    if (message->is_whole)
        return;
    bytes = slice_head(bytes, MONGODB_HEAD);
    if (bytes.length > whole) {
        memcpy(message->repaired, bytes.data, bytes.length);
        end_document(message->repaired, bytes.length);
        for (bool valid = bson_iter_init_from_data(&field, message->repaired, bytes.length + 1);
             valid && bson_iter_next(&field) && field.next_off <= bytes.length;)
            whole = field.next_off;
        message->cut_key = take_string(&(struct cursor){slice_skip(bytes, whole + 1), false});
    }
    end_document(message->repaired, whole);
    bson_init_static(&message->document, message->repaired, whole + 1);
}

static struct slice read_sections(struct wire_message *message, struct cursor *cursor)
{
    struct slice body = SLICE("");

    while (cursor->rest.length > EMPTY_DOCUMENT) { /* a checksum may follow the last */
        uint64_t kind = cursor_take_number(cursor, 1);
        struct slice bytes = take_sized(cursor);
        struct cursor sequence = {slice_skip(bytes, sizeof(uint32_t)), false};

        if (kind == SECTION_BODY && !body.length) {
            body = bytes;
        } else if (kind == SECTION_SEQUENCE && !message->sequence_key.length) {
            message->sequence_key = take_string(&sequence);
            message->sequence = sequence.rest;
        }
    }
    return body;
}

/* The legacy messages name `database.collection`. */
static struct slice take_collection(struct cursor *cursor)
{
    struct slice name = take_string(cursor);

    return slice_skip(name, ascii_find(name, 0, ".") + 1);
}

void wire_read(struct wire_message *message, uint32_t opcode, struct slice head)
{
    struct cursor cursor = {head, false};
    struct slice document = SLICE("");

    if (opcode == OP_COMPRESSED) {
        opcode = take_32(&cursor);
        take_32(&cursor); /* the size */
        uint8_t method = (uint8_t)cursor_take_number(&cursor, 1);
        cursor.rest = wire_unpack(method, cursor.rest, message->plain, sizeof message->plain);
    }
    message->opcode = opcode;
    message->collection = message->cut_key = message->sequence_key = message->sequence = SLICE("");
    message->flags = take_32(&cursor);
    if (opcode == OP_MSG) {
        document = read_sections(message, &cursor);
    } else if (opcode == OP_REPLY) {
        cursor_take(&cursor, 16); /* the cursor, the position and the count */
        document = take_sized(&cursor);
    } else if (opcode != OP_KILL_CURSORS) {
        message->collection = take_collection(&cursor);
        cursor_take(&cursor, 8); /* a query's skip and limit */
        document = opcode == OP_QUERY ? take_sized(&cursor) : document;
    }
    read_document(message, document);
}
