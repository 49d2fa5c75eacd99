/* From an instruction that V8 has compiled to the functions that it came from. */
#include "recorder/node/code.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/macros.h"
#include "base/varint.h"
#include "recorder/common/foreign_memory.h"

#define WORD sizeof(uint64_t)
#define PAGE (4 * KIB)
#define MAX_CODE_BYTES MIB
#define MAX_CANDIDATES 64
#define MAX_TABLE_BYTES (256 * KIB)
#define MAX_NESTING 64
#define ARRAY_HEADER (2 * WORD)

/* V8 keeps instructions in a stream, whose header points to a Code object elsewhere, which points back. */
struct code {
    uint64_t stream;
    uint64_t pointer;
    uint64_t start;
    uint64_t data;
    uint64_t positions;
};

struct known_site {
    struct table_link link;
    uint64_t pc;
    struct code code;
    struct v8_site site;
};

struct inlining {
    uint64_t call_position;
    int32_t literal; /* the function that was called; -1 for the compiled one itself */
    int32_t padding;
};

static bool read_code(struct v8_heap *heap, uint64_t stream, uint64_t pointer, struct code *code)
{
    const struct v8_object object = v8_read(heap, pointer);
    size_t data = heap->layout.values[V8_CODE_DATA];

    for (size_t index = data + 2; v8_has_type(heap, &object, V8_TYPE_CODE) && index + 1 < V8_OBJECT_WORDS; index++) {
        if (object.words[index] == stream) {
            *code = (struct code){stream, pointer, object.words[index + 1], object.words[data], object.words[data + 1]};
            return true;
        }
    }
    return false;
}

/* Searches backwards for the nearest header. Instructions seldom look like its two pointers. */
static bool find_code(struct v8_heap *heap, uint64_t pc, struct code *code)
{
    uint64_t words[PAGE / WORD + 1];
    unsigned candidates = 0;

    for (uint64_t end = pc & ~(WORD - 1); pc - end < MAX_CODE_BYTES;) {
        uint64_t start = (end - 1) & ~(PAGE - 1);
        size_t size = end - start + WORD;
        if (foreign_memory_read(heap->pid, start, words, size).length != size)
            return false;
        for (size_t index = (end - start) / WORD; index--;) {
            if (!v8_is_pointer(words[index]) || !v8_is_pointer(words[index + 1]))
                continue;
            if (read_code(heap, start + index * WORD + 1, words[index + 1], code))
                return code->start <= pc;
            if (++candidates == MAX_CANDIDATES)
                return false;
        }
        end = start;
    }
    return false;
}

static uint64_t decode_signed(struct decoding *in)
{
    uint64_t number = decode_number(in);

    return number >> 1 ^ -(number & 1);
}

/* An entry is two differences: of the offset, which starts at -1 and whose sign marks a statement, and of the position.
 */
uint64_t v8_position_at(struct slice table, uint64_t offset)
{
    struct decoding in = {.rest = table};
    uint64_t position = 0;

    for (uint64_t at = 0; in.rest.length && (at += decode_number(&in) >> 1) <= offset + 1;)
        position += decode_signed(&in);
    return in.failed ? 0 : position;
}

static uint64_t read_position(struct v8_heap *heap, const struct code *code, uint64_t pc)
{
    size_t size = (uint32_t)v8_integer(v8_read(heap, code->positions).words[1]);
    char *table = size && size <= MAX_TABLE_BYTES ? malloc(size) : NULL;
    bool read = table && v8_read_bytes(heap, code->positions, ARRAY_HEADER, table, size);
    uint64_t position = read ? v8_position_at((struct slice){table, size}, pc - code->start) : 0;

    free(table);
    return position;
}

static const struct profile_frame *find_compiled(struct v8_functions *functions, const struct code *code)
{
    struct v8_heap *heap = &functions->heap;
    const struct v8_object data = v8_read(heap, code->data);

    if (v8_has_type(heap, &data, V8_TYPE_BYTECODE))
        return NULL;
    uint64_t shared = v8_read_element(heap, code->data, heap->layout.values[V8_DATA_SHARED]);
    const struct profile_frame *frame = v8_functions_find(functions, shared);
    /* Later versions wrap it. */
    return frame ? frame : v8_functions_find(functions, v8_read(heap, shared).words[1]);
}

static struct v8_site read_site(struct v8_functions *functions, const struct code *code, uint64_t pc)
{
    struct v8_heap *heap = &functions->heap;
    const struct profile_frame *compiled = find_compiled(functions, code);
    const struct profile_frame *chain[MAX_NESTING];
    struct v8_site site = {0};
    size_t depth = 0;

    if (!compiled)
        return site;
    uint64_t literals = v8_read_element(heap, code->data, heap->layout.values[V8_DATA_LITERALS]);
    uint64_t inlinings = v8_read_element(heap, code->data, heap->layout.values[V8_DATA_INLININGS]);
    size_t count = (uint32_t)v8_integer(v8_read(heap, inlinings).words[1]) / sizeof(struct inlining);
    struct inlining call = {.call_position = count ? read_position(heap, code, pc) : 0};
    /* A position holds the number of its inlining, from 1. */
    for (size_t number; (number = call.call_position >> 31 & UINT16_MAX); depth++) {
        if (depth == MAX_NESTING || number > count ||
            !v8_read_bytes(heap, inlinings, ARRAY_HEADER + (number - 1) * sizeof call, &call, sizeof call) ||
            !(chain[depth] =
                  call.literal < 0
                      ? compiled
                      : v8_functions_find(functions, v8_read_element(heap, literals, (uint32_t)call.literal)))) {
            depth = 0;
            break;
        }
    }
    for (size_t index = depth - MIN(depth, V8_MAX_INLINED); index < depth; index++)
        site.frames[site.count++] = chain[index];
    site.frames[site.count++] = compiled;
    return site;
}

/* V8 frees code, and puts other code in its place. */
static bool is_current(struct v8_heap *heap, const struct code *known)
{
    struct code code;

    return read_code(heap, known->stream, v8_read(heap, known->stream).words[1], &code) &&
           !memcmp(&code, known, sizeof code);
}

struct v8_site v8_site_find(struct v8_functions *functions, struct table *sites, uint64_t pc)
{
    uint64_t hash = hash_word(sites->seed, pc);
    struct known_site *known = NULL;
    struct code code;

    table_for_each_match (struct known_site, each, link, sites, hash)
        known = each->pc == pc ? each : known;
    if (known && is_current(&functions->heap, &known->code))
        return known->site;
    if (!find_code(&functions->heap, pc, &code))
        return (struct v8_site){0};
    const struct v8_site site = read_site(functions, &code, pc);
    if (!known && sites->count == V8_MAX_SITES)
        table_free_items(sites);
    if (!known && (known = malloc(sizeof *known)))
        table_insert(sites, &known->link, hash);
    if (known)
        *known = (struct known_site){known->link, pc, code, site};
    return site;
}
