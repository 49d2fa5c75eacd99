#include "recorder/python/functions.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/macros.h"
#include "base/text.h"
#include "recorder/common/language.h"
#include "recorder/python/lines.h"

#define MAX_CHARACTERS 512
#define MAX_UTF8_BYTES 4
#define MAX_TABLE_BYTES (64 * KIB)

/* The same in every version. */
#define BYTES_HEADER 32
#define STRING_STATE 32
#define STATE_COMPACT 0x20
#define STATE_ASCII 0x40

struct line {
    struct line *next;
    struct profile_frame frame;
};

struct function {
    struct table_link link;
    uint64_t code;
    uint64_t stamp;
    struct profile_frame first; /* with the line of its `def` */
    struct slice table;
    struct line *lines;
    char bytes[];
};

struct instruction {
    struct table_link link;
    uint64_t code;
    uint64_t stamp;
    int64_t offset;
    const struct profile_frame *frame;
};

struct text {
    size_t length;
    char bytes[MAX_CHARACTERS * MAX_UTF8_BYTES];
};

bool python_functions_init(struct python_functions *functions, size_t *room)
{
    *functions = (struct python_functions){.room = room};
    return table_init(&functions->functions) && table_init(&functions->instructions);
}

void python_functions_destroy(struct python_functions *functions)
{
    for (struct table_link *link = table_next(&functions->functions, NULL), *next; link; link = next) {
        struct function *function = CONTAINER_OF(link, struct function, link);

        next = table_next(&functions->functions, link);
        for (struct line *later; function->lines; function->lines = later) {
            later = function->lines->next;
            free(function->lines);
        }
        free(function);
    }
    table_free_items(&functions->instructions);
    table_destroy(&functions->functions);
    table_destroy(&functions->instructions);
}

/* A str has 1, 2 or 4 bytes for each character, after a header that is longer unless they are all ASCII. */
static bool read_string(const struct python_walk *walk, uint64_t address, struct text *text)
{
    struct python_object header;
    uint8_t characters[MAX_CHARACTERS * sizeof(uint32_t)];

    if (!python_read(walk, address, &header, STRING_STATE + sizeof(uint64_t)))
        return false;
    uint64_t state = python_field(&header, STRING_STATE);
    size_t width = state >> 2 & 7;
    size_t count = MIN(python_field(&header, PYTHON_OBJECT_SIZE), MAX_CHARACTERS);
    size_t extra = state & STATE_ASCII ? 0 : walk->layout.minor < 12 ? 24 : 16;
    if (!(state & STATE_COMPACT) || (width != 1 && width != 2 && width != 4) ||
        !python_read(walk, address + walk->layout.string_header + extra, characters, count * width))
        return false;
    text->length = 0;
    for (size_t index = 0; index < count; index++) {
        uint32_t point = 0;

        memcpy(&point, characters + index * width, width);
        text->length += text_encode_utf8(point, text->bytes + text->length);
    }
    return true;
}

static struct slice keep(char **to, const struct text *text)
{
    struct slice kept = {memcpy(*to, text->bytes, text->length), text->length};

    *to += text->length;
    return kept;
}

static struct function *read_function(struct python_functions *functions, struct python_walk *walk,
                                      const struct python_frame *frame)
{
    const struct python_layout *layout = &walk->layout;
    const struct python_object *code = &walk->code_copy;
    struct text name;
    struct text file;

    if (!*functions->room || python_read_code(walk, frame->code) != frame->stamp ||
        !read_string(walk, python_field(code, layout->code_name), &name) ||
        !read_string(walk, python_field(code, layout->code_file), &file))
        return NULL;
    uint64_t table = python_field(code, layout->code_lines);
    uint64_t table_bytes = python_read_word(walk, table + PYTHON_OBJECT_SIZE);
    size_t kept_bytes = table_bytes <= MAX_TABLE_BYTES ? table_bytes : 0;
    struct function *function =
        language_allocate(functions->room, sizeof *function + name.length + file.length + kept_bytes);
    if (!function)
        return NULL;

    char *at = function->bytes;
    *function = (struct function){.code = frame->code, .stamp = frame->stamp};
    function->first.name = keep(&at, &name);
    function->first.file = keep(&at, &file);
    function->first.module = language_module(function->first.file);
    function->first.line = kept_bytes == table_bytes ? (uint32_t)python_field(code, layout->code_first_line) : 0;
    function->table = (struct slice){at, kept_bytes};
    /* The process runs on, and may have freed it meanwhile. */
    if (python_read(walk, table + BYTES_HEADER, at, kept_bytes) && python_read_code(walk, frame->code) == frame->stamp)
        return function;
    free(function);
    return NULL;
}

static struct function *find_function(struct python_functions *functions, struct python_walk *walk,
                                      const struct python_frame *frame, uint64_t hash)
{
    table_for_each_match (struct function, known, link, &functions->functions, hash) {
        if (known->code == frame->code && known->stamp == frame->stamp)
            return known;
    }
    struct function *function = read_function(functions, walk, frame);
    if (function)
        table_insert(&functions->functions, &function->link, hash);
    return function;
}

static const struct profile_frame *find_line(struct python_functions *functions, struct function *function,
                                             uint32_t number)
{
    struct line *line = function->lines;

    while (line && line->frame.line != number)
        line = line->next;
    if (!line && (line = language_allocate(functions->room, sizeof *line))) {
        *line = (struct line){function->lines, function->first};
        line->frame.line = number;
        function->lines = line;
    }
    return line ? &line->frame : NULL;
}

const struct profile_frame *python_functions_find(struct python_functions *functions, struct python_walk *walk,
                                                  const struct python_frame *frame)
{
    uint64_t function_hash = hash_word(hash_word(functions->functions.seed, frame->code), frame->stamp);
    uint64_t hash = hash_word(function_hash, (uint64_t)frame->offset);

    table_for_each_match (struct instruction, known, link, &functions->instructions, hash) {
        if (known->code == frame->code && known->stamp == frame->stamp && known->offset == frame->offset)
            return known->frame;
    }
    struct function *function = find_function(functions, walk, frame, function_hash);
    if (!function)
        return NULL;
    uint32_t number = python_line(walk->layout.minor, function->table, function->first.line, frame->offset);
    const struct profile_frame *named = find_line(functions, function, number);
    struct instruction *instruction = named ? language_allocate(functions->room, sizeof *instruction) : NULL;
    if (instruction) {
        *instruction =
            (struct instruction){.code = frame->code, .stamp = frame->stamp, .offset = frame->offset, .frame = named};
        table_insert(&functions->instructions, &instruction->link, hash);
    }
    return named;
}
