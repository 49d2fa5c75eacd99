#ifndef TALKMAP_TASK_RECORDING_CHOICE_H
#define TALKMAP_TASK_RECORDING_CHOICE_H

#include "proc/roster/roster.h"
#include "task/recording/always_on.h"

/* Chooses the processes that are worth a recording, by the CPU that they used between two readings. */

/* The least CPU use that counts as busy, in thousandths of a core. 1 yields about one stack in a recording of 10 s. */
#define ALWAYS_ON_BUSY_ON_MAP 1
#define ALWAYS_ON_BUSY_OFF_MAP 10

struct process_list {
    struct roster_process *processes; /* by rising pid */
    size_t count;
};

struct cpu_readings {
    struct process_list before;
    struct process_list now;
    struct process_list on_map;
    uint64_t elapsed_ns;
    uint32_t own_pid; /* never chosen */
};

struct choice {
    struct {
        const struct roster_process *process; /* of `now` */
        uint64_t used_ns;
    } chosen[ALWAYS_ON_MAX_PROCESSES]; /* busiest first */
    size_t count;
    size_t left_out;
};

struct choice always_on_choose(const struct cpu_readings *readings);

#endif
