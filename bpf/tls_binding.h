#ifndef TALKMAP_BPF_TLS_BINDING_H
#define TALKMAP_BPF_TLS_BINDING_H

/* Finds the socket of an OpenSSL session. With memory BIOs the library never learns it, and its structures differ
 * from build to build, so the evidence comes from what the process sends and receives. The best comes first:
 *
 * 1. The session holds the random bytes of a ClientHello that crossed the socket.
 * 2. TLS records crossed the socket during a call on the session.
 * 3. A read follows the arrival of a record of just its size, on a thread that reads each as it arrives. */

#include "tls_stream.h"

#define TLS_CHANGE_CIPHER 20
#define TLS_HANDSHAKE 22
#define TLS_APPLICATION_DATA 23
#define TLS_CLIENT_HELLO 1
#define TLS_MAJOR_VERSION 3
#define TLS_HEADER_SIZE 5
#define ALERT_SIZE 19 /* in TLS 1.3, where it passes for application data; no read need follow it */
#define HELLO_RANDOM_AT 6

/* OpenSSL 3 has the random somewhere in these words of its session; 1.1 has it behind a pointer. */
#define RANDOM_SEARCH_FROM 0xa0
#define RANDOM_SEARCH_WORDS 64
#define OLD_STATE_AT 0xa8
#define OLD_RANDOM_AT 0xb8

#define DOUBTED_READS 16

#define SSL_SESSION_ENTRIES 32768
#define SSL_THREAD_ENTRIES 8192

/* The kernel evicts silently, and begins before a table is full. From then on, a missing entry counts as a loss. */
#define MAY_HAVE_EVICTED(count, entries) ((count) > (entries) / 2)
__s64 ssl_session_count = 0;
__s64 ssl_thread_count = 0;

struct tls_hello {
    struct tls_end end;
    __u64 second_word;
    __u64 repeated; /* the process has it on two sockets: it is both ends, or a relay */
};

/* By the process and the random's first word. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 16384);
    __type(key, __u64);
    __type(value, struct tls_hello);
} tls_hellos SEC(".maps");

struct ssl_session {
    struct tls_end end;
    __u64 random_at; /* 0 unless that is what bound it */
    __u64 random;
    __u64 missed; /* some plaintext passed before its socket was known */
};

/* By the process and the address of the `SSL`. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, SSL_SESSION_ENTRIES);
    __type(key, __u64);
    __type(value, struct ssl_session);
} ssl_sessions SEC(".maps");

/* A record that a thread received outside any call. */
struct tls_arrival {
    struct tls_end end;
    __u64 length; /* 0 if the bytes began with no application data */
};

struct ssl_call {
    __u64 stack; /* the pointer on entry; 0 once the call has returned */
    __u64 session;
    __u64 buffer;
    __u64 count_at; /* of an _ex call */
    __u64 time_ns;
    struct tls_end used;
    struct tls_arrival arrival;
};

struct ssl_thread {
    struct ssl_call outer;
    struct ssl_call inner; /* a callback or a BIO may use another session */
    struct tls_arrival arrival;
    __u64 doubt; /* how many more reads must not be matched with an arrival */
};

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, SSL_THREAD_ENTRIES);
    __type(key, __u64);
    __type(value, struct ssl_thread);
} ssl_threads SEC(".maps");

static const struct ssl_thread NEW_THREAD;

static __always_inline struct ssl_thread *current_ssl_thread(void)
{
    __u64 key = bpf_get_current_pid_tgid();
    struct ssl_thread *thread = bpf_map_lookup_elem(&ssl_threads, &key);

    if (thread)
        return thread;
    put_tls_entry(&ssl_threads, &key, &NEW_THREAD);
    __sync_fetch_and_add(&ssl_thread_count, 1);
    return bpf_map_lookup_elem(&ssl_threads, &key);
}

static __always_inline bool is_same_end(const struct tls_end *one, const struct tls_end *other)
{
    return one->conversation == other->conversation && one->side == other->side;
}

/* A peer chooses its random, and one that looked like a number or a pointer could match any session. */
static __always_inline bool looks_random(__u64 word)
{
    return word >> 48 && ~word >> 48 && (__u32)word >> 16;
}

