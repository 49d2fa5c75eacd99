#ifndef TALKMAP_RECORDER_PROFILERS_H
#define TALKMAP_RECORDER_PROFILERS_H

#include "talkmap/profiler.h"

extern const struct profiler PERF_PROFILER;

/* The most apt way to take every kind of the request from its first process. NULL, with the cause, if there is none. */
const struct profiler *profiler_choose(const struct profile_request *request, struct error *error);

#endif
