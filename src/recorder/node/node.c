#include "recorder/node/node.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/macros.h"
#include "recorder/node/code.h"
#include "symbols/unwind/frame_rule.h"

#define WORD sizeof(uint64_t)
#define MAX_NATIVE_FRAMES ((size_t)2 * PROFILE_MAX_DEPTH)
#define MAX_PUSHED_WORDS 4 /* by code that has no frame */

/* Words below the frame pointer. */
enum {
    SLOT_CONTEXT = 1, /* or in a frame of V8's own, twice the number of its type */
    SLOT_CLOSURE,
    SLOT_BYTECODE = 4,
    SLOT_FEEDBACK, /* this one or the next, by version */
};

/* A place is the address of a `struct profile_frame`, or has one of these and the address of generated code. */
enum label {
    LABEL_JAVASCRIPT = 1,
    LABEL_REGEXP,
    LABEL_WASM,
};
#define LABEL_SHIFT 60

struct node {
    struct language_process process;
    struct v8_functions functions;
    struct table sites;
    uint64_t unnamed; /* stacks with a frame of LABEL_JAVASCRIPT */
};

struct walk {
    struct node *node;
    struct stack_copy stack;
    uint64_t *places;
    size_t room;
    size_t count; /* may pass `room` */
    bool unnamed;
};

static void close_node(void *runtime)
{
    struct node *node = runtime;

    if (node->unnamed)
        profile_note(node->process.profile,
                     *node->process.room
                         ? SLICE("[javascript] is a function that V8 had moved or freed before its name was read.")
                         : SLICE("[javascript] is a function whose name found no room."));
    v8_functions_destroy(&node->functions);
    table_free_items(&node->sites);
    table_destroy(&node->sites);
    free(node);
}

static void *open_node(const struct language_process *process)
{
    struct v8_layout layout;
    struct error why;

    if (!v8_layout_find(process->pid, &layout, &why)) {
        char lead[96];
        snprintf(lead, sizeof lead, "The JavaScript of pid %u is named only if it runs with --perf-basic-prof",
                 process->pid);
        if (*why.text)
            profile_note_cause(process->profile, lead, &why);
        return NULL;
    }
    struct node *node = calloc(1, sizeof *node);
    if (!node)
        return NULL;
    node->process = *process;
    node->functions.room = process->room;
    node->functions.heap.pid = process->pid;
    node->functions.heap.layout = layout;
    if (v8_functions_init(&node->functions) && table_init(&node->sites))
        return node;
    close_node(node);
    return NULL;
}

static void put(struct walk *walk, uint64_t place)
{
    if (walk->count < walk->room)
        walk->places[walk->count] = place;
    walk->count++;
}

static void put_site(struct walk *walk, const struct v8_site *site)
{
    for (size_t index = 0; index < site->count; index++)
        put(walk, LANGUAGE_PLACE | (uintptr_t)site->frames[index]);
}

static void put_label(struct walk *walk, enum label label, uint64_t place)
{
    walk->unnamed |= label == LABEL_JAVASCRIPT;
    put(walk, LANGUAGE_PLACE | (uint64_t)label << LABEL_SHIFT |
                  (place & PLACE_OUTSIDE_FILES ? place & ((UINT64_C(1) << LABEL_SHIFT) - 1) : 0));
}

/* 0 if the copy lacks it, or it has yet to be pushed. */
static uint64_t read_slot(const struct walk *walk, uint64_t fp, unsigned slot)
{
    uint64_t word = 0;

    stack_copy_read(&walk->stack, fp - slot * WORD, &word);
    return word;
}

static struct v8_site find_site(struct walk *walk, uint64_t pc)
{
    return v8_site_find(&walk->node->functions, &walk->node->sites, pc);
}

/* A young closure soon moves, and another may take its place. So this is believed only if something confirms it. */
static uint64_t guess_shared(struct walk *walk, uint64_t fp)
{
    struct v8_heap *heap = &walk->node->functions.heap;
    const struct v8_object closure = v8_read(heap, read_slot(walk, fp, SLOT_CLOSURE));

    return v8_field(heap, &closure, V8_FUNCTION_SHARED);
}

/* The function of a frame that is not optimised: the one that has the frame's bytecode, or else a builtin. */
static const struct profile_frame *find_unoptimised(struct walk *walk, uint64_t fp)
{
    struct v8_functions *functions = &walk->node->functions;
    struct v8_heap *heap = &functions->heap;
    uint64_t bytecode = read_slot(walk, fp, SLOT_BYTECODE);
    uint64_t guess = guess_shared(walk, fp);
    uint64_t guessed_bytecode = v8_bytecode_of(heap, guess);

    if (guessed_bytecode && guessed_bytecode == bytecode)
        return v8_functions_find(functions, guess);
    const struct v8_object held = v8_read(heap, bytecode);
    bool has_bytecode = v8_has_type(heap, &held, V8_TYPE_BYTECODE);
    if (!guessed_bytecode && !has_bytecode)
        return v8_functions_find(functions, guess);
    for (unsigned slot = SLOT_FEEDBACK; has_bytecode && slot <= SLOT_FEEDBACK + 1; slot++) {
        const struct v8_object feedback = v8_read(heap, read_slot(walk, fp, slot));
        for (size_t index = 2; index <= 4; index++) {
            if (v8_bytecode_of(heap, feedback.words[index]) == bytecode)
                return v8_functions_find(functions, feedback.words[index]);
        }
    }
    return NULL;
}

