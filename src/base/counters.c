#include "talkmap/counters.h"

#include <stdio.h>
#include <string.h>

static const struct {
    const char *name;
    const char *meaning;
} LIMITS[] = {
#define LIMIT(constant, name, meaning) {name, meaning},
#include "talkmap/limits.def"
#undef LIMIT
};
_Static_assert(NO_LIMIT < COUNTERS_MAX_LIMITS, "every limit needs a counter, and one is for `other`");

const char *limit_name(enum limit limit)
{
    return LIMITS[limit].name;
}

const char *limit_explain(const char *name)
{
    for (enum limit limit = 0; limit < NO_LIMIT; limit++) {
        if (!strcmp(LIMITS[limit].name, name))
            return LIMITS[limit].meaning;
    }
    return "Some figures may be incomplete, because a limit was reached";
}

static size_t limit_index(const struct counters *counters, const char *name)
{
    size_t index = 0;
    while (index < counters->limit_count && strncmp(counters->limits[index].name, name, COUNTER_NAME_SIZE - 1) != 0)
        index++;
    return index;
}

void counters_hit_named(struct counters *counters, const char *name, uint64_t count)
{
    if (!count)
        return;
    size_t index = limit_index(counters, name);
    if (index == counters->limit_count && index >= COUNTERS_MAX_LIMITS - 1) {
        name = "other";
        index = limit_index(counters, name);
    }
    if (index == counters->limit_count) {
        snprintf(counters->limits[index].name, COUNTER_NAME_SIZE, "%s", name);
        counters->limits[counters->limit_count++].count = 0;
    }
    counters->limits[index].count += count;
}

void counters_hit_limit(struct counters *counters, enum limit limit, uint64_t count)
{
    counters_hit_named(counters, limit_name(limit), count);
}

void counters_add_limits(struct counters *counters, const struct counters *more)
{
    for (size_t index = 0; index < more->limit_count; index++)
        counters_hit_named(counters, more->limits[index].name, more->limits[index].count);
}

uint64_t counters_limit(const struct counters *counters, const char *name)
{
    size_t index = limit_index(counters, name);
    return index < counters->limit_count ? counters->limits[index].count : 0;
}

void counters_note_unseen(struct counters *counters, const char *name)
{
    for (size_t index = 0; index < counters->unseen_count; index++) {
        if (!strncmp(counters->unseen[index], name, COUNTER_NAME_SIZE - 1))
            return;
    }
    if (counters->unseen_count < COUNTERS_MAX_UNSEEN)
        snprintf(counters->unseen[counters->unseen_count++], COUNTER_NAME_SIZE, "%s", name);
}
