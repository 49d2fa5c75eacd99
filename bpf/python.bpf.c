/* Takes a thread's Python frames at the moment of its sample. They are on the heap, so the copy of its stack lacks
 * them. Neither program is attached to the machine: one runs only in the perf events of the target's threads, the other
 * only on the thread that it is asked about. */

#include "blocks_records.h"
#include "kernel.h"
#include "python_walk.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct thread_struct {
    unsigned long fsbase;
    struct {
        unsigned long tp_value;
    } uw;
};

struct task_struct___thread {
    unsigned int __state; // NOLINT(bugprone-reserved-identifier)
    unsigned long nvcsw;
    struct thread_struct thread;
};

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
};

#pragma clang attribute pop

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, PYTHON_MAX_PROCESSES);
    __type(key, __u32);
    __type(value, struct python_layout);
} layouts SEC(".maps");

/* Each thread's state when it was last found. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, PYTHON_MAX_THREADS);
    __type(key, __u32);
    __type(value, __u64);
} thread_states SEC(".maps");

/* The kernel never runs one perf event's program inside another's. */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct python_walk);
} walks SEC(".maps");

/* The recorder sets its size. */
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 1 << 20);
} stacks SEC(".maps");

PYTHON_INLINE bool python_read(const struct python_walk *walk __attribute__((unused)), __u64 address, void *bytes,
                               __u64 size)
{
    if (!__builtin_constant_p(size) && !length_fits(&size, PYTHON_MAX_OBJECT_BYTES))
        return false;
    return !bpf_probe_read_user(bytes, size, (const void *)address); // NOLINT(performance-no-int-to-ptr)
}

static __always_inline struct python_walk *own_walk(void)
{
    return bpf_map_lookup_elem(&walks, &(__u32){0});
}

static __always_inline bool describe(struct task_struct *task, struct python_thread *thread)
{
    struct task_struct___thread *fields = (void *)task;
    struct saved_registers saved;

    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    if (bpf_probe_read_kernel(&saved, sizeof saved, (const void *)bpf_task_pt_regs(task)))
        return false;
#if defined(__TARGET_ARCH_arm64)
    thread->pointer = fields->thread.uw.tp_value;
#else
    thread->pointer = fields->thread.fsbase;
#endif
    thread->pc = saved.values[SAVED_PC];
    thread->sp = saved.values[SAVED_SP];
    thread->switches = fields->nvcsw;
    thread->process = task->tgid;
    thread->running = !fields->__state;
    return true;
}

static long step_to_thread(__u32 index __attribute__((unused)), void *context __attribute__((unused)))
{
    struct python_walk *walk = own_walk();

    return loop_while(walk && python_step_to_thread(walk));
}

static long step_to_caller(__u32 index __attribute__((unused)), void *context __attribute__((unused)))
{
    struct python_walk *walk = own_walk();

    return loop_while(walk && python_step_to_caller(walk));
}

static __always_inline void find_thread(struct python_walk *walk, __u32 tid)
{
    const __u64 *known = bpf_map_lookup_elem(&thread_states, &tid);

    /* With several interpreters a thread may have a state in each. */
    if (known && !python_read_word(walk, walk->interpreter + walk->layout.interpreter_next) &&
        python_enter(walk, *known))
        return;
    bpf_loop(PYTHON_MAX_THREADS, step_to_thread, NULL, 0);
    if (walk->frame)
        bpf_map_update_elem(&thread_states, &tid, &walk->thread, BPF_ANY);
}

/* It always lets the sample be taken. */
SEC("perf_event")
int take_frames(void *context __attribute__((unused)))
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u32 process = task->tgid;
    const struct python_layout *layout = bpf_map_lookup_elem(&layouts, &process);
    struct python_walk *walk = own_walk();
    struct python_thread thread;

    if (!layout || !walk || !describe(task, &thread))
        return 1;
    walk->layout = *layout;
    python_begin(walk, thread.pointer);
    find_thread(walk, task->pid);
    bpf_loop(PYTHON_MAX_FRAME_STEPS, step_to_caller, NULL, 0);
    walk->stack.pc = thread.pc;
    walk->stack.sp = thread.sp;
    walk->stack.time_ns = bpf_ktime_get_ns();

    __u64 size = __builtin_offsetof(struct python_stack, frames) + walk->stack.count * sizeof(struct python_frame);
    if (length_fits(&size, sizeof walk->stack))
        bpf_ringbuf_output(&stacks, &walk->stack, size, BPF_RB_NO_WAKEUP);
    return 1;
}

SEC("iter/task")
int read_thread(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    struct python_thread thread;

    if (task && describe(task, &thread))
        bpf_seq_write(context->meta->seq, &thread, sizeof thread);
    return 0;
}
