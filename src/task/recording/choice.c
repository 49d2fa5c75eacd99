#include "task/recording/choice.h"

#include <stdlib.h>

#include "base/macros.h"

static int compare_pids(const void *one, const void *other)
{
    return COMPARE(((const struct roster_process *)one)->pid, ((const struct roster_process *)other)->pid);
}

static const struct roster_process *find(struct process_list list, const struct roster_process *process)
{
    const struct roster_process *found =
        list.count ? bsearch(process, list.processes, list.count, sizeof *process, compare_pids) : NULL;

    return found && found->birth == process->birth ? found : NULL;
}

static void offer(struct choice *choice, const struct roster_process *process, uint64_t used_ns)
{
    if (choice->count == ALWAYS_ON_MAX_PROCESSES) {
        choice->left_out++;
        if (used_ns <= choice->chosen[choice->count - 1].used_ns)
            return;
        choice->count--;
    }
    size_t place = choice->count++;
    for (; place && choice->chosen[place - 1].used_ns < used_ns; place--)
        choice->chosen[place] = choice->chosen[place - 1];
    choice->chosen[place].process = process;
    choice->chosen[place].used_ns = used_ns;
}

struct choice always_on_choose(const struct cpu_readings *readings)
{
    struct choice choice = {0};

    for (size_t index = 0; index < readings->now.count; index++) {
        const struct roster_process *process = &readings->now.processes[index];
        const struct roster_process *before = find(readings->before, process);
        uint64_t before_ns = before ? before->cpu_ns : 0;
        uint64_t least = find(readings->on_map, process) ? ALWAYS_ON_BUSY_ON_MAP : ALWAYS_ON_BUSY_OFF_MAP;

        if (process->pid != readings->own_pid && process->cpu_ns > before_ns &&
            process->cpu_ns - before_ns >= readings->elapsed_ns / 1000 * least)
            offer(&choice, process, process->cpu_ns - before_ns);
    }
    return choice;
}
