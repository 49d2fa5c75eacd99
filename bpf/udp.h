#ifndef TALKMAP_BPF_UDP_H
#define TALKMAP_BPF_UDP_H

/* Reports each UDP datagram at both of its sockets. User space joins the two by the fingerprint. */

#include "socket.h"

#define UDP_HEADER_SIZE 8
#define FINGERPRINT_BYTES 16

/* A socket that only ever receives is known by its creator alone. */
SEC("cgroup/sock_create")
int on_socket_create(struct bpf_sock *sk)
{
    if (sk->type != SOCK_DGRAM || sk->protocol != IPPROTO_UDP || !shared.watching ||
        !netns_in_scope(bpf_get_current_task_btf()->nsproxy->net_ns->ns.inum))
        return 1;
    struct socket_state *state = create_state(sk);
    if (state)
        note_user(&state->ownership);
    return 1;
}

static __always_inline bool read_addresses(struct __sk_buff *skb, struct endpoints *endpoints, __u32 offset,
                                           const bool sent)
{
    __u32 *source = sent ? endpoints->local_ip : endpoints->remote_ip;
    __u32 *destination = sent ? endpoints->remote_ip : endpoints->local_ip;
    __u8 version = 0;
    __be16 ports[2];
    __u32 ipv4[2];

    if (bpf_skb_load_bytes(skb, 0, &version, 1) || bpf_skb_load_bytes(skb, offset, ports, sizeof ports))
        return false;
    endpoints->local_port = bpf_ntohs(ports[!sent]);
    endpoints->remote_port = bpf_ntohs(ports[sent]);
    if (version >> 4 == 6)
        return !bpf_skb_load_bytes(skb, 8, source, 16) && !bpf_skb_load_bytes(skb, 24, destination, 16);
    if (bpf_skb_load_bytes(skb, 12, ipv4, sizeof ipv4))
        return false;
    map_ipv4(source, ipv4[0]);
    map_ipv4(destination, ipv4[1]);
    return true;
}

static __always_inline __u32 fingerprint(struct __sk_buff *skb, __u32 offset, __u64 length)
{
    __u64 words[FINGERPRINT_BYTES / 8] = {};

    if (length > FINGERPRINT_BYTES)
        length = FINGERPRINT_BYTES;
    if (length_fits(&length, FINGERPRINT_BYTES))
        bpf_skb_load_bytes(skb, offset, words, length);
    return mix_id(mix_id(words[0]) + words[1]);
}

static __always_inline bool copy_datagram(struct __sk_buff *skb, const struct datagram_record *header, __u32 offset,
                                          const __u64 room)
{
    __u64 wake = ring_admit();
    struct datagram_record *record = wake == RING_FULL ? NULL : bpf_ringbuf_reserve(&ring, sizeof *record + room, 0);
    __u64 length = header->length < room ? header->length : room;

    if (!record)
        return false;
    *record = *header;
    if (length_fits(&length, room) && !bpf_skb_load_bytes(skb, offset, record + 1, length))
        record->captured = length;
    bpf_ringbuf_submit(record, wake);
    return true;
}

static __always_inline void report_datagram(struct __sk_buff *skb, union overflow_record *record, __u32 offset)
{
    struct datagram_record *datagram = &record->datagram;
    bool written;

    if (slot_of(datagram->flow)->count_only == slot_tag(datagram->flow))
        written = copy_datagram(skb, datagram, offset, 0);
    else if (datagram->length <= PAYLOAD_ROOM(384, struct datagram_record))
        written = copy_datagram(skb, datagram, offset, PAYLOAD_ROOM(384, struct datagram_record));
    else if (datagram->length <= PAYLOAD_ROOM(1664, struct datagram_record))
        written = copy_datagram(skb, datagram, offset, PAYLOAD_ROOM(1664, struct datagram_record));
    else
        written = copy_datagram(skb, datagram, offset, PAYLOAD_ROOM(4224, struct datagram_record));
    if (written)
        return;

    __u64 key = datagram->flow ^ (datagram->flags & DATAGRAM_SENT);
    union overflow_record *earlier = bpf_map_lookup_elem(&overflow, &key);
    count_lost_record();
    if (earlier)
        __sync_fetch_and_add(&earlier->datagram.length, datagram->length);
    else
        overflow_write(key, record);
}

static __always_inline void watch_datagram(struct __sk_buff *skb, __u32 offset, const bool sent)
{
    struct bpf_sock *sk = skb->sk;
    union overflow_record record;
    struct datagram_record *datagram = &record.datagram;
    struct endpoints *endpoints = &datagram->endpoints;

    if (!sk || !shared.watching || skb->len < offset + UDP_HEADER_SIZE)
        return;
    sk = bpf_sk_fullsock(sk);
    if (!sk || sk->type != SOCK_DGRAM || sk->protocol != IPPROTO_UDP)
        return;
    __builtin_memset(&record, 0, sizeof record);
    struct sock *inner = (struct sock *)address_of(sk);
    endpoints->netns = BPF_CORE_READ(inner, __sk_common.skc_net.net, ns.inum);
    if (!netns_in_scope(endpoints->netns) || !read_addresses(skb, endpoints, offset, sent))
        return;
    struct socket_state *state = bpf_sk_storage_get(&sockets, sk, NULL, 0);
    /* A socket with no file is a tunnel of the kernel's, whose traffic is seen inside it. */
    if (!state && BPF_CORE_READ(inner, sk_socket, file))
        state = create_state(sk);
    if (!state)
        return;
    if (!state->ownership.owner.key)
        inherit_owner(state, (__u64)inner);
    if (sent)
        note_user(&state->ownership);
    if ((settings.pid_count && !state->ownership.chosen) ||
        !ports_in_scope(endpoints->local_port, endpoints->remote_port))
        return;

    bool connected = sk->state == BPF_TCP_ESTABLISHED;
    __u64 remote = (__u64)(endpoints->remote_ip[0] ^ endpoints->remote_ip[2]) << 32 | endpoints->remote_ip[3];
    remote = mix_id(remote) + ((__u64)endpoints->remote_ip[1] << 32 | endpoints->remote_port);
    offset += UDP_HEADER_SIZE;
    datagram->kind = RECORD_DATAGRAM;
    datagram->flags = (sent ? DATAGRAM_SENT : 0) | (connected ? DATAGRAM_CONNECTED : 0);
    datagram->time_ns = bpf_ktime_get_ns();
    datagram->flow = mix_id(mix_id(bpf_get_socket_cookie(skb)) + remote);
    datagram->length = skb->len - offset;
    datagram->fingerprint = fingerprint(skb, offset, datagram->length);
    datagram->owner = state->ownership.owner;
    report_datagram(skb, &record, offset);
}

__noinline int watch_sent_datagram(struct __sk_buff *skb, __u32 offset)
{
    watch_datagram(skb, offset, true);
    return 0;
}

__noinline int watch_received_datagram(struct __sk_buff *skb, __u32 offset)
{
    watch_datagram(skb, offset, false);
    return 0;
}

#endif
