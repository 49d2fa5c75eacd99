#ifndef TALKMAP_TASK_NETWORK_SAMPLING_H
#define TALKMAP_TASK_NETWORK_SAMPLING_H

#include "sample/rules/rules.h"
#include "task/network/own_api.h"
#include "task/target.h"

/* One set of rules at work, a task's or the daemon's own: its samples go to the store. For the capture thread. */
struct sampling;

/* What all of them share. It outlives them. */
struct sampling_context {
    struct store *store;
    struct counters *counters;
    struct own_api own_api;
    bool redact;
};

struct sampling_options {
    struct sampling_context *context;
    struct rules *rules; /* these three outlive it */
    const char *task_id; /* NULL for the daemon's own rules, which have no target */
    const struct target *target;
    const struct rules *also_redact; /* may be NULL */
};

/* NULL if memory ran out. */
struct sampling *sampling_create(const struct sampling_options *options);
/* Accepts NULL. */
void sampling_destroy(struct sampling *sampling);

/* Raises `limits` to what its rules need. Accepts NULL. */
void sampling_raise_limits(const struct sampling *sampling, struct message_limits *limits);

void sampling_offer(struct sampling *sampling, const struct call_site *site, const struct call *call);

#endif
