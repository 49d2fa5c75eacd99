#ifndef TALKMAP_BPF_TLS_STREAM_H
#define TALKMAP_BPF_TLS_STREAM_H

/* The plaintext of a connection, as one of its ends reads and writes it. The libraries' probes all end here. */

#include "tcp_socket.h"
#include "unix_payload.h"

#define FILE_TYPE_MASK 0170000
#define FILE_TYPE_SOCKET 0140000

/* One end of a conversation. */
struct tls_end {
    __u64 conversation; /* 0 for none */
    __u64 side;
};

/* Made by the first end that has plaintext. The other end's is ignored, so each call is seen once and by one clock. */
struct tls_stream {
    __u64 session;  /* the address of its TLS object: TLS within TLS has two on one socket */
    __u64 since_ns; /* all of the session's plaintext since then is seen; 0 if some was missed */
    __u64 began_ns;
    __u64 closed_ns; /* when that end closed its socket; 0 until then */
    __u32 begun[2];  /* bytes by the side that sent them: these have their place in the stream */
    __u32 done[2];   /* and these have been reported or lost */
    __u8 side;
    bool announced;
};

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 32768);
    __type(key, __u64);
    __type(value, struct tls_stream);
} tls_streams SEC(".maps");

/* What one call into a library has read or written. */
struct tls_transfer {
    struct tls_end end;
    __u64 session;
    __u64 since_ns;
    __u64 time_ns;
    __u64 buffer;
    __u32 length;
    __u32 sent;
};

static __always_inline void count_lost_plaintext(void)
{
    __sync_fetch_and_add(&shared.lost_plaintext, 1);
}

static __always_inline void put_tls_entry(void *table, const __u64 *key, const void *value)
{
    if (bpf_map_update_elem(table, key, value, BPF_ANY))
        count_lost_plaintext();
}

static __always_inline bool tls_task_in_scope(void)
{
    return shared.watching && current_in_bounds() &&
           (!settings.pid_count || task_descends_from_scope(bpf_get_current_task()));
}

/* Since when the file that the probe is in has had all its probes; 0 if it hasn't. */
static __always_inline __u64 tls_probed_since(struct pt_regs *registers)
{
    __u64 file = bpf_get_attach_cookie(registers);

    pin_value(file);
    return shared.tls_probed_ns[file & (TLS_FILE_SLOTS - 1)];
}

/* Names a value within the running process. */
static __always_inline __u64 process_key(__u64 value)
{
    struct task_struct *task = bpf_get_current_task_btf();

    return mix_id(mix_id(task->group_leader->start_time) + ((__u64)task->tgid << 32) + task->self_exec_id) ^ value;
}

/* 0 if it can't be read. */
static __always_inline __u64 user_word(__u64 address)
{
    __u64 word = 0;

    bpf_probe_read_user(&word, sizeof word, (void *)address);
    return word;
}

/* The `struct sock` behind a descriptor of the running process, or 0. */
__noinline __u64 socket_of_descriptor(__u64 descriptor)
{
    struct task_struct *task = (struct task_struct *)bpf_get_current_task();
    struct fdtable *table = BPF_CORE_READ(task, files, fdt);
    struct file *file = NULL;

    if (descriptor >= BPF_CORE_READ(table, max_fds))
        return 0;
    bpf_probe_read_kernel(&file, sizeof(void *), BPF_CORE_READ(table, fd) + descriptor);
    if ((BPF_CORE_READ(file, f_inode, i_mode) & FILE_TYPE_MASK) != FILE_TYPE_SOCKET)
        return 0;
    struct socket *socket = BPF_CORE_READ(file, private_data);
    return BPF_CORE_READ(socket, file) == file ? (__u64)BPF_CORE_READ(socket, sk) : 0;
}

/* A socket has no state once it has closed, nor if it is older than the run and has only received. One in socket
 * storage can't be found by its address. */
__noinline int find_stateless_end(struct tls_end *end, __u64 address)
{
    struct tcp_facts facts;

    if (!end)
        return false;
    read_facts(&facts, (struct tcp_sock *)address, false);
    if (facts.state == BPF_TCP_SYN_SENT || facts.state == BPF_TCP_LISTEN || !netns_in_scope(facts.endpoints.netns) ||
        !ports_in_scope(facts.endpoints.local_port, facts.endpoints.remote_port))
        return false;
    __u32 own_first = facts.own_first + (!facts.accepted && facts.acknowledged);
    *end = (struct tls_end){conversation_of(own_first, facts.peer_first), own_first > facts.peer_first};
    return true;
}

__noinline int find_unix_end(struct tls_end *end, __u64 address)
{
    struct unix_end ends = {address, peer_of(address)};

    if (!end || !ends.peer)
        return false;
    *end = (struct tls_end){unix_conversation(&ends, false), is_server(&ends)};
    return end->conversation != 0;
}

