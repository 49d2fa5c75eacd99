#include "support/flight_recording.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/macros.h"
#include "recorder/jvm/jfr/chunk.h"

#define START 5000 /* in ticks */
#define EVENT(out, ...) put_event(out, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t))

enum {
    METADATA,
    CONSTANTS,
    LONG,
    BOOLEAN,
    STRING,
    SYMBOL,
    CLASS,
    METHOD,
    FRAME,
    TRACE,
    CPU,
    ALLOC,
    LOCK,
    PARK,
    TYPES
};
enum {
    SHOP = 1,
    CART,
    BYTES,
    MAIN,
    TOTAL
}; /* the keys of symbols, and of their classes and methods */
enum {
    WHOLE = 1,
    TRUNCATED
};

static const struct {
    const char *name;
    struct field {
        const char *name;
        unsigned type;
    } fields[5];
} DECLARED[TYPES] = {
    [LONG] = {.name = "long"},
    [BOOLEAN] = {.name = "boolean"},
    [STRING] = {.name = "java.lang.String"},
    [SYMBOL] = {"jdk.types.Symbol", {{"string", STRING}}},
    [CLASS] = {"java.lang.Class", {{"name", SYMBOL}}},
    [METHOD] = {"jdk.types.Method", {{"type", CLASS}, {"name", SYMBOL}}},
    [FRAME] = {"jdk.types.StackFrame", {{"method", METHOD}}},
    [TRACE] = {"jdk.types.StackTrace", {{"truncated", BOOLEAN}, {"frames", FRAME}}},
    [CPU] = {"jdk.ExecutionSample", {{"startTime", LONG}, {"stackTrace", TRACE}}},
    [ALLOC] = {"jdk.ObjectAllocationOutsideTLAB",
               {{"startTime", LONG}, {"stackTrace", TRACE}, {"objectClass", CLASS}, {"allocationSize", LONG}}},
    [LOCK] = {"jdk.JavaMonitorEnter",
              {{"startTime", LONG}, {"duration", LONG}, {"stackTrace", TRACE}, {"monitorClass", CLASS}}},
    [PARK] = {"jdk.ThreadPark",
              {{"startTime", LONG}, {"duration", LONG}, {"stackTrace", TRACE}, {"parkedClass", CLASS}}},
};

struct metadata {
    struct encoding strings;
    struct encoding elements;
    size_t string_count;
};

static void put_string(struct encoding *out, const char *text)
{
    encode_number(out, 3); /* UTF-8 */
    encode_text(out, text);
}

static void put_numbers(struct encoding *out, const uint64_t *numbers, size_t count)
{
    for (size_t index = 0; index < count; index++)
        encode_number(out, numbers[index]);
}

/* Its size counts itself, and is padded to two bytes. */
static void put_sized(struct encoding *out, struct encoding event)
{
    size_t size = event.length + 2;

    encode_bytes(out, (struct slice){(char[]){(char)(size | 0x80), (char)(size >> 7)}, 2});
    encode_bytes(out, encoding_slice(&event));
    free(event.data);
}

static void put_event(struct encoding *out, const uint64_t *numbers, size_t count)
{
    struct encoding event = {0};

    put_numbers(&event, numbers, count);
    put_sized(out, event);
}

static void list_string(struct metadata *metadata, const char *text)
{
    put_string(&metadata->strings, text);
    encode_number(&metadata->elements, metadata->string_count++);
}

static void put_element(struct metadata *metadata, const char *tag, const char *name, unsigned type, size_t children)
{
    bool is_field = !strcmp(tag, "field");
    bool is_constant = is_field && type >= SYMBOL && type != FRAME;
    char id[16];
    const char *attributes[] = {"name",
                                name,
                                is_field ? "class" : "id",
                                id,
                                "constantPool",
                                is_constant ? "true" : "false",
                                "dimension",
                                is_field && type == FRAME ? "1" : "0"};

    snprintf(id, sizeof id, "%u", type);
    list_string(metadata, tag);
    encode_number(&metadata->elements, ARRAY_LENGTH(attributes) / 2);
    for (size_t index = 0; index < ARRAY_LENGTH(attributes); index++)
        list_string(metadata, attributes[index]);
    encode_number(&metadata->elements, children);
}

static void put_metadata(struct encoding *out)
{
    struct metadata metadata = {0};
    struct encoding event = {0};

    put_element(&metadata, "root", "", 0, TYPES - LONG);
    for (unsigned type = LONG; type < TYPES; type++) {
        const struct field *fields = DECLARED[type].fields;
        size_t count = 0;
        while (fields[count].name)
            count++;
        put_element(&metadata, "class", DECLARED[type].name, type, count);
        for (size_t index = 0; index < count; index++)
            put_element(&metadata, "field", fields[index].name, fields[index].type, 0);
    }
    put_numbers(&event, (uint64_t[]){METADATA, 0, 0, 0, metadata.string_count}, 5);
    encode_bytes(&event, encoding_slice(&metadata.strings));
    encode_bytes(&event, encoding_slice(&metadata.elements));
    put_sized(out, event);
    free(metadata.strings.data);
    free(metadata.elements.data);
}

static void put_constants(struct encoding *out)
{
    static const char *const symbols[] = {[SHOP] = "Shop", "shop/Cart", "[B", "main", "total"};
    /* A pool is a type, a count, and that many keys, each with its fields. */
    static const uint64_t classes[] = {CLASS, 3, SHOP, SHOP, CART, CART, BYTES, BYTES};
    static const uint64_t methods[] = {METHOD, 2, MAIN, SHOP, MAIN, TOTAL, CART, TOTAL};
    static const uint64_t traces[] = {TRACE, 2, WHOLE, false, 2, TOTAL, MAIN, TRUNCATED, true, 1, TOTAL};
    struct encoding event = {0};

    put_numbers(&event, (uint64_t[]){CONSTANTS, 0, 0, 0, 0, 4, SYMBOL, TOTAL}, 8);
    for (size_t key = SHOP; key <= TOTAL; key++) {
        encode_number(&event, key);
        put_string(&event, symbols[key]);
    }
    put_numbers(&event, classes, ARRAY_LENGTH(classes));
    put_numbers(&event, methods, ARRAY_LENGTH(methods));
    put_numbers(&event, traces, ARRAY_LENGTH(traces));
    put_sized(out, event);
}

static void set_field(struct encoding *out, size_t offset, uint64_t value)
{
    for (size_t index = 0; index < 8; index++)
        out->data[offset + index] = (char)(value >> (56 - 8 * index));
}

struct encoding flight_recording_build(void)
{
    static const char header[JFR_HEADER_SIZE] = {'F', 'L', 'R', [5] = 2, [JFR_HEADER_SIZE - 1] = 1};
    struct encoding out = {0};

    encode_bytes(&out, (struct slice){header, sizeof header});
    for (uint64_t tick = START; tick < START + 3; tick++)
        EVENT(&out, CPU, tick, WHOLE);
    EVENT(&out, CPU, START, TRUNCATED);
    EVENT(&out, CPU, START, 0);
    EVENT(&out, CPU, START - 1000, WHOLE);
    EVENT(&out, ALLOC, START, WHOLE, BYTES, 4096);
    EVENT(&out, LOCK, START, 250, WHOLE, CART);
    EVENT(&out, PARK, START, 900, WHOLE, CART);
    put_constants(&out);
    set_field(&out, 24, out.length);
    put_metadata(&out);
    set_field(&out, 8, out.length);
    set_field(&out, 48, START);
    set_field(&out, 56, 1000);
    return out;
}
