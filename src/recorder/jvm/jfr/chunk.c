#include "recorder/jvm/jfr/chunk.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/bytes.h"

#define MAX_STRINGS 65536
#define MAX_TYPES 8192
#define MAX_FIELDS 65536
#define MAX_NESTING 8
/* Values refer to each other, so a small chunk could take any time. A real one needs a fraction of this. */
#define STEPS_PER_BYTE 256
#define MAX_STEPS (UINT64_C(1) << 30)

enum {
    METADATA_EVENT,
    CONSTANTS_EVENT
};

enum {
    STRING_NULL,
    STRING_EMPTY,
    STRING_CONSTANT,
    STRING_UTF8,
    STRING_UTF16,
    STRING_LATIN1
};

enum shape {
    SHAPE_RECORD,
    SHAPE_BYTE,
    SHAPE_NUMBER,
    SHAPE_FLOAT,
    SHAPE_DOUBLE,
    SHAPE_STRING,
};

struct jfr_type {
    uint64_t id;
    struct slice name;
    enum shape shape;
    size_t first_field;
    size_t field_count;
};

struct field {
    struct slice name;
    uint64_t type_id;
    const struct jfr_type *type;
    bool is_constant;
    bool is_array;
};

struct constant {
    uint64_t key;
    uint32_t type; /* an index */
    uint32_t offset;
};

struct jfr_chunk {
    struct slice bytes;
    size_t at;
    size_t next_event;
    uint64_t steps_left;
    const char *damage; /* once it is set, every read gives 0 */
    struct slice *strings;
    size_t string_count;
    struct jfr_type *types; /* by id */
    size_t type_count, type_capacity;
    struct field *fields;
    size_t field_count, field_capacity;
    struct constant *constants; /* by key */
    size_t constant_count, constant_capacity;
};

static uint64_t read_big_64(const char *bytes)
{
    return (uint64_t)read_big_32(bytes) << 32 | read_big_32(bytes + 4);
}

bool jfr_header_read(struct slice bytes, struct jfr_header *header)
{
    if (bytes.length < JFR_HEADER_SIZE || !slice_starts_with(bytes, SLICE("FLR\0\0\2")))
        return false;
    *header = (struct jfr_header){
        .size = read_big_64(bytes.data + 8),
        .metadata = read_big_64(bytes.data + 24),
        .start_ticks = read_big_64(bytes.data + 48),
        .ticks_per_second = read_big_64(bytes.data + 56),
        .finished = !bytes.data[64],
    };
    bool has_varints = bytes.data[67] & 1;
    return has_varints && header->metadata >= JFR_HEADER_SIZE && header->metadata < header->size &&
           header->ticks_per_second;
}

static bool fail(struct jfr_chunk *chunk, const char *damage)
{
    if (!chunk->damage)
        chunk->damage = damage;
    return false;
}

static bool step(struct jfr_chunk *chunk)
{
    if (!chunk->steps_left)
        return fail(chunk, "it takes too long to read");
    chunk->steps_left--;
    return !chunk->damage;
}

static struct slice read_bytes(struct jfr_chunk *chunk, uint64_t length)
{
    if (length > chunk->bytes.length - chunk->at)
        fail(chunk, "it is cut short");
    if (!step(chunk))
        return SLICE("");
    chunk->at += length;
    return (struct slice){chunk->bytes.data + chunk->at - length, length};
}

static uint8_t read_byte(struct jfr_chunk *chunk)
{
    return (uint8_t)*read_bytes(chunk, 1).data;
}

