#ifndef TALKMAP_RECORDER_PROFILING_H
#define TALKMAP_RECORDER_PROFILING_H

#include "talkmap/profiler.h"

/* Carries out a request whose processes may each need another profiler, as those of a cgroup do. */
struct profiling;

#define PROFILING_MAX_WAYS 4

/* Whether any of the processes has a way to be profiled. It opens nothing. */
bool profiling_check(const struct profile_request *request, struct error *error);

/* It is recording on return. NULL, with the cause, if none of the processes can be profiled. */
struct profiling *profiling_open(const struct profile_request *request, struct error *error);
/* Whether it takes no time. */
bool profiling_is_snapshot(const struct profiling *profiling);

/* What each way has taken: a profile for each kind, which the caller frees. They lack the note of
 * `profiling_note_lack`. */
struct profiling_parts {
    struct profile *profiles[PROFILING_MAX_WAYS][PROFILER_MAX_EVENTS];
    bool snapshots[PROFILING_MAX_WAYS];
    struct error lacks[PROFILING_MAX_WAYS];
    size_t count;
};

/* Both end and free it as a profiler's `run` does. The second sums the parts, says which processes exited,
 * and adds the notes of advice.h. */
bool profiling_run_parts(struct profiling *profiling, int stop, struct profiling_parts *parts, struct error *error);
bool profiling_run(struct profiling *profiling, int stop, struct profile *profiles[PROFILER_MAX_EVENTS],
                   struct error *error);

/* Notes why no better way was taken, unless `why` is empty. */
void profiling_note_lack(struct profile *profile, const struct error *why);

#endif