/* False unless it is a connected stream socket in scope. The caller has checked the running process. */
__noinline int find_tls_end(struct tls_end *end, __u64 address)
{
    struct sock *sk = (struct sock *)address;
    const struct socket_state *state = bpf_map_lookup_elem(&tcp_sockets, &address);
    __u64 carrier = address;

    if (!end)
        return false;
    if (!state) {
        if (BPF_CORE_READ(sk, sk_type) != SOCK_STREAM)
            return false;
        if (BPF_CORE_READ(sk, __sk_common.skc_family) == AF_UNIX)
            return settings.unix_payload && find_unix_end(end, address);
        carrier = carrier_of(address);
        state = bpf_map_lookup_elem(&tcp_sockets, &carrier);
    }
    if (state && state->conversation) {
        *end = (struct tls_end){state->conversation, state->side};
        return state->ports_match;
    }
    if (!carrier || (settings.cgroup_count && !cgroup_is_below_scope((__u64)BPF_CORE_READ(sk, sk_cgrp_data.cgroup))))
        return false;
    return find_stateless_end(end, carrier);
}

SEC("tp_btf/inet_sock_set_state")
int BPF_PROG(on_tls_close, struct sock *sk, int old_state, int new_state)
{
    bool closing = old_state == BPF_TCP_ESTABLISHED && new_state == BPF_TCP_FIN_WAIT1;
    struct tcp_sock *tp = closing && sk->sk_shutdown == SHUTDOWN_BOTH ? bpf_skc_to_tcp_sock(sk) : NULL;
    struct socket_state *state = tp ? find_tcp_state(tp) : NULL;
    struct tls_stream *stream = state ? bpf_map_lookup_elem(&tls_streams, &state->conversation) : NULL;

    if (stream && stream->side == state->side)
        stream->closed_ns = bpf_ktime_get_ns();
    return 0;
}

/* Once the end that made the stream has closed, only the other can show an answer that came too late. */
static __always_inline bool belongs_to_stream(const struct tls_transfer *transfer, const struct tls_stream *stream)
{
    if (stream->side == transfer->end.side)
        return stream->session == transfer->session;
    return transfer->sent && stream->closed_ns && transfer->time_ns > stream->closed_ns;
}

/* Its file has been probed anew, or its session was forgotten and found again too late. */
static __always_inline bool was_interrupted(const struct tls_transfer *transfer, const struct tls_stream *stream)
{
    return stream->side == transfer->end.side &&
           (transfer->since_ns > stream->began_ns || (stream->since_ns && !transfer->since_ns));
}

/* Fills `record` with the transfer's place in its stream. False if it is not to be copied. */
__noinline int place_transfer(struct tls_transfer *transfer, struct data_record *record)
{
    if (!transfer || !record)
        return false;
    __u64 conversation = transfer->end.conversation;
    __u32 slot = slot_index(conversation);

    pin_value(slot);
    if (shared.plaintext_unwanted[slot & (SLOT_COUNT - 1)] == slot_tag(conversation))
        return false;
    struct tls_stream *stream = bpf_map_lookup_elem(&tls_streams, &conversation);
    if (!stream) {
        struct tls_stream claim = {transfer->session, transfer->since_ns, bpf_ktime_get_ns(),
                                   .side = transfer->end.side};
        bpf_map_update_elem(&tls_streams, &conversation, &claim, BPF_NOEXIST);
        stream = bpf_map_lookup_elem(&tls_streams, &conversation);
    }
    if (!stream)
        count_lost_plaintext();
    if (!stream || !belongs_to_stream(transfer, stream))
        return false;
    if (was_interrupted(transfer, stream))
        *stream = (struct tls_stream){stream->session, .began_ns = bpf_ktime_get_ns(), .side = stream->side};
    if (!stream->announced) {
        *record = (struct data_record){RECORD_PLAINTEXT_START, .time_ns = transfer->time_ns,
                                       .conversation = conversation, .whole_since_ns = stream->since_ns};
        stream->announced = ring_write(record, sizeof *record);
    }
    if (!stream->announced) {
        stream->since_ns = 0;
        count_lost_record();
        return false;
    }
    bool sender = transfer->sent ? transfer->end.side : !transfer->end.side;
    *record = (struct data_record){
        .kind = RECORD_PLAINTEXT,
        .flags = DATA_ORDERED | DATA_ACK | sender,
        .length = transfer->length,
        .time_ns = transfer->time_ns,
        .conversation = conversation,
        .sequence = __sync_fetch_and_add(sender ? &stream->begun[1] : &stream->begun[0], transfer->length),
        .acknowledgement = sender ? stream->done[0] : stream->done[1],
    };
    return true;
}

/* What is not copied becomes a gap, at the latest when the next record of either side shows how far this one got. */
static __always_inline void copy_plaintext(struct tls_transfer *transfer)
{
    struct user_read read = {.buffer = {transfer->buffer, transfer->length}};

    if (!place_transfer(transfer, &read.rest))
        return;
    /* One huge write must not fill the ring for all others. */
    if (read.buffer.length > shared.full_bytes / 4)
        read.buffer.length = shared.full_bytes / 4;
    if (copy_user_step(&read) && read.rest.length)
        bpf_loop(MAX_READ_STEPS, copy_user_loop, &read, 0);
    if (!read.lost)
        read.rest.flags |= DATA_SKIPPED;
    if (read.lost || (read.rest.length && !ring_write(&read.rest, sizeof read.rest)))
        count_lost_record();
    struct tls_stream *stream = bpf_map_lookup_elem(&tls_streams, &transfer->end.conversation);
    if (stream)
        __sync_fetch_and_add(read.rest.flags & DATA_SIDE ? &stream->done[1] : &stream->done[0], transfer->length);
}

#endif
