#include "recorder/python/merge.h"

#include <string.h>

#include "base/macros.h"

struct output {
    uint64_t *places;
    size_t room;
    size_t count; /* may pass `room` */
};

static bool holds(struct slice name, const char *part)
{
    return memmem(name.data, name.length, part, strlen(part)) != NULL;
}

enum python_role python_role_of(struct slice module, struct slice frame_module, struct slice frame_name)
{
    /* A stripped interpreter has only the C API's names. These few say why a line is slow. */
    static const char *const TELLING[] = {"PyEval_RestoreThread", "PyThread_acquire_lock", "PyGC_Collect"};
    static const char *const ROUTINE[] = {"vectorcall", "cfunction_", "_TAIL_CALL_", "call_function", "do_call_core",
                                          "dealloc",    "iter_next",  "iternext",    "long_",         "float_"};

    if (!slice_equals(frame_module, module))
        return PYTHON_FOREIGN;
    if (slice_starts_with(frame_name, SLICE("_PyEval_EvalFrameDefault")))
        return PYTHON_EVALUATOR;
    for (size_t index = 0; index < ARRAY_LENGTH(TELLING); index++) {
        if (holds(frame_name, TELLING[index]))
            return PYTHON_BUILTIN;
    }
    for (size_t index = 0; index < ARRAY_LENGTH(ROUTINE); index++) {
        if (holds(frame_name, ROUTINE[index]))
            return PYTHON_PLUMBING;
    }
    return slice_starts_with(frame_name, SLICE("[")) || slice_starts_with(frame_name, SLICE("Py")) ||
                   slice_starts_with(frame_name, SLICE("_Py"))
               ? PYTHON_PLUMBING
               : PYTHON_BUILTIN;
}

static void put(struct output *output, uint64_t place)
{
    if (output->count < output->room)
        output->places[output->count] = place;
    output->count++;
}

/* The native frame, from `index` on, whose part of the stack holds `anchor`; or `native_count`. */
static size_t find_anchor(const struct python_merge *merge, size_t index, uint64_t anchor)
{
    for (; anchor && index + 1 < merge->native_count; index++) {
        if (merge->positions[index + 1].sp > anchor)
            return index;
    }
    return merge->native_count;
}

static size_t find_evaluator(const struct python_merge *merge, size_t index)
{
    while (index < merge->native_count && merge->roles[index] != PYTHON_EVALUATOR)
        index++;
    return index;
}

/* Gives each Python frame the index of the native frame that it replaces. */
static void locate(const struct python_merge *merge, size_t *indexes)
{
    const struct python_stack *python = merge->python;
    size_t from = 0;

    for (size_t first = 0, end; first < python->count; first = end) {
        for (end = first + 1; merge->anchored && end < python->count && !python->frames[end - 1].anchor;)
            end++;
        size_t index =
            merge->anchored ? find_anchor(merge, from, python->frames[end - 1].anchor) : find_evaluator(merge, from);
        /* A whole stack has the evaluator somewhere, though it may be in a part that has no name. */
        if (index >= merge->native_count && merge->native_whole && first)
            index = indexes[first - 1];
        while (first < end)
            indexes[first++] = index;
        from = index + 1;
    }
}

size_t python_merge(const struct python_merge *merge, uint64_t *places, size_t room, bool *whole)
{
    const struct python_stack *python = merge->python;
    struct output output = {places, room, 0};
    size_t indexes[PYTHON_MAX_FRAMES];
    size_t next = 0;

    locate(merge, indexes);
    for (size_t index = 0; index <= merge->native_count; index++) {
        while (next < python->count && indexes[next] <= index)
            put(&output, merge->python_places[next++]);
        if (index == merge->native_count || (next && next == python->count && !python->whole))
            break;
        enum python_role role = merge->roles[index];
        if (!python->count || role == PYTHON_FOREIGN || (role == PYTHON_BUILTIN && !next))
            put(&output, merge->native_places[index]);
    }
    *whole = merge->native_whole && (python->whole || !python->count) && output.count <= room;
    return MIN(output.count, room);
}
