#ifndef TALKMAP_TASK_RECORDING_SPLIT_H
#define TALKMAP_TASK_RECORDING_SPLIT_H

#include "proc/identity/name.h"
#include "profile/profile.h"
#include "symbols/elf/process_version.h"

/* Takes one program's share out of a recording of many processes. */

struct program {
    char name[NAME_SIZE];
    char version[PROCESS_VERSION_SIZE];
    char service[NAME_SIZE];
};

/* A process, and what it ran as the recording began and ended. `after` is zeroed if it has exited. */
struct recorded_process {
    uint32_t pid;
    struct program before;
    struct program after;
};

bool program_equals(const struct program *one, const struct program *other);

/* A stack that could be from before or after an exec counts as lost in the earlier program's profile. The recording's
 * `lost` and `cut` name no process, so each program gets a part in proportion to its stacks, rounded up. A note that
 * names the pid of another program is left out. NULL if memory ran out. */
struct profile *always_on_split(const struct profile *recording, const struct recorded_process *processes, size_t count,
                                const struct program *program);

#endif
