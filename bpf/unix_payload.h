#ifndef TALKMAP_BPF_UNIX_PAYLOAD_H
#define TALKMAP_BPF_UNIX_PAYLOAD_H

/* Copies what a process has just read from a Unix socket, out of its own buffers. It copies at the reader and not at
 * the sender, because a reader can answer before the sender's call has returned. */

#include "unix_socket.h"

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
    bool in_kernel; /* the buffer is */
    bool lost;
};

static __always_inline bool is_peeking(struct pt_regs *registers)
{
    __u64 call = BPF_CORE_READ(registers, CALL_NUMBER);

    return (call == CALL_RECVFROM && (BPF_CORE_READ(registers, CALL_FOURTH) & MSG_PEEK)) ||
           (call == CALL_RECVMSG && (BPF_CORE_READ(registers, CALL_THIRD) & MSG_PEEK));
}

/* The first buffer of the running system call. Empty if its registers name none. */
static __always_inline struct user_vector first_buffer(struct pt_regs *registers)
{
    __u64 call = registers->CALL_NUMBER;
    __u64 argument = registers->CALL_SECOND;
    __u64 size = registers->CALL_THIRD;
    struct user_vector buffer = {};

    pin_value(size);
    if (call == CALL_READ || call == CALL_RECVFROM || call == CALL_WRITE || call == CALL_SENDTO)
        return (struct user_vector){argument, size};
    if (call == CALL_RECVMSG || call == CALL_SENDMSG)
        bpf_probe_read_user(&argument, sizeof argument, (void *)(argument + 16)); /* msg_iov */
    else if (call != CALL_READV && call != CALL_WRITEV)
        return buffer;
    bpf_probe_read_user(&buffer, sizeof buffer, (void *)argument);
    return buffer;
}

static __always_inline bool copy_user_sized(struct user_read *read, __u64 length, const __u64 room)
{
    struct outlet outlet = ring_admit();
    struct data_record *record = ring_reserve(outlet.ring, sizeof *record + room);

    if (!record)
        return false;
    *record = read->rest;
    record->length = length;
    pin_value(length);
    void *from = (void *)read->buffer.base;
    if (length <= room && !(read->in_kernel ? bpf_probe_read_kernel(record + 1, length, from)
                                            : bpf_probe_read_user(record + 1, length, from)))
        record->captured = length;
    bpf_ringbuf_submit(record, outlet.wake);
    return true;
}

