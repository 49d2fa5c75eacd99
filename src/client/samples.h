#ifndef TALKMAP_CLIENT_SAMPLES_H
#define TALKMAP_CLIENT_SAMPLES_H

#include "client/client.h"
#include "talkmap/counters.h"
#include "talkmap/sample.h"

#define SAMPLE_FEED_MAX_BACKLOG 10000

/* Reads a daemon's samples. Of a call that several sets of rules kept, it gives the fullest sample alone. Set the first
 * four members, and zero the rest. */
struct sample_feed {
    struct client *client;
    struct counters *counters;
    bool (*on_sample)(void *listener, const struct sample *sample); /* false: no more are wanted */
    void *listener;

    bool satisfied;     /* `on_sample` has said so */
    bool following;     /* `sample_feed_begin` was called */
    uint64_t next_id;   /* to follow from; 0 until the daemon holds a sample */
    json_t *call;       /* the fullest sample so far of the latest call */
    json_t *call_tasks; /* the tasks that kept that call, as keys */
    bool call_given;
};

/* Gives those of calls that began from `from_ns` to before `to_ns`, oldest first, but for any that following will
 * give. `task_id` may be NULL. */
bool sample_feed_read(struct sample_feed *feed, uint64_t from_ns, uint64_t to_ns, const char *task_id,
                      struct error *error);

/* After `begin`, each `poll` gives the samples that were stored since, in that order. Those that it falls more than
 * SAMPLE_FEED_MAX_BACKLOG behind are skipped, and count as the limit `output_queue`. */
bool sample_feed_begin(struct sample_feed *feed, struct error *error);
bool sample_feed_poll(struct sample_feed *feed, struct error *error);

/* False if the daemon holds no sample at all. True if that can't be found out. */
bool sample_feed_has_any(struct sample_feed *feed);

void sample_feed_release(struct sample_feed *feed);

#endif
