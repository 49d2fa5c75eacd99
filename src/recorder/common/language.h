#ifndef TALKMAP_RECORDER_COMMON_LANGUAGE_H
#define TALKMAP_RECORDER_COMMON_LANGUAGE_H

#include <stdlib.h>

#include "profile/profile.h"
#include "recorder/perf/records.h"

/* Marks a place that a language made, and that only it can name. No place of an address space has these top bits. */
#define LANGUAGE_PLACE (UINT64_C(1) << 63)

static inline bool is_language_place(uint64_t place)
{
    return place >> 62 == 2;
}

#define LANGUAGE_MAX_BYTES ((size_t)32 << 20) /* of the functions of one recording */

/* What it points at outlives the language's runtime. */
struct language_process {
    uint32_t pid;
    struct address_space *space;
    struct profile *profile; /* for notes */
    size_t *room;            /* what is left of LANGUAGE_MAX_BYTES */
};

/* NULL once the room is used up, which is then 0. */
static inline void *language_allocate(size_t *room, size_t size)
{
    size_t charge = size + 32; /* what malloc and a table's buckets add */
    bool fits = charge <= *room;

    *room = fits ? *room - charge : 0;
    return fits ? malloc(size) : NULL;
}

/* A script's module is the base name of its file. */
static inline struct slice language_module(struct slice path)
{
    const char *slash = memrchr(path.data, '/', path.length);

    return slash ? slice_skip(path, (size_t)(slash + 1 - path.data)) : path;
}

/* Puts the functions of an interpreted or compiled-on-the-fly language among a stack's native frames. What it reads
 * from the process is untrusted, and may change as it is read: a frame that it can't be sure of stays native. */
struct language {
    /* NULL unless the process now runs this language in a version that is known. For another version it says why in
     * a note. */
    void *(*open)(const struct language_process *process);
    /* For the one language whose frames must be taken with the sample; else NULL. Called after `open`, it returns the
     * BPF program for the recording's events, or -1. `earlier` is NULL, or the first runtime of the recording. */
    int (*hook)(void *runtime, void *earlier);
    /* In place of `address_space_unwind`, with the same terms. */
    size_t (*unwind)(void *runtime, const struct raw_stack *stack, uint64_t *places, size_t room, bool *whole);
    /* The process may be gone by now. The text lasts until `close`. */
    struct profile_frame (*name)(void *runtime, uint64_t place);
    void (*close)(void *runtime);
};

#endif
