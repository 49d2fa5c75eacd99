#ifndef TALKMAP_BPF_PAYLOAD_H
#define TALKMAP_BPF_PAYLOAD_H

/* Copies a TCP segment's payload to the ring, leaving out the bulk of large HTTP bodies, since an order from user space
 * to skip them would come too late. A wrong guess here never makes a wrong call, since the parser is told of every
 * gap. */

#include "socket.h"

#define WORD(a, b, c, d) bpf_htonl((a) << 24 | (b) << 16 | (c) << 8 | (d))
#define LARGE_SEGMENT 8192
#define TWO_PACKETS 2048
#define LARGE_BODY 16384
#define SCAN_STEP 64
#define SCAN_STEPS 16
#define MAX_CHUNKS 40 /* BIG TCP makes segments of 512 KiB */

enum copy_result {
    COPY_LOST,
    COPY_DONE,
    COPY_DONE_HEAD, /* the bytes look like an HTTP head and nothing else */
};

static __always_inline bool begins_body_message(__u32 word)
{
    return word == WORD('H', 'T', 'T', 'P') || word == WORD('P', 'O', 'S', 'T') || word == WORD('P', 'U', 'T', ' ');
}

static __always_inline int copy_sized(struct __sk_buff *skb, const struct data_record *header, __u32 offset,
                                      __u64 length, struct outlet outlet, const __u64 room)
{
    struct data_record *record = bpf_ringbuf_reserve(outlet.ring, sizeof *record + room, 0);
    int result = COPY_DONE;

    if (!record)
        return COPY_LOST;
    *record = *header;
    if (length_fits(&length, room)) {
        char *bytes = (char *)(record + 1);
        if (bpf_skb_load_bytes(skb, offset, bytes, length)) {
            record->captured = 0;
        } else if (begins_body_message(*(__u32 *)bytes)) {
            __u64 last = length - 4;
            pin_value(last);
            if (last <= room - 4 && *(__u32 *)(bytes + last) == WORD('\r', '\n', '\r', '\n'))
                result = COPY_DONE_HEAD;
        }
    }
    bpf_ringbuf_submit(record, outlet.wake);
    return result;
}

#define COPY_IF_FITS(total)                                                                                            \
    if (length <= PAYLOAD_ROOM(total, struct data_record))                                                             \
    return copy_sized(skb, header, offset, length, outlet, PAYLOAD_ROOM(total, struct data_record))

static __always_inline int copy_small(struct __sk_buff *skb, const struct data_record *header, __u32 offset,
                                      struct outlet outlet)
{
    __u64 length = header->captured;

    COPY_IF_FITS(128);
    COPY_IF_FITS(256);
    return copy_sized(skb, header, offset, length, outlet, PAYLOAD_ROOM(512, struct data_record));
}

/* Writes `header` and its `captured` bytes from `offset` in the packet. */
__noinline int copy_chunk(struct __sk_buff *skb, struct data_record *header, __u32 offset)
{
    struct outlet outlet = ring_admit();

    if (!header || !outlet.ring)
        return COPY_LOST;
    __u64 length = header->captured;
    if (!length)
        return copy_sized(skb, header, offset, 0, outlet, 0);
    if (length <= PAYLOAD_ROOM(512, struct data_record))
        return copy_small(skb, header, offset, outlet);
    COPY_IF_FITS(1024);
    COPY_IF_FITS(2048);
    COPY_IF_FITS(4096);
    COPY_IF_FITS(8192);
    return copy_sized(skb, header, offset, length, outlet, MAX_CHUNK);
}

struct head_scan {
    __u64 recent[2]; /* the last 16 bytes */
    __u32 value_at;  /* behind `Content-Length:` */
    __u32 body_at;
};

/* All ones if `value` is 0, else 0. The scan has no branch, since each would multiply the verifier's paths. */
static __always_inline __u64 mask_if_zero(__u64 value)
{
    __u64 negated = -value;

    pin_value(negated);
    return ((value | negated) >> 63) - 1;
}

__noinline int scan_step(struct __sk_buff *skb, struct head_scan *scan, __u32 offset, __u64 length)
{
    const __u64 lower = 0x2020202020202020;
    const __u64 name[2] = {0x0a636f6e74656e74 | lower, 0x2d6c656e6774683a}; /* \ncontent-length: */
    __u8 bytes[SCAN_STEP] = {};

    if (!scan || !length_fits(&length, SCAN_STEP) || bpf_skb_load_bytes(skb, offset, bytes, length))
        return false;
    __u64 older = scan->recent[0];
    __u64 newer = scan->recent[1];
    for (__u32 index = 0; index < SCAN_STEP; index++) {
        __u32 behind = (offset + index + 1) & mask_if_zero(scan->body_at);
        older = older << 8 | newer >> 56;
        newer = newer << 8 | bytes[index];
        scan->value_at |= behind & mask_if_zero(((older | lower) ^ name[0]) | ((newer | lower) ^ name[1]));
        scan->body_at |= behind & mask_if_zero((__u32)newer ^ 0x0d0a0d0a);
    }
    scan->recent[0] = older;
    scan->recent[1] = newer;
    return !scan->body_at;
}

