/* The input is the memory of a CPython, two bytes to a word: a small number, or a pointer into that memory. The first
 * two choose the version. A version that publishes its offsets has them at the start. */
#include <stdlib.h>
#include <unistd.h>

#include "base/macros.h"
#include "recorder/python/functions.h"
#include "recorder/python/layout.h"
#include "recorder/python/lines.h"
#include "recorder/python/merge.h"

#define WORDS 512
#define NATIVE_FRAMES 8

static uint64_t memory[WORDS];
static struct python_walk walk;
static struct python_merge merge;

static void name_and_merge(size_t room)
{
    struct python_functions functions;
    uint64_t places[NATIVE_FRAMES];
    bool whole;

    python_functions_init(&functions, &room);
    for (size_t index = 0; index < walk.stack.count; index++)
        merge.python_places[index] = (uintptr_t)python_functions_find(&functions, &walk, &walk.stack.frames[index]);
    merge.python = &walk.stack;
    merge.anchored = walk.layout.minor >= 10;
    merge.native_count = NATIVE_FRAMES;
    merge.native_whole = memory[WORDS - 1] & 1;
    for (size_t index = 0; index < NATIVE_FRAMES; index++) {
        merge.positions[index].sp = memory[WORDS - 1 - index];
        merge.roles[index] = (enum python_role)(memory[index] % 4);
    }
    if (python_merge(&merge, places, ARRAY_LENGTH(places), &whole) > ARRAY_LENGTH(places))
        abort();
    python_functions_destroy(&functions);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error error;

    if (size < 4)
        return 0;
    for (size_t index = 0; index < WORDS; index++) {
        const uint8_t *pair = data + 2 + index * 2 % (size - 3);
        unsigned value = (unsigned)(pair[0] | pair[1] << 8);

        memory[index] = value & 0x8000 ? (uintptr_t)&memory[value % WORDS] : value;
    }
    unsigned minor = 8u + data[0] % 8;
    struct python_build build = {
        .version = 0x030000f0 | minor << 16, .runtime = (uintptr_t)memory, .code_type = memory[1]};
    for (size_t index = 0; index < PYTHON_PUBLISHED_WORDS; index++)
        build.published[index] = memory[index] & 0x1ff;
    memcpy(build.published, "xdebugpy", sizeof *build.published);
    build.published[2] = 0;

    python_line(minor, (struct slice){(const char *)data, size}, 1, data[1] * 4 - 2);
    if (!python_layout_choose(&build, &walk.layout, &error))
        return 0;
    walk.pid = (uint32_t)getpid();
    python_walk_thread(&walk, memory[0]);
    name_and_merge((size_t)data[1] * KIB);
    return 0;
}
