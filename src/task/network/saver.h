#ifndef TALKMAP_TASK_NETWORK_SAVER_H
#define TALKMAP_TASK_NETWORK_SAVER_H

#include "sample/sampler.h"
#include "store/store.h"
#include "task/common/hunt.h"
#include "task/network/own_api.h"

/* Samples calls by the daemon's rules and its tasks', and saves the samples and their traces in the store. For the
 * capture thread. */
struct saver;
struct linker;

struct saver_options {
    struct store *store; /* the pointers outlive it */
    struct counters *counters;
    struct exporter *exporter; /* may be NULL */
    struct own_api own_api;
    bool keeps_traces; /* of every sample, and not only for TRACE tasks */
    bool redact;
    bool metadata_only;
};

/* NULL if memory ran out. */
struct saver *saver_create(const struct saver_options *options);
/* Accepts NULL. */
void saver_destroy(struct saver *saver);

/* It must come before the first call. */
void saver_use_linker(struct saver *saver, struct linker *linker);

/* A task that has rules. */
struct saver_user {
    struct task_scope task;
    uint64_t since_ns;
    struct hunt *hunt; /* NULL but for a TRACE task, which keeps traces and no samples */
};

/* As `sampler_put_set`. The daemon's own rules go at 0, with no `user`. */
bool saver_put_rules(struct saver *saver, size_t index, struct rules *rules, const struct saver_user *user);

void saver_offer(struct saver *saver, const struct call_site *site, const struct call *call);

/* The linker's two hooks. */
struct sample saver_redact(struct saver *saver, const struct call *call);
void saver_take_trace(struct saver *saver, struct trace *trace);

#endif
