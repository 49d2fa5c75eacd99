#ifndef TALKMAP_OUTPUT_PROFILE_FORMAT_H
#define TALKMAP_OUTPUT_PROFILE_FORMAT_H

#include <stdio.h>

#include "profile/profile.h"

enum profile_weight {
    PROFILE_BY_DEFAULT, /* on-CPU by count, off-CPU by duration */
    PROFILE_BY_COUNT,
    PROFILE_BY_DURATION,
    PROFILE_BY_FOLDED, /* as read from a folded file, in no known unit: `duration_ns` is the weight times the scale */
};

#define PROFILE_FOLDED_SCALE 1000

/* What to write. For one process alone, pass what `profile_merge` gives for its pid. */
struct profile_view {
    const struct profile *profile;
    const struct profile *base; /* the older profile, to compare with; else NULL */
    enum profile_weight by;
    const char *title; /* untrusted; NULL to name the processes */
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

/* What the view's `by` comes to. */
enum profile_weight profile_view_weight(const struct profile_view *view);

/* Reads `count` or `duration`. */
bool profile_weight_parse(const char *text, enum profile_weight *by, struct error *error);

bool profile_write_tree(FILE *stream, const struct profile_view *view);
bool profile_write_svg(FILE *stream, const struct profile_view *view);
bool profile_write_folded(FILE *stream, const struct profile_view *view);
bool profile_write_pprof(FILE *stream, const struct profile_view *view);
bool profile_write_json(FILE *stream, const struct profile_view *view);

#endif
