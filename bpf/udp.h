#ifndef TALKMAP_BPF_UDP_H
#define TALKMAP_BPF_UDP_H

/* Reports each UDP datagram at both of its sockets. User space joins the two by the fingerprint. */

#include "activity.h"

#define UDP_HEADER_SIZE 8
#define FINGERPRINT_BYTES 16
#define PACKET_LOOPBACK 5
#define IN_FLIGHT_COUNT 1024

/* With --pid or --port: the datagrams just sent, by fingerprint, so that an end out of scope is reported only when the
 * other is in. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, IN_FLIGHT_COUNT);
    __type(key, __u32);
    __type(value, struct datagram_record);
} in_flight SEC(".maps");

/* A socket that only ever receives is known by its creator alone. */
SEC("cgroup/sock_create")
int on_socket_create(struct bpf_sock *sk)
{
    if (sk->type != SOCK_DGRAM || sk->protocol != IPPROTO_UDP || !shared.watching ||
        !netns_in_scope(bpf_get_current_task_btf()->nsproxy->net_ns->ns.inum))
        return 1;
    struct socket_state *state = create_state(&sockets, sk);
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

/* The IPv4 id or IPv6 flow label tells equal payloads apart. The length is left out, since GSO changes it. */
static __always_inline __u32 fingerprint(struct __sk_buff *skb, __u32 offset, __u64 length)
{
    __u64 words[FINGERPRINT_BYTES / 8] = {};
    __u8 ip[6] = {};

    bpf_skb_load_bytes(skb, 0, ip, sizeof ip);
    __u32 label = ip[0] >> 4 == 6 ? (ip[1] & 15) << 16 | ip[2] << 8 | ip[3] : ip[4] << 8 | ip[5];
    if (length > FINGERPRINT_BYTES)
        length = FINGERPRINT_BYTES;
    if (length_fits(&length, FINGERPRINT_BYTES))
        bpf_skb_load_bytes(skb, offset, words, length);
    return mix_id(mix_id(mix_id(label) + words[0]) + words[1]);
}

/* A packet is seen after NAT on its way out, and with NAT undone on its way back. A connected socket's own idea of its
 * peer holds for both. `sk` is volatile, or the compiler forms pointers into it, which the verifier refuses. */
static __always_inline __u64 flow_of(struct __sk_buff *skb, const volatile struct bpf_sock *sk,
                                     const struct endpoints *packet)
{
    __u32 ip[4] = {packet->remote_ip[0], packet->remote_ip[1], packet->remote_ip[2], packet->remote_ip[3]};
    __u16 port = packet->remote_port;

    if (sk->state == BPF_TCP_ESTABLISHED) {
        port = bpf_ntohs(sk->dst_port);
        ip[0] = sk->dst_ip6[0];
        ip[1] = sk->dst_ip6[1];
        ip[2] = sk->dst_ip6[2];
        ip[3] = sk->dst_ip6[3];
        if (sk->family == AF_INET)
            map_ipv4(ip, sk->dst_ip4);
    }
    __u64 id = mix_id(mix_id(bpf_get_socket_cookie(skb)) + port);
    return mix_id(mix_id(id + ((__u64)ip[0] << 32 | ip[1])) + ((__u64)ip[2] << 32 | ip[3]));
}

static __always_inline bool copy_datagram(struct __sk_buff *skb, const struct datagram_record *header, __u32 offset,
                                          const __u64 room)
{
    struct outlet outlet = ring_admit();
    struct datagram_record *record = ring_reserve(outlet.ring, sizeof *record + room);
    __u64 length = header->length < room ? header->length : room;

    if (!record)
        return false;
    *record = *header;
    if (length_fits(&length, room) && !bpf_skb_load_bytes(skb, offset, record + 1, length))
        record->captured = length;
    bpf_ringbuf_submit(record, outlet.wake);
    return true;
}

/* Adds what the ring had no room for to its flow's total. */
static __always_inline void keep_datagram(union overflow_record *record)
{
    struct datagram_record *datagram = &record->datagram;
    __u64 key = datagram->flow ^ (datagram->flags & (DATAGRAM_SENT | DATAGRAM_OUTSIDE));
    union overflow_record *earlier = bpf_map_lookup_elem(&overflow, &key);
    count_lost_record();
    datagram->flags |= DATAGRAM_LATE;
    if (earlier)
        __sync_fetch_and_add(&earlier->datagram.length, datagram->length);
    else
        overflow_write(key, record);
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
    if (!written)
        keep_datagram(record);
}

/* True if just one end of a received datagram is in scope. It then turns `datagram` into a description of the other. */
__noinline int find_outside_end(struct datagram_record *datagram)
{
    if (!datagram)
        return false;
    __u32 index = datagram->fingerprint % IN_FLIGHT_COUNT;
    const struct datagram_record *sent = bpf_map_lookup_elem(&in_flight, &index);

    if (!sent || sent->fingerprint != datagram->fingerprint || !((sent->flags ^ datagram->flags) & DATAGRAM_OUTSIDE) ||
        datagram->time_ns - sent->time_ns > DATAGRAM_DELIVERY_NS)
        return false;
    if (datagram->flags & DATAGRAM_OUTSIDE) {
        datagram->flow = sent->flow;
    } else {
        datagram->owner = sent->owner;
        datagram->endpoints = sent->endpoints;
    }
    datagram->flags = DATAGRAM_OUTSIDE;
    datagram->length = 0;
    /* Another CPU may have taken the entry meanwhile. */
    return *(const volatile __u32 *)&sent->fingerprint == datagram->fingerprint;
}

static __always_inline void report_within_scope(struct __sk_buff *skb, union overflow_record *record, __u32 offset,
                                                const bool sent)
{
    struct datagram_record *datagram = &record->datagram;
    __u32 index = datagram->fingerprint % IN_FLIGHT_COUNT;
    bool narrowed = settings.pid_count || settings.port_count;

    if (narrowed && sent)
        bpf_map_update_elem(&in_flight, &index, datagram, BPF_ANY);
    if (!(datagram->flags & DATAGRAM_OUTSIDE))
        report_datagram(skb, record, offset);
    if (narrowed && !sent && find_outside_end(datagram) && !copy_datagram(skb, datagram, offset, 0))
        keep_datagram(record);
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
        state = create_state(&sockets, sk);
    if (!state)
        return;
    if (!state->ownership.owner.key)
        inherit_owner(state, (__u64)inner);
    if (sent)
        note_user(&state->ownership);
    state->used |= sent;
    if (!state->used && shared.lengths == LENGTHS_RESTING)
        want_length_hooks(LENGTHS_FOR_LONG);

    bool inside = (!settings.pid_count || state->ownership.chosen) &&
                  (ports_in_scope(endpoints->local_port, endpoints->remote_port) ||
                   ports_in_scope(sk->src_port, bpf_ntohs(sk->dst_port)));
    endpoints->local_port = sk->src_port;
    offset += UDP_HEADER_SIZE;
    datagram->kind = RECORD_DATAGRAM;
    datagram->flags = (sent ? DATAGRAM_SENT : 0) | (inside ? 0 : DATAGRAM_OUTSIDE) |
                      (sk->state == BPF_TCP_ESTABLISHED ? DATAGRAM_CONNECTED : 0);
    if (!sent && skb->pkt_type == PACKET_LOOPBACK)
        datagram->flags |= DATAGRAM_LOOPED;
    datagram->time_ns = bpf_ktime_get_ns();
    datagram->flow = flow_of(skb, sk, endpoints);
    datagram->length = skb->len - offset;
    datagram->fingerprint = fingerprint(skb, offset, datagram->length);
    datagram->owner = state->ownership.owner;
    report_within_scope(skb, &record, offset, sent);
    if (!is_linking() || !inside)
        return;
    /* A read is not told whom its datagram came from, so the latest to arrive stands for it. */
    if (sent)
        report_datagram_activity(datagram->flow, datagram->time_ns);
    else
        state->conversation = datagram->flow;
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
