#ifndef TALKMAP_CAPTURE_EBPF_UPROBES_H
#define TALKMAP_CAPTURE_EBPF_UPROBES_H

#include "capture/source.h"
#include "talkmap/conversation.h"

/* The programs of --tls, which share an object with the socket probes. */
struct sockets_bpf;
struct tls_attach;

/* Call it between opening and loading. Unless they are `wanted`, neither they nor their tables are made. */
void uprobes_prepare(struct sockets_bpf *skeleton, bool wanted, bool sender_hook);
struct tls_attach *uprobes_attach(struct sockets_bpf *skeleton, const struct source_options *options,
                                  struct error *error);

/* For `flow_explain_tls`. `attach` is NULL where no probe could be made. */
const char *uprobes_explain(void *attach, const struct conversation *conversation);

#endif
