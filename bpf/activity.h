#ifndef TALKMAP_BPF_ACTIVITY_H
#define TALKMAP_BPF_ACTIVITY_H

/* For traces: which thread or goroutine reads and writes each socket. A process that only calls, or only answers, can
 * link nothing, so most of what it does is left out. */

#include "socket.h"

#define O_NONBLOCK 04000
#define MSG_DONTWAIT 0x40
#define LEAST_GO_STACK 2048
/* The stacks of threads lie above this, and those of goroutines in Go's heap. */
#define THREAD_STACKS 0x700000000000ULL

#define ROLE_SERVES 1
#define ROLE_CALLS 2

static __always_inline bool is_linking(void)
{
    return settings.traces && shared.linking;
}

/* Go keeps the running goroutine in a register, and a goroutine begins with the bounds of its stack. 0 for other code.
 */
static __always_inline __u64 running_goroutine(struct task_struct *task)
{
    struct pt_regs *registers = (struct pt_regs *)bpf_task_pt_regs(task);
    __u64 sp = registers->sp;
    __u64 bounds[2];

    if (sp >= THREAD_STACKS || bpf_probe_read_user(bounds, sizeof bounds, (void *)registers->GOROUTINE))
        return 0;
    __u64 size = bounds[1] - bounds[0];
    if (sp - bounds[0] < size && size >= LEAST_GO_STACK && !(size & (size - 1)))
        return mix_id(task->tgid) ^ registers->GOROUTINE;
    return 0;
}

/* Notes the process's part, and says whether this activity can matter to a link. */
static __always_inline bool take_role(__u32 process, __u32 flags)
{
    __u32 index = process;

    pin_value(index);
    __u8 *roles = &shared.roles[index & (ROLE_SLOT_COUNT - 1)];
    __u8 needed = flags & ACTIVITY_AS_SERVER ? (flags & ACTIVITY_WROTE ? ROLE_CALLS : 0) : ROLE_SERVES;
    __u8 gained = flags & ACTIVITY_AS_SERVER ? ROLE_SERVES : ROLE_CALLS;

    if (needed & ~*roles)
        return false;
    if (gained & ~*roles)
        *roles |= gained;
    return true;
}

static __always_inline int write_activity(__u64 conversation, __u32 flags, __u64 time_ns, __u64 connected_ns)
{
    struct task_struct *task = bpf_get_current_task_btf();

    if (!(flags & ACTIVITY_FAILED) && !take_role(task->tgid, flags))
        return 0;
    struct outlet outlet = ring_admit();
    struct activity_record *record = ring_reserve(outlet.ring, sizeof *record);
    if (!record) {
        count_lost_record();
        return 0;
    }
    record->kind = RECORD_ACTIVITY;
    record->flags = flags;
    record->thread = task->pid;
    record->visible_thread = task->pid;
    if (settings.pid_namespace != FIRST_PID_NAMESPACE && (flags & ACTIVITY_AS_SERVER))
        record->visible_thread = visible_pid((__u64)BPF_CORE_READ(task, thread_pid));
    record->time_ns = time_ns ? time_ns : bpf_ktime_get_ns();
    record->conversation = conversation;
    record->goroutine = running_goroutine(task);
    record->connected_ns = connected_ns;
    bpf_ringbuf_submit(record, outlet.wake);
    return 0;
}

__noinline int report_activity(__u64 conversation, __u32 flags, __u64 time_ns, __u64 connected_ns)
{
    return write_activity(conversation, flags, time_ns, connected_ns);
}

/* With its flags fixed this calls no further function, for which its caller has no stack left on Linux 6.1. */
__noinline int report_datagram_activity(__u64 flow, __u64 time_ns)
{
    return write_activity(flow, ACTIVITY_DATAGRAM | ACTIVITY_WROTE, time_ns, 0);
}

/* How the socket is waited for, which tells a thread that serves one request from an event loop. */
static __always_inline __u32 waiting_flags(struct sock *sk, int call_flags)
{
    struct file *file = sk->sk_socket->file;

    return ((file->f_flags & O_NONBLOCK) || (call_flags & MSG_DONTWAIT) ? 0 : ACTIVITY_BLOCKS) |
           (file->f_ep ? ACTIVITY_POLLED : 0);
}

/* For a TCP or Unix socket that the running thread uses. */
static __always_inline void note_activity(const struct socket_state *state, __u32 flags, __u64 time_ns,
                                          __u64 connected_ns)
{
    flags |= (state->side & 1) | (state->flags & SOCKET_SERVER ? ACTIVITY_AS_SERVER : 0);
    report_activity(state->conversation, flags, time_ns, connected_ns);
}

#endif
