#ifndef TALKMAP_BPF_UNIX_SOCKET_H
#define TALKMAP_BPF_UNIX_SOCKET_H

/* Unix stream sockets, which pass no packet hook.
 *
 * From Linux 6.3 there are tracepoints in the sender and in the reader. Before, there is only the buffer that the
 * reader takes, which points at the sender's socket; there the state of each end is kept with its peer. */

#include "socket.h"

/* The registers hold the system call that the task is in. */
static __always_inline struct pt_regs *system_call(void)
{
    return (struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf());
}

static __always_inline bool is_unix_stream(struct sock *sk)
{
    return sk->__sk_common.skc_family == AF_UNIX && sk->sk_type == SOCK_STREAM;
}

/* The socket that the running system call reads, found when its peer no longer points at it. */
static __always_inline struct unix_sock *socket_being_read(void)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct fdtable *table = BPF_CORE_READ(task, files, fdt);
    struct pt_regs *registers = system_call();
    __u32 descriptor = BPF_CORE_READ(registers, di);
    struct file *file = NULL;

    if (descriptor < BPF_CORE_READ(table, max_fds))
        bpf_probe_read_kernel(&file, sizeof(void *), BPF_CORE_READ(table, fd) + descriptor);
    struct socket *socket = BPF_CORE_READ(file, private_data);
    return (struct unix_sock *)BPF_CORE_READ(socket, sk);
}

/* One end of a connection, as addresses. */
struct unix_end {
    __u64 own;
    __u64 peer;
};

static __always_inline struct unix_address *bound_address(__u64 socket)
{
    return BPF_CORE_READ((struct unix_sock *)socket, addr);
}

static __always_inline __u64 peer_of(__u64 socket)
{
    return (__u64)BPF_CORE_READ((struct unix_sock *)socket, peer);
}

/* An accepted socket shares its listener's address; a client's own, if it has one, is not shared. */
static __always_inline bool is_server(const struct unix_end *end)
{
    struct unix_address *own = bound_address(end->own);
    struct unix_address *peer = bound_address(end->peer);

    return own && (!peer || BPF_CORE_READ(own, refcnt.refs.counter) > BPF_CORE_READ(peer, refcnt.refs.counter));
}

static __always_inline __u32 peer_pid(struct sock *own)
{
    struct pid *pid = BPF_CORE_READ(own, sk_peer_pid);
    char *link = (char *)BPF_CORE_READ(pid, tasks[0].first);
    struct task_struct *task = NULL;

    task = (struct task_struct *)(link - bpf_core_field_offset(task->pid_links));
    return link && task_in_bounds(task) ? visible_pid((__u64)pid) : 0;
}

__noinline int describe_unix(struct unix_record *record, struct socket_state *state, struct unix_end *end)
{
    if (!record || !state || !end)
        return 0;
    struct sock *own = (struct sock *)end->own;
    struct unix_address *address = bound_address(state->flags & SOCKET_SERVER ? end->own : end->peer);
    __u64 length = BPF_CORE_READ(address, len) - sizeof(short);

    fill_record(&record->socket, state,
                (state->closed ? SOCKET_CLOSED : 0) |
                    (BPF_CORE_READ(own, sk_shutdown) == SHUTDOWN_BOTH ? SOCKET_ENDING : 0));
    record->socket.kind = RECORD_UNIX_SOCKET;
    record->socket.endpoints.netns = BPF_CORE_READ(own, __sk_common.skc_net.net, ns.inum);
    record->socket.peer_pid = peer_pid(own);
    pin_value(length);
    if (length < UNIX_PATH_SIZE)
        bpf_probe_read_kernel(record->path, length,
                              (char *)address + bpf_core_field_offset(address->name) + sizeof(short));
    return 0;
}

__noinline int announce_unix(struct socket_state *state, struct unix_end *end)
{
    union overflow_record record;

    if (!state)
        return 0;
    __builtin_memset(&record, 0, sizeof record);
    describe_unix(&record.unix_socket, state, end);
    state->announced = ring_write(&record.unix_socket, sizeof record.unix_socket);
    if (!state->announced)
        overflow_write(state->conversation ^ state->side, &record);
    return 0;
}

