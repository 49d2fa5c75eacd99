#ifndef TALKMAP_RECORDER_COMMON_LANGUAGE_H
#define TALKMAP_RECORDER_COMMON_LANGUAGE_H

#include "profile/profile.h"
#include "recorder/perf/records.h"

/* Marks a place that a language made, and that only it can name. No place of an address space has these top bits. */
#define LANGUAGE_PLACE (UINT64_C(1) << 63)

static inline bool is_language_place(uint64_t place)
{
    return place >> 62 == 2;
}

/* Puts the functions of an interpreted or compiled-on-the-fly language among a stack's native frames. What it reads
 * from the process is untrusted, and may change as it is read: a frame that it can't be sure of stays native. */
struct language {
    /* NULL unless the process now runs this language in a version that is known. For another version it says why in
     * the notes of `profile`. Both arguments outlive the result. */
    void *(*open)(uint32_t pid, struct address_space *space, struct profile *profile);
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
