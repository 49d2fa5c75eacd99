/* Helps the off-CPU recorder. Neither program is attached to the machine: one runs only in the perf events of the
 * target's threads, the other only on the thread that it is asked about. */

#include "blocks_records.h"
#include "kernel.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

/* Rate limits: the mean time between two stacks, and how many may come in a burst. */
#define SITE_INTERVAL_NS 10000000ULL
#define SITE_BURST 32
#define RARE_INTERVAL_NS 500000ULL
#define RARE_BURST 2048
#define FREQUENT_INTERVAL_NS 1000000ULL
#define FREQUENT_BURST 128

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct task_struct___state {
    unsigned int __state; // NOLINT(bugprone-reserved-identifier)
};

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
};

#pragma clang attribute pop

struct block_site sites[1 << BLOCKS_SITE_BITS] = {};
struct block_cpu cpus[BLOCKS_MAX_CPUS] = {};

static __always_inline bool read_saved(struct task_struct *task, struct saved_registers *saved)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return !bpf_probe_read_kernel(saved, sizeof *saved, (const void *)bpf_task_pt_regs(task));
}

/* Takes a token from a rate limit. The intervals are random, so that sampling can't lock onto a loop in the target. */
static __always_inline bool spend(__u64 *due_ns, __u64 now_ns, __u64 interval_ns, __u64 burst)
{
    __u64 from_ns = *due_ns > now_ns ? *due_ns : now_ns;

    if (from_ns - now_ns >= interval_ns * burst)
        return false;
    *due_ns = from_ns + interval_ns / 2 + bpf_get_prandom_u32() % interval_ns;
    return true;
}

/* Says whether this context switch is worth a copy of the stack. Each site has its own rate limit, so that a thread's
 * one long sleep is not crowded out by its many short waits. */
SEC("perf_event")
int limit_stacks(void *context __attribute__((unused)))
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u64 index = bpf_get_smp_processor_id();
    struct saved_registers saved;

    if (!((struct task_struct___state *)task)->__state)
        return 0;
    pin_value(index);
    if (index >= BLOCKS_MAX_CPUS || !read_saved(task, &saved))
        return 1;

    struct block_cpu *cpu = &cpus[index];
    __u64 slot = block_site_slot(saved.values[SAVED_PC], saved.values[SAVED_SP]);
    pin_value(slot);
    struct block_site *site = &sites[slot & ((1 << BLOCKS_SITE_BITS) - 1)];
    __u64 now_ns = bpf_ktime_get_ns();
    bool taken;

    if (spend(&site->due_ns, now_ns, SITE_INTERVAL_NS, SITE_BURST))
        taken = cpu->room > 0 && spend(&cpu->rare_due_ns, now_ns, RARE_INTERVAL_NS, RARE_BURST);
    else
        taken = cpu->room > cpu->reserve && spend(&cpu->frequent_due_ns, now_ns, FREQUENT_INTERVAL_NS, FREQUENT_BURST);
    if (!taken) {
        site->skipped = 1;
        return 0;
    }
    cpu->room--;
    return 1;
}

/* /proc gives only a blocked thread's pc and sp, and code with frame pointers can't be unwound from those. */
SEC("iter/task")
int read_registers(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    struct saved_registers saved;

    if (task && read_saved(task, &saved))
        bpf_seq_write(context->meta->seq, &saved, sizeof saved);
    return 0;
}
