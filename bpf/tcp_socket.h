#ifndef TALKMAP_BPF_TCP_SOCKET_H
#define TALKMAP_BPF_TCP_SOCKET_H

/* A TCP socket's life: its identity, its scope and the records that describe it. */

#include "activity.h"
#include "tcp_handshake.h"

/* A busy socket is described anew every 4.3 s, for its round trip. */
#define TICK_SHIFT 32
/* A connect that has taken so long is reported before its outcome, which may be minutes away. */
#define STALL_NS 2500000000ULL

/* By the socket's address, from its opening to its close. Socket storage takes those that find no room here, but making
 * and freeing that costs a twentieth of a short connection. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 32768);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, __u64);
    __type(value, struct socket_state);
} tcp_sockets SEC(".maps");

static const struct socket_state NEW_STATE;

/* The key is a copy, since older verifiers forget that what a helper has read was a pointer. */
static __always_inline struct socket_state *find_tcp_state(struct tcp_sock *tp)
{
    volatile __u64 key = (__u64)tp;
    struct socket_state *state = bpf_map_lookup_elem(&tcp_sockets, (const void *)&key);

    return state || !shared.tcp_states_spilled ? state : bpf_sk_storage_get(&sockets, tp, NULL, 0);
}

static __always_inline void delete_tcp_state(struct tcp_sock *tp)
{
    volatile __u64 key = (__u64)tp;

    if (bpf_map_delete_elem(&tcp_sockets, (const void *)&key))
        bpf_sk_storage_delete(&sockets, tp);
}

/* For a socket that has none. */
static __always_inline struct socket_state *create_tcp_state(struct tcp_sock *tp)
{
    volatile __u64 key = (__u64)tp;

    bpf_map_update_elem(&tcp_sockets, (const void *)&key, &NEW_STATE, BPF_NOEXIST);
    struct socket_state *state = bpf_map_lookup_elem(&tcp_sockets, (const void *)&key);
    if (state)
        return state;
    shared.tcp_states_spilled = true;
    return create_state(&sockets, tp);
}

/* The TCP socket that carries a socket's bytes, or 0. A Multipath TCP socket has its first subflow do that. */
static __always_inline __u64 carrier_of(__u64 address)
{
    struct mptcp_sock *multipath = (struct mptcp_sock *)address;
    __u16 protocol = BPF_CORE_READ((struct sock *)address, sk_protocol);

    if (protocol == IPPROTO_MPTCP && bpf_core_field_exists(multipath->first))
        return (__u64)BPF_CORE_READ(multipath, first);
    return protocol == IPPROTO_TCP ? address : 0;
}

struct listener_key {
    __u32 ip[4]; /* all zero for every address */
    __u32 netns;
    __u32 port;
};

/* With --pid: the listeners that a chosen process holds. A request arrives before anybody has read its socket. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 4096);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, struct listener_key);
    __type(value, __u8);
} chosen_listeners SEC(".maps");

/* What is read from a socket, in one go. */
struct tcp_facts {
    struct endpoints endpoints;
    __u32 own_first; /* right for an accepted socket; a client's SYN is in `bytes_acked`, so its first is one more */
    __u32 peer_first;
    __u32 next_sent;
    __u32 next_received;
    __u32 retransmits;
    __u32 round_trip_us;
    __u8 state;
    bool acknowledged;
    bool accepted;
    bool ending;
};

/* A plain load is far cheaper, and is allowed only where the verifier knows that the socket is TCP's. */
#define TCP_FIELD(type, field) (direct ? ((struct type *)tp)->field : BPF_CORE_READ((struct type *)tp, field))

