#ifndef TALKMAP_PROFILE_PROFILE_H
#define TALKMAP_PROFILE_PROFILE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "profile/event.h"
#include "talkmap/frame.h"

/* Stacks of named frames, each with its values, in a capped amount of memory. Names are untrusted. For one thread at a
 * time. */
struct profile;

#define PROFILE_MAX_DEPTH 256 /* a deeper stack loses its root, and counts as cut */
#define PROFILE_MAX_NAME 2048 /* bytes; a longer name loses its end */
#define PROFILE_NOTES_SIZE 1024
#define PROFILE_METHOD_SIZE 96
#define PROFILE_METHOD_PERF "perf events"
#define PROFILE_MAX_BYTES ((size_t)16 << 20)

/* How and when a profile was taken, and what it lacks. */
struct profile_facts {
    uint32_t frequency; /* in Hz; 0 if no timer took the stacks, or if unknown */
    uint64_t start_ns;  /* since the epoch; 0 if unknown */
    uint64_t end_ns;
    uint64_t lost; /* stacks that are missing */
    uint64_t cut;  /* stacks that are counted, but lack their root */
    /* What else the recording left out: untrusted sentences, each ended by a newline, and then a NUL. */
    char notes[PROFILE_NOTES_SIZE];
    char method[PROFILE_METHOD_SIZE]; /* how it was taken, to follow "taken with"; printable ASCII, empty if unknown */
};

struct profile_stack {
    uint32_t pid;                       /* 0 if unknown */
    struct slice process;               /* its name, as on the map */
    const struct profile_frame *frames; /* root first */
    size_t depth;
    uint64_t values[PROFILE_COLUMNS];
};

/* NULL if memory ran out. */
struct profile *profile_create(enum profile_kind kind);
/* The same for any event, which is copied. */
struct profile *profile_create_for(const struct profile_event *event);
/* Accepts NULL. */
void profile_destroy(struct profile *profile);

/* Replaces PROFILE_MAX_BYTES as the cap on the memory that names and stacks take. */
void profile_set_cap(struct profile *profile, size_t bytes);

const struct profile_event *profile_event(const struct profile *profile);

/* The caller may change them. */
struct profile_facts *profile_facts(struct profile *profile);
const struct profile_facts *profile_read_facts(const struct profile *profile);

/* Adds a sentence, which has no newline, to the notes, unless it is there or they are full. */
void profile_note(struct profile *profile, struct slice sentence);
/* The same for the cause of an error, which follows `lead`. */
void profile_note_cause(struct profile *profile, const char *lead, const struct error *cause);
/* Takes the first sentence off `notes`, which starts as `slice_of(facts->notes)`. False if there is none. */
bool profile_next_note(struct slice *notes, struct slice *sentence);

/* The sum of the stacks' counts. */
uint64_t profile_total_count(const struct profile *profile);

/* Copies a stack, or adds to an equal one. Past the cap its values go to a stack `[other]`, and it counts as cut. */
void profile_add(struct profile *profile, const struct profile_stack *stack);
/* Adds the stacks of one process in `from`, or of all if `pid` is 0, and widens the window. The events must match. */
void profile_merge(struct profile *into, const struct profile *from, uint32_t pid);
/* Adds all its stacks with a pid of 0, so that equal stacks of different processes become one. */
void profile_merge_without_pids(struct profile *into, const struct profile *from);

size_t profile_stack_count(const struct profile *profile);
/* `frames` is room for the result, which is valid until the profile changes. */
struct profile_stack profile_stack_at(const struct profile *profile, size_t index,
                                      struct profile_frame frames[PROFILE_MAX_DEPTH]);

/* The stored form, which names its version. The caller frees the bytes; NULL if memory ran out. */
char *profile_encode(const struct profile *profile, size_t *length);
struct profile *profile_decode(struct slice bytes, struct error *error);

#endif
