#ifndef TALKMAP_CAPTURE_EBPF_STREAMS_H
#define TALKMAP_CAPTURE_EBPF_STREAMS_H

#include "capture/ebpf/owners.h"
#include "flow/flow.h"

/* What the tables of conversations work with. It outlives them, as do its pointers. */
struct ebpf_context {
    struct flow *flow;
    struct counters *counters;
    struct ebpf_owners *owners;
    struct shared *shared;
    int tls_streams;  /* the kernel's table of conversations with plaintext */
    uint64_t boot_ns; /* added to a record's time, it gives the time since the epoch */
};

/* Turns the records of TCP and Unix sockets into the flow's connections. */
struct streams;

/* NULL if memory ran out. */
struct streams *streams_create(const struct ebpf_context *context);
/* Closes all that is open, as of `now_ns`. Accepts NULL. */
void streams_destroy(struct streams *streams, uint64_t now_ns);

/* `path` is that of a Unix record, else NULL. */
void streams_add_socket(struct streams *streams, const struct socket_record *record, const char *path);
void streams_add_data(struct streams *streams, const struct data_record *record);
void streams_add_early_data(struct streams *streams, const struct data_record *record);
void streams_add_refused_data(struct streams *streams, const struct data_record *record);
/* Takes both kinds of plaintext record. */
void streams_add_plaintext(struct streams *streams, const struct data_record *record);
void streams_add_activity(struct streams *streams, uint64_t conversation, unsigned side,
                          const struct activity *activity);
void streams_add_unix_total(struct streams *streams, const struct unix_total_record *record);

/* A sweep finds the connections whose close was never reported: the Unix ones, and TCP's too after a loss. Begin it,
 * give it a scan's records, and end it once the ring has been read empty since. */
void streams_begin_sweep(struct streams *streams, bool tcp_too);
void streams_add_swept(void *taker, const void *record);
void streams_end_sweep(struct streams *streams, uint64_t now_ns);

size_t streams_unix_count(const struct streams *streams);

/* Frees what has waited long enough for a late record. */
void streams_expire(struct streams *streams, uint64_t now_ns);

#endif
