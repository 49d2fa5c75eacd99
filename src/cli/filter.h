#ifndef TALKMAP_CLI_FILTER_H
#define TALKMAP_CLI_FILTER_H

#include "base/pattern.h"
#include "cli/flags.h"
#include "talkmap/sample.h"
#include "talkmap/snapshot.h"

#define FILTER_MAX_VALUES 16

/* Any of these, or anything if there is none. They are borrowed. */
struct filter_values {
    struct slice values[FILTER_MAX_VALUES];
    size_t count;
};

/* The flags that narrow what is shown, wherever it comes from. All that are given must hold. */
struct filter_settings {
    struct filter_values services;
    struct filter_values statuses;
    struct filter_values methods;
    struct filter_values protocols;
    const char *grep;
    uint32_t count; /* 0 for no end */
};

extern const struct flag SERVICE_FILTER_FLAGS[];
extern const struct flag CALL_FILTER_FLAGS[];

/* Starts zeroed. For one thread. */
struct filter {
    const struct filter_settings *settings;
    struct counters *counters;
    struct pattern *pattern;
    struct matcher *matcher;
};

/* Fails for a bad --grep. The arguments outlive the filter. */
bool filter_init(struct filter *filter, const struct filter_settings *settings, struct counters *counters,
                 struct error *error);
void filter_release(struct filter *filter);

bool filter_is_set(const struct filter_settings *settings);

/* All but --count, which is the caller's to apply. */
bool filter_takes(struct filter *filter, const struct sample *sample);
/* All but --grep, which needs no decoding. */
bool filter_may_take(const struct filter_settings *settings, const struct call_site *site, const struct call *call);

/* Leaves the edges with one of `services` at either end, and their nodes. False if memory ran out. */
bool filter_narrow_snapshot(const struct filter_values *services, struct snapshot *snapshot);

#endif
