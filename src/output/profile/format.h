#ifndef TALKMAP_OUTPUT_PROFILE_FORMAT_H
#define TALKMAP_OUTPUT_PROFILE_FORMAT_H

#include <stdio.h>

#include "base/units.h"
#include "profile/profile.h"

#define PROFILE_FOLDED_SCALE 1000 /* PROFILE_UNIT_FOLDED to a weight of 1 */

/* How the formats write the values of one unit. */
struct profile_unit_style {
    const char *name;      /* in pprof and JSON */
    const char *by;        /* for --by, and in titles */
    const char *json_key;  /* of a stack's value */
    uint64_t json_scale;   /* divides that value */
    uint64_t folded_scale; /* divides a folded stack's weight */
    char *(*format)(uint64_t value, char text[UNITS_TEXT_SIZE]);
};

extern const struct profile_unit_style PROFILE_UNIT_STYLES[PROFILE_UNITS];

/* What to write. For one process alone, pass what `profile_merge` gives for its pid. */
struct profile_view {
    const struct profile *profile;
    const struct profile *base; /* to compare with, usually older; else NULL */
    enum profile_unit by;       /* of the column that weighs stacks; PROFILE_UNIT_NONE for the event's default */
    const char *title;          /* untrusted; NULL to name the processes */
};

struct profile_format {
    const char *name;
    const char *content_type;
    const char *extensions[4]; /* of file names, the usual one first; ended by NULL */
    bool binary;
    bool compares; /* it takes a view with a `base`; the others ignore that */
    /* False if memory ran out. Write errors show in ferror(stream). */
    bool (*write)(FILE *stream, const struct profile_view *view);
};

/* Ends with one that has no name. */
extern const struct profile_format PROFILE_FORMATS[];

/* The error lists the names: with `comparing`, of the formats that compare. */
const struct profile_format *profile_format_find(const char *name, bool comparing, struct error *error);

/* The format that the extension of `path` stands for, or else the tree. Accepts NULL. */
const struct profile_format *profile_format_for(const char *path);

/* False, with the cause, if the base is of another event or no column has the unit `by`. */
bool profile_view_check(const struct profile_view *view, struct error *error);
/* The column that weighs its stacks. */
size_t profile_view_column(const struct profile_view *view);

/* Reads the value of --by, such as `count` or `duration`. It takes the units that some kind of profile has. */
bool profile_weight_parse(const char *text, enum profile_unit *by, struct error *error);

bool profile_write_tree(FILE *stream, const struct profile_view *view);
bool profile_write_svg(FILE *stream, const struct profile_view *view);
bool profile_write_folded(FILE *stream, const struct profile_view *view);
bool profile_write_pprof(FILE *stream, const struct profile_view *view);
bool profile_write_json(FILE *stream, const struct profile_view *view);

#endif
