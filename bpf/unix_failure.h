#ifndef TALKMAP_BPF_UNIX_FAILURE_H
#define TALKMAP_BPF_UNIX_FAILURE_H

/* What goes wrong on Unix sockets: a connect that fails, and a write that finds its reader gone. */

#include "unix_payload.h"

__noinline int report_failed_unix_connect(struct ownership *ownership)
{
    struct unix_record record = {.socket = {.kind = RECORD_UNIX_SOCKET, .flags = SOCKET_CLOSED | SOCKET_FAILED}};
    struct pt_regs *registers = system_call();
    __u64 length = (__u32)BPF_CORE_READ(registers, CALL_THIRD) - sizeof(short);

    if (!ownership || BPF_CORE_READ(registers, CALL_NUMBER) != CALL_CONNECT ||
        BPF_CORE_READ((struct sock *)socket_of_call(), sk_type) != SOCK_STREAM ||
        !length_fits(&length, UNIX_PATH_SIZE) ||
        bpf_probe_read_user(record.path, length, (char *)BPF_CORE_READ(registers, CALL_SECOND) + sizeof(short)))
        return 0;
    record.socket.time_ns = bpf_ktime_get_ns();
    record.socket.conversation = mix_id(record.socket.time_ns) + ownership->owner.key;
    record.socket.owner = ownership->owner;
    record.socket.endpoints.netns = bpf_get_current_task_btf()->nsproxy->net_ns->ns.inum;
    if (!ring_write(&record, sizeof record))
        count_lost_record();
    return 0;
}

/* A connect makes the server's socket, and an empty buffer that announces it, before it looks for the listener. If it
 * fails, that buffer is freed before the socket has got its type. */
static __always_inline void note_freed_buffer(struct sk_buff *skb)
{
    struct sock *sk = skb->sk;

    if (skb->len || !sk || sk->__sk_common.skc_family != AF_UNIX || sk->sk_type || !shared.watching ||
        !current_in_bounds())
        return;
    struct ownership ownership = {};
    if (!take_ownership(&ownership) || !ownership.chosen)
        return;
    announce_owner(&ownership);
    report_failed_unix_connect(&ownership);
}

/* Only what the kernel drops passes here. From Linux 6.14 that buffer passes `consume_skb` instead. */
SEC("tp_btf/kfree_skb")
int BPF_PROG(on_buffer_dropped, struct sk_buff *skb)
{
    note_freed_buffer(skb);
    return 0;
}

/* Copies the start of what the running call could not send. */
__noinline int report_refused_write(struct socket_state *state)
{
    struct pt_regs *registers = system_call();
    struct user_read read = {.buffer = first_buffer(registers)};

    if (!state)
        return 0;
    read.rest = (struct data_record){RECORD_REFUSED_DATA, state->side, .time_ns = bpf_ktime_get_ns(),
                                     .conversation = state->conversation};
    __u64 length = !settings.unix_payload ? 0 : read.buffer.length < MAX_CHUNK ? read.buffer.length : MAX_CHUNK;
    if (!copy_user_sized(&read, length, MAX_CHUNK))
        count_lost_record();
    return 0;
}

/* A client's is left out, since it may yet read what the server sent before it closed. */
static __always_inline void note_refused_write(struct sock *sk)
{
    struct socket_state *state = use_unix(sk, false);

    if (state && state->side && sk->sk_shutdown == SHUTDOWN_BOTH)
        report_refused_write(state);
}

#endif