__noinline int note_hello(struct tls_end *end, __u64 random_at)
{
    if (!end)
        return 0;
    __u64 first_word = user_word(random_at);
    __u64 key = process_key(first_word);
    struct tls_hello hello = {.end = *end, .second_word = user_word(random_at + sizeof first_word)};
    struct tls_hello *earlier = bpf_map_lookup_elem(&tls_hellos, &key);

    if (earlier)
        earlier->repeated |= !is_same_end(&earlier->end, end);
    else if (looks_random(first_word) && looks_random(hello.second_word))
        put_tls_entry(&tls_hellos, &key, &hello);
    return 0;
}

static __always_inline struct ssl_call *running_call(struct ssl_thread *thread)
{
    return thread->inner.stack ? &thread->inner : thread->outer.stack ? &thread->outer : NULL;
}

/* The running process, which is in scope, has sent or received `length` bytes. Returns the session, if they were
 * application data that passed during a call on one. */
__noinline __u64 note_ciphertext(__u64 socket, __u64 length, int sent)
{
    struct tls_end end;
    __u8 head[TLS_HEADER_SIZE] = {};

    if (!find_tls_end(&end, socket))
        return 0;
    __u64 buffer = first_buffer(system_call()).base;
    bpf_probe_read_user(head, TLS_HEADER_SIZE, (void *)buffer);
    if (head[0] < TLS_CHANGE_CIPHER || head[0] > TLS_APPLICATION_DATA || head[1] != TLS_MAJOR_VERSION) {
        /* A reader may take a record's header first and its body then. */
        if (head[0] == TLS_CLIENT_HELLO && !head[1] && head[4] == TLS_MAJOR_VERSION && length >= HELLO_RANDOM_AT + 32)
            note_hello(&end, buffer + HELLO_RANDOM_AT);
        return 0;
    }
    if (head[0] == TLS_HANDSHAKE && length >= TLS_HEADER_SIZE + HELLO_RANDOM_AT + 32 &&
        (__u8)user_word(buffer + TLS_HEADER_SIZE) == TLS_CLIENT_HELLO)
        note_hello(&end, buffer + TLS_HEADER_SIZE + HELLO_RANDOM_AT);

    struct ssl_thread *thread = current_ssl_thread();
    if (!thread)
        return 0;
    struct ssl_call *call = running_call(thread);
    if (call) {
        call->used = end;
        return head[0] == TLS_APPLICATION_DATA ? call->session : 0;
    }
    if (!sent) {
        if (thread->arrival.length && !is_same_end(&thread->arrival.end, &end))
            thread->doubt = DOUBTED_READS;
        __u64 size = head[3] << 8 | head[4];
        thread->arrival = (struct tls_arrival){end, head[0] == TLS_APPLICATION_DATA && size != ALERT_SIZE ? size : 0};
    }
    return 0;
}

/* Past the handshake, a session that goes on with its socket needs no look at the bytes. */
static __always_inline void note_transfer(struct sock *sk, int length, const bool sent)
{
    if (length < TLS_HEADER_SIZE || sk->sk_type != SOCK_STREAM)
        return;
    struct tcp_sock *tp = bpf_skc_to_tcp_sock(sk);
    struct socket_state *state = tp ? find_tcp_state(tp) : NULL;
    __u64 key = bpf_get_current_pid_tgid();
    struct ssl_thread *thread = state && state->tls_session ? bpf_map_lookup_elem(&ssl_threads, &key) : NULL;
    struct ssl_call *call = thread ? running_call(thread) : NULL;

    if (state && call && call->session == state->tls_session) {
        call->used = (struct tls_end){state->conversation, state->side};
    } else if (tls_task_in_scope()) {
        __u64 session = note_ciphertext(address_of(sk), length, sent);
        if (state && state->conversation)
            state->tls_session = session;
    }
}

SEC("tp_btf/sock_send_length")
int BPF_PROG(on_tls_send, struct sock *sk, int length)
{
    note_transfer(sk, length, true);
    return 0;
}

