#include "sample/rate.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/list.h"
#include "base/macros.h"
#include "base/table.h"
#include "talkmap/time.h"

/* A window of one second opens at its first sample, so a burst gets one allowance even across a tick of the clock.
 * Samples are also counted by the clock's second, since two windows may overlap one. */
struct entry {
    struct table_link link; /* the seeded 64-bit hash is the whole key */
    struct list age;
    uint64_t window_ns;
    uint64_t second;
    uint32_t in_window;
    uint32_t in_second;
};

struct rate {
    struct counters *counters;
    struct table table;
    struct list by_age; /* the oldest window first */
    struct entry entries[RATE_MAX_ENTRIES];
};

struct rate *rate_create(struct counters *counters)
{
    struct rate *rate = calloc(1, sizeof *rate);

    if (!rate || !table_init(&rate->table)) {
        free(rate);
        return NULL;
    }
    rate->counters = counters;
    list_init(&rate->by_age);
    return rate;
}

void rate_destroy(struct rate *rate)
{
    if (rate)
        table_destroy(&rate->table);
    free(rate);
}

/* A small step back in time stays in the window; a clock that was set back must not silence an edge. */
static bool window_is_over(const struct entry *entry, uint64_t time_ns)
{
    return time_between(entry->window_ns, time_ns) >= SECOND_NS ||
           time_between(time_ns, entry->window_ns) >= 10 * SECOND_NS;
}

static struct entry *find_entry(struct rate *rate, uint64_t hash, uint64_t time_ns)
{
    struct table_link *link = table_find(&rate->table, hash);
    struct entry *entry = NULL;

    if (link)
        return CONTAINER_OF(link, struct entry, link);
    if (rate->table.count < RATE_MAX_ENTRIES) {
        entry = &rate->entries[rate->table.count];
    } else {
        entry = CONTAINER_OF(rate->by_age.next, struct entry, age);
        if (!window_is_over(entry, time_ns))
            return NULL;
        table_remove(&rate->table, &entry->link);
        list_remove(&entry->age);
    }
    *entry = (struct entry){0};
    list_init(&entry->age);
    table_insert(&rate->table, &entry->link, hash);
    return entry;
}

bool rate_admit(struct rate *rate, const struct rule *rule, const char *edge_id, uint64_t time_ns)
{
    uint64_t hash = hash_bytes(hash_word(rate->table.seed, rule->index), edge_id, strlen(edge_id));
    struct entry *entry = find_entry(rate, hash, time_ns);

    if (!entry) {
        counters_hit_limit(rate->counters, LIMIT_SAMPLED_EDGES, 1);
        return false;
    }
    bool reopen = !entry->in_window || window_is_over(entry, time_ns);
    uint64_t second = reopen ? time_ns / SECOND_NS : MAX(time_ns / SECOND_NS, entry->second);
    uint32_t in_window = reopen ? 0 : entry->in_window;
    uint32_t in_second = second == entry->second ? entry->in_second : 0;

    if (reopen)
        list_move_to_end(&rate->by_age, &entry->age);
    if (MAX(in_window, in_second) >= rule->max_per_second) {
        counters_hit_limit(rate->counters, LIMIT_SAMPLES_PER_SECOND, 1);
        return false;
    }
    if (reopen)
        entry->window_ns = time_ns;
    entry->second = second;
    entry->in_window = in_window + 1;
    entry->in_second = in_second + 1;
    return true;
}