/* Copies one chunk, or moves to the next buffer. False when there is no more to do. */
__noinline int copy_user_step(struct user_read *read)
{
    if (!read || !read->rest.length)
        return false;
    if (!read->buffer.length) {
        if (!read->next_vector)
            return false;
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

static long copy_user_loop(__u32 index __attribute__((unused)), void *read)
{
    return loop_while(copy_user_step(read));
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

/* What can't be copied is still reported, and becomes a gap. */
static __always_inline void copy_buffers(struct user_read *read)
{
    if (slot_of(read->rest.conversation)->count_only == slot_tag(read->rest.conversation))
        return;
    read->rest.time_ns = bpf_ktime_get_ns();
    bpf_loop(MAX_READ_STEPS, copy_user_loop, read, 0);
    if (read->lost || (read->rest.length && !ring_write(&read->rest, sizeof read->rest)))
        count_lost_record();
}

/* Another kind of call (io_uring, say) has no buffer that its registers name. */
static __always_inline void copy_user_call(const struct data_record *record, struct pt_regs *registers)
{
    struct user_read read = {.rest = *record};
    __u64 call = BPF_CORE_READ(registers, CALL_NUMBER);
    __u64 argument = BPF_CORE_READ(registers, CALL_SECOND);

    if (call == CALL_READ || call == CALL_RECVFROM || call == CALL_WRITE || call == CALL_SENDTO)
        read.buffer = (struct user_vector){argument, record->length};
    else if (call == CALL_READV || call == CALL_PREADV2 || call == CALL_WRITEV)
        read.next_vector = argument;
    else if (call == CALL_RECVMSG || call == CALL_SENDMSG)
        bpf_probe_read_user(&read.next_vector, sizeof read.next_vector, (void *)(argument + 16)); /* msg_iov */
    copy_buffers(&read);
}

static __always_inline bool is_splicing(void)
{
    struct pt_regs *registers = system_call();
    __u64 call = BPF_CORE_READ(registers, CALL_NUMBER);

    return call == CALL_SPLICE || call == CALL_SENDFILE;
}

/* A spliced buffer reaches no process's memory. Its first part lies in the kernel's heap, which holds the whole of a
 * write of under 3 KB; the rest is in pages that have no address here. */
static __always_inline void copy_spliced(const struct socket_state *state, struct sk_buff *skb, __u32 offset)
{
    struct user_read read = {
        .rest = read_record(state, offset, skb->len),
        .buffer = {(__u64)BPF_CORE_READ(skb, data), skb->len - skb->data_len},
        .in_kernel = true,
    };

    copy_buffers(&read);
}

/* How much of a buffer has been read already. */
static __always_inline __u32 consumed_of(struct sk_buff *skb)
{
    struct unix_skb_parms *notes = (void *)(address_of(skb) + bpf_core_field_offset(skb->cb));

    return BPF_CORE_READ(notes, consumed);
}

/* From Linux 6.3. A splice passes no hook that is given the reader's socket, so each reader has a second state here,
 * by conversation and side. Its `received` counts the buffers that were read whole, by any call. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 16384);
    __type(key, __u64);
    __type(value, struct socket_state);
} unix_readers SEC(".maps");

static const struct socket_state blank_state = {};

static __always_inline struct socket_state *open_reader(struct unix_end *end)
{
    __u64 conversation = unix_conversation(end, false);
    __u64 key = conversation ^ is_server(end);

    if (!conversation)
        return NULL;
    struct socket_state *state = bpf_map_lookup_elem(&unix_readers, &key);
    if (state)
        return state;
    bpf_map_update_elem(&unix_readers, &key, &blank_state, BPF_NOEXIST);
    state = bpf_map_lookup_elem(&unix_readers, &key);
    return state && identify_unix(state, end, true) ? state : NULL;
}

static __always_inline void note_buffer_read(struct sk_buff *skb)
{
    struct sock *sender = skb->sk;
    struct unix_end end;

    if (!sender || !skb->len || !is_unix_stream(sender) || !shared.watching || !current_in_bounds() ||
        !find_ends_of_sender(&end, address_of(sender)))
        return;
    struct socket_state *state = open_reader(&end);
    if (!state)
        return;
    __u32 offset = state->received;
    state->received += skb->len;
    if (!is_splicing() || !note_unix_user(state, false))
        return;
    if (!state->announced)
        announce_unix(state, &end, true);
    copy_spliced(state, skb, offset);
}

/* Where the read that has just ended began. Splices may have taken bytes that the socket's own state never saw. */
static __always_inline __u64 offset_of_read(const struct socket_state *state, struct sock *sk, __u32 length)
{
    __u64 key = state->conversation ^ state->side;
    const struct socket_state *reader = bpf_map_lookup_elem(&unix_readers, &key);
    __u64 end = reader ? reader->received : 0;

    if (sk->sk_receive_queue.qlen)
        end += consumed_of(BPF_CORE_READ(sk, sk_receive_queue.next));
    return end > state->received + length ? end - length : state->received;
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
    struct socket_state *state = use_unix(sender, true);
    if (!state)
        return 0;
    if (!state->announced)
        count_unix(state, sender, 0, SEEN_BY_READER);
    __u32 thread = bpf_get_current_pid_tgid();
    struct data_record *pending = bpf_map_lookup_elem(&pending_reads, &thread);
    struct data_record record = read_record(state, state->received + consumed_of(skb), length);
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
        copy_user_call(pending, registers);
    bpf_map_delete_elem(&pending_reads, &thread);
    return 0;
}

#endif
