#include "recorder/node/functions.h"

#include "base/hash.h"
#include "base/macros.h"
#include "base/text.h"
#include "recorder/common/language.h"

#define WORD sizeof(uint64_t)
#define MAX_NAME_CHARACTERS 512
#define MAX_SOURCE_BLOCKS 16384 /* of V8_MAX_CHARACTERS each */

/* The same in every version, in words. */
#define SHARED_DATA 1
#define SCRIPT_SOURCE 1
#define SCRIPT_NAME 2
#define SCRIPT_FIRST_LINE 3
#define SCOPE_LOCAL_COUNT 3
#define SCOPE_MAX_LISTED_LOCALS 75 /* from here on, one hash table holds their names */

struct function {
    struct table_link link;
    uint64_t shared; /* another function may come to lie there, but not with the same next two */
    uint64_t name;
    uint64_t script;
    struct profile_frame frame;
    char bytes[];
};

/* How many lines end before each block of a script's text. It is read only as far as a function has been seen. */
struct source {
    struct table_link link;
    uint64_t string;
    uint32_t length;
    uint32_t counted;
    uint32_t lines[];
};

struct text {
    size_t length;
    char bytes[MAX_NAME_CHARACTERS * 4];
};

bool v8_functions_init(struct v8_functions *functions)
{
    return table_init(&functions->known) && table_init(&functions->sources);
}

void v8_functions_destroy(struct v8_functions *functions)
{
    table_free_items(&functions->known);
    table_free_items(&functions->sources);
    table_destroy(&functions->known);
    table_destroy(&functions->sources);
}

static bool read_text(struct v8_heap *heap, uint64_t string, struct text *text)
{
    uint16_t units[MAX_NAME_CHARACTERS];
    size_t count = v8_read_string(heap, string, 0, units, ARRAY_LENGTH(units));

    text->length = 0;
    for (size_t index = 0; index < count; index++) {
        uint32_t point = units[index];
        if (point >> 10 == 0x36 && index + 1 < count && units[index + 1] >> 10 == 0x37)
            point = 0x10000 + ((point & 0x3ff) << 10 | (units[++index] & 0x3ff));
        text->length += text_encode_utf8(point, text->bytes + text->length);
    }
    return count > 0;
}

/* Adds the line ends among the first `count` characters of a block. */
static bool count_lines(struct v8_heap *heap, uint64_t string, uint32_t block, size_t count, uint32_t *lines)
{
    uint16_t units[V8_MAX_CHARACTERS];

    if (v8_read_string(heap, string, block * V8_MAX_CHARACTERS, units, count) != count)
        return false;
    for (size_t index = 0; index < count; index++)
        *lines += units[index] == '\n';
    return true;
}

static struct source *find_source(struct v8_functions *functions, uint64_t string)
{
    uint32_t length = (uint32_t)(v8_read(&functions->heap, string).words[1] >> 32);
    uint64_t hash = hash_word(functions->sources.seed, string);
    size_t blocks = length / V8_MAX_CHARACTERS + 1;

    table_for_each_match (struct source, known, link, &functions->sources, hash) {
        if (known->string == string && known->length == length)
            return known;
    }
    struct source *source = blocks <= MAX_SOURCE_BLOCKS
                                ? language_allocate(functions->room, sizeof *source + blocks * sizeof *source->lines)
                                : NULL;
    if (source) {
        *source = (struct source){.string = string, .length = length};
        source->lines[0] = 0;
        table_insert(&functions->sources, &source->link, hash);
    }
    return source;
}

/* V8 lists a script's line ends only when it needs them itself. 0 if the text can't be read. */
static uint32_t find_line(struct v8_functions *functions, const struct v8_object *script, uint32_t position)
{
    uint64_t string = script->words[SCRIPT_SOURCE];
    struct source *source = find_source(functions, string);
    uint32_t block = position / V8_MAX_CHARACTERS;

    if (!source || position > source->length)
        return 0;
    for (; source->counted < block; source->counted++) {
        uint32_t *next = &source->lines[source->counted + 1];
        *next = next[-1];
        if (!count_lines(&functions->heap, string, source->counted, V8_MAX_CHARACTERS, next))
            return 0;
    }
    uint32_t line = source->lines[block] + 1 + (uint32_t)MAX(v8_integer(script->words[SCRIPT_FIRST_LINE]), 0);
    return count_lines(&functions->heap, string, block, position % V8_MAX_CHARACTERS, &line) ? line : 0;
}

