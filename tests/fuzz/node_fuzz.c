/* The input is the heap of a V8, two bytes to a word: a small integer, a pointer into that heap, or a map. */
#include <stdlib.h>
#include <unistd.h>

#include "base/macros.h"
#include "recorder/node/code.h"

#define WORDS 512
#define FIRST_TYPE 128 /* that is not a string's */
#define PLACES 12

static _Alignas(4096) uint64_t heap[2 * WORDS];
static uint64_t maps[FIRST_TYPE + 8][2];

static uint64_t word_of(uint8_t low, uint8_t high)
{
    switch (high >> 6) {
    case 0:
        return (uint64_t)(high << 8 | low) << 32;
    case 1:
        return (uintptr_t)&heap[low] + 1;
    case 2:
        low = high & 1 ? FIRST_TYPE + low % 8 : low % 32;
        maps[low][1] = (uint64_t)low << 32;
        return (uintptr_t)maps[low] + 1;
    default:
        return (uint64_t)low * UINT64_C(0x0101010101010101) >> (high & 63);
    }
}

static struct v8_layout layout_of(uint8_t version)
{
    return (struct v8_layout){.values = {[V8_TYPE_BYTECODE] = FIRST_TYPE,
                                         [V8_TYPE_CODE] = FIRST_TYPE + 1,
                                         [V8_TYPE_SCOPE] = FIRST_TYPE + 2,
                                         [V8_TYPE_SCRIPT] = FIRST_TYPE + 3,
                                         [V8_TYPE_SHARED] = FIRST_TYPE + 4,
                                         [V8_SHARED_NAME] = 2,
                                         [V8_SHARED_SCRIPT] = 3,
                                         [V8_SCOPE_LOCALS] = version % 8,
                                         [V8_CODE_DATA] = 1,
                                         [V8_DATA_LITERALS] = 1,
                                         [V8_DATA_SHARED] = 0,
                                         [V8_DATA_INLININGS] = version / 8}};
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct v8_functions functions;
    struct table sites;

    if (size < 2)
        return 0;
    size_t room = (size_t)data[1] * KIB;
    memset(heap, 0, sizeof heap);
    for (size_t index = 0; index < MIN(WORDS, size / 2 - 1); index++)
        heap[index] = word_of(data[2 + 2 * index], data[3 + 2 * index]);
    functions = (struct v8_functions){.heap = {.pid = (uint32_t)getpid(), .layout = layout_of(data[0])}, .room = &room};
    if (!v8_functions_init(&functions) || !table_init(&sites))
        abort();
    for (size_t index = 0; index < PLACES; index++) {
        const struct profile_frame *frame = v8_functions_find(&functions, (uintptr_t)&heap[index] + 1);
        if (frame && !frame->name.length)
            abort();
        v8_bytecode_of(&functions.heap, (uintptr_t)&heap[index] + 1);
    }
    for (int turn = 0; turn < 2; turn++) {
        if (v8_site_find(&functions, &sites, (uintptr_t)&heap[WORDS / 2]).count > V8_MAX_INLINED + 1)
            abort();
    }
    v8_position_at((struct slice){(const char *)data, size}, data[0]);
    table_free_items(&sites);
    table_destroy(&sites);
    v8_functions_destroy(&functions);
    return 0;
}
