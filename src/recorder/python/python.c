#include "recorder/python/python.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/macros.h"
#include "recorder/python/functions.h"
#include "recorder/python/interpreter.h"
#include "recorder/python/merge.h"
#include "recorder/python/probes.h"

static const struct profile_frame UNNAMED = {.name = {"[python]", sizeof "[python]" - 1}, .module = {"", 0}};

/* What the Python processes of one recording have in common. */
struct shared {
    size_t users;
    struct python_probes *probes; /* NULL if they did not load */
    uint64_t missed;              /* stacks whose Python frames were not taken */
    uint64_t unnamed;             /* stacks with a frame that is UNNAMED */
    struct python_walk walk;
    struct python_merge merge;
};

struct python {
    uint32_t pid;
    struct address_space *space;
    struct profile *profile;
    size_t *room;
    struct python_interpreter interpreter;
    struct shared *shared; /* NULL until it is hooked */
    bool followed;
    struct python_functions functions;
};

static void note_refusal(const struct python *python, const struct error *why)
{
    char sentence[PROFILE_NOTES_SIZE];

    snprintf(sentence, sizeof sentence, "The frames of pid %u are Python's own and not the script's, since %.512s.",
             python->pid, why->text);
    profile_note(python->profile, slice_of(sentence));
}

static void *open_python(const struct language_process *process)
{
    struct python found = {
        .pid = process->pid, .space = process->space, .profile = process->profile, .room = process->room};
    struct error why;

    if (!python_interpreter_find(found.pid, &found.interpreter, &why)) {
        if (*why.text)
            note_refusal(&found, &why);
        return NULL;
    }
    struct python *python = malloc(sizeof *python);
    if (python)
        *python = found;
    return python;
}

static struct shared *create_shared(const struct python *python)
{
    struct shared *shared = calloc(1, sizeof *shared);
    struct error why;

    if (!shared)
        return NULL;
    shared->probes = python_probes_load();
    if (!shared->probes) {
        error_set(&why, errno == EPERM ? "eBPF is refused; run as root, or grant CAP_BPF and CAP_PERFMON"
                                       : "the eBPF program that reads them did not load: %m");
        note_refusal(python, &why);
    }
    return shared;
}

static int hook_python(void *runtime, void *earlier)
{
    struct python *python = runtime;
    struct shared *shared = earlier ? ((struct python *)earlier)->shared : create_shared(python);

    if (!shared)
        return -1;
    python->shared = shared;
    shared->users++;
    python->followed = shared->probes && python_functions_init(&python->functions, python->room) &&
                       python_probes_follow(shared->probes, python->pid, &python->interpreter.layout);
    return shared->probes ? python_probes_program(shared->probes) : -1;
}

/* The frames are believed only if the thread has stayed where its native stack was read. */
static bool read_blocked(struct shared *shared, const struct raw_stack *raw)
{
    struct python_thread before;
    struct python_thread after;

    if (!python_probes_read_thread(shared->probes, raw->tid, &before) || before.running || before.pc != raw->user.pc ||
        before.sp != raw->user.registers[REGISTER_SP])
        return false;
    python_walk_thread(&shared->walk, before.pointer);
    return python_probes_read_thread(shared->probes, raw->tid, &after) && !memcmp(&before, &after, sizeof before);
}

static void name_python_frames(struct python *python)
{
    struct shared *shared = python->shared;
    const struct python_stack *stack = &shared->walk.stack;
    bool all_named = true;

    for (size_t index = 0; index < stack->count; index++) {
        const struct profile_frame *frame =
            python_functions_find(&python->functions, &shared->walk, &stack->frames[index]);

        all_named &= frame != NULL;
        shared->merge.python_places[index] = LANGUAGE_PLACE | (uintptr_t)(frame ? frame : &UNNAMED);
    }
    shared->unnamed += !all_named;
}

static void trace_native_frames(struct python *python, const struct stack_sample *sample)
{
    struct python_merge *merge = &python->shared->merge;
    struct slice module = slice_of(python->interpreter.module);

    merge->native_count = address_space_trace(python->space, sample, merge->native_places, merge->positions,
                                              PYTHON_MAX_NATIVE_FRAMES, &merge->native_whole);
    for (size_t index = 0; index < merge->native_count; index++) {
        uint64_t place = merge->native_places[index];

        merge->roles[index] = PYTHON_FOREIGN;
        if (!(place & PLACE_OUTSIDE_FILES)) {
            struct profile_frame frame = address_space_name(python->space, place);
            merge->roles[index] = python_role_of(module, frame.module, frame.name);
        }
    }
}

static bool take_python_frames(struct python *python, const struct raw_stack *raw)
{
    struct shared *shared = python->shared;

    shared->walk.layout = python->interpreter.layout;
    shared->walk.pid = python->pid;
    bool taken =
        raw->time_ns ? python_probes_take(shared->probes, raw, &shared->walk.stack) : read_blocked(shared, raw);
    taken = taken && (shared->walk.stack.count || shared->walk.stack.whole);
    shared->missed += !taken;
    return taken;
}

static size_t unwind_python(void *runtime, const struct raw_stack *raw, uint64_t *places, size_t room, bool *whole)
{
    struct python *python = runtime;
    struct shared *shared = python->shared;

    if (!python->followed || !take_python_frames(python, raw))
        return address_space_unwind(python->space, &raw->user, places, room, whole);
    name_python_frames(python);
    trace_native_frames(python, &raw->user);
    shared->merge.python = &shared->walk.stack;
    shared->merge.anchored = python->interpreter.layout.minor >= 10;
    return python_merge(&shared->merge, places, room, whole);
}

static struct profile_frame name_python(void *runtime, uint64_t place)
{
    (void)runtime;
    return *(const struct profile_frame *)(uintptr_t)(place & ~LANGUAGE_PLACE); // NOLINT(performance-no-int-to-ptr)
}

static void note_count(struct profile *profile, const char *what, uint64_t count)
{
    char sentence[PROFILE_NOTES_SIZE];

    snprintf(sentence, sizeof sentence, "%s: %" PRIu64 ".", what, count);
    if (count)
        profile_note(profile, slice_of(sentence));
}

static void close_python(void *runtime)
{
    struct python *python = runtime;
    struct shared *shared = python->shared;

    python_functions_destroy(&python->functions);
    if (shared && !--shared->users) {
        note_count(python->profile, "Stacks whose Python frames were missed, which show the interpreter's",
                   shared->missed);
        note_count(python->profile,
                   *python->room ? "Stacks with [python] for a function that was freed before its name was read"
                                 : "Stacks with [python] for a function, since there were too many to keep their names",
                   shared->unnamed);
        python_probes_destroy(shared->probes);
        free(shared);
    }
    free(python);
}

const struct language PYTHON_LANGUAGE = {
    .open = open_python, .hook = hook_python, .unwind = unwind_python, .name = name_python, .close = close_python};
