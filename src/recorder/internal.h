#ifndef TALKMAP_RECORDER_INTERNAL_H
#define TALKMAP_RECORDER_INTERNAL_H

#include "recorder/blocks.h"
#include "recorder/perf/events.h"
#include "recorder/recorder.h"
#include "recorder/target.h"

#define RECORDER_MAX_THREADS 65536

/* What a process runs, from one exec to the next. */
struct program {
    struct stack_owner owner;
    struct program *earlier;
    char command[16];  /* as at its exec */
    uint64_t named_ns; /* when /proc gave its name; 0 for the first */
    bool has_new_code; /* since its language was last looked for */
};

/* A process that is recorded. */
struct target {
    uint32_t pid;
    int pidfd; /* -1 once it has exited */
    struct address_space *space;
    struct program *program; /* the latest */
    size_t program_count;
    size_t thread_count;
    int refusal; /* the errno for the last thread that could not be followed */
    bool followed;
    uint64_t private_bytes; /* resident at the start of a heap profile */
};

struct thread {
    struct table_link link;
    uint32_t tid;
    struct target *target;
    bool left_out;
    bool unknown; /* its switches may not tell whether it is blocked */
    struct thread_blocks blocks;
};

/* Times are of CLOCK_MONOTONIC. */
struct recorder {
    struct perf_events_options options;
    struct perf_events *events;
    struct symbol_cache *symbols;
    struct symbol_cache *own_symbols;
    struct process_namer *namer;
    struct profile *profile;
    struct stack_table stacks;
    struct table threads;
    struct table pages; /* of a heap profile */
    struct target targets[RECORDER_MAX_PROCESSES];
    size_t target_count;
    struct block_window window;
    struct recorder_follower follower;
    uint64_t drained_ns;
    uint64_t end_ns;     /* UINT64_MAX until it is known */
    uint64_t samples;    /* on-CPU, those outside the window too */
    uint64_t departures; /* switches away from a CPU that were read */
    uint64_t untracked;  /* blocks of threads past the cap */
    uint64_t throttles;
    size_t threads_left_out;
    bool by_affinity;  /* some threads are followed only on the CPUs that they were bound to */
    bool records_lost; /* a ring has overflowed since /proc was last read */
    void *hooked;      /* the first runtime whose language has a hook */
    bool has_language;
    size_t language_room;
    struct blocked_thread inspected;
};

/* NULL if the process is not recorded. */
struct target *recorder_find_target(struct recorder *recorder, uint32_t pid);

/* Handles the records up to now, and returns that time. */
uint64_t recorder_drain(struct recorder *recorder);

/* Begins the target's next program. `command` is NULL unless an exec at `time_ns` told it. False if memory ran out. */
bool recorder_begin_program(struct recorder *recorder, struct target *target, const char *command, uint64_t time_ns);

/* Gives the target's program its language, if it has none yet and runs one. */
void recorder_find_language(struct recorder *recorder, struct target *target);

/* Settles the time of a thread that is not blocked, as it exits or the window ends. */
void recorder_end_thread(struct recorder *recorder, struct thread *thread, uint64_t time_ns);

__attribute__((format(printf, 2, 3))) void recorder_note(struct recorder *recorder, const char *format, ...);

/* A heap profile's steps: its start, each sampled page fault, weighing the stacks at the end, and freeing. */
void heap_begin(struct recorder *recorder);
void heap_take(struct recorder *recorder, struct target *target, const struct record *record);
void heap_finish(struct recorder *recorder, const struct perf_events_totals *totals);
void heap_clear(struct recorder *recorder);
extern const struct profile_event HEAP_EVENT;

/* NULL if it is not known. */
struct thread *threads_find(const struct recorder *recorder, uint32_t tid);
/* Adds the thread if it is new. NULL at the cap. */
struct thread *threads_get(struct recorder *recorder, struct target *target, uint32_t tid);
void threads_remove(struct recorder *recorder, struct thread *thread);

/* Opens events on the threads that have none, of one target or with NULL of all. */
void threads_follow(struct recorder *recorder, struct target *only);

/* Reads the stacks of up to `most` threads: those in an unknown state, and those that have long been blocked. */
void threads_inspect(struct recorder *recorder, size_t most);

#endif
