#ifndef TALKMAP_BPF_OWNER_H
#define TALKMAP_BPF_OWNER_H

/* Which process uses a socket. It is described while it runs, since it may be gone before user space reads the
 * record. */

#include "description.h"

#define FIRST_PID_NAMESPACE 0xeffffffc

struct ownership {
    __u32 tgid; /* these two show cheaply whether the owner is still the same */
    __u32 exec_id;
    struct owner owner;
    bool chosen; /* by --pid, if that is given */
};

static __always_inline __u64 process_key_of(__u64 start_time, __u32 tgid, __u64 exec_id)
{
    return mix_id(mix_id(start_time) + ((__u64)tgid << 32) + exec_id) | 1ULL << 63;
}

/* A child's pages may be out of a probe's reach until it has touched them, as on arm64 with no hardware access flag. */
static __always_inline void describe_parent(struct process_record *record, struct task_struct *task)
{
    struct task_struct *parent = BPF_CORE_READ(task, real_parent, group_leader);
    __u64 exec_id = BPF_CORE_READ(task, self_exec_id);

    record->parent_key = record->parent_pid = 0;
    if (record->arguments_length || exec_id != BPF_CORE_READ(parent, self_exec_id) ||
        BPF_CORE_READ(task, mm, arg_start) != BPF_CORE_READ(parent, mm, arg_start))
        return;
    record->parent_key = process_key_of(BPF_CORE_READ(parent, start_time), BPF_CORE_READ(parent, tgid), exec_id);
    if (settings.pid_namespace == FIRST_PID_NAMESPACE)
        record->parent_pid = BPF_CORE_READ(parent, tgid);
}

static __always_inline void identify(struct owner *owner, struct task_struct *task)
{
    struct task_struct *leader = task->group_leader;

    owner->key = process_key_of(leader->start_time, task->tgid, task->self_exec_id);
    /* In the machine's own pid namespace, there is nothing to translate. */
    owner->pid = settings.pid_namespace == FIRST_PID_NAMESPACE ? (__u32)task->tgid : task_pid(task);
    owner->uid = task->cred->euid.val;
    bpf_core_read(owner->command, sizeof owner->command, &leader->comm);
}

__noinline int announce_current_process(struct owner *owner)
{
    struct task_struct *task = (struct task_struct *)bpf_get_current_task();

    if (!owner)
        return false;
    struct process_record *record = ring_reserve(own_ring(), sizeof *record);
    if (!record) {
        count_lost_record();
        return false;
    }
    record->kind = RECORD_PROCESS;
    record->time_ns = bpf_ktime_get_ns();
    record->owner = *owner;
    describe_process(record, task);
    describe_parent(record, task);
    bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
    return true;
}

static __always_inline void set_owner(struct ownership *ownership, struct task_struct *task)
{
    identify(&ownership->owner, task);
    ownership->chosen = task_is_chosen(task);
}

__noinline int identify_current(struct ownership *ownership)
{
    struct task_struct *task = bpf_get_current_task_btf();

    if (!ownership || (task->flags & (PF_KTHREAD | PF_EXITING)))
        return false;
    identify(&ownership->owner, task);
    ownership->tgid = task->tgid;
    ownership->exec_id = task->self_exec_id;
    return true;
}

/* Makes the running process the owner. Two calls in turn and not one within the other, since a chain of calls has 512
 * bytes of stack in all, and 6.1 rounds each frame up to 32. */
static __always_inline bool take_ownership(struct ownership *ownership)
{
    if (!identify_current(ownership))
        return false;
    ownership->chosen = !settings.pid_count || task_descends_from_scope(bpf_get_current_task());
    return true;
}

static __always_inline bool is_owner(const struct ownership *ownership)
{
    struct task_struct *task = bpf_get_current_task_btf();

    return ownership->tgid == (__u32)task->tgid && ownership->exec_id == (__u32)task->self_exec_id;
}

/* Reports the owner unless user space knows it. The owner must be the running process. Process records may use the end
 * of the ring, which all others leave free. */
static __always_inline void announce_owner(struct ownership *ownership)
{
    __u32 index = ownership->owner.key;

    pin_value(index);
    __u64 *announced = &shared.announced[index & (PROCESS_SLOT_COUNT - 1)];
    if (*announced != ownership->owner.key && announce_current_process(&ownership->owner))
        *announced = ownership->owner.key;
}

/* Call it where the running process uses the socket. True if the owner changed. */
static __always_inline bool note_user(struct ownership *ownership)
{
    if (is_owner(ownership) || !take_ownership(ownership))
        return false;
    announce_owner(ownership);
    return true;
}

#endif
