#include "proto/kafka/walk.h"

#include "base/macros.h"

#define MAX_VARINT_BYTES 5
#define STRING_LENGTH_SIZE 2
#define OTHER_LENGTH_SIZE 4

void walk_begin(struct walk *walk, const struct api *api, const struct field *layout, uint16_t version)
{
    bool is_known = layout && version <= api->last_version;

    memset(walk, 0, offsetof(struct walk, text));
    walk->field = layout;
    walk->version = version;
    walk->flexible = is_known && version >= api->first_flexible;
    walk->stage = !is_known ? WALK_LOST : walk->flexible ? WALK_TAG_COUNT : WALK_FIELD;
}

/* A `size` of 0 is a varint. False if more bytes are needed. */
static bool read_number(struct walk *walk, struct slice *bytes, size_t size)
{
    while (bytes->length) {
        uint8_t byte = (uint8_t)bytes->data[0];
        uint64_t before = walk->read ? walk->number : 0;

        *bytes = slice_skip(*bytes, 1);
        walk->number = size ? before << 8 | byte : before | (uint64_t)(byte & 0x7f) << 7 * walk->read;
        walk->read++;
        if (size ? walk->read == size : !(byte & 0x80) || walk->read == MAX_VARINT_BYTES) {
            walk->read = 0;
            return true;
        }
    }
    return false;
}

/* Null counts as empty. */
static bool read_length(struct walk *walk, struct slice *bytes, size_t size)
{
    if (!read_number(walk, bytes, walk->flexible ? 0 : size))
        return false;
    if (walk->flexible)
        walk->number -= walk->number > 0;
    else if (walk->number >> (8 * size - 1))
        walk->number = 0;
    return true;
}

static const struct field *after(const struct field *field)
{
    for (int depth = 0;; field++) {
        depth += (field->kind == FIELD_ARRAY) - (field->kind == FIELD_END);
        if (!depth)
            return field + 1;
    }
}

/* These return false if more bytes are needed, and set `found` for a field that is reported. */

static bool pass_tags(struct walk *walk, struct slice *bytes)
{
    if (!read_number(walk, bytes, 0))
        return false;
    if (walk->stage == WALK_TAG) {
        walk->stage = WALK_TAG_SIZE;
        return true;
    }
    walk->skipped = walk->stage == WALK_TAG_SIZE ? walk->number : 0;
    walk->tags_left = walk->stage == WALK_TAG_SIZE ? walk->tags_left - 1 : (uint32_t)walk->number;
    walk->stage = walk->tags_left ? WALK_TAG : WALK_FIELD;
    return true;
}

static bool read_text(struct walk *walk, struct slice *bytes, enum field_kind *found)
{
    struct slice piece = slice_head(*bytes, (size_t)(walk->text_length - walk->read));

    memcpy(walk->text + walk->read, piece.data, piece.length);
    *bytes = slice_skip(*bytes, piece.length);
    walk->read += (uint8_t)piece.length;
    if (walk->read < walk->text_length)
        return false;
    walk->skipped = walk->number - walk->text_length;
    walk->read = 0;
    walk->stage = WALK_FIELD;
    *found = walk->field++->kind;
    return true;
}

static void end_element(struct walk *walk)
{
    struct walk_array *array = &walk->arrays[walk->depth - 1];

    walk->field = --array->left ? array->first : walk->field + 1;
    if (!array->left)
        walk->depth--;
    walk->stage = walk->flexible ? WALK_TAG_COUNT : WALK_FIELD;
}

static bool read_field(struct walk *walk, struct slice *bytes, enum field_kind *found)
{
    const struct field *field = walk->field;

    if (walk->version < field->first_version || walk->version > field->last_version) {
        walk->field = after(field);
        return true;
    }
    switch (field->kind) {
    case FIELD_STOP:
        walk->stage = WALK_DONE;
        return true;
    case FIELD_SKIP:
        walk->skipped = field->size;
        break;
    case FIELD_STRING:
    case FIELD_BYTES:
    case FIELD_NUMBERS:
        if (!read_length(walk, bytes, field->kind == FIELD_STRING ? STRING_LENGTH_SIZE : OTHER_LENGTH_SIZE))
            return false;
        walk->skipped = walk->number * MAX(field->size, 1U);
        break;
    case FIELD_ARRAY:
        if (!read_length(walk, bytes, OTHER_LENGTH_SIZE))
            return false;
        walk->field = (uint32_t)walk->number ? field + 1 : after(field);
        if ((uint32_t)walk->number)
            walk->arrays[walk->depth++] = (struct walk_array){field + 1, (uint32_t)walk->number};
        return true;
    case FIELD_END:
        end_element(walk);
        *found = FIELD_END;
        return true;
    case FIELD_TOPIC_ID:
    case FIELD_TOPIC:
    case FIELD_MESSAGE:
        if (field->size)
            walk->number = field->size;
        else if (!read_length(walk, bytes, STRING_LENGTH_SIZE))
            return false;
        walk->text_length = (uint8_t)MIN(walk->number, WALK_MAX_TEXT);
        walk->stage = WALK_TEXT;
        return true;
    default:
        if (!read_number(walk, bytes, field->size))
            return false;
        *found = field->kind;
    }
    walk->field++;
    return true;
}

enum field_kind walk_next(struct walk *walk, struct slice *bytes)
{
    enum field_kind found = FIELD_STOP;

    for (bool going = true; going && !found && walk->stage < WALK_DONE;) {
        size_t passed = MIN(walk->skipped, bytes->length);

        *bytes = slice_skip(*bytes, passed);
        walk->skipped -= passed;
        if (walk->skipped)
            break;
        going = walk->stage == WALK_FIELD  ? read_field(walk, bytes, &found)
                : walk->stage == WALK_TEXT ? read_text(walk, bytes, &found)
                                           : pass_tags(walk, bytes);
    }
    return found;
}

void walk_lose(struct walk *walk, uint64_t length)
{
    if (length <= walk->skipped)
        walk->skipped -= length;
    else if (walk->stage != WALK_DONE)
        walk->stage = WALK_LOST;
}
