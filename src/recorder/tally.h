#ifndef TALKMAP_RECORDER_TALLY_H
#define TALKMAP_RECORDER_TALLY_H

#include "base/table.h"
#include "proc/identity/name.h"
#include "profile/profile.h"
#include "recorder/perf/records.h"

/* Unwound stacks and their weights. They get their names only at the end, when a JIT's perf map is complete and
 * reading symbols can't make a ring overflow. */

struct tally_weight {
    uint64_t count;
    uint64_t duration_ns;
};

/* A process from one exec to the next. */
struct tally_program {
    uint32_t pid;
    char name[NAME_SIZE];
    struct address_space *space;
    struct tally_weight unsampled; /* blocks with no stack */
    struct tally_weight overflow;  /* stacks that found no room */
};

struct tally {
    struct table stacks;
    size_t bytes;
};

/* False if memory ran out. */
bool tally_init(struct tally *tally);
/* Accepts a zeroed tally. */
void tally_destroy(struct tally *tally);

bool tally_is_full(const struct tally *tally);

/* Unwinds a stack and returns its weight, for the caller to add to. That lasts until the next flush. */
struct tally_weight *tally_find(struct tally *tally, struct tally_program *program, const struct raw_stack *raw);

/* Names the stacks and moves them to `profile`. */
void tally_flush(struct tally *tally, struct symbol_cache *symbols, struct profile *profile);
/* The same for the weights that have no stack. */
void tally_flush_program(struct tally_program *program, struct profile *profile);

#endif
