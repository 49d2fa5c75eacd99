#ifndef TALKMAP_COUNTERS_H
#define TALKMAP_COUNTERS_H

#include <stddef.h>
#include <stdint.h>

#define COUNTERS_MAX_LIMITS 96
#define COUNTERS_MAX_UNSEEN 16
#define COUNTER_NAME_SIZE 40

enum limit {
#define LIMIT(constant, name, meaning) LIMIT_##constant,
#include "talkmap/limits.def"
#undef LIMIT
    NO_LIMIT,
};

/* By name, since a stored result may come from a release with other limits. */
struct limit_count {
    char name[COUNTER_NAME_SIZE];
    uint64_t count;
};

/* Everything that makes a run's figures less than exact: the `capture` object of a topology.
 * Starts zeroed, holds no pointer and may be copied. */
struct counters {
    uint64_t lost_events; /* packets or records that the kernel dropped before talkmap read them */
    uint64_t gaps;        /* stretches of a stream that a parser needed and did not get */
    size_t limit_count;
    struct limit_count limits[COUNTERS_MAX_LIMITS];
    size_t unseen_count;
    char unseen[COUNTERS_MAX_UNSEEN][COUNTER_NAME_SIZE];
};

void counters_hit_limit(struct counters *counters, enum limit limit, uint64_t count);
void counters_hit_named(struct counters *counters, const char *name, uint64_t count);
/* Adds all of `more->limits`. */
void counters_add_limits(struct counters *counters, const struct counters *more);
uint64_t counters_limit(const struct counters *counters, const char *name);

const char *limit_name(enum limit limit);
/* A sentence with no full stop. A name that this release doesn't know gets one in general words. */
const char *limit_explain(const char *name);

/* Notes something that this source cannot see, such as `unix` or `processes`. Noting it again changes nothing. */
void counters_note_unseen(struct counters *counters, const char *name);

#endif