/* After a scope's locals come its function's name and a number, then the name that V8 has inferred, which a script's
 * own scope lacks, and then where it starts. Later versions have the start before the locals. */
static uint32_t read_scope(struct v8_heap *heap, uint64_t pointer, const struct v8_object *scope, struct text *name)
{
    uint64_t locals = (uint32_t)v8_integer(scope->words[SCOPE_LOCAL_COUNT]);
    uint64_t first_local = 1 + (uint64_t)heap->layout.values[V8_SCOPE_LOCALS];
    uint64_t rest = first_local + locals + (locals < SCOPE_MAX_LISTED_LOCALS ? locals : 1);
    uint64_t words[4] = {0};

    v8_read_bytes(heap, pointer, rest * WORD, words, sizeof words);
    if (!read_text(heap, words[0], name))
        read_text(heap, words[2], name);
    if (first_local > SCOPE_LOCAL_COUNT + 1)
        return (uint32_t)v8_integer(scope->words[SCOPE_LOCAL_COUNT + 1]);
    return (uint32_t)v8_integer(words[v8_is_pointer(words[2]) ? 3 : 2]);
}

static struct function *read_function(struct v8_functions *functions, const struct function *key)
{
    struct v8_heap *heap = &functions->heap;
    const struct v8_object scope = v8_read(heap, key->name);
    const struct v8_object script = v8_read(heap, key->script);
    bool has_scope = v8_has_type(heap, &scope, V8_TYPE_SCOPE);
    bool has_script = v8_has_type(heap, &script, V8_TYPE_SCRIPT);
    struct text name;
    struct text file;
    uint32_t position = has_scope ? read_scope(heap, key->name, &scope, &name) : UINT32_MAX;

    if (!has_scope && !read_text(heap, key->name, &name))
        return NULL;
    read_text(heap, has_script ? script.words[SCRIPT_NAME] : 0, &file);
    struct function *function = language_allocate(functions->room, sizeof *function + name.length + file.length);
    if (!function)
        return NULL;
    *function = *key;
    struct profile_frame *frame = &function->frame;
    struct slice path = {memcpy(function->bytes + name.length, file.bytes, file.length), file.length};
    frame->name = name.length ? (struct slice){memcpy(function->bytes, name.bytes, name.length), name.length}
                              : SLICE("<anonymous>");
    frame->file = slice_starts_with(path, SLICE("file:///")) ? slice_skip(path, strlen("file://")) : path;
    frame->module = language_module(frame->file);
    frame->line = file.length ? find_line(functions, &script, position) : 0;
    return function;
}

const struct profile_frame *v8_functions_find(struct v8_functions *functions, uint64_t shared)
{
    struct v8_heap *heap = &functions->heap;
    const struct v8_object object = v8_read(heap, shared);
    const struct function key = {.shared = shared & ~UINT64_C(2), /* it may be a weak reference */
                                 .name = v8_field(heap, &object, V8_SHARED_NAME),
                                 .script = v8_field(heap, &object, V8_SHARED_SCRIPT)};
    uint64_t hash = hash_word(hash_word(functions->known.seed, key.shared), key.name);

    if (!v8_has_type(heap, &object, V8_TYPE_SHARED))
        return NULL;
    table_for_each_match (struct function, known, link, &functions->known, hash) {
        if (known->shared == key.shared && known->name == key.name && known->script == key.script)
            return &known->frame;
    }
    struct function *function = *functions->room ? read_function(functions, &key) : NULL;
    if (function)
        table_insert(&functions->known, &function->link, hash);
    return function ? &function->frame : NULL;
}

uint64_t v8_bytecode_of(struct v8_heap *heap, uint64_t shared)
{
    const struct v8_object function = v8_read(heap, shared);
    uint64_t pointer = v8_has_type(heap, &function, V8_TYPE_SHARED) ? function.words[SHARED_DATA] : 0;
    struct v8_object data = v8_read(heap, pointer);

    if (v8_has_type(heap, &data, V8_TYPE_CODE))
        data = v8_read(heap, pointer = v8_field(heap, &data, V8_CODE_DATA));
    /* With --interpreted-frames-native-stack, another object holds it. */
    if (!v8_has_type(heap, &data, V8_TYPE_BYTECODE))
        data = v8_read(heap, pointer = data.words[1]);
    return v8_has_type(heap, &data, V8_TYPE_BYTECODE) ? pointer : 0;
}
