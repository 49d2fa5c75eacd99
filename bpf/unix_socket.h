#ifndef TALKMAP_BPF_UNIX_SOCKET_H
#define TALKMAP_BPF_UNIX_SOCKET_H

/* Unix stream sockets, which pass no packet hook.
 *
 * From Linux 6.3 there are tracepoints in the sender and in the reader. Before, and while those rest, there is only the
 * buffer that the reader takes, which points at the sender's socket. So an end may have a second state, "by reader",
 * which is kept with its peer. User space takes the larger of the two totals. */

#include "socket.h"

struct socket_storage by_reader_states SEC(".maps");

/* The registers hold the system call that the task is in. */
static __always_inline struct pt_regs *system_call(void)
{
    return (struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf());
}

static __always_inline bool is_unix_stream(struct sock *sk)
{
    return sk->__sk_common.skc_family == AF_UNIX && sk->sk_type == SOCK_STREAM;
}

/* The socket that the running system call was given. */
static __always_inline struct unix_sock *socket_of_call(void)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct fdtable *table = BPF_CORE_READ(task, files, fdt);
    struct pt_regs *registers = system_call();
    __u32 descriptor = BPF_CORE_READ(registers, CALL_FIRST);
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

/* The process that connected or listened at the other end, if it is alive and in bounds. */
__noinline __u64 peer_task(__u64 own)
{
    char *link = (char *)BPF_CORE_READ((struct sock *)own, sk_peer_pid, tasks[0].first);
    struct task_struct *task = NULL;

    task = (struct task_struct *)(link - bpf_core_field_offset(task->pid_links));
    return link && task_in_bounds(task) ? (__u64)task : 0;
}

/* With --pid, either end may come here first, and the other may have exited. */
__noinline int peer_is_chosen(__u64 own)
{
    __u64 task = peer_task(own);

    if (task)
        return task_descends_from_scope(task);
    __u32 pid = visible_pid((__u64)BPF_CORE_READ((struct sock *)own, sk_peer_pid));
    const __u64 *word = descendant_word(pid);
    return word && !settings.cgroup_count && !settings.namespace_count &&
           ((*word >> pid % 64 & 1) || SETTINGS_HAVE(pids, pid_count, pid));
}

static __always_inline __u64 inode_of(__u64 socket)
{
    return BPF_CORE_READ((struct sock *)socket, sk_socket, file, f_inode, i_ino);
}

static __always_inline bool has_hung_up(__u64 socket)
{
    return BPF_CORE_READ((struct sock *)socket, sk_shutdown) == SHUTDOWN_BOTH;
}

__noinline int describe_unix(struct unix_record *record, struct socket_state *state, struct unix_end *end)
{
    if (!record || !state || !end)
        return 0;
    struct sock *own = (struct sock *)end->own;
    struct unix_address *address = bound_address(state->flags & SOCKET_SERVER ? end->own : end->peer);
    __u64 length = BPF_CORE_READ(address, len) - sizeof(short);

    fill_record(&record->socket, state,
                (state->closed ? SOCKET_CLOSED : 0) | (has_hung_up(end->own) ? SOCKET_ENDING : 0));
    record->socket.kind = RECORD_UNIX_SOCKET;
    record->socket.endpoints.netns = BPF_CORE_READ(own, __sk_common.skc_net.net, ns.inum);
    record->socket.peer_pid = task_pid((struct task_struct *)peer_task(end->own));
    pin_value(length);
    if (length < UNIX_PATH_SIZE)
        bpf_probe_read_kernel(record->path, length,
                              (char *)address + bpf_core_field_offset(address->name) + sizeof(short));
    return 0;
}

/* A reader's second state knows nothing of what was sent, so it must not replace the
 * first in the overflow table. */
__noinline int announce_unix(struct socket_state *state, struct unix_end *end, int second)
{
    union overflow_record record;

    if (!state)
        return 0;
    __builtin_memset(&record, 0, sizeof record);
    describe_unix(&record.unix_socket, state, end);
    state->announced = ring_write(&record.unix_socket, sizeof record.unix_socket);
    if (!state->announced)
        overflow_write(state->conversation ^ state->side ^ (second ? 2 : 0), &record);
    return 0;
}

#define NO_SERVER_WILL_COME 1

struct unix_client {
    __u64 conversation;
    __u64 server_inode; /* tells it from a later client at the same address; 0 until it is accepted */
};

/* The ids of recent connections, by the address of the client's socket. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 8192);
    __type(key, __u64);
    __type(value, struct unix_client);
} unix_clients SEC(".maps");

/* A connection's id comes from its client's inode. A client that has closed has none, but its id may be in the table of
 * recent connections; if not, the server's inode serves. 0 for a pair with no path, which is no service. */
__noinline __u64 unix_conversation(struct unix_end *end, int leave_word)
{
    if (!end || !(bound_address(end->own) || bound_address(end->peer)))
        return 0;
    bool server = is_server(end);
    __u64 client = server ? end->peer : end->own;
    __u64 inode = inode_of(client);
    struct unix_client known = {.server_inode = inode_of(server ? end->own : end->peer)};
    struct unix_client *left = bpf_map_lookup_elem(&unix_clients, &client);

    if (!inode && left && (!left->server_inode || left->server_inode == known.server_inode))
        known.conversation = left->conversation;
    else
        known.conversation = mix_id(mix_id(client) + (inode ? inode : known.server_inode));
    if (!known.server_inode && has_hung_up(client))
        known.server_inode = NO_SERVER_WILL_COME;
    if (leave_word && (server || !left || left->conversation != known.conversation))
        bpf_map_update_elem(&unix_clients, &client, &known, BPF_ANY);
    return known.conversation;
}

