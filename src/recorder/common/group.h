#ifndef TALKMAP_RECORDER_COMMON_GROUP_H
#define TALKMAP_RECORDER_COMMON_GROUP_H

#include <pthread.h>

#include "proc/identity/name.h"
#include "talkmap/profiler.h"

/* The processes of a recording whose own runtimes are asked. Each has a thread while it is, so that all cover the same
 * time, and a slow one delays no other. */

struct member {
    struct group *group;
    uint32_t pid;
    char name[NAME_SIZE];
    void *work; /* zeroed at first */
    struct profile *profiles[PROFILER_MAX_EVENTS];
    bool failed;
    struct error failure;
    pthread_t thread;
    bool has_thread;
};

/* A step that fails leaves the cause in the member's `failure`. */
struct group_steps {
    const char *language;
    size_t most; /* processes */
    size_t work_size;
    bool (*begin)(struct member *member);
    bool (*finish)(struct member *member); /* fills in `profiles` */
    void (*clear)(struct member *member);  /* for each that tried to begin */
};

struct group {
    const struct group_steps *steps;
    struct profile_request request;
    bool (*step)(struct member *member);
    int stop; /* for `finish` */
    size_t count;
    struct member members[];
};

/* These two serve as a profiler's `open` and `run`. */
struct group *group_open(const struct group_steps *steps, const struct profile_request *request, struct error *error);
bool group_run(void *group, int stop, struct profile *profiles[PROFILER_MAX_EVENTS], struct error *error);

#endif