static __always_inline void read_facts(struct tcp_facts *facts, struct tcp_sock *tp, const bool direct)
{
    struct sock_common *common = (struct sock_common *)tp;
    struct endpoints *endpoints = &facts->endpoints;
    __u64 acknowledged = TCP_FIELD(tcp_sock, bytes_acked);

    if (bpf_core_field_exists(common->skc_v6_daddr) && TCP_FIELD(sock_common, skc_family) == AF_INET6) {
        bpf_core_read(endpoints->local_ip, sizeof endpoints->local_ip, &common->skc_v6_rcv_saddr);
        bpf_core_read(endpoints->remote_ip, sizeof endpoints->remote_ip, &common->skc_v6_daddr);
    } else {
        map_ipv4(endpoints->local_ip, TCP_FIELD(sock_common, skc_rcv_saddr));
        map_ipv4(endpoints->remote_ip, TCP_FIELD(sock_common, skc_daddr));
    }
    endpoints->local_port = bpf_ntohs(TCP_FIELD(inet_sock, inet_sport));
    endpoints->remote_port = bpf_ntohs(TCP_FIELD(sock_common, skc_dport));
    endpoints->netns = direct ? common->skc_net.net->ns.inum : BPF_CORE_READ(common, skc_net.net, ns.inum);
    facts->own_first = TCP_FIELD(tcp_sock, snd_una) - acknowledged;
    facts->next_sent = TCP_FIELD(tcp_sock, snd_nxt);
    facts->next_received = TCP_FIELD(tcp_sock, rcv_nxt);
    facts->peer_first = facts->next_received - TCP_FIELD(tcp_sock, bytes_received);
    facts->retransmits = TCP_FIELD(tcp_sock, total_retrans);
    facts->round_trip_us = (TCP_FIELD(tcp_sock, srtt_us) + 7) >> 3;
    facts->state = TCP_FIELD(sock_common, skc_state);
    facts->acknowledged = acknowledged;
    /* An accepted socket inherits its listener's backlog, and notes the interface that it came by. */
    facts->accepted = (TCP_FIELD(sock, sk_max_ack_backlog) | TCP_FIELD(inet_sock, mc_index)) || !acknowledged;
    facts->ending = TCP_FIELD(sock, sk_shutdown);
}

static __always_inline struct listener_key listener_key(const struct endpoints *endpoints)
{
    struct listener_key key = {.netns = endpoints->netns, .port = endpoints->local_port};

    if (endpoints->local_ip[0] | endpoints->local_ip[1] | endpoints->local_ip[3])
        __builtin_memcpy(key.ip, endpoints->local_ip, sizeof key.ip);
    return key;
}

static __always_inline bool listener_is_chosen(const struct endpoints *endpoints)
{
    struct listener_key key = listener_key(endpoints);

    if (bpf_map_lookup_elem(&chosen_listeners, &key))
        return true;
    __builtin_memset(key.ip, 0, sizeof key.ip);
    return bpf_map_lookup_elem(&chosen_listeners, &key) != NULL;
}

static __always_inline void choose_listener(const struct endpoints *endpoints)
{
    struct listener_key key = listener_key(endpoints);
    __u8 present = 1;

    if (settings.pid_count && bpf_map_update_elem(&chosen_listeners, &key, &present, BPF_ANY))
        __sync_fetch_and_add(&shared.lost_sockets, 1);
}

/* Both ends of a connection know both of its first sequence numbers, and NAT leaves them alone. So they name the
 * conversation with no table, however old it is. */
static __always_inline __u64 conversation_of(__u32 own_first, __u32 peer_first)
{
    return own_first < peer_first ? (__u64)own_first << 32 | peer_first : (__u64)peer_first << 32 | own_first;
}

/* Begins to watch a connected socket. `flags` says whether it is SOCKET_FRESH and SOCKET_SERVER. */
__noinline int start_connection(struct socket_state *state, struct tcp_facts *facts, __u32 flags)
{
    if (!state || !facts)
        return 0;
    __u32 own_first = facts->own_first + (!(flags & SOCKET_SERVER) && facts->acknowledged);
    bool fresh = flags & SOCKET_FRESH;

    state->first_sent = fresh ? own_first : facts->next_sent;
    state->first_received = fresh ? facts->peer_first : facts->next_received;
    state->sent = facts->next_sent - state->first_sent;
    state->received = facts->next_received - state->first_received;
    state->earlier_retransmits = fresh ? 0 : facts->retransmits;
    if (state->first_sent == own_first && state->first_received == facts->peer_first)
        flags |= SOCKET_FROM_START;
    state->flags = flags;
    state->side = own_first > facts->peer_first;
    state->conversation = conversation_of(own_first, facts->peer_first);
    state->ports_match = ports_in_scope(facts->endpoints.local_port, facts->endpoints.remote_port);

    bool chosen = !settings.pid_count || state->ownership.chosen ||
                  (!state->ownership.owner.key && (flags & SOCKET_SERVER) && listener_is_chosen(&facts->endpoints));
    if (chosen && state->ports_match)
        enter_scope(state);
    return 0;
}