__noinline int identify_unix(struct socket_state *state, struct unix_end *end, int leave_word)
{
    if (!state || !end)
        return false;
    __u64 conversation = unix_conversation(end, leave_word);
    if (!conversation)
        return false;
    state->side = is_server(end);
    state->flags = (state->side ? SOCKET_SERVER : 0) | (shared.scanned ? SOCKET_FRESH | SOCKET_FROM_START : 0);
    state->conversation = conversation;
    if (settings.pid_count && peer_is_chosen(end->own))
        enter_scope(state);
    return true;
}

/* The ends around a buffer that the running process reads. False if they can't be found. */
__noinline int find_ends_of_sender(struct unix_end *end, __u64 sender)
{
    __u64 reader = peer_of(sender);

    if (!end)
        return false;
    *end = (struct unix_end){reader ? reader : (__u64)socket_of_call(), sender};
    return peer_of(end->own) == sender;
}

/* Finds the ends around `home`, the socket that keeps the state. False if it is not connected. */
static __always_inline bool find_ends(struct sock *home, struct unix_end *end, const bool by_reader)
{
    if (by_reader)
        return find_ends_of_sender(end, address_of(home));
    *end = (struct unix_end){address_of(home), peer_of(address_of(home))};
    return end->peer;
}

static __always_inline struct socket_state *open_unix(struct sock *home, const bool by_reader)
{
    struct socket_storage *storage = by_reader ? &by_reader_states : &sockets;
    struct socket_state *state = bpf_sk_storage_get(storage, home, NULL, 0);
    struct unix_end end;

    if (state)
        return state->conversation ? state : NULL;
    bool inside = current_in_bounds();
    /* Without a hook in the sender, bytes sent to a process out of bounds can only be counted as that process reads. */
    if ((!inside && !by_reader) || !find_ends(home, &end, by_reader) || (!inside && !peer_task(end.own)))
        return NULL;
    state = create_state(storage, home);
    if (!state || !identify_unix(state, &end, true))
        return NULL;
    /* It is not marked as copying, since it counts only what it reads. */
    state->in_scope |= !inside && !settings.pid_count;
    /* Only the hooks in the sender and the reader see how a connection ends. */
    want_length_hooks(LENGTHS_BRIEFLY);
    return state;
}

/* Notes the running process as the user of an end. False if its conversation is out of scope. */
__noinline int note_unix_user(struct socket_state *state, int by_reader)
{
    if (!state)
        return false;
    if (!is_owner(&state->ownership)) {
        if (!current_in_bounds()) {
            /* The user is out of bounds. An end that never had an owner still counts, unnamed; one that was passed out
             * does not. */
            return by_reader && state->in_scope && !state->ownership.owner.key;
        }
        if (!note_user(&state->ownership))
            return false;
        state->announced = false;
        if (state->ownership.chosen)
            enter_scope(state);
    }
    state->paired |= peer_copies(state);
    return state->in_scope || state->paired;
}

/* The state of an end that the running process uses, if its conversation is in scope. */
static __always_inline struct socket_state *use_unix(struct sock *home, const bool by_reader)
{
    struct socket_state *state = shared.watching ? open_unix(home, by_reader) : NULL;

    return state && note_unix_user(state, by_reader) ? state : NULL;
}

enum unix_sight {
    SEEN_SENT,
    SEEN_READ,
    SEEN_BY_READER,
};

static __always_inline void count_unix(struct socket_state *state, struct sock *home, __u32 length,
                                       const enum unix_sight sight)
{
    const bool sent = sight == SEEN_SENT;
    const bool by_reader = sight == SEEN_BY_READER;
    __u64 *total = sent ? &state->sent : &state->received;
    struct unix_end end;

    __sync_fetch_and_add(total, length);
    /* Until the other hooks first rest, they have told all. */
    if (by_reader && !settings.unix_by_reader && shared.lengths == LENGTHS_NEVER_RESTED)
        return;
    if (state->announced) {
        if (sight == SEEN_READ && state->paired)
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
    if (find_ends(home, &end, by_reader))
        announce_unix(state, &end, by_reader);
}

/* No hook reports that a Unix socket has closed. Mostly the other end reads to the end; a scan finds the rest. That
 * read fails with a reset if the peer left bytes unread. */
static __always_inline void note_unix_end(struct socket_state *state, struct sock *own, bool reset)
{
    struct unix_end end;

    if (state->closed || !find_ends(own, &end, false))
        return;
    /* A peer that has only shut down may still read, and would open the connection anew. */
    state->closed = reset || !inode_of(end.peer);
    if (state->closed)
        state->flags |= SOCKET_PEER_LEFT | (reset ? SOCKET_RESET : 0);
    announce_unix(state, &end, false);
}

#endif
