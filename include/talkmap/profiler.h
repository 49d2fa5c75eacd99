#ifndef TALKMAP_PROFILER_H
#define TALKMAP_PROFILER_H

#include "profile/profile.h"

struct profiler;
struct symbol_cache;
struct task;
struct tasks_options;

#define PROFILER_MAX_EVENTS 6
#define PROFILER_DEFAULT_FREQUENCY 99

/* What to record. All that it points at lasts until the recording has ended. */
struct profile_request {
    enum profile_kind kinds[PROFILER_MAX_EVENTS]; /* each gives a profile of its own */
    size_t kind_count;
    const uint32_t *pids;
    size_t pid_count;
    uint32_t frequency;           /* of a timer; 0 for the default */
    uint64_t duration_ns;         /* the longest that it may run; a snapshot ignores it */
    struct symbol_cache *symbols; /* may be NULL */
    const char *url;              /* of a Go program's pprof endpoint, or NULL to look for it */
    const char *async_profiler;   /* the user's library, or NULL */
    bool may_attach;              /* to a JVM */
    bool is_routine;              /* it is repeated all day, so it must never pause a process */
    const struct profiler *only;  /* the way that the user asked for, or NULL for the most apt */
    const struct task *task;      /* these two are NULL outside a task */
    const struct tasks_options *daemon;
};

enum aptitude {
    APTITUDE_NONE,
    APTITUDE_SOME, /* it can, if no other does it better */
    APTITUDE_BEST,
};

/* One way to take profiles: through perf events, or by asking the process's own runtime. Each recording is used by one
 * thread, which is never the one that captures. */
struct profiler {
    const char *method; /* for the facts of a profile that names none itself */
    /* Only reads /proc and files. With APTITUDE_NONE, `why` says what is lacking, or is left alone if this way has
     * nothing to do with the process or the kind. If another way is then taken, its profile notes the reason. */
    enum aptitude (*judge)(const struct profile_request *request, uint32_t pid, enum profile_kind kind,
                           struct error *why);
    /* Whether it reads this kind at once, and takes no time. May be NULL. */
    bool (*is_snapshot)(enum profile_kind kind);
    /* It is recording on return. NULL, with the cause, if none of the processes can be profiled. */
    void *(*open)(const struct profile_request *request, struct error *error);
    /* Records until the duration is over, every process has exited, or `stop`, a descriptor or -1, is readable. Then it
     * frees the recording, and gives the caller a profile for each kind. */
    bool (*run)(void *recording, int stop, struct profile *profiles[PROFILER_MAX_EVENTS], struct error *error);
};

#endif
