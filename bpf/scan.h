#ifndef TALKMAP_BPF_SCAN_H
#define TALKMAP_BPF_SCAN_H

/* Walks the sockets that processes hold. It answers through a file and not the ring, so nothing of it is lost. */

#include "tcp_socket.h"
#include "unix_socket.h"

/* Of the processes that share a socket, the first is its owner until one uses it. With --pid, one that --pid selects
 * comes first. */
static __always_inline void keep_old_owner(__u64 address, const struct ownership *ownership)
{
    const struct ownership *earlier = bpf_map_lookup_elem(&old_owners, &address);

    if (!shared.scanned && (!earlier || earlier->chosen < ownership->chosen) &&
        bpf_map_update_elem(&old_owners, &address, ownership, BPF_ANY))
        __sync_fetch_and_add(&shared.lost_sockets, 1);
}

static __noinline int scan_tcp(struct seq_file *out, struct socket_state *state, __u64 address)
{
    struct socket_record record = {.flags = SOCKET_SCANNED};
    struct tcp_facts facts;

    if (!address)
        return 0;
    read_facts(&facts, (struct tcp_sock *)address, false);
    if (facts.state == BPF_TCP_CLOSE)
        return 0;
    if (facts.state == BPF_TCP_SYN_SENT || (settings.pid_count && state->ownership.chosen))
        keep_old_owner(address, &state->ownership);
    if (facts.state == BPF_TCP_LISTEN) {
        record.kind = RECORD_LISTENER;
        record.owner = state->ownership.owner;
        record.endpoints = facts.endpoints;
        if (state->ownership.chosen)
            choose_listener(&facts.endpoints);
    } else if (facts.state != BPF_TCP_SYN_SENT) {
        adopt_connection(state, &facts);
        if (is_of_interest(state))
            describe_tcp(&record, state, &facts, SOCKET_SCANNED);
    }
    if (record.kind)
        bpf_seq_write(out, &record, sizeof record);
    return 0;
}

static __noinline int scan_unix(struct seq_file *out, struct socket_state *state, __u64 address)
{
    struct unix_record record = {};
    struct unix_end end = {address, peer_of(address)};

    /* A connection that waits to be accepted is in nobody's files. */
    if (shared.scanned && BPF_CORE_READ((struct sock *)address, __sk_common.skc_state) == BPF_TCP_LISTEN &&
        BPF_CORE_READ((struct sock *)address, sk_receive_queue.qlen)) {
        record.socket.kind = RECORD_UNIX_BACKLOG;
        bpf_seq_write(out, &record.socket, sizeof record.socket);
    }
    /* Before Linux 6.3 this is the only trace of a client that writes and closes before it is read. */
    if (!end.peer || !identify_unix(state, &end, settings.unix_by_reader || !shared.scanned))
        return 0;
    if (state->ownership.chosen)
        enter_scope(state);
    if (!is_of_interest(state))
        return 0;
    describe_unix(&record, state, &end);
    record.socket.flags |= SOCKET_SCANNED;
    bpf_seq_write(out, &record, sizeof record);
    return 0;
}

/* Too large for the stack, beside a record. One thread runs the scan. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct socket_state);
} scan_scratch SEC(".maps");

/* Finds the sockets that are older than the run, with their owners. Run again, it shows which remain. */
SEC("iter/task_file")
int scan_files(struct bpf_iter__task_file *context)
{
    struct task_struct *task = context->task;
    struct file *file = context->file;
    struct socket *socket = task && file ? bpf_sock_from_file(file) : NULL;
    struct sock *sk = socket ? socket->sk : NULL;
    __u32 only = 0;
    struct socket_state *state = sk ? bpf_map_lookup_elem(&scan_scratch, &only) : NULL;

    if (!sk || !state)
        return 0;
    __u16 family = sk->__sk_common.skc_family;
    bool wanted = family == AF_INET || family == AF_INET6
                      ? shared.scan_inet && socket_in_bounds(sk)
                      : settings.unix_sockets && is_unix_stream(sk) && task_in_bounds(task);
    if (!wanted)
        return 0;
    __builtin_memset(state, 0, sizeof *state);
    if (!shared.scanned || settings.pid_count || family == AF_UNIX)
        set_owner(&state->ownership, task);
    else
        state->ownership.chosen = true;
    if (family == AF_UNIX)
        scan_unix(context->meta->seq, state, address_of(sk));
    else if (sk->sk_type == SOCK_STREAM)
        scan_tcp(context->meta->seq, state, carrier_of(address_of(sk)));
    else if (sk->sk_type == SOCK_DGRAM && sk->sk_protocol == IPPROTO_UDP)
        keep_old_owner(address_of(sk), &state->ownership);
    return 0;
}

#endif