/* For one that was connected when it was first met. After the scan, one that has carried nothing is new: a Fast Open
 * server sends before it is established, and an opening can go unseen like a close. */
static __always_inline void adopt_connection(struct socket_state *state, struct tcp_facts *facts)
{
    bool unused = facts->next_received == facts->peer_first && facts->next_sent - facts->own_first == !facts->accepted;
    bool fresh = facts->state == BPF_TCP_SYN_RECV || (unused && shared.scanned && facts->state == BPF_TCP_ESTABLISHED);

    start_connection(state, facts, (facts->accepted ? SOCKET_SERVER : 0) | (fresh ? SOCKET_FRESH : 0));
}

static __always_inline void describe_tcp(struct socket_record *record, struct socket_state *state,
                                         const struct tcp_facts *facts, __u16 flags)
{
    fill_record(record, state, flags | (facts->ending ? SOCKET_ENDING : 0));
    record->kind = RECORD_SOCKET;
    record->endpoints = facts->endpoints;
    record->retransmits = facts->retransmits - state->earlier_retransmits;
    record->round_trip_us = facts->round_trip_us;
    record->connect_us = state->connect_us;
}

/* Whatever the ring has no room for goes to the overflow table, where a socket's newest totals replace its last. */
__noinline int report_tcp(struct socket_state *state, struct tcp_facts *facts, __u32 flags)
{
    union overflow_record record;

    if (!state || !facts || !is_of_interest(state))
        return 0;
    __builtin_memset(&record, 0, sizeof record);
    describe_tcp(&record.socket, state, facts, flags | (state->lossy ? SOCKET_REPORTED : 0));
    state->announced_tick = record.socket.time_ns >> TICK_SHIFT;
    state->announced = ring_write(&record.socket, sizeof record.socket);
    if (state->announced)
        state->lossy = false;
    else
        overflow_write(state->conversation ^ state->side, &record);
    return 0;
}

static __always_inline void follow_owner_scope(struct socket_state *state)
{
    if (!settings.pid_count || state->in_scope == (state->ownership.chosen && state->ports_match))
        return;
    if (state->in_scope) {
        /* It was put in scope for its listener's sake, but another process got it. User space must be told. */
        state->in_scope = false;
        state->paired = true;
        slot_of(state->conversation)->copied_by[state->side & 1] = 0;
    } else {
        enter_scope(state);
        state->lossy = true;
    }
}

/* The slow path for a connected socket: it is new to talkmap, it has a new owner, or a record of it was lost. */
static __always_inline void refresh_tcp(struct socket_state *state, struct tcp_sock *tp, bool used_by_current)
{
    struct tcp_facts facts;

    read_facts(&facts, tp, true);
    if (!state->conversation) {
        inherit_owner(state, address_of(tp));
        adopt_connection(state, &facts);
    }
    if (used_by_current && note_user(&state->ownership)) {
        state->announced = false;
        follow_owner_scope(state);
    }
    if (!state->announced)
        report_tcp(state, &facts, 0);
}

static __always_inline bool attempt_in_scope(const struct socket_state *state, const struct tcp_facts *facts)
{
    return (!settings.pid_count || state->ownership.chosen) &&
           ports_in_scope(facts->endpoints.local_port, facts->endpoints.remote_port);
}

/* The flags for a socket that is closing: whether a reset ends it, and whose. */
static __always_inline __u16 reset_flags(const struct socket_state *state, struct tcp_sock *tp, int old_state)
{
    struct sock *sk = (struct sock *)tp;
    bool finishing = old_state == BPF_TCP_FIN_WAIT1 || old_state == BPF_TCP_FIN_WAIT2;
    int error = sk->sk_err;

    /* A socket that was closed has the same error when it answers data with a reset of its own. */
    if (error == ECONNRESET || error == EPIPE)
        return SOCKET_RESET | (finishing && !state->reset_arrived ? 0 : SOCKET_PEER_LEFT);
    if (error && error != ECONNABORTED)
        return 0;
    /* The orderly ways out of FIN_WAIT2 are the peer's FIN, and TIME_WAIT for a socket that no process holds and that
     * has taken all that arrived. */
    if (old_state == BPF_TCP_FIN_WAIT2) {
        bool refused = (__s32)(state->first_received + state->received - tp->rcv_nxt) > 0;
        return (sk->sk_socket || refused) && !(sk->__sk_common.skc_flags & SOCK_DONE_FLAG) ? SOCKET_RESET : 0;
    }
    return finishing || old_state == BPF_TCP_ESTABLISHED || old_state == BPF_TCP_CLOSE_WAIT ? SOCKET_RESET : 0;
}