/* Unlike other varints, it ends at its ninth byte, which gives all 8 bits. */
static uint64_t read_number(struct jfr_chunk *chunk)
{
    uint64_t number = 0;

    for (unsigned shift = 0; shift < 56; shift += 7) {
        uint8_t byte = read_byte(chunk);
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
    return number | (uint64_t)read_byte(chunk) << 56;
}

static void skip_numbers(struct jfr_chunk *chunk, uint64_t count)
{
    for (; count && !chunk->damage; count--)
        read_number(chunk);
}

/* The JDK writes the names of types and fields in UTF-16, a varint for each unit. For ASCII that is a byte each. */
static struct slice read_string(struct jfr_chunk *chunk)
{
    uint8_t encoding = read_byte(chunk);
    uint64_t length = encoding > STRING_EMPTY ? read_number(chunk) : 0;
    size_t start = chunk->at;

    if (encoding == STRING_UTF8 || encoding == STRING_LATIN1)
        return read_bytes(chunk, length);
    if (encoding > STRING_LATIN1)
        fail(chunk, "a string has an unknown encoding");
    if (encoding != STRING_UTF16)
        return SLICE("");
    skip_numbers(chunk, length);
    return chunk->at - start == length ? (struct slice){chunk->bytes.data + start, length} : SLICE("");
}

static struct slice read_listed_string(struct jfr_chunk *chunk)
{
    uint64_t index = read_number(chunk);

    if (index < chunk->string_count)
        return chunk->strings[index];
    fail(chunk, "its metadata lacks a string");
    return SLICE("");
}

static uint64_t parse_id(struct slice digits)
{
    uint64_t id = 0;

    for (size_t at = 0; at < MIN(digits.length, 20); at++)
        id = id * 10 + (uint8_t)(digits.data[at] - '0');
    return id;
}

static enum shape shape_of(struct slice name)
{
    static const struct {
        const char *name;
        enum shape shape;
    } primitives[] = {{"boolean", SHAPE_BYTE}, {"byte", SHAPE_BYTE},     {"char", SHAPE_NUMBER},
                      {"short", SHAPE_NUMBER}, {"int", SHAPE_NUMBER},    {"long", SHAPE_NUMBER},
                      {"float", SHAPE_FLOAT},  {"double", SHAPE_DOUBLE}, {"java.lang.String", SHAPE_STRING}};

    for (size_t index = 0; index < ARRAY_LENGTH(primitives); index++) {
        if (slice_equals(name, slice_of(primitives[index].name)))
            return primitives[index].shape;
    }
    return SHAPE_RECORD;
}

/* Makes room for one more item. */
static bool reserve(struct jfr_chunk *chunk, void *array, size_t *capacity, size_t count, size_t size, size_t most)
{
    if (count == most)
        return fail(chunk, "it has too many types or constants");
    return array_reserve(array, capacity, count + 1, size) || fail(chunk, "out of memory");
}

/* A class's attributes are among a field's, so this serves for both. */
static struct field read_attributes(struct jfr_chunk *chunk)
{
    struct field field = {0};

    for (uint64_t count = read_number(chunk); count && !chunk->damage; count--) {
        struct slice key = read_listed_string(chunk);
        struct slice value = read_listed_string(chunk);
        if (slice_equals(key, SLICE("name")))
            field.name = value;
        else if (slice_equals(key, SLICE("id")) || slice_equals(key, SLICE("class")))
            field.type_id = parse_id(value);
        else if (slice_equals(key, SLICE("constantPool")))
            field.is_constant = slice_equals(value, SLICE("true"));
        else if (slice_equals(key, SLICE("dimension")))
            field.is_array = slice_equals(value, SLICE("1"));
    }
    return field;
}

// NOLINTNEXTLINE(misc-no-recursion): to MAX_NESTING
static void read_element(struct jfr_chunk *chunk, unsigned depth)
{
    struct slice tag = read_listed_string(chunk);
    struct field read = read_attributes(chunk);

    if (depth == MAX_NESTING)
        fail(chunk, "its metadata is nested too deeply");
    if (slice_equals(tag, SLICE("class")) &&
        reserve(chunk, &chunk->types, &chunk->type_capacity, chunk->type_count, sizeof *chunk->types, MAX_TYPES)) {
        chunk->types[chunk->type_count++] =
            (struct jfr_type){read.type_id, read.name, shape_of(read.name), chunk->field_count, 0};
    } else if (slice_equals(tag, SLICE("field")) && chunk->type_count &&
               reserve(chunk, &chunk->fields, &chunk->field_capacity, chunk->field_count, sizeof read, MAX_FIELDS)) {
        chunk->fields[chunk->field_count++] = read;
        chunk->types[chunk->type_count - 1].field_count++;
    }
    for (uint64_t children = read_number(chunk); children && !chunk->damage; children--)
        read_element(chunk, depth + 1);
}

static int compare_types(const void *one, const void *other)
{
    return COMPARE(((const struct jfr_type *)one)->id, ((const struct jfr_type *)other)->id);
}

static const struct jfr_type *find_type(const struct jfr_chunk *chunk, uint64_t id)
{
    size_t index = array_count_below(chunk->types, chunk->type_count, sizeof *chunk->types, id);

    return index < chunk->type_count && chunk->types[index].id == id ? &chunk->types[index] : NULL;
}

static bool read_metadata(struct jfr_chunk *chunk, size_t offset)
{
    chunk->at = offset;
    skip_numbers(chunk, 5); /* size, type, start, duration and id */
    uint64_t count = read_number(chunk);
    if (!count || count > MAX_STRINGS)
        return fail(chunk, "its metadata has no strings, or too many");
    chunk->strings = calloc(count, sizeof *chunk->strings);
    if (!chunk->strings)
        return fail(chunk, "out of memory");
    while (chunk->string_count < count)
        chunk->strings[chunk->string_count++] = read_string(chunk);
    read_element(chunk, 0);
    if (!chunk->type_count)
        return fail(chunk, "its metadata has no types");
    qsort(chunk->types, chunk->type_count, sizeof *chunk->types, compare_types);
    for (size_t index = 0; index < chunk->field_count; index++)
        chunk->fields[index].type = find_type(chunk, chunk->fields[index].type_id);
    return !chunk->damage;
}

static void skip_field(struct jfr_chunk *chunk, const struct field *field, unsigned depth);

// NOLINTNEXTLINE(misc-no-recursion): to MAX_NESTING
static void skip_value(struct jfr_chunk *chunk, const struct jfr_type *type, unsigned depth)
{
    if (!type || depth == MAX_NESTING) {
        fail(chunk, "a type is unknown, or contains itself");
    } else if (type->shape == SHAPE_RECORD) {
        for (size_t index = 0; step(chunk) && index < type->field_count; index++)
            skip_field(chunk, &chunk->fields[type->first_field + index], depth + 1);
    } else if (type->shape == SHAPE_STRING) {
        read_string(chunk);
    } else if (type->shape == SHAPE_NUMBER) {
        read_number(chunk);
    } else {
        read_bytes(chunk, type->shape == SHAPE_BYTE ? 1 : type->shape == SHAPE_FLOAT ? 4 : 8);
    }
}

// NOLINTNEXTLINE(misc-no-recursion): to MAX_NESTING
static void skip_field(struct jfr_chunk *chunk, const struct field *field, unsigned depth)
{
    uint64_t count = field->is_array ? read_number(chunk) : 1;

    if (field->is_constant)
        skip_numbers(chunk, count);
    for (; !field->is_constant && count && !chunk->damage; count--)
        skip_value(chunk, field->type, depth);
}

/* Leaves `at` after the event's type. */
static bool begin_event(struct jfr_chunk *chunk, uint64_t *type_id)
{
    size_t start = chunk->next_event;

    if (start == chunk->bytes.length)
        return false;
    chunk->at = start;
    uint64_t size = read_number(chunk);
    *type_id = read_number(chunk);
    if (chunk->damage || size < chunk->at - start || size > chunk->bytes.length - start)
        return fail(chunk, "an event has a wrong size");
    chunk->next_event += size;
    return true;
}

static void read_pool(struct jfr_chunk *chunk)
{
    const struct jfr_type *type = find_type(chunk, read_number(chunk));

    for (uint64_t count = read_number(chunk); count && !chunk->damage; count--) {
        uint64_t key = read_number(chunk);
        uint32_t offset = (uint32_t)chunk->at;
        skip_value(chunk, type, 0);
        if (type && reserve(chunk, &chunk->constants, &chunk->constant_capacity, chunk->constant_count,
                            sizeof *chunk->constants, JFR_MAX_CONSTANTS))
            chunk->constants[chunk->constant_count++] = (struct constant){key, (uint32_t)(type - chunk->types), offset};
    }
}

static int compare_constants(const void *one, const void *other)
{
    const struct constant *first = one;
    const struct constant *second = other;

    return first->key != second->key ? COMPARE(first->key, second->key) : COMPARE(first->type, second->type);
}

static bool read_constants(struct jfr_chunk *chunk)
{
    uint64_t type_id;

    for (chunk->next_event = JFR_HEADER_SIZE; begin_event(chunk, &type_id);) {
        if (type_id != CONSTANTS_EVENT)
            continue;
        skip_numbers(chunk, 3); /* start, duration, and the way to the previous one */
        read_byte(chunk);
        for (uint64_t pools = read_number(chunk); pools && !chunk->damage; pools--)
            read_pool(chunk);
    }
    if (chunk->constant_count)
        qsort(chunk->constants, chunk->constant_count, sizeof *chunk->constants, compare_constants);
    chunk->next_event = JFR_HEADER_SIZE;
    return !chunk->damage;
}

struct jfr_chunk *jfr_chunk_open(struct slice bytes, struct error *error)
{
    struct jfr_header header;

    if (!jfr_header_read(bytes, &header))
        return error_null(error, "the flight recording is unfinished, or of an unknown version");
    if (header.size > MIN(bytes.length, JFR_MAX_CHUNK_BYTES))
        return error_null(error, "a chunk of the flight recording is unfinished, or larger than %zu MiB",
                          JFR_MAX_CHUNK_BYTES / MIB);
    struct jfr_chunk *chunk = calloc(1, sizeof *chunk);
    if (!chunk)
        return error_null(error, "out of memory");
    chunk->bytes = slice_head(bytes, header.size);
    chunk->steps_left = MIN(header.size * STEPS_PER_BYTE, MAX_STEPS);
    if (read_metadata(chunk, header.metadata) && read_constants(chunk))
        return chunk;
    jfr_chunk_close(chunk, error);
    return NULL;
}

bool jfr_chunk_close(struct jfr_chunk *chunk, struct error *error)
{
    const char *damage = chunk->damage;

    free(chunk->strings);
    free(chunk->types);
    free(chunk->fields);
    free(chunk->constants);
    free(chunk);
    return !damage || error_set(error, "the flight recording can't be read: %s", damage);
}

bool jfr_next_event(struct jfr_chunk *chunk, struct jfr_value *event)
{
    uint64_t type_id;

    while (begin_event(chunk, &type_id)) {
        *event = (struct jfr_value){find_type(chunk, type_id), (uint32_t)chunk->at, 0};
        if (type_id > CONSTANTS_EVENT && event->type)
            return true;
    }
    return false;
}

struct slice jfr_type_name(struct jfr_value value)
{
    return value.type ? value.type->name : SLICE("");
}

static struct jfr_value read_reference(struct jfr_chunk *chunk, const struct jfr_type *type)
{
    const struct constant wanted = {read_number(chunk), (uint32_t)(type - chunk->types), 0};
    const struct constant *found = NULL;

    if (chunk->constant_count)
        found = bsearch(&wanted, chunk->constants, chunk->constant_count, sizeof wanted, compare_constants);
    return found ? (struct jfr_value){type, found->offset, 0} : (struct jfr_value){0};
}

static struct jfr_value read_field(struct jfr_chunk *chunk, const struct field *field)
{
    if (!field->type || (field->is_constant && field->is_array))
        return (struct jfr_value){0};
    if (field->is_constant)
        return read_reference(chunk, field->type);
    uint64_t items = field->is_array ? read_number(chunk) : 0;
    return (struct jfr_value){field->type, (uint32_t)chunk->at, (uint32_t)MIN(items, UINT32_MAX)};
}

struct jfr_value jfr_field(struct jfr_chunk *chunk, struct jfr_value value, const char *name)
{
    const struct slice wanted = slice_of(name);

    chunk->at = value.offset;
    for (size_t index = 0; value.type && index < value.type->field_count && !chunk->damage; index++) {
        const struct field *field = &chunk->fields[value.type->first_field + index];
        if (slice_equals(field->name, wanted))
            return read_field(chunk, field);
        skip_field(chunk, field, 0);
    }
    return (struct jfr_value){0};
}

struct jfr_value jfr_next_item(struct jfr_chunk *chunk, struct jfr_value *array)
{
    const struct jfr_value item = {array->type, array->offset, 0};

    if (!array->items)
        return (struct jfr_value){0};
    chunk->at = array->offset;
    skip_value(chunk, array->type, 0);
    array->offset = (uint32_t)chunk->at;
    array->items = chunk->damage ? 0 : array->items - 1;
    return item;
}

uint64_t jfr_number(struct jfr_chunk *chunk, struct jfr_value value)
{
    chunk->at = value.offset;
    if (value.type && value.type->shape == SHAPE_BYTE)
        return read_byte(chunk);
    return value.type && value.type->shape == SHAPE_NUMBER ? read_number(chunk) : 0;
}

struct slice jfr_text(struct jfr_chunk *chunk, struct jfr_value value)
{
    chunk->at = value.offset;
    if (value.type && value.type->field_count == 1)
        value = read_field(chunk, &chunk->fields[value.type->first_field]);
    chunk->at = value.offset;
    return value.type && value.type->shape == SHAPE_STRING ? read_string(chunk) : SLICE("");
}
