#ifndef TALKMAP_BPF_TCP_PACKET_H
#define TALKMAP_BPF_TCP_PACKET_H

/* Counts and copies TCP segments. Between two watched sockets, only the sender does. */

#include "payload.h"
#include "tcp_socket.h"

#define SMALL_SEGMENT 512
#define TCP_FLAG_FIN 0x01
#define TCP_FLAG_SYN 0x02
#define TCP_FLAG_RST 0x04

struct tcp_header {
    __be16 source_port;
    __be16 destination_port;
    __be32 sequence;
    __be32 acknowledgement;
    __u8 words; /* in the high four bits */
    __u8 flags;
};

struct cpu_notes {
    /* The sequence and acknowledgement numbers of the last segment that a watched socket sent here. A local segment
     * mostly arrives next, and can then be passed over with no look at its socket. */
    __u64 last_sent;
    __u32 sent_segments;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct cpu_notes);
} cpu_notes SEC(".maps");

static __always_inline struct tcp_sock *full_tcp_socket(struct __sk_buff *skb)
{
    struct bpf_sock *sk = skb->sk;

    return sk ? bpf_skc_to_tcp_sock(sk) : NULL;
}

static __always_inline bool may_copy_early(struct tcp_sock *tp)
{
    const struct socket_state *state = find_tcp_state(tp);
    struct tcp_facts facts;

    read_facts(&facts, tp, true);
    if (!netns_in_scope(facts.endpoints.netns) ||
        !ports_in_scope(facts.endpoints.local_port, facts.endpoints.remote_port))
        return false;
    return !settings.pid_count ||
           (facts.state == BPF_TCP_LISTEN ? listener_is_chosen(&facts.endpoints) : state && state->ownership.chosen);
}

/* Fast Open data, and data on the handshake's last packet, pass while the connection has no socket. */
__noinline int copy_early_data(struct __sk_buff *skb, struct data_record *segment, __u32 offset, __u32 tcp_flags)
{
    struct tcp_sock *tp = full_tcp_socket(skb);
    struct body_skip none = {};

    if (!tp || !segment || !segment->length)
        return 0;
    if (!may_copy_early(tp))
        return 0;
    if (tcp_flags & TCP_FLAG_SYN)
        segment->sequence++;
    else if (side_copies(conversation_of(segment->sequence, segment->acknowledgement),
                         segment->sequence > segment->acknowledgement))
        return 0;
    segment->kind = RECORD_EARLY_DATA;
    segment->conversation = segment->sequence;
    segment->time_ns = bpf_ktime_get_ns();
    if (!copy_large(skb, &none, segment, offset))
        count_lost_record();
    return 0;
}

__noinline int note_syn_or_reset(struct __sk_buff *skb, __u32 tcp_flags, __u32 sequence)
{
    struct tcp_sock *tp = shared.watching ? full_tcp_socket(skb) : NULL;
    struct sock *sk = (struct sock *)tp;

    if (!tp)
        return 0;
    if (tcp_flags & TCP_FLAG_RST) {
        struct socket_state *state = find_tcp_state(tp);
        if (state)
            state->reset_arrived = true;
    } else if (sk->__sk_common.skc_state == BPF_TCP_LISTEN) {
        note_syn(sk, sequence + 1);
    }
    return 0;
}

__noinline int prepare_socket(struct __sk_buff *skb, int from_owner)
{
    struct tcp_sock *tp = full_tcp_socket(skb);

    if (!tp)
        return 0;
    struct socket_state *state = find_tcp_state(tp);
    if (!state && netns_in_scope(((struct sock_common *)tp)->skc_net.net->ns.inum))
        state = create_tcp_state(tp);
    if (state)
        refresh_tcp(state, tp, from_owner);
    return 0;
}

/* Whether user space wants the bytes of this segment. Reading its flags costs a cache miss, so small segments seldom
 * check. */
static __always_inline bool is_wanted(struct socket_state *state, const struct data_record *segment, const bool sent)
{
    if (!state->count_only && (state->turns_only || segment->length > SMALL_SEGMENT || !(++state->segments % 16))) {
        const struct slot *slot = slot_of(state->conversation);
        state->count_only = slot->count_only == slot_tag(state->conversation);
        state->turns_only = slot->turns_only == slot_tag(state->conversation);
    }
    if (state->count_only || !state->turns_only)
        return !state->count_only;
    bool turn = segment->acknowledgement != state->last_acknowledgement[sent];
    state->last_acknowledgement[sent] = segment->acknowledgement;
    return turn;
}

/* Adds what is new in a segment to a total, and returns how much that is. */
static __always_inline __s32 count_bytes(__u64 *total, __u32 first, __u32 end)
{
    __u64 before = *total;
    __s32 fresh = end - first - (__u32)before;

    if (fresh > 0)
        *total = before + fresh;
    return fresh;
}

