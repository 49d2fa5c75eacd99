/* Which processes are in scope for --tls, and which inode a mapping really has. Nothing here reads a process's memory
 * or its traffic. */

#include "scope.h"
#include "tls_files_records.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

#define MAX_RECENT_EXECS 4096
#define MAX_PORT_HOLDERS 16384

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct mm_struct___code {
    unsigned long exec_vm;
};

struct vm_area_struct {
    struct file *vm_file;
};

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
};

#pragma clang attribute pop

/* The scope has only ports, so a process is in it once it has held a socket of one. */
const volatile bool by_port = false;

__u64 found_inode = 0;

/* By pid. It answers for a program that has ended before user space could ask about it. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, MAX_RECENT_EXECS);
    __type(key, __u32);
    __type(value, struct scanned_exec);
} recent_execs SEC(".maps");

/* From a pid to its start time. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, MAX_PORT_HOLDERS);
    __type(key, __u32);
    __type(value, __u64);
} port_holders SEC(".maps");

/* The pids of processes that have just begun to use such a port. One that finds no room waits for the next scan. */
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 1 << 16);
} new_port_users SEC(".maps");

static __always_inline bool holds_port(__u32 pid, __u64 start_time)
{
    const __u64 *known = bpf_map_lookup_elem(&port_holders, &pid);

    return known && *known == start_time;
}

static __always_inline void describe(struct scanned_process *entry, struct task_struct *task)
{
    struct mm_struct___code *memory = (void *)BPF_CORE_READ(task, mm);

    entry->pid = task_pid(task);
    entry->start_time = task->start_time;
    entry->exec_count = task->self_exec_id;
    entry->code_pages = BPF_CORE_READ(memory, exec_vm);
    entry->in_scope =
        task_in_bounds(task) && task_is_chosen(task) && (!by_port || holds_port(entry->pid, entry->start_time));
}

SEC("iter/task")
int list_processes(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    struct scanned_process entry = {};

    if (!task || task->pid != task->tgid || task->flags & (PF_KTHREAD | PF_EXITING))
        return 0;
    describe(&entry, task);
    if (entry.pid)
        bpf_seq_write(context->meta->seq, &entry, sizeof entry);
    return 0;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task)
{
    struct scanned_exec exec = {};

    describe(&exec.entry, task);
    __u32 pid = exec.entry.pid;
    if (exec.entry.in_scope) {
        exec.time_ns = bpf_ktime_get_ns();
        bpf_map_update_elem(&recent_execs, &pid, &exec, BPF_ANY);
    } else if (bpf_map_lookup_elem(&recent_execs, &pid)) {
        bpf_map_delete_elem(&recent_execs, &pid);
    }
    return 0;
}

static __always_inline void note_holder(struct task_struct *task, struct sock *sk, bool tell)
{
    if (!ports_in_scope(sk->__sk_common.skc_num, bpf_ntohs(sk->__sk_common.skc_dport)))
        return;
    __u32 pid = task_pid(task);
    __u64 start_time = BPF_CORE_READ(task, group_leader, start_time);
    if (!pid || holds_port(pid, start_time))
        return;
    bpf_map_update_elem(&port_holders, &pid, &start_time, BPF_ANY);
    if (tell)
        bpf_ringbuf_output(&new_port_users, &pid, sizeof pid, 0);
}

/* connect() and listen() change the state in the caller's context, so the running process is the holder. */
SEC("tp_btf/inet_sock_set_state")
int BPF_PROG(on_port_use, struct sock *sk, int old_state, int new_state)
{
    if (old_state == BPF_TCP_CLOSE && (new_state == BPF_TCP_SYN_SENT || new_state == BPF_TCP_LISTEN))
        note_holder(bpf_get_current_task_btf(), sk, true);
    return 0;
}

SEC("iter/task_file")
int find_port_holders(struct bpf_iter__task_file *context)
{
    struct task_struct *task = context->task;
    struct file *file = context->file;
    struct socket *socket = task && file ? bpf_sock_from_file(file) : NULL;
    struct sock *sk = socket ? socket->sk : NULL;

    if (sk && (sk->sk_protocol == IPPROTO_TCP || sk->sk_protocol == IPPROTO_MPTCP) &&
        (sk->__sk_common.skc_family == AF_INET || sk->__sk_common.skc_family == AF_INET6))
        note_holder(task, sk, false);
    return 0;
}

static long take_inode(struct task_struct *task, struct vm_area_struct *area, void *context)
{
    (void)task;
    (void)context;
    found_inode = (__u64)BPF_CORE_READ(area, vm_file, f_inode);
    return 0;
}

/* Never attached: talkmap runs it on an address in its own memory. */
SEC("raw_tp")
int find_inode(struct bpf_raw_tracepoint_args *context)
{
    found_inode = 0;
    bpf_find_vma(bpf_get_current_task_btf(), context->args[0], take_inode, NULL, 0);
    return 0;
}
