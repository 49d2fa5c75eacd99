#ifndef TALKMAP_RECORDER_ADVICE_H
#define TALKMAP_RECORDER_ADVICE_H

#include "talkmap/profiler.h"

/* Notes that tell the user how to get a better profile. */

/* Says how to name the code that has no names, if much of the profile passes through it. */
void advice_note_unnamed(struct profile *profile);

#define ADVICE_MAX_WORKERS 256

/* The CPU time of a request's processes, and of those that they have started and that are not profiled. */
struct family_times {
    uint64_t own_ns;
    size_t count;
    uint32_t workers[ADVICE_MAX_WORKERS];
    uint64_t worker_ns[ADVICE_MAX_WORKERS];
};

void advice_read_family(const struct profile_request *request, struct family_times *times);
/* Says so if the workers did most of the work between two readings. */
void advice_note_workers(struct profile *profile, const struct family_times *before, const struct family_times *after);

#endif