struct unix_client {
    __u64 conversation;
    __u64 served; /* its server knows it, so another at this address is a different one */
};

/* The ids of recent connections, by the address of the client's socket. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 8192);
    __type(key, __u64);
    __type(value, struct unix_client);
} unix_clients SEC(".maps");

/* Gives a state its identity: the client's inode. A client that has closed has none, and left word of it. False for a
 * pair with no path, which is no service. */
__noinline int identify_unix(struct socket_state *state, struct unix_end *end, int surveying)
{
    if (!state || !end || !(bound_address(end->own) || bound_address(end->peer)))
        return false;
    bool server = is_server(end);
    __u64 client = server ? end->peer : end->own;
    __u64 inode = BPF_CORE_READ((struct sock *)client, sk_socket, file, f_inode, i_ino);
    struct unix_client *left = bpf_map_lookup_elem(&unix_clients, &client);

    state->side = server;
    state->flags = (server ? SOCKET_SERVER : 0) | (shared.surveyed ? SOCKET_FRESH | SOCKET_FROM_START : 0);
    if (inode || !left || (left->served && !surveying))
        state->conversation = mix_id(mix_id(client) + (inode ? inode : bpf_ktime_get_ns()));
    else
        state->conversation = left->conversation;
    if (!surveying && (server || !left || left->conversation != state->conversation)) {
        struct unix_client known = {state->conversation, server};
        bpf_map_update_elem(&unix_clients, &client, &known, BPF_ANY);
    }
    return true;
}

/* Finds the ends around `home`, the socket that keeps the state. False if it is not connected. */
static __always_inline bool find_ends(struct unix_sock *home, struct unix_end *end)
{
    __u64 other = (__u64)BPF_CORE_READ(home, peer);

    if (!settings.unix_by_reader) {
        *end = (struct unix_end){address_of(home), other};
        return other;
    }
    *end = (struct unix_end){other ? other : (__u64)socket_being_read(), address_of(home)};
    return peer_of(end->own) == end->peer;
}

static __always_inline struct socket_state *open_unix(struct unix_sock *home)
{
    struct socket_state *state = bpf_sk_storage_get(&sockets, home, NULL, 0);
    struct unix_end end;

    if (state)
        return state->conversation ? state : NULL;
    if (!task_in_bounds(bpf_get_current_task_btf()) || !find_ends(home, &end))
        return NULL;
    state = create_state(home);
    return state && identify_unix(state, &end, false) ? state : NULL;
}

/* The state of an end that the running process uses, if its conversation is in scope. */
static __always_inline struct socket_state *use_unix(struct unix_sock *home)
{
    struct socket_state *state = home && shared.watching ? open_unix(home) : NULL;

    if (!state)
        return NULL;
    if (!is_owner(&state->ownership)) {
        /* The socket may have been handed to a process out of bounds. */
        if (!task_in_bounds(bpf_get_current_task_btf()) || !note_user(&state->ownership))
            return NULL;
        state->announced = false;
        if (state->ownership.chosen)
            enter_scope(state);
    }
    state->paired |= peer_copies(state);
    return state->in_scope || state->paired ? state : NULL;
}

static __always_inline void count_unix(struct socket_state *state, struct unix_sock *home, __u32 length,
                                       const bool sent)
{
    __u64 *total = sent ? &state->sent : &state->received;
    struct unix_end end;

    __sync_fetch_and_add(total, length);
    if (state->announced) {
        if (!sent && state->paired && !settings.unix_by_reader)
            return;
        struct unix_total_record record = {
            .kind = RECORD_UNIX_TOTAL,
            .flags = sent ? state->side : !state->side,
            .time_ns = bpf_ktime_get_ns(),
            .conversation = state->conversation,
            .total = *total,
        };
        if (ring_write(&record, sizeof record))
            return;
        count_lost_record();
    }
    if (find_ends(home, &end))
        announce_unix(state, &end);
}

/* No hook tells when a Unix socket closes. Mostly the other end reads to the end; a survey finds the rest. */
static __always_inline void note_unix_end(struct socket_state *state, struct unix_sock *own)
{
    struct unix_end end;

    if (state->closed || !find_ends(own, &end))
        return;
    state->closed = true;
    announce_unix(state, &end);
}

#endif
