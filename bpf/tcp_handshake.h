#ifndef TALKMAP_BPF_TCP_HANDSHAKE_H
#define TALKMAP_BPF_TCP_HANDSHAKE_H

/* How long a connection took to be established, and whether its SYN had to be repeated. */

#include "socket.h"

/* When a full accept queue first turned a client away, by its first sequence number. Nothing else tells a server. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 4096);
    __type(key, __u32);
    __type(value, __u64);
} dropped_syns SEC(".maps");

static __always_inline void note_syn(struct sock *listener, __u32 peer_first)
{
    if (listener->sk_ack_backlog <= listener->sk_max_ack_backlog)
        return;
    __u64 now_ns = bpf_ktime_get_ns();
    bpf_map_update_elem(&dropped_syns, &peer_first, &now_ns, BPF_NOEXIST);
    shared.syns_were_dropped = true;
}

static __always_inline __u32 microseconds_since(__u64 time_ns)
{
    return (bpf_ktime_get_ns() - time_ns) / 1000 + 1;
}

static __always_inline void note_repeated_syns(struct socket_state *state, __u32 retransmits)
{
    if (retransmits && !state->stall_reported)
        state->flags |= SOCKET_SLOW;
}

static __always_inline void time_client_handshake(struct socket_state *state, __u32 retransmits)
{
    if (state->connecting_since_ns)
        state->connect_us = microseconds_since(state->connecting_since_ns);
    note_repeated_syns(state, retransmits);
}

/* A new socket's round trip is the time from its answer to the SYN until the handshake's last packet. */
static __always_inline void time_server_handshake(struct socket_state *state, __u32 round_trip_us)
{
    __u32 peer_first = state->first_received;
    const __u64 *dropped_ns = shared.syns_were_dropped ? bpf_map_lookup_elem(&dropped_syns, &peer_first) : NULL;

    state->connect_us = dropped_ns ? microseconds_since(*dropped_ns) : round_trip_us;
    if (!dropped_ns)
        return;
    state->flags |= SOCKET_SLOW;
    bpf_map_delete_elem(&dropped_syns, &peer_first);
}

#endif
