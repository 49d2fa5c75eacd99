#ifndef TALKMAP_BPF_UNIX_PAYLOAD_H
#define TALKMAP_BPF_UNIX_PAYLOAD_H

/* Copies what a process has just read from a Unix socket, out of its own buffers. The reader is used and not the
 * sender, because a reader can answer before the sender's call has returned. The call numbers are x86-64's. */

#include "unix_socket.h"

#define CALL_READ 0
#define CALL_READV 19
#define CALL_RECVFROM 45
#define CALL_RECVMSG 47
#define MAX_READ_STEPS 4096

struct user_vector {
    __u64 base;
    __u64 length;
};

/* A read that is being copied. */
struct user_read {
    struct data_record rest;
    struct user_vector buffer;
    __u64 next_vector;
    bool lost;
};

static __always_inline bool is_peeking(struct pt_regs *registers)
{
    __u64 call = BPF_CORE_READ(registers, orig_ax);

    return (call == CALL_RECVFROM && (BPF_CORE_READ(registers, r10) & MSG_PEEK)) ||
           (call == CALL_RECVMSG && (BPF_CORE_READ(registers, dx) & MSG_PEEK));
}

static __always_inline bool copy_user_sized(struct user_read *read, __u64 length, const __u64 room)
{
    __u64 wake = ring_admit();
    struct data_record *record = wake == RING_FULL ? NULL : bpf_ringbuf_reserve(&ring, sizeof *record + room, 0);

    if (!record)
        return false;
    *record = read->rest;
    record->length = length;
    pin_value(length);
    if (length <= room && !bpf_probe_read_user(record + 1, length, (void *)read->buffer.base))
        record->captured = length;
    bpf_ringbuf_submit(record, wake);
    return true;
}

/* Copies one chunk, or moves to the next buffer. False when there is no more to do. */
__noinline int copy_user_step(struct user_read *read)
{
    if (!read || !read->rest.length)
        return false;
    if (!read->buffer.length) {
        read->next_vector += sizeof read->buffer;
        return !bpf_probe_read_user(&read->buffer, sizeof read->buffer,
                                    (void *)(read->next_vector - sizeof read->buffer));
    }
    __u64 length = read->buffer.length < read->rest.length ? read->buffer.length : read->rest.length;
    if (length > MAX_CHUNK)
        length = MAX_CHUNK;
    if (length <= PAYLOAD_ROOM(256, struct data_record))
        read->lost = !copy_user_sized(read, length, PAYLOAD_ROOM(256, struct data_record));
    else if (length <= PAYLOAD_ROOM(2048, struct data_record))
        read->lost = !copy_user_sized(read, length, PAYLOAD_ROOM(2048, struct data_record));
    else
        read->lost = !copy_user_sized(read, length, MAX_CHUNK);
    read->buffer.base += length;
    read->buffer.length -= length;
    read->rest.sequence += length;
    read->rest.length -= length;
    return !read->lost;
}

static long copy_user_loop(__u32 index, void *read)
{
    return !copy_user_step(read);
}

static __always_inline struct data_record read_record(const struct socket_state *state, __u32 offset, __u32 length)
{
    return (struct data_record){
        .flags = DATA_ORDERED | !state->side,
        .length = length,
        .conversation = state->conversation,
        .sequence = offset,
    };
}

/* What another kind of call read (io_uring, say) is left out, and becomes a gap. */
static __always_inline void copy_user_read(const struct data_record *record, struct pt_regs *registers)
{
    struct user_read read = {.rest = *record};
    __u64 call = BPF_CORE_READ(registers, orig_ax);
    __u64 argument = BPF_CORE_READ(registers, si);

    if (slot_of(record->conversation)->count_only == slot_tag(record->conversation))
        return;
    read.rest.time_ns = bpf_ktime_get_ns();
    if (call == CALL_READ || call == CALL_RECVFROM)
        read.buffer = (struct user_vector){argument, record->length};
    else if (call == CALL_READV)
        read.next_vector = argument;
    else if (call == CALL_RECVMSG)
        bpf_probe_read_user(&read.next_vector, sizeof read.next_vector, (void *)(argument + 16)); /* msg_iov */
    bpf_loop(MAX_READ_STEPS, copy_user_loop, &read, 0);
    if (read.lost || (read.rest.length && !ring_write(&read.rest, sizeof read.rest)))
        count_lost_record();
}

/* Before Linux 6.3: the read that each thread is in, noted as it takes buffers and copied as its call returns. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 4096);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, __u32);
    __type(value, struct data_record);
} pending_reads SEC(".maps");

SEC("tp_btf/skb_copy_datagram_iovec")
int BPF_PROG(on_buffer_copy, struct sk_buff *skb, int length)
{
    struct sock *sender = skb->sk;

    if (!sender || !is_unix_stream(sender) || is_peeking(system_call()))
        return 0;
    struct unix_sock *home = bpf_skc_to_unix_sock(sender);
    struct socket_state *state = use_unix(home);
    if (!state)
        return 0;
    if (!state->announced)
        count_unix(state, home, 0, false);
    __u32 thread = bpf_get_current_pid_tgid();
    struct data_record *pending = bpf_map_lookup_elem(&pending_reads, &thread);
    struct data_record record = read_record(state, state->read_offset, length);
    state->read_offset += length;
    if (pending)
        pending->length += length;
    else if (bpf_map_update_elem(&pending_reads, &thread, &record, BPF_ANY))
        count_lost_record();
    return 0;
}

SEC("tp_btf/sys_exit")
int BPF_PROG(on_call_return, struct pt_regs *registers, long result)
{
    __u32 thread = bpf_get_current_pid_tgid();
    struct data_record *pending = bpf_map_lookup_elem(&pending_reads, &thread);

    if (!pending)
        return 0;
    if (result == pending->length)
        copy_user_read(pending, registers);
    bpf_map_delete_elem(&pending_reads, &thread);
    return 0;
}

#endif
