#ifndef TALKMAP_RECORDER_GO_GO_H
#define TALKMAP_RECORDER_GO_GO_H

#include "talkmap/profiler.h"

#define GO_MAX_PROCESSES 64

/* Asks Go programs' own net/http/pprof. It takes CPU profiles only for a request that names it or has a `url`. */
extern const struct profiler GO_PROFILER;

#endif
