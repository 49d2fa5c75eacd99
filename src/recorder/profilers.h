#ifndef TALKMAP_RECORDER_PROFILERS_H
#define TALKMAP_RECORDER_PROFILERS_H

#include "talkmap/profiler.h"

extern const struct profiler PERF_PROFILER;

/* The most apt way to take every kind of the request from one process. NULL, with the cause, if there is none. With a
 * way, `why` says what a better one lacks, or is empty. It only reads /proc and files. */
const struct profiler *profiler_choose(const struct profile_request *request, uint32_t pid, struct error *why);

#endif
