#ifndef TALKMAP_PROC_PROCFS_STAT_H
#define TALKMAP_PROC_PROCFS_STAT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* From a `stat` file. */
struct process_stat {
    uint64_t birth;     /* in ticks since boot */
    uint64_t cpu_ticks; /* user and system */
    uint64_t image;     /* a hash that an exec or a new comm changes */
    uint32_t threads;
    char state;  /* R, S, D, Z and so on */
    bool kernel; /* a kernel thread */
    bool ended;  /* a zombie with no thread left */
};

/* False if there is no such process or thread. A thread's own file counts only its own CPU time. */
bool process_stat_read(uint32_t pid, struct process_stat *stat);
bool process_stat_read_thread(uint32_t pid, uint32_t tid, struct process_stat *stat);
/* False if `text` is cut short. */
bool process_stat_parse(const char *text, struct process_stat *stat);

/* In nanoseconds. */
uint64_t process_stat_age(const struct process_stat *stat);

/* The CPU time of all its threads, past and present, at a tenth of the cost of `stat`. False also for a thread's id. */
bool process_stat_cpu(uint32_t pid, uint64_t *cpu_ns);

/* 0 if unknown. */
uint32_t process_parent(uint32_t pid);
/* Lists up to `size` of the children that its main thread started, the youngest first, and returns how many. */
size_t process_children(uint32_t pid, uint32_t *children, size_t size);

/* From a `status` file. */
struct process_status {
    uint32_t pid;       /* of the whole process, so it differs from the id of any thread but the main one */
    uint32_t inner_pid; /* as the process sees itself, in its own pid namespace */
    uint32_t uid;       /* the real one */
    uint32_t file_uid;  /* owns the files that it makes */
    uint32_t file_gid;
    uint64_t caught_signals; /* bit 0 is signal 1 */
};

/* `id` is a process's or a thread's. False if there is none such. */
bool process_status_read(uint32_t id, struct process_status *status);
/* False if `text` is cut before the uids. If it is cut later, `inner_pid` may be just `pid`. */
bool process_status_parse(const char *text, struct process_status *status);

/* This process's memory, from `statm`. */
bool own_memory_read(uint64_t *resident_bytes, uint64_t *shared_bytes);
/* 0 if unknown. Unlike `stat`, `statm` waits for none of the process's locks. */
uint64_t process_resident_bytes(uint32_t pid);
/* The part of that which is neither a file's nor shared memory. */
uint64_t process_private_bytes(uint32_t pid);

/* From /proc/loadavg. Zero where it can't be read. */
struct machine_stat {
    double load;       /* over one minute */
    uint32_t last_pid; /* the latest that a process or thread was given */
};
struct machine_stat machine_stat_read(void);

/* A numeric setting such as `kernel/perf_event_paranoid`. False if the kernel has none such. */
bool sysctl_read(const char *name, long *value);

#endif
