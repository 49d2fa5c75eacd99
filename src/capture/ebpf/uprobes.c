#include "capture/ebpf/uprobes.h"

#include "base/clock.h"
#include "base/macros.h"
#include "capture/tls/attach.h"
#include "records.h"
#include "sockets.skel.h"

_Static_assert(TLS_MAX_FILES <= TLS_FILE_SLOTS, "each probed file needs a slot of its own");

void uprobes_prepare(struct sockets_bpf *skeleton, bool wanted, bool sender_hook)
{
    struct bpf_program *const programs[] = {
        skeleton->progs.on_ssl_read,     skeleton->progs.on_ssl_read_ex,   skeleton->progs.on_ssl_write,
        skeleton->progs.on_ssl_write_ex, skeleton->progs.on_ssl_write_ex2, skeleton->progs.on_ssl_return,
        skeleton->progs.on_ssl_free,     skeleton->progs.on_go_write,      skeleton->progs.on_go_read,
        skeleton->progs.on_go_read_end,
    };
    struct bpf_map *const maps[] = {
        skeleton->maps.tls_streams, skeleton->maps.tls_hellos, skeleton->maps.ssl_sessions,
        skeleton->maps.ssl_threads, skeleton->maps.go_reads,
    };

    for (size_t index = 0; index < ARRAY_LENGTH(programs); index++) {
        bpf_program__set_autoload(programs[index], wanted);
        if (wanted)
            tls_attach_prepare(programs[index]);
    }
    for (size_t index = 0; index < ARRAY_LENGTH(maps); index++)
        bpf_map__set_autocreate(maps[index], wanted);
    bpf_program__set_autoload(skeleton->progs.on_tls_close, wanted);
    bpf_program__set_autoload(skeleton->progs.on_tls_send, wanted && sender_hook);
    bpf_program__set_autoload(skeleton->progs.on_tls_receive, wanted && sender_hook);
    bpf_program__set_autoload(skeleton->progs.on_tls_call, wanted && !sender_hook);
}

/* Runs on the attaching thread. */
static void note_ready(void *owner, uint32_t file, bool ready)
{
    struct shared *shared = owner;

    __atomic_store_n(&shared->tls_probed_ns[file], ready ? clock_read_ns(CLOCK_MONOTONIC) : 0, __ATOMIC_SEQ_CST);
}

struct tls_attach *uprobes_attach(struct sockets_bpf *skeleton, const struct source_options *options,
                                  struct error *error)
{
    struct tls_attach_options attach = {
        .scope = &options->scope,
        .counters = options->counters,
        .on_ready = note_ready,
        .owner = &skeleton->bss->shared,
        .programs =
            {
                [TLS_SSL_READ] = skeleton->progs.on_ssl_read,
                [TLS_SSL_WRITE] = skeleton->progs.on_ssl_write,
                [TLS_SSL_READ_EX] = skeleton->progs.on_ssl_read_ex,
                [TLS_SSL_WRITE_EX] = skeleton->progs.on_ssl_write_ex,
                [TLS_SSL_WRITE_EX2] = skeleton->progs.on_ssl_write_ex2,
                [TLS_SSL_RETURN] = skeleton->progs.on_ssl_return,
                [TLS_SSL_FREE] = skeleton->progs.on_ssl_free,
                [TLS_GO_WRITE] = skeleton->progs.on_go_write,
                [TLS_GO_READ] = skeleton->progs.on_go_read,
                [TLS_GO_READ_END] = skeleton->progs.on_go_read_end,
            },
    };

    return tls_attach_open(&attach, error);
}

const char *uprobes_explain(void *attach, const struct conversation *conversation)
{
    const struct process *const ends[] = {conversation->server.process, conversation->client.process};
    const char *reason = NULL;

    if (!attach)
        return "TLS probes can't be made on this machine";
    for (size_t index = 0; index < ARRAY_LENGTH(ends); index++) {
        if (!ends[index] || !ends[index]->pid)
            continue;
        const char *own = tls_attach_reason(attach, ends[index]->pid);
        if (!own)
            return "its TLS library is probed, but no plaintext could be tied to the connection";
        if (!reason)
            reason = own;
    }
    return reason ? reason : "neither end is a known process in scope";
}