__noinline int close_tcp(struct socket_state *state, struct tcp_facts *facts, __u32 reset)
{
    if (!state || !facts)
        return 0;
    bool failed = facts->state == BPF_TCP_SYN_SENT;
    if (failed) {
        state->conversation = mix_id(bpf_ktime_get_ns()) + facts->own_first;
        state->in_scope = attempt_in_scope(state, facts);
        note_repeated_syns(state, facts->retransmits);
    } else if (!state->conversation && facts->state != BPF_TCP_SYN_RECV) {
        adopt_connection(state, facts);
    }
    if (state->conversation)
        report_tcp(state, facts, SOCKET_CLOSED | SOCKET_REPORTED | (failed ? SOCKET_FAILED : reset));
    return 0;
}

__noinline int change_listener(struct socket_state *state, struct tcp_facts *facts, int listening)
{
    if (!state || !facts)
        return 0;
    struct socket_record record = {
        .kind = RECORD_LISTENER,
        .flags = listening ? 0 : SOCKET_CLOSED,
        .time_ns = bpf_ktime_get_ns(),
        .owner = state->ownership.owner,
        .endpoints = facts->endpoints,
    };
    struct listener_key key = listener_key(&facts->endpoints);

    if (state->ownership.chosen && listening)
        choose_listener(&facts->endpoints);
    else if (state->ownership.chosen && settings.pid_count)
        bpf_map_delete_elem(&chosen_listeners, &key);
    if (!ring_write(&record, sizeof record))
        count_lost_record();
    return 0;
}

/* The kernel skips a tracepoint's program while an interrupt has cut into it, so a close can go unseen, and its state
 * is then found by the next socket at that address. Only with Fast Open has a new socket any of its own. */
static __always_inline bool is_left_over(const struct socket_state *state, struct tcp_sock *tp, int old_state)
{
    return old_state == BPF_TCP_CLOSE ||
           (old_state == BPF_TCP_SYN_RECV && state->first_received != (__u32)(tp->rcv_nxt - tp->bytes_received));
}

/* Whether it has received data and sent none, so that only a read can have shown its owner. */
static __always_inline bool is_silent(const struct tcp_sock *tp)
{
    return !tp->bytes_sent && tp->bytes_received > 1;
}

/* While the hook in every read rests, a silent reader is named as it closes. One that is exiting no longer can be. */
static __always_inline void note_closer(struct tcp_sock *tp, struct tcp_facts *facts)
{
    struct socket_state *state = is_silent(tp) ? find_tcp_state(tp) : NULL;

    if (!state || !state->conversation || !(state->flags & SOCKET_SERVER))
        return;
    if (bpf_get_current_task_btf()->flags & PF_EXITING) {
        if (state->in_scope)
            want_length_hooks(LENGTHS_FOR_LONG);
    } else if (!state->ownership.owner.key && note_user(&state->ownership)) {
        read_facts(facts, tp, true);
        report_tcp(state, facts, 0);
    }
}

