#ifndef TALKMAP_BPF_TLS_OPENSSL_H
#define TALKMAP_BPF_TLS_OPENSSL_H

/* OpenSSL's reads and writes. Both are copied as they return, since only then is it known how much was taken: a write
 * may be partial, or fail and be repeated. */

#include "tls_binding.h"

static __always_inline void enter_ssl_call(struct pt_regs *registers, const bool sent, __u64 count_at)
{
    struct ssl_thread *thread = tls_probed_since(registers) && tls_task_in_scope() ? current_ssl_thread() : NULL;
    __u64 stack = registers->sp;
    __u64 session = registers->C_FIRST;

    if (!thread)
        return;
    /* Some libraries make one of these calls out of another, and then the second replaces the first. */
    bool nested = thread->outer.stack > stack &&
                  (thread->outer.session != session || thread->outer.buffer != registers->C_SECOND);
    thread->inner.stack = 0;
    struct ssl_call *call = nested ? &thread->inner : &thread->outer;
    *call = (struct ssl_call){
        .stack = stack,
        .session = session,
        .buffer = registers->C_SECOND,
        .count_at = count_at,
        .time_ns = sent ? bpf_ktime_get_ns() : 0,
    };
    if (sent)
        return;
    call->arrival = thread->arrival;
    if (thread->doubt) {
        thread->doubt--;
        call->arrival.length = 0;
    }
    thread->arrival = (struct tls_arrival){};
}

SEC("uprobe")
int on_ssl_read(struct pt_regs *registers)
{
    enter_ssl_call(registers, false, 0);
    return 0;
}

SEC("uprobe")
int on_ssl_read_ex(struct pt_regs *registers)
{
    enter_ssl_call(registers, false, registers->C_FOURTH);
    return 0;
}

SEC("uprobe")
int on_ssl_write(struct pt_regs *registers)
{
    enter_ssl_call(registers, true, 0);
    return 0;
}

SEC("uprobe")
int on_ssl_write_ex(struct pt_regs *registers)
{
    enter_ssl_call(registers, true, registers->C_FOURTH);
    return 0;
}

SEC("uprobe")
int on_ssl_write_ex2(struct pt_regs *registers)
{
    enter_ssl_call(registers, true, registers->C_FIFTH);
    return 0;
}

/* Of all five. */
SEC("uprobe")
int on_ssl_return(struct pt_regs *registers)
{
    __u64 key = bpf_get_current_pid_tgid();
    struct ssl_thread *thread = bpf_map_lookup_elem(&ssl_threads, &key);
    __u64 stack = registers->sp - RETURN_POPS;
    int result = registers->C_RESULT;

    if (!thread) {
        if (result > 0 && MAY_HAVE_EVICTED(ssl_thread_count, SSL_THREAD_ENTRIES) && tls_task_in_scope())
            count_lost_plaintext();
        return 0;
    }
    struct ssl_call *call = thread->inner.stack == stack ? &thread->inner : &thread->outer;
    if (call->stack != stack)
        return 0;
    call->stack = thread->inner.stack = 0;
    if (result <= 0 && !call->used.conversation)
        return 0;
    struct tls_transfer transfer = {
        .session = call->session,
        .since_ns = tls_probed_since(registers),
        .time_ns = call->time_ns ? call->time_ns : bpf_ktime_get_ns(),
        .buffer = call->buffer,
        .sent = call->time_ns != 0,
    };
    if (!transfer.since_ns || !shared.watching)
        return 0;
    if (result > 0)
        transfer.length = call->count_at ? user_word(call->count_at) : (__u32)result;
    if (bind_session(call, &transfer) && transfer.length)
        copy_plaintext(&transfer);
    return 0;
}

/* The next session may get the same address. */
SEC("uprobe")
int on_ssl_free(struct pt_regs *registers)
{
    __u64 key = process_key(registers->C_FIRST);

    if (!bpf_map_delete_elem(&ssl_sessions, &key))
        __sync_fetch_and_add(&ssl_session_count, -1);
    return 0;
}

#endif
