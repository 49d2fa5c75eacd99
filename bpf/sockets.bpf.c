/* The socket probes: the hooks that every packet, send and read passes. Each header holds one part of the work. */
#include "scan.h"
#include "tcp_packet.h"
#include "tls_go.h"
#include "tls_openssl.h"
#include "udp.h"
#include "unix_failure.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

#define LET_PASS 1
#define IPV6_HEADER_SIZE 40
#define MAX_EXTENSION_HEADERS 6
#define MAX_HEADERS_SIZE 2048

static __always_inline bool is_extension_header(__u8 protocol)
{
    return protocol == 0 || protocol == 43 || protocol == 60; /* hop-by-hop, routing, destination options */
}

/* Returns the transport protocol, with its header's offset above the low 8 bits. */
__noinline __u32 skip_extension_headers(struct __sk_buff *skb, __u32 protocol)
{
    __u32 offset = IPV6_HEADER_SIZE;

    for (int count = 0; count < MAX_EXTENSION_HEADERS && is_extension_header(protocol); count++) {
        __u8 header[2];
        if (bpf_skb_load_bytes(skb, offset, header, sizeof header))
            return 0;
        protocol = header[0];
        offset += (header[1] + 1) * 8;
    }
    return offset << 8 | protocol;
}

static __always_inline void watch_packet(struct __sk_buff *skb, const bool sent)
{
    const __u8 *packet = (const __u8 *)(long)skb->data;
    const void *end = (const void *)(long)skb->data_end;

    if ((const void *)(packet + 20) > end)
        return;
    bool ipv6 = packet[0] >> 4 == 6;
    __u8 protocol = ipv6 ? packet[6] : packet[9];
    __u64 offset = ipv6 ? IPV6_HEADER_SIZE : (packet[0] & 15) * 4;
    if (ipv6 && is_extension_header(protocol)) {
        __u32 found = skip_extension_headers(skb, protocol);
        protocol = found;
        offset = found >> 8;
    }
    pin_value(offset);
    if (protocol == IPPROTO_TCP && offset <= MAX_HEADERS_SIZE) {
        const struct tcp_header *header = (const void *)(packet + offset);
        if ((const void *)(header + 1) <= end)
            watch_segment(skb, header, offset, sent);
    } else if (protocol == IPPROTO_UDP) {
        if (sent)
            watch_sent_datagram(skb, offset);
        else
            watch_received_datagram(skb, offset);
    }
}

SEC("cgroup_skb/egress")
int on_packet_out(struct __sk_buff *skb)
{
    watch_packet(skb, true);
    return LET_PASS;
}

SEC("cgroup_skb/ingress")
int on_packet_in(struct __sk_buff *skb)
{
    watch_packet(skb, false);
    return LET_PASS;
}

SEC("tp_btf/sock_send_length")
int BPF_PROG(on_send, struct sock *sk, int length)
{
    if (length == -EPIPE && is_unix_stream(sk))
        note_refused_write(sk);
    if (length <= 0 || !is_unix_stream(sk))
        return 0;
    struct socket_state *state = use_unix(sk, false);
    if (!state)
        return 0;
    struct data_record record = read_record(state, state->sent, length);
    count_unix(state, sk, length, SEEN_SENT);
    if (is_linking())
        note_activity(state, ACTIVITY_WROTE | waiting_flags(sk, 0), 0, 0);
    /* A reader that is out of bounds copies nothing. */
    if (settings.unix_payload && (settings.cgroup_count || settings.namespace_count) && !state->paired &&
        !peer_task(address_of(sk))) {
        record.flags ^= DATA_SIDE;
        copy_user_call(&record, system_call());
    }
    return 0;
}

static __always_inline void note_unix_reader(struct sock *sk, int length, int flags)
{
    struct socket_state *state = use_unix(sk, false);

    if (!state)
        return;
    if (length <= 0) {
        note_unix_end(state, sk, length == -ECONNRESET);
        return;
    }
    if (settings.unix_payload)
        state->received = offset_of_read(state, sk, length);
    struct data_record record = read_record(state, state->received, length);
    count_unix(state, sk, length, SEEN_READ);
    if (is_linking())
        note_activity(state, waiting_flags(sk, flags), 0, 0);
    if (settings.unix_payload)
        copy_user_call(&record, system_call());
}

SEC("tp_btf/sock_recv_length")
int BPF_PROG(on_receive, struct sock *sk, int length, int flags)
{
    if ((length < 0 && length != -ECONNRESET) || (flags & (MSG_PEEK | MSG_ERRQUEUE)))
        return 0;
    if (sk->sk_protocol == IPPROTO_TCP) {
        note_tcp_reader(sk);
    } else if (sk->sk_protocol == IPPROTO_UDP) {
        struct socket_state *state = bpf_sk_storage_get(&sockets, sk, NULL, 0);
        if (state) {
            note_user(&state->ownership);
            state->used = true;
        }
        if (state && is_linking() && state->conversation)
            report_activity(
                state->conversation,
                ACTIVITY_DATAGRAM | (sk->__sk_common.skc_state == BPF_TCP_ESTABLISHED ? 0 : ACTIVITY_AS_SERVER), 0, 0);
    } else if (settings.unix_sockets && (length || sk->sk_shutdown == SHUTDOWN_BOTH) && is_unix_stream(sk)) {
        note_unix_reader(sk, length, flags);
    }
    if (is_linking() && length > 0 && (sk->sk_protocol == IPPROTO_TCP || sk->sk_protocol == IPPROTO_MPTCP))
        note_tcp_read(sk, flags);
    return 0;
}

/* With --unix-payload, this is loaded in place of `on_buffer_consumed`. */
SEC("tp_btf/consume_skb")
int BPF_PROG(on_buffer_read, struct sk_buff *skb)
{
    note_buffer_read(skb);
    note_freed_buffer(skb);
    return 0;
}

/* Before Linux 6.3, the next two hooks are all that there is. */
SEC("tp_btf/tcp_rcv_space_adjust")
int BPF_PROG(on_tcp_read, struct sock *sk)
{
    note_tcp_reader(sk);
    if (is_linking())
        note_tcp_read(sk, 0);
    return 0;
}

/* A buffer is consumed once it has been read whole, by any call, and not by a peek. */
SEC("tp_btf/consume_skb")
int BPF_PROG(on_buffer_consumed, struct sk_buff *skb)
{
    struct sock *sender = skb->sk;

    if (!settings.unix_by_reader)
        note_freed_buffer(skb);
    if (!(settings.unix_by_reader || settings.lengths_may_rest) || !sender || !skb->len || !is_unix_stream(sender))
        return 0;
    struct socket_state *state = use_unix(sender, true);
    if (!state)
        return 0;
    __u32 offset = state->received;
    count_unix(state, sender, skb->len, SEEN_BY_READER);
    if (settings.unix_by_reader && is_linking())
        note_activity(state, 0, 0, 0);
    if (settings.unix_payload && is_splicing())
        copy_spliced(state, skb, offset);
    return 0;
}
