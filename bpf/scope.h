#ifndef TALKMAP_BPF_SCOPE_H
#define TALKMAP_BPF_SCOPE_H

/* What may be watched. A socket or task is "in bounds" if it is in the scope's namespaces and cgroups, and only then
 * gets any state. Among those, pids and ports decide what is "in scope" and so has its bytes copied. */

#include "ring.h"

#define MAX_CGROUP_DEPTH 32
#define MAX_ANCESTORS 32
#define MAX_PID_LEVELS 8

/* One bit for each pid that descends from one in scope, which stays set when its parent dies. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1 << 16);
    __type(key, __u32);
    __type(value, __u64);
} descendants SEC(".maps");

/* For a loop with two bounds. From clang 18 they would be merged into one, whose end Linux 6.1 can't see. */
static __always_inline bool is_below(__u32 index, __u32 bound)
{
    barrier_var(index);
    return index < bound;
}

#define SETTINGS_HAVE(values, count, wanted)                                                                           \
    ({                                                                                                                 \
        bool found = false;                                                                                            \
        for (__u32 index = 0; index < SETTINGS_MAX_VALUES && is_below(index, settings.count) && !found; index++)       \
            found = settings.values[index] == (wanted);                                                                \
        found;                                                                                                         \
    })

static __always_inline bool netns_in_scope(__u32 netns)
{
    return !settings.namespace_count || SETTINGS_HAVE(namespaces, namespace_count, netns);
}

static __always_inline bool port_is_named(__u64 port)
{
    /* Keeps the compiler from dropping the mask: the verifier knows no bound for a swapped number. */
    barrier_var(port);
    return settings.ports[port / 64 % SETTINGS_PORT_WORDS] >> port % 64 & 1;
}

static __always_inline bool ports_in_scope(__u16 one, __u16 other)
{
    return !settings.port_count || port_is_named(one) || port_is_named(other);
}

__noinline int cgroup_is_below_scope(__u64 address)
{
    struct cgroup *cgroup = (struct cgroup *)address;

    for (int depth = 0; depth < MAX_CGROUP_DEPTH && cgroup; depth++) {
        __u64 id = BPF_CORE_READ(cgroup, kn, id);
        if (SETTINGS_HAVE(cgroups, cgroup_count, id))
            return true;
        cgroup = (struct cgroup *)BPF_CORE_READ(cgroup, self.parent);
    }
    return false;
}

static __always_inline bool socket_in_bounds(struct sock *sk)
{
    if (!netns_in_scope(sk->__sk_common.skc_net.net->ns.inum))
        return false;
    if (!settings.cgroup_count || sk->sk_cgrp_data.cgroup->kn->id == settings.cgroups[0])
        return true;
    return cgroup_is_below_scope((__u64)BPF_CORE_READ(sk, sk_cgrp_data.cgroup));
}

static __always_inline bool task_in_bounds(struct task_struct *task)
{
    if (settings.namespace_count && !netns_in_scope(BPF_CORE_READ(task, nsproxy, net_ns, ns.inum)))
        return false;
    return !settings.cgroup_count || cgroup_is_below_scope((__u64)BPF_CORE_READ(task, cgroups, dfl_cgrp));
}

/* The same for the running task, whose fields can be loaded with no helper. */
static __always_inline bool current_in_bounds(void)
{
    struct task_struct *task = bpf_get_current_task_btf();

    if (!netns_in_scope(task->nsproxy->net_ns->ns.inum))
        return false;
    if (!settings.cgroup_count || task->cgroups->dfl_cgrp->kn->id == settings.cgroups[0])
        return true;
    return cgroup_is_below_scope(address_of(task->cgroups->dfl_cgrp));
}

/* The number of a `struct pid` in talkmap's pid namespace, or 0. */
__noinline __u32 visible_pid(__u64 address)
{
    struct pid *pid = (struct pid *)address;
    __u32 levels = BPF_CORE_READ(pid, level);
    char *numbers = (char *)pid + bpf_core_field_offset(pid->numbers);

    for (__u32 level = 0; level < MAX_PID_LEVELS && is_below(level, levels + 1); level++) {
        struct upid *number = (struct upid *)(numbers + (__u64)level * bpf_core_type_size(struct upid));
        if (BPF_CORE_READ(number, ns, ns.inum) == settings.pid_namespace)
            return BPF_CORE_READ(number, nr);
    }
    return 0;
}

static __always_inline __u32 task_pid(struct task_struct *task)
{
    return visible_pid((__u64)BPF_CORE_READ(task, group_leader, thread_pid));
}

static __always_inline __u64 *descendant_word(__u32 pid)
{
    __u32 index = pid / 64;

    return pid ? bpf_map_lookup_elem(&descendants, &index) : NULL;
}

__noinline int task_descends_from_scope(__u64 address)
{
    struct task_struct *task = (struct task_struct *)address;

    for (int depth = 0; depth < MAX_ANCESTORS; depth++) {
        __u32 pid = task_pid(task);
        const __u64 *word = descendant_word(pid);
        if (!word)
            return false;
        if ((*word >> pid % 64 & 1) || SETTINGS_HAVE(pids, pid_count, pid))
            return true;
        task = BPF_CORE_READ(task, real_parent);
    }
    return false;
}

static __always_inline bool task_is_chosen(struct task_struct *task)
{
    return !settings.pid_count || task_descends_from_scope(address_of(task));
}

/* Loaded only with --pid. Every new process passes here, so a reused pid loses its bit. */
SEC("tp_btf/sched_process_fork")
int BPF_PROG(on_fork, struct task_struct *parent, struct task_struct *child)
{
    if (child->pid != child->tgid)
        return 0;
    __u32 pid = task_pid(child);
    __u64 *word = descendant_word(pid);
    if (!word)
        return 0;
    if (task_is_chosen(parent))
        __sync_fetch_and_or(word, 1ULL << pid % 64);
    else
        __sync_fetch_and_and(word, ~(1ULL << pid % 64));
    return 0;
}

#endif