/* A socket on none of the ports in scope matters only to name the other end of one that NAT has put on such a port.
 * That is settled once data has gone both ways. */
static __always_inline bool is_left_out(struct tcp_sock *tp)
{
    return settings.port_count && !settings.pid_count && tp->bytes_sent && tp->bytes_received &&
           !ports_in_scope(bpf_ntohs(((struct inet_sock *)tp)->inet_sport),
                           bpf_ntohs(((struct sock_common *)tp)->skc_dport));
}

static __always_inline void watch_segment(struct __sk_buff *skb, const struct tcp_header *header, __u32 offset,
                                          const bool sent)
{
    __u8 tcp_flags = header->flags;

    if (!sent && (tcp_flags & (TCP_FLAG_SYN | TCP_FLAG_RST)))
        note_syn_or_reset(skb, tcp_flags, bpf_ntohl(header->sequence));
    offset += (header->words >> 4) * 4;
    __s32 length = skb->len - offset;
    if (length < (tcp_flags & TCP_FLAG_FIN ? 0 : 1) || (tcp_flags & TCP_FLAG_RST) || !shared.watching)
        return;
    struct data_record segment = {
        .flags = tcp_flags & TCP_FLAG_FIN ? DATA_FIN : 0,
        .length = length,
        .sequence = bpf_ntohl(header->sequence),
        .acknowledgement = bpf_ntohl(header->acknowledgement),
    };
    __u32 only = 0;
    struct cpu_notes *cpu = bpf_map_lookup_elem(&cpu_notes, &only);
    __u64 numbers = (__u64)segment.sequence << 32 | segment.acknowledgement;
    if (!cpu || (!sent && !settings.pid_count && !settings.port_count && cpu->last_sent == numbers))
        return;
    if (sent)
        count_sent_segment(&cpu->sent_segments);
    struct tcp_sock *tp = full_tcp_socket(skb);
    if (!tp || is_left_out(tp))
        return;
    struct sock *sk = (struct sock *)tp;
    __u8 tcp_state = sk->__sk_common.skc_state;
    if (tcp_state == BPF_TCP_LISTEN || tcp_state == BPF_TCP_SYN_SENT || (tcp_flags & TCP_FLAG_SYN)) {
        if (tcp_state == (sent ? BPF_TCP_SYN_SENT : BPF_TCP_LISTEN))
            copy_early_data(skb, &segment, offset, tcp_flags);
        return;
    }

    struct socket_state *state = find_tcp_state(tp);
    if (!sent && state && state->paired && state->announced && !settings.pid_count)
        return;
    /* While a process holds the socket's lock, nobody else sends on it. */
    bool from_owner = sent && length && sk->sk_lock.owned;
    if (sent && state && state->announced_tick != (__u32)(tp->tcp_clock_cache >> TICK_SHIFT))
        state->announced = false;
    if (!state || !state->announced || (from_owner && !is_owner(&state->ownership))) {
        if (tcp_state == BPF_TCP_CLOSE)
            return;
        prepare_socket(skb, from_owner);
        state = find_tcp_state(tp);
        if (!state)
            return;
    }

    __u32 end = segment.sequence + length;
    if (sent) {
        __s32 fresh = count_bytes(&state->sent, state->first_sent, end);
        if (fresh < 0 || (!fresh && !(tcp_flags & TCP_FLAG_FIN))) {
            /* Report the retransmission at once, as the socket may fall silent. */
            state->announced = false;
            prepare_socket(skb, false);
            return;
        }
    } else {
        if (peer_copies(state)) {
            state->paired = true;
            return;
        }
        if ((__s32)(segment.sequence - (tp->rcv_wup + tp->rcv_wnd)) > 0 || (__s32)(end - tp->rcv_nxt) < 0)
            return;
        count_bytes(&state->received, state->first_received, end);
    }
    if (!state->in_scope)
        return;
    if (sent)
        cpu->last_sent = numbers;
    segment.conversation = state->conversation;
    segment.flags |= DATA_ACK | (sent ? state->side | DATA_ORDERED : !state->side);
    /* TCP has just read the clock for this transmission. */
    segment.time_ns = sent ? tp->tcp_clock_cache : bpf_ktime_get_ns();
    if (from_owner && is_linking())
        note_activity(state, ACTIVITY_WROTE | waiting_flags(sk, 0), segment.time_ns,
                      segment.sequence == state->first_sent ? state->connecting_since_ns : 0);
    if (!is_wanted(state, &segment, sent))
        segment.flags |= DATA_SKIPPED;
    if (!state->announced || !copy_segment(skb, state, &segment, offset, sent)) {
        count_lost_record();
        state->lossy = true;
        state->announced = false;
        prepare_socket(skb, false);
    }
}

#endif
