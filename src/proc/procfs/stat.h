#ifndef TALKMAP_PROC_PROCFS_STAT_H
#define TALKMAP_PROC_PROCFS_STAT_H

#include <stdbool.h>
#include <stdint.h>

/* From /proc/PID/stat. */
struct process_stat {
    uint64_t birth; /* in ticks since boot */
    uint64_t image; /* a hash that an exec or a new comm changes */
    uint32_t threads;
    bool kernel; /* a kernel thread */
    bool ended;  /* a zombie with no thread left */
};

/* False if there is no such process or thread. */
bool process_stat_read(uint32_t pid, struct process_stat *stat);

/* In nanoseconds. */
uint64_t process_stat_age(const struct process_stat *stat);

/* The CPU time of all its threads, past and present, at a tenth of the cost. False also for a thread's id. */
bool process_stat_cpu(uint32_t pid, uint64_t *cpu_ns);

/* From /proc/loadavg. Zero where it can't be read. */
struct machine_stat {
    double load;       /* over one minute */
    uint32_t last_pid; /* the latest that a process or thread was given */
};
struct machine_stat machine_stat_read(void);

#endif
