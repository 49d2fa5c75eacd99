#ifndef TALKMAP_BPF_TLS_GO_H
#define TALKMAP_BPF_TLS_GO_H

/* Go's crypto/tls, with the ABI that has arguments, results and the goroutine in registers.
 * A return probe would crash the program when its stack moves, so Read is probed at its RET instructions, and Write,
 * which takes all or breaks the connection, only on entry. */

#include "tls_stream.h"

#define GO_WORD 8
#define MAX_WRAPPERS 6
/* A net.netFD begins with a poll.FD, which has the descriptor behind its lock. Then come the family and the type, at
 * a distance that has changed with Go's versions. */
#define NET_DESCRIPTOR_AT 16
#define NET_FAMILY_FROM 40
#define NET_FAMILY_WORDS 6
#define WRAPPER_WORDS 32
/* The runtime's description of a type. */
#define TYPE_POINTER_BYTES_AT 8
#define TYPE_KIND_AT 23
#define TYPE_ELEMENT_AT 48
#define KIND_MASK 31
#define KIND_POINTER 22

struct go_read {
    struct tls_end end;
    __u64 connection;
    __u64 buffer;
    __u64 depth; /* of a buffer on the stack, which may move: how far below its top; else 0 */
};

/* By the process and the goroutine, which may return on another thread. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 16384);
    __type(key, __u64);
    __type(value, struct go_read);
} go_reads SEC(".maps");

/* The socket of a net.netFD; 0 if that is not what lies at `address`. */
__noinline __u64 socket_of_net_descriptor(__u64 address)
{
    __u64 words[NET_FAMILY_FROM / GO_WORD + NET_FAMILY_WORDS + 1];

    if (bpf_probe_read_user(words, sizeof words, (void *)address))
        return 0;
    for (int index = NET_FAMILY_FROM / GO_WORD; index < NET_FAMILY_FROM / GO_WORD + NET_FAMILY_WORDS; index++) {
        __u64 family = words[index];
        if ((family != AF_INET && family != AF_INET6 && family != AF_UNIX) || words[index + 1] != SOCK_STREAM)
            continue;
        __u64 socket = socket_of_descriptor(words[NET_DESCRIPTOR_AT / GO_WORD]);
        return BPF_CORE_READ((struct sock *)socket, __sk_common.skc_family) == family ? socket : 0;
    }
    return 0;
}

/* A net.TCPConn or net.UnixConn is a pointer to its netFD. */
static __always_inline __u64 socket_of_net_connection(__u64 address)
{
    return socket_of_net_descriptor(user_word(address));
}

/* A net.Conn. */
struct go_interface {
    __u64 table; /* begins with the interface's type and the value's */
    __u64 value;
};

/* How many words at the start of an interface's value may be pointers. What lies behind is another object's. */
static __always_inline __u64 pointer_words(const struct go_interface *interface)
{
    __u64 type = user_word(interface->table + GO_WORD);

    if ((user_word(type + TYPE_KIND_AT) & KIND_MASK) == KIND_POINTER)
        type = user_word(type + TYPE_ELEMENT_AT);
    return user_word(type + TYPE_POINTER_BYTES_AT) / GO_WORD;
}

/* Replaces `found` by the field at `address` if that is a connection. False if another had been found. */
__noinline int take_go_field(struct go_interface *found, __u64 address, __u64 connection_type)
{
    struct go_interface field = {user_word(address), user_word(address + GO_WORD)};

    if (!found || !field.table)
        return true;
    if (user_word(field.table) != connection_type) {
        if (!socket_of_net_connection(field.table))
            return true;
        field = (struct go_interface){.value = field.table};
    }
    if (found->value && found->value != field.value)
        return false;
    *found = field;
    return true;
}

