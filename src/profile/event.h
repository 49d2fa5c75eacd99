#ifndef TALKMAP_PROFILE_EVENT_H
#define TALKMAP_PROFILE_EVENT_H

#include <stddef.h>

#include "base/error.h"

/* What a profile measures. Every format works from this description, so a new kind needs only its line in the table. */

enum profile_kind {
    PROFILE_ON_CPU,
    PROFILE_OFF_CPU,
    PROFILE_WALL,
    PROFILE_HEAP,
    PROFILE_ALLOC,
    PROFILE_LOCK,
    PROFILE_ITIMER,
    PROFILE_CTIMER,
    PROFILE_BLOCK,
    PROFILE_MUTEX,
    PROFILE_GOROUTINE,
    PROFILE_THREADCREATE,
    PROFILE_KINDS,
};

/* These numbers are stored. */
enum profile_unit {
    PROFILE_UNIT_NONE,
    PROFILE_UNIT_COUNT,
    PROFILE_UNIT_NANOSECONDS,
    PROFILE_UNIT_BYTES,
    PROFILE_UNIT_FOLDED, /* thousandths of a folded file's weight, whose real unit is unknown */
    PROFILE_UNITS,
};

/* The values of a stack. */
enum {
    PROFILE_COUNT,  /* how often: samples, blocks, objects */
    PROFILE_AMOUNT, /* how much: time or bytes. An event that only counts gives it no unit. */
    PROFILE_COLUMNS,
};

#define PROFILE_WORDS_SIZE 32

struct profile_column {
    char type[PROFILE_WORDS_SIZE]; /* pprof's sample type */
    enum profile_unit unit;
    char words[PROFILE_WORDS_SIZE]; /* what follows a figure; for a count, a noun in the singular */
};

/* A profile has its own copy, which is stored with it. The text is printable ASCII. */
struct profile_event {
    char name[PROFILE_WORDS_SIZE]; /* as in the API */
    char title[PROFILE_WORDS_SIZE];
    enum profile_unit by; /* of the column that weighs stacks unless the user chooses */
    struct profile_column columns[PROFILE_COLUMNS];
};

/* By kind. Ends with one that has no name. */
extern const struct profile_event PROFILE_EVENTS[];

/* The first two kinds need no description: readers of JSON know them by name, and version 1 of the stored form by
 * number. Gives that number, or -1 for any other event. */
int profile_event_well_known(const struct profile_event *event);

/* As `--event` spells it: `cpu`, `off-cpu`, `wall`. NULL from PROFILE_KINDS on. */
const char *profile_kind_name(size_t kind);
/* As tasks spell it: `CPU`, `OFF_CPU`, `WALL`. */
const char *profile_kind_api_name(enum profile_kind kind);
/* Reads either name, in either letter case. The error lists the names. */
bool profile_kind_parse(const char *text, enum profile_kind *kind, struct error *error);

/* The column that has this unit, or PROFILE_COLUMNS if none has. */
size_t profile_event_column(const struct profile_event *event, enum profile_unit unit);
/* How many columns are in use. */
size_t profile_event_width(const struct profile_event *event);

#endif
