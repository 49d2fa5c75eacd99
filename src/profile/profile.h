#ifndef TALKMAP_PROFILE_PROFILE_H
#define TALKMAP_PROFILE_PROFILE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "talkmap/frame.h"

/* Named stacks with their weights, as a value with a capped size. Names are untrusted. For one thread at a time. */
struct profile;

#define PROFILE_MAX_DEPTH 256 /* a deeper stack loses its root, and counts as cut */
#define PROFILE_MAX_NAME 2048 /* bytes; a longer name loses its end */
#define PROFILE_NOTES_SIZE 1024
#define PROFILE_MAX_BYTES ((size_t)16 << 20)

enum profile_kind {
    PROFILE_ON_CPU,
    PROFILE_OFF_CPU,
};

/* What a profile says of itself. */
struct profile_facts {
    enum profile_kind kind;
    uint32_t frequency; /* in Hz; 0 for off-CPU, or if unknown */
    uint64_t start_ns;  /* since the epoch; 0 if unknown */
    uint64_t end_ns;
    uint64_t lost; /* stacks that were never taken in */
    uint64_t cut;  /* stacks that count, but lack their root */
    /* What else the recording left out: untrusted sentences, each ended by a newline, and then a NUL. */
    char notes[PROFILE_NOTES_SIZE];
};

struct profile_stack {
    uint32_t pid;                       /* 0 if unknown */
    struct slice process;               /* its name, as on the map */
    const struct profile_frame *frames; /* root first */
    size_t depth;
    uint64_t count;       /* samples, or times blocked */
    uint64_t duration_ns; /* of CPU, or blocked */
};

/* NULL if memory ran out. */
struct profile *profile_create(enum profile_kind kind);
/* Accepts NULL. */
void profile_destroy(struct profile *profile);

/* Replaces PROFILE_MAX_BYTES as the cap on the memory that names and stacks take. */
void profile_set_cap(struct profile *profile, size_t bytes);

/* The caller may change them. */
struct profile_facts *profile_facts(struct profile *profile);
const struct profile_facts *profile_read_facts(const struct profile *profile);

/* Adds a sentence, which has no newline, to the notes, unless it is there or they are full. */
void profile_note(struct profile *profile, struct slice sentence);
/* Takes the first sentence off `notes`, which starts as `slice_of(facts->notes)`. False if there is none. */
bool profile_next_note(struct slice *notes, struct slice *sentence);

/* The sum of the stacks' counts. */
uint64_t profile_total_count(const struct profile *profile);

/* Copies a stack, or adds to an equal one. Past the cap its weight goes to a stack named `[other]`, and counts as cut.
 */
void profile_add(struct profile *profile, const struct profile_stack *stack);
/* Adds the stacks of `from`, of one process or with a `pid` of 0 of all, and widens the window. */
void profile_merge(struct profile *into, const struct profile *from, uint32_t pid);

size_t profile_stack_count(const struct profile *profile);
/* `frames` is room for the result, which is valid until the profile changes. */
struct profile_stack profile_stack_at(const struct profile *profile, size_t index,
                                      struct profile_frame frames[PROFILE_MAX_DEPTH]);

/* The stored form, which names its version. The caller frees the bytes; NULL if memory ran out. */
char *profile_encode(const struct profile *profile, size_t *length);
struct profile *profile_decode(struct slice bytes, struct error *error);

#endif