/* At most nine digits, so that the body's end can be compared as a sequence number. 0 if there is no such value. */
__noinline __u32 read_length(struct __sk_buff *skb, __u32 offset)
{
    __u32 value = 0;

    for (__u32 index = 0; index < 11; index++) {
        __u8 byte = 0;
        bpf_skb_load_bytes(skb, offset + index, &byte, 1);
        if (byte == '\r')
            return value;
        if (byte >= '0' && byte <= '9' && value < 100000000)
            value = value * 10 + byte - '0';
        else if (byte != ' ' || index)
            return 0;
    }
    return 0;
}

static __always_inline __u32 word_at(struct __sk_buff *skb, __u32 offset)
{
    __u32 word = 0;

    bpf_skb_load_bytes(skb, offset, &word, sizeof word);
    return word;
}

/* If the payload at `offset` begins with a head that announces a large body, plans to skip that. */
__noinline int plan_skip(struct __sk_buff *skb, struct body_skip *skip, struct data_record *segment, __u32 offset)
{
    struct head_scan scan = {};

    if (!skip || !segment)
        return 0;
    for (__u32 done = 0; done < SCAN_STEP * SCAN_STEPS && done < segment->length; done += SCAN_STEP) {
        __u32 left = segment->length - done;
        if (!scan_step(skb, &scan, offset + done, left < SCAN_STEP ? left : SCAN_STEP))
            break;
    }
    if (!scan.value_at || !scan.body_at)
        return 0;
    __u32 size = read_length(skb, scan.value_at);
    __u32 kept = shared.body_bytes;
    /* The answer to HEAD has a length and no body, so the next head follows at once. */
    if (size < LARGE_BODY || size - LARGE_BODY < kept || begins_body_message(word_at(skb, scan.body_at)))
        return 0;
    __u32 body = segment->sequence + (scan.body_at - offset);
    *skip = (struct body_skip){body + kept, body + size, segment->acknowledgement, true};
    return 0;
}

/* Copies or skips the next chunk of `rest`, and takes it off. Returns its length, or 0 if it was lost. */
__noinline __u32 copy_next(struct __sk_buff *skb, struct body_skip *skip, struct data_record *rest, __u32 offset)
{
    if (!skip || !rest)
        return 0;
    struct data_record chunk = *rest;
    __s32 until_skip = skip->from - chunk.sequence;
    __s32 until_end = skip->to - chunk.sequence;
    bool ahead = skip->active && until_end > 0;
    __u32 most = MAX_CHUNK;

    if (ahead && until_skip <= 0) {
        most = until_end;
        chunk.flags |= DATA_SKIPPED;
    } else if (ahead && (__u32)until_skip < most) {
        most = until_skip;
    }
    if (chunk.length > most) {
        chunk.length = most;
        chunk.flags &= ~DATA_FIN;
    }
    chunk.captured = chunk.flags & DATA_SKIPPED ? 0 : chunk.length;
    if (copy_chunk(skb, &chunk, offset) == COPY_LOST)
        return 0;
    rest->sequence += chunk.length;
    rest->length -= chunk.length;
    return chunk.length;
}

__noinline int copy_large(struct __sk_buff *skb, struct body_skip *skip, struct data_record *segment, __u32 offset)
{
    if (!skip || !segment)
        return false;
    bool begins = begins_body_message(word_at(skb, offset));
    /* A new head, or data from the other side, means that the body may not be there after all. */
    if (begins || segment->acknowledgement != skip->acknowledgement || (__s32)(skip->to - segment->sequence) <= 0)
        skip->active = false;
    if (begins)
        plan_skip(skb, skip, segment, offset);
    for (int chunk = 0; chunk < MAX_CHUNKS && segment->length; chunk++) {
        __u32 taken = copy_next(skb, skip, segment, offset);
        if (!taken)
            return false;
        offset += taken;
    }
    return true;
}

/* Whether it may begin a large body. The first burst of a new connection is short, but is made of full packets. */
static __always_inline bool is_large(const struct __sk_buff *skb, __u32 length)
{
    return length >= LARGE_SEGMENT || (length >= TWO_PACKETS && skb->gso_size && !(length % skb->gso_size));
}

/* False if any of it was lost. */
static __always_inline bool copy_segment(struct __sk_buff *skb, struct socket_state *state, struct data_record *segment,
                                         __u32 offset, const bool sent)
{
    struct body_skip *skip = &state->skips[sent];
    bool whole = true;

    if (segment->flags & DATA_SKIPPED)
        return copy_chunk(skb, segment, offset) != COPY_LOST;
    if (is_large(skb, segment->length) || (state->skipping[sent] && segment->length)) {
        whole = copy_large(skb, skip, segment, offset);
    } else {
        segment->captured = segment->length;
        int result = copy_chunk(skb, segment, offset);
        if (result != COPY_DONE_HEAD)
            return result != COPY_LOST;
        plan_skip(skb, skip, segment, offset);
    }
    state->skipping[sent] = skip->active;
    return whole;
}

#endif