SEC("tp_btf/inet_sock_set_state")
int BPF_PROG(on_tcp_state, struct sock *sk, int old_state, int new_state)
{
    bool opening = new_state == BPF_TCP_SYN_SENT || new_state == BPF_TCP_LISTEN || new_state == BPF_TCP_ESTABLISHED;
    bool leaving = settings.lengths_may_rest && (new_state == BPF_TCP_FIN_WAIT1 || new_state == BPF_TCP_LAST_ACK);
    struct tcp_facts facts;

    if (opening || leaving ? !shared.watching : new_state != BPF_TCP_CLOSE || old_state == BPF_TCP_CLOSE)
        return 0;
    struct tcp_sock *tp = bpf_skc_to_tcp_sock(sk);
    if (tp && leaving)
        note_closer(tp, &facts);
    if (!tp || leaving)
        return 0;
    struct socket_state *state = find_tcp_state(tp);
    if (state && is_left_over(state, tp, old_state)) {
        delete_tcp_state(tp);
        state = NULL;
    }
    if (!state) {
        state = shared.watching && socket_in_bounds(sk) ? create_tcp_state(tp) : NULL;
        if (!state)
            return 0;
        if (old_state != BPF_TCP_CLOSE && old_state != BPF_TCP_SYN_RECV)
            inherit_owner(state, address_of(sk));
    }
    if (new_state == BPF_TCP_SYN_SENT || new_state == BPF_TCP_LISTEN)
        note_user(&state->ownership);
    if (new_state == BPF_TCP_SYN_SENT) {
        state->connecting_since_ns = bpf_ktime_get_ns();
        if (is_linking())
            report_activity(0, ACTIVITY_CONNECT, state->connecting_since_ns, state->connecting_since_ns);
        return 0;
    }

    read_facts(&facts, tp, true);
    if (new_state == BPF_TCP_LISTEN || old_state == BPF_TCP_LISTEN) {
        change_listener(state, &facts, new_state == BPF_TCP_LISTEN);
    } else if (new_state == BPF_TCP_CLOSE) {
        if (old_state == BPF_TCP_SYN_SENT && is_linking())
            report_activity(0, ACTIVITY_CONNECT | ACTIVITY_FAILED, 0, state->connecting_since_ns);
        close_tcp(state, &facts, reset_flags(state, tp, old_state));
    } else if (!state->conversation) {
        start_connection(state, &facts,
                         SOCKET_FRESH | (old_state != BPF_TCP_SYN_SENT && facts.accepted ? SOCKET_SERVER : 0));
        if (state->flags & SOCKET_SERVER)
            time_server_handshake(state, facts.round_trip_us);
        else
            time_client_handshake(state, facts.retransmits);
        report_tcp(state, &facts, 0);
    }
    if (new_state == BPF_TCP_CLOSE)
        delete_tcp_state(tp);
    return 0;
}

__noinline int report_stall(struct socket_state *state, struct tcp_facts *facts)
{
    struct socket_record record = {};

    if (!state || !facts || !attempt_in_scope(state, facts))
        return 0;
    describe_tcp(&record, state, facts, 0);
    record.flags = SOCKET_STALLED | SOCKET_SLOW;
    record.conversation = mix_id(record.time_ns) + facts->own_first;
    state->stall_reported = ring_write(&record, sizeof record);
    return 0;
}

SEC("tp_btf/tcp_retransmit_skb")
int BPF_PROG(on_retransmit, struct sock *sk)
{
    struct tcp_sock *tp = sk->__sk_common.skc_state == BPF_TCP_SYN_SENT ? bpf_skc_to_tcp_sock(sk) : NULL;
    struct tcp_facts facts;

    if (!tp || !shared.scanned || !shared.watching || !socket_in_bounds(sk))
        return 0;
    struct socket_state *state = find_tcp_state(tp);
    if (!state)
        state = create_tcp_state(tp);
    if (!state || state->stall_reported || bpf_ktime_get_ns() - state->connecting_since_ns < STALL_NS)
        return 0;
    if (!state->connecting_since_ns)
        inherit_owner(state, address_of(sk));
    read_facts(&facts, tp, true);
    report_stall(state, &facts);
    return 0;
}

/* This runs for every read on the machine. A socket that has sent got its owner then, so the lookup is skipped. */
static __always_inline void note_tcp_reader(struct sock *sk)
{
    struct tcp_sock *tp = bpf_skc_to_tcp_sock(sk);

    if (!tp || (tp->bytes_sent && !settings.pid_count))
        return;
    struct socket_state *state = find_tcp_state(tp);
    if (state && state->conversation && !(state->announced && is_owner(&state->ownership)))
        refresh_tcp(state, tp, true);
}

static __always_inline void note_tcp_read(struct sock *sk, int call_flags)
{
    struct tcp_sock *tp = bpf_skc_to_tcp_sock(sk);
    __u64 carrier = tp ? 0 : carrier_of(address_of(sk));
    const struct socket_state *state = tp ? find_tcp_state(tp) : bpf_map_lookup_elem(&tcp_sockets, &carrier);

    if (state && state->conversation && state->in_scope)
        note_activity(state, waiting_flags(sk, call_flags), 0, 0);
}

#endif
