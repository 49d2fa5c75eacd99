#ifndef TALKMAP_TASK_NETWORK_SAVER_H
#define TALKMAP_TASK_NETWORK_SAVER_H

#include "sample/sampler.h"
#include "store/store.h"
#include "task/network/own_api.h"

/* Samples calls by the daemon's rules and its tasks', and saves the samples in the store. For the capture thread. */
struct saver;

struct saver_options {
    struct store *store; /* the pointers outlive it */
    struct counters *counters;
    struct own_api own_api;
    bool redact;
    bool metadata_only;
};

/* NULL if memory ran out. */
struct saver *saver_create(const struct saver_options *options);
/* Accepts NULL. */
void saver_destroy(struct saver *saver);

/* As `sampler_put_set`. The daemon's own rules go at 0, with no `task`. */
bool saver_put_rules(struct saver *saver, size_t index, struct rules *rules, const struct task_scope *task);

void saver_offer(struct saver *saver, const struct call_site *site, const struct call *call);

#endif
