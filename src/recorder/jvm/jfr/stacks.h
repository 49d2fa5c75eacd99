#ifndef TALKMAP_RECORDER_JVM_JFR_STACKS_H
#define TALKMAP_RECORDER_JVM_JFR_STACKS_H

#include "profile/profile.h"

/* Turns a flight recording's events into stacks, whether the JDK or async-profiler wrote it. */

enum jfr_measure {
    JFR_CPU,
    JFR_WALL,
    JFR_ALLOC, /* this and the next two end each stack with the object's class */
    JFR_LOCK,
    JFR_SURVIVOR, /* objects that were sampled when allocated and still live; they are only counted */
    JFR_MEASURES,
};

struct jfr_sink {
    struct profile *profiles[JFR_MEASURES]; /* NULL for what is not wanted */
    uint32_t pid;
    struct slice process;
    uint64_t period_ns; /* between samples of CPU or wall time */
};

/* Adds the chunk that begins `bytes`. On failure, a part of it may have been added. */
bool jfr_add_chunk(const struct jfr_sink *sink, struct slice bytes, struct error *error);
/* Adds all the chunks of a file, one at a time. */
bool jfr_add_file(const struct jfr_sink *sink, int descriptor, struct error *error);

#endif
