/* Helps the recorder. No program is attached to the machine: the filters run only in the perf events of the target's
 * threads, and the iterator only on the thread that it is asked about. */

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

/* A fault's chance of being sampled halves for each so many samples beyond a site's rate or a CPU's, and for each so
 * many pages in the table. */
#define FAULT_SITE_INTERVAL_NS 10000000ULL
#define SMALL_LEAST_HALVINGS 3
#define SMALL_HALVING 32
#define HUGE_HALVING 128
#define FAULT_CPU_INTERVAL_NS 1000000ULL
#define FAULT_CPU_HALVING 1024
#define FAULT_PAGES_HALVING 2048
#define FAULT_QUARTER_HALVINGS 6 /* for each quarter of the ring that is taken, after the first */
#define MAX_HALVINGS 20
#define STEP (1ULL << MAX_HALVINGS)
#define HUGE_PAGE_BITS 21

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

const volatile __u64 page_mask = 0;
__u64 page_count = 0;
__u64 pages_refused = 0;

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1 << BLOCKS_SITE_BITS);
    __type(key, __u32);
    __type(value, struct fault_site);
} fault_sites SEC(".maps");

/* The pages whose latest fault was sampled. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, BLOCKS_MAX_PAGES);
    __type(key, struct page_key);
    __type(value, struct page_sample);
} sampled_pages SEC(".maps");

/* `struct bpf_perf_event_data`, whose header needs the target's <asm/ptrace.h>. */
struct fault_context {
    __u64 registers[SAVED_COUNT + 1];
    __u64 period;
    __u64 address;
};

/* An event has only one program, so a language's is run by the filter. */
struct {
    __uint(type, BPF_MAP_TYPE_PROG_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u32);
} hook SEC(".maps");

static __always_inline int take_sample(void *context)
{
    bpf_tail_call(context, &hook, 0);
    return 1;
}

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
int limit_stacks(void *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u64 index = bpf_get_smp_processor_id();
    struct saved_registers saved;

    if (!((struct task_struct___state *)task)->__state)
        return 0;
    pin_value(index);
    if (index >= BLOCKS_MAX_CPUS || !read_saved(task, &saved))
        return take_sample(context);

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
    return take_sample(context);
}

/* While the reader is behind, as when it loads a large program's symbols, the ring's room must last. */
static __always_inline __u64 halvings_for_room(const struct block_cpu *cpu)
{
    __s64 lacking = 3 * cpu->reserve - cpu->room;

    return lacking > 0 ? (__u64)lacking * FAULT_QUARTER_HALVINGS / ((__u64)cpu->reserve | 1) : 0;
}

/* How many faults this one stands for, or 0 if it is not to be sampled. */
static __always_inline __u64 draw_fault(struct fault_site *site, struct block_cpu *cpu, bool small, __u64 now_ns)
{
    __u64 site_from_ns = site->due_ns > now_ns ? site->due_ns : now_ns;
    __u64 cpu_from_ns = cpu->faults_due_ns > now_ns ? cpu->faults_due_ns : now_ns;
    __u64 site_excess = (site_from_ns - now_ns) / FAULT_SITE_INTERVAL_NS;
    __u64 halvings = small ? SMALL_LEAST_HALVINGS + site_excess / SMALL_HALVING : site_excess / HUGE_HALVING;
    __u64 for_all = (cpu_from_ns - now_ns) / FAULT_CPU_INTERVAL_NS / FAULT_CPU_HALVING +
                    page_count / FAULT_PAGES_HALVING + halvings_for_room(cpu);

    if (halvings < for_all)
        halvings = for_all;
    if (halvings > MAX_HALVINGS)
        halvings = MAX_HALVINGS;
    if (!site->target)
        site->target = 1 + bpf_get_prandom_u32() % STEP;
    if (halvings) {
        site->position += STEP >> halvings;
        if (site->position < site->target)
            return 0;
        site->target = ((site->target - 1) / STEP + 1) * STEP + 1 + bpf_get_prandom_u32() % STEP;
    }
    site->due_ns = site_from_ns + FAULT_SITE_INTERVAL_NS;
    cpu->faults_due_ns = cpu_from_ns + FAULT_CPU_INTERVAL_NS;
    __u64 faults = site->owed + (1ULL << halvings);
    site->owed = cpu->room > 0 ? 0 : faults;
    if (site->owed)
        __sync_fetch_and_add(&pages_refused, 1);
    return site->owed ? 0 : faults;
}

/* Says whether this page fault is worth a copy of the stack. Each site has its own chance, so that a slow leak is not
 * crowded out by code that allocates and frees over and over. */
SEC("perf_event")
int limit_faults(struct fault_context *context)
{
    const struct page_key key = {context->address & page_mask, bpf_get_current_pid_tgid() >> 32};
    __u64 index = bpf_get_smp_processor_id();
    struct saved_registers saved;

    /* A page that faults again was freed meanwhile, so its earlier sample no longer counts. */
    if (bpf_map_lookup_elem(&sampled_pages, &key) && !bpf_map_delete_elem(&sampled_pages, &key))
        __sync_fetch_and_add(&page_count, -1);
    pin_value(index);
    if (index >= BLOCKS_MAX_CPUS || !read_saved(bpf_get_current_task_btf(), &saved))
        return 0;

    /* A fault next to the last one can't have mapped a huge page. The others are few or weigh much, so they are drawn
     * apart, with a better chance. */
    struct block_cpu *cpu = &cpus[index];
    __u64 distance = key.page ^ cpu->last_page;
    bool small = distance && !(distance >> HUGE_PAGE_BITS);
    __u32 slot = block_site_slot(saved.values[SAVED_PC] + small, saved.values[SAVED_SP]);
    struct fault_site *site = bpf_map_lookup_elem(&fault_sites, &slot);

    cpu->last_page = key.page;
    if (!site)
        return 0;
    struct page_sample sample = {.time_ns = bpf_ktime_get_ns()};
    sample.faults = draw_fault(site, cpu, small, sample.time_ns);
    if (!sample.faults)
        return 0;
    if (bpf_map_update_elem(&sampled_pages, &key, &sample, BPF_NOEXIST)) {
        __sync_fetch_and_add(&pages_refused, 1);
        return 0;
    }
    __sync_fetch_and_add(&page_count, 1);
    cpu->room--;
    return take_sample(context);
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
