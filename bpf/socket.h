#ifndef TALKMAP_BPF_SOCKET_H
#define TALKMAP_BPF_SOCKET_H

/* What is kept for each watched socket. */

#include "lengths.h"
#include "owner.h"

/* A stretch of a large HTTP body that is counted and not copied. */
struct body_skip {
    __u32 from;
    __u32 to;
    __u32 acknowledgement; /* when its head was sent */
    __u32 active;
};

/* Packets arrive without the socket's lock, so each flag has a byte of its own. What each segment that is sent needs
 * comes first, to take few cache lines. */
struct socket_state {
    __u64 conversation; /* 0 until it is connected */
    __u64 sent;
    __u32 first_sent;
    __u32 announced_tick;
    __u8 side;
    bool in_scope;
    bool announced; /* user space has its present owner, and no record has been lost since */
    bool count_only;
    bool turns_only;
    __u8 segments;
    bool skipping[2]; /* received, sent */
    struct ownership ownership;

    __u64 received;
    __u32 first_received;
    __u32 earlier_retransmits;
    struct body_skip skips[2];
    __u32 last_acknowledgement[2];
    __u64 connecting_since_ns;
    __u64 tls_session; /* whose calls have moved application data across it */
    __u32 connect_us;
    __u16 flags; /* those of its record that last */
    bool lossy;
    bool paired;
    bool ports_match;
    bool closed;
    bool stall_reported;
    bool reset_arrived;
    bool used; /* a UDP socket has been seen to send or read */
};

/* Mainly of UDP and Unix sockets, whose close no hook reports: the kernel frees this with the socket. */
struct socket_storage {
    __uint(type, BPF_MAP_TYPE_SK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct socket_state);
} sockets SEC(".maps");

static __always_inline struct socket_state *create_state(struct socket_storage *storage, void *sk)
{
    struct socket_state *state = bpf_sk_storage_get(storage, sk, NULL, BPF_SK_STORAGE_GET_F_CREATE);

    /* Of two CPUs that give a socket storage at once, even in different maps, one is refused. */
    if (!state)
        state = bpf_sk_storage_get(storage, sk, NULL, BPF_SK_STORAGE_GET_F_CREATE);
    if (!state)
        __sync_fetch_and_add(&shared.lost_sockets, 1);
    return state;
}

/* Owners of sockets older than the run, by address. The scan that finds them may not make state for a socket. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 65536);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, __u64);
    __type(value, struct ownership);
} old_owners SEC(".maps");

static __always_inline void inherit_owner(struct socket_state *state, __u64 address)
{
    const struct ownership *old = bpf_map_lookup_elem(&old_owners, &address);

    if (!old)
        return;
    state->ownership = *old;
    bpf_map_delete_elem(&old_owners, &address);
}

static __always_inline bool side_copies(__u64 conversation, bool side)
{
    const struct slot *slot = slot_of(conversation);

    return (side ? slot->copied_by[1] : slot->copied_by[0]) == slot_tag(conversation);
}

static __always_inline bool peer_copies(const struct socket_state *state)
{
    return side_copies(state->conversation, !state->side);
}

/* One outside the scope of --pid or --port is reported only if its peer is inside, to give that edge a name. */
static __always_inline bool is_of_interest(const struct socket_state *state)
{
    return state->in_scope || state->paired || peer_copies(state);
}

static __always_inline void enter_scope(struct socket_state *state)
{
    state->in_scope = true;
    slot_of(state->conversation)->copied_by[state->side & 1] = slot_tag(state->conversation);
}

static __always_inline void fill_record(struct socket_record *record, struct socket_state *state, __u16 flags)
{
    state->paired |= peer_copies(state);
    record->flags = flags | state->flags | state->side | (state->paired ? SOCKET_PAIRED : 0) |
                    (state->in_scope ? 0 : SOCKET_OUTSIDE);
    record->time_ns = bpf_ktime_get_ns();
    record->conversation = state->conversation;
    record->sent = state->sent;
    record->received = state->received;
    record->first_sent = state->first_sent;
    record->first_received = state->first_received;
    record->owner = state->ownership.owner;
}

static __always_inline void map_ipv4(__u32 ip[4], __u32 ipv4)
{
    ip[0] = ip[1] = 0;
    ip[2] = bpf_htonl(0xffff);
    ip[3] = ipv4;
}

#endif