SEC("tp_btf/sock_recv_length")
int BPF_PROG(on_tls_receive, struct sock *sk, int length, int flags)
{
    if (!(flags & (MSG_PEEK | MSG_ERRQUEUE)))
        note_transfer(sk, length, false);
    return 0;
}

/* Before Linux 6.3, this hook replaces the two above. */
SEC("tp_btf/sys_exit")
int BPF_PROG(on_tls_call, struct pt_regs *registers, long result)
{
    __u64 call = registers->CALL_NUMBER;
    bool sent = call == CALL_WRITE || call == CALL_WRITEV || call == CALL_SENDTO || call == CALL_SENDMSG;
    bool received = call == CALL_READ || call == CALL_READV || call == CALL_RECVFROM || call == CALL_RECVMSG;

    if (result < TLS_HEADER_SIZE || !(sent || received) || is_peeking(registers) || !tls_task_in_scope())
        return 0;
    __u64 socket = socket_of_descriptor((__u32)registers->CALL_FIRST);
    if (socket)
        note_ciphertext(socket, result, sent);
    return 0;
}

/* If the random of a known ClientHello lies at `address`, binds the session by it. */
__noinline int bind_by_random(struct ssl_session *session, struct ssl_call *call, __u64 address)
{
    __u64 word = user_word(address);

    if (!session || !call || !looks_random(word))
        return false;
    __u64 key = process_key(word);
    const struct tls_hello *hello = bpf_map_lookup_elem(&tls_hellos, &key);
    if (!hello || hello->second_word != user_word(address + sizeof word))
        return false;
    const struct tls_end *end = &hello->end;
    if (hello->repeated) {
        end = call->used.conversation ? &call->used : &call->arrival.end;
        if (end->conversation != hello->end.conversation)
            return false;
    }
    session->end = *end;
    session->random_at = address;
    session->random = word;
    return true;
}

__noinline int search_for_random(struct ssl_session *session, struct ssl_call *call)
{
    if (!call)
        return false;
    if (bind_by_random(session, call, user_word(call->session + OLD_STATE_AT) + OLD_RANDOM_AT))
        return true;
    for (__u64 index = 0; index < RANDOM_SEARCH_WORDS; index++) {
        if (bind_by_random(session, call, call->session + RANDOM_SEARCH_FROM + index * sizeof index))
            return true;
    }
    return false;
}

/* The tag alone (ChaCha20 in TLS 1.2), with the content type (TLS 1.3), or with a nonce (AES-GCM in TLS 1.2). */
static __always_inline bool is_record_of(__u64 record_length, __u64 plaintext_length)
{
    __u64 added = record_length - plaintext_length;

    return added == 16 || added == 17 || added == 24;
}

/* Learns what it can from a call that has returned, and gives the transfer its end. False if that is unknown. */
__noinline int bind_session(struct ssl_call *call, struct tls_transfer *transfer)
{
    if (!call || !transfer)
        return false;
    __u64 key = process_key(call->session);
    struct ssl_session *known = bpf_map_lookup_elem(&ssl_sessions, &key);
    struct ssl_session session = {};

    /* SSL_clear gives an object a new connection, and so a new random. */
    if (known && (!known->random_at || user_word(known->random_at) == known->random))
        session = *known;
    bool moved = !session.random_at && call->used.conversation && !is_same_end(&call->used, &session.end);
    if (!session.end.conversation || moved) {
        if (!search_for_random(&session, call)) {
            if (call->used.conversation)
                session.end = call->used;
            else if (is_record_of(call->arrival.length, transfer->length))
                session.end = call->arrival.end;
        }
        session.missed |= !session.end.conversation;
        put_tls_entry(&ssl_sessions, &key, &session);
        if (!known && session.missed && MAY_HAVE_EVICTED(ssl_session_count, SSL_SESSION_ENTRIES))
            count_lost_plaintext();
        if (!known)
            __sync_fetch_and_add(&ssl_session_count, 1);
    }
    transfer->end = session.end;
    if (session.missed)
        transfer->since_ns = 0;
    return session.end.conversation != 0;
}

#endif