/* Replaces a wrapper by the one connection among its fields. With two it might use either, so that is a failure. */
__noinline int unwrap_go_connection(struct go_interface *wrapper)
{
    struct go_interface found = {};

    if (!wrapper || !wrapper->table)
        return false;
    __u64 connection_type = user_word(wrapper->table);
    __u64 words = pointer_words(wrapper);
    for (__u64 index = 0; index < WRAPPER_WORDS && index < words; index++) {
        if (!take_go_field(&found, wrapper->value + index * GO_WORD, connection_type))
            return false;
    }
    *wrapper = found;
    return found.value != 0;
}

/* A tls.Conn begins with its net.Conn. It is followed anew for each call, since nothing tells when its address is used
 * again. */
__noinline __u64 socket_of_go_connection(__u64 connection)
{
    struct go_interface inner = {user_word(connection), user_word(connection + GO_WORD)};

    for (int depth = 0; depth <= MAX_WRAPPERS; depth++) {
        __u64 socket = socket_of_net_connection(inner.value);
        if (socket || !unwrap_go_connection(&inner))
            return socket;
    }
    return 0;
}

static __always_inline bool find_go_end(struct tls_end *end, __u64 connection)
{
    __u64 socket = socket_of_go_connection(connection);

    return socket && find_tls_end(end, socket);
}

/* A goroutine begins with the bounds of its stack. */
static __always_inline __u64 stack_top(struct pt_regs *registers)
{
    return user_word(registers->GOROUTINE + GO_WORD);
}

SEC("uprobe")
int on_go_write(struct pt_regs *registers)
{
    struct tls_transfer transfer = {
        .session = registers->GO_FIRST,
        .since_ns = tls_probed_since(registers),
        .buffer = registers->GO_SECOND,
        .length = registers->GO_THIRD,
        .sent = true,
    };

    if (!transfer.since_ns || !transfer.length || !tls_task_in_scope() || !find_go_end(&transfer.end, transfer.session))
        return 0;
    transfer.time_ns = bpf_ktime_get_ns();
    copy_plaintext(&transfer);
    return 0;
}

SEC("uprobe")
int on_go_read(struct pt_regs *registers)
{
    struct go_read read = {.connection = registers->GO_FIRST, .buffer = registers->GO_SECOND};
    __u64 key = process_key(registers->GOROUTINE);

    if (!tls_probed_since(registers) || !tls_task_in_scope())
        return 0;
    if (!find_go_end(&read.end, read.connection))
        read.end.conversation = 0;
    __u64 top = stack_top(registers);
    if (read.buffer >= registers->sp && read.buffer < top)
        read.depth = top - read.buffer;
    put_tls_entry(&go_reads, &key, &read);
    return 0;
}

/* For a Read that was waiting before the probes came, as on every idle connection of a server, or that the table has
 * forgotten. Its arguments are in the room that the caller keeps for them above the return address. */
__noinline int recover_go_read(struct tls_transfer *transfer, __u64 stack)
{
    if (!transfer || !tls_task_in_scope() || transfer->length > user_word(stack + 3 * GO_WORD))
        return false;
    transfer->session = user_word(stack + GO_WORD);
    transfer->buffer = user_word(stack + 2 * GO_WORD);
    return find_go_end(&transfer->end, transfer->session);
}

SEC("uprobe")
int on_go_read_end(struct pt_regs *registers)
{
    __u64 key = process_key(registers->GOROUTINE);
    const struct go_read *read = bpf_map_lookup_elem(&go_reads, &key);
    struct tls_transfer transfer = {.since_ns = tls_probed_since(registers), .length = registers->GO_FIRST};

    if (read) {
        transfer.end = read->end;
        transfer.session = read->connection;
        transfer.buffer = read->depth ? stack_top(registers) - read->depth : read->buffer;
        bpf_map_delete_elem(&go_reads, &key);
    }
    if (!transfer.since_ns || !transfer.length || !shared.watching ||
        !(read ? transfer.end.conversation != 0 : recover_go_read(&transfer, registers->sp)))
        return 0;
    transfer.time_ns = bpf_ktime_get_ns();
    copy_plaintext(&transfer);
    return 0;
}

#endif