/* Returns whether it put a place. `place` is the frame's native one. */
static bool put_frame(struct walk *walk, uint64_t fp, uint64_t place)
{
    const uint32_t *values = walk->node->functions.heap.layout.values;
    uint64_t context = read_slot(walk, fp, SLOT_CONTEXT);
    const struct profile_frame *frame = v8_is_pointer(context) ? find_unoptimised(walk, fp) : NULL;

    if (frame)
        put(walk, LANGUAGE_PLACE | (uintptr_t)frame);
    else if (context == UINT64_C(2) * values[V8_FRAME_REGEXP])
        put_label(walk, LABEL_REGEXP, place);
    else if (context == UINT64_C(2) * values[V8_FRAME_WASM])
        put_label(walk, LABEL_WASM, place);
    else if (place & PLACE_OUTSIDE_FILES || (v8_is_pointer(context) && read_slot(walk, fp, SLOT_BYTECODE)))
        put_label(walk, LABEL_JAVASCRIPT, place);
    else
        return false;
    return true;
}

/* Generated code is at the leaf. It may have no frame, or none yet, and then the frame pointer is its caller's. */
static void put_leaf(struct walk *walk, const struct frame_position *leaf, uint64_t place)
{
    const struct v8_site own = place & PLACE_OUTSIDE_FILES ? find_site(walk, leaf->pc) : (struct v8_site){0};
    const struct profile_frame *framed = v8_is_pointer(read_slot(walk, leaf->fp, SLOT_CONTEXT))
                                             ? v8_functions_find(&walk->node->functions, guess_shared(walk, leaf->fp))
                                             : NULL;
    uint64_t word;

    put_site(walk, &own);
    if (own.count && (!framed || framed == own.frames[own.count - 1]))
        return;
    for (size_t index = 0; framed && index < MAX_PUSHED_WORDS; index++) {
        if (!stack_copy_read(&walk->stack, leaf->sp + index * WORD, &word) ||
            !address_space_is_generated(walk->node->process.space, word))
            continue;
        const struct v8_site caller = find_site(walk, word - 1);
        if (caller.count && caller.frames[caller.count - 1] == framed) {
            put_site(walk, &caller);
            return;
        }
    }
    const struct profile_frame *frame = own.count ? find_unoptimised(walk, leaf->fp) : NULL;
    if (frame && frame != own.frames[own.count - 1])
        put(walk, LANGUAGE_PLACE | (uintptr_t)frame);
    else if (!own.count)
        put_frame(walk, leaf->fp, place);
}

static void put_caller(struct walk *walk, const struct frame_position *caller, uint64_t place)
{
    const struct v8_site site = place & PLACE_OUTSIDE_FILES ? find_site(walk, caller->pc) : (struct v8_site){0};

    if (site.count)
        put_site(walk, &site);
    else if (!put_frame(walk, caller->fp, place) && !read_slot(walk, caller->fp, 0))
        put(walk, place); /* past the end of the copy, nothing tells whether it is only a stub */
}

/* V8's builtins are part of its file, but have no unwinding rules. */
static bool is_generated(const struct node *node, const struct frame_position *position, uint64_t place)
{
    return place & PLACE_OUTSIDE_FILES ||
           (!position->has_rule && slice_equals(address_space_name(node->process.space, place).module,
                                                slice_of(node->functions.heap.layout.module)));
}

/* V8's stubs and its interpreter are left out, so that their time goes to the function that they serve. */
static size_t unwind_node(void *runtime, const struct raw_stack *raw, uint64_t *places, size_t room, bool *whole)
{
    struct node *node = runtime;
    struct walk walk = {node, {raw->user.registers[REGISTER_SP], raw->user.stack}, places, room, 0, false};
    uint64_t native[MAX_NATIVE_FRAMES];
    struct frame_position positions[MAX_NATIVE_FRAMES];
    size_t count = address_space_trace(node->process.space, &raw->user, native, positions, MAX_NATIVE_FRAMES, whole);

    node->functions.heap.sample_ns = raw->time_ns ? raw->time_ns : clock_read_ns(CLOCK_MONOTONIC);
    for (size_t index = 0; index < count; index++) {
        const struct frame_position *position = &positions[index];
        uint64_t place = native[index];

        if (!is_generated(node, position, place))
            put(&walk, place);
        else if (index)
            put_caller(&walk, position, place);
        else
            put_leaf(&walk, position, place);
    }
    if (!walk.count)
        put(&walk, native[0]);
    node->unnamed += walk.unnamed;
    *whole &= walk.count <= room;
    return MIN(walk.count, room);
}

static struct profile_frame name_node(void *runtime, uint64_t place)
{
    static const char *const LABELS[] = {[LABEL_JAVASCRIPT] = "[javascript]", "[regexp]", "[wasm]"};
    const struct node *node = runtime;
    uint64_t address = place & ((UINT64_C(1) << LABEL_SHIFT) - 1);
    size_t label = place >> LABEL_SHIFT & 3;

    if (!label)
        return *(const struct profile_frame *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
    const struct profile_frame mapped = address_space_name(node->process.space, address | PLACE_OUTSIDE_FILES);
    return mapped.module.length ? mapped : (struct profile_frame){.name = slice_of(LABELS[label]), .module = SLICE("")};
}

const struct language NODE_LANGUAGE = {
    .open = open_node, .unwind = unwind_node, .name = name_node, .close = close_node};
