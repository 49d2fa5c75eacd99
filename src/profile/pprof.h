#ifndef TALKMAP_PROFILE_PPROF_H
#define TALKMAP_PROFILE_PPROF_H

#include "base/macros.h"
#include "profile/profile.h"

/* Reads pprof's format, gzipped or not. The bytes are untrusted. */

#define PPROF_MAX_BYTES (64 * MIB) /* once it is unzipped */
#define PPROF_MAX_ITEMS MIB        /* of each kind: strings, functions, locations, lines, samples */

struct pprof_options {
    const struct profile_event *event; /* whose sample types to read; NULL for those that the file prefers */
    uint32_t pid;                      /* if it is not 0, all stacks are of this process, whatever their labels say */
    const char *process;
    size_t cap; /* for `profile_set_cap`; 0 for the usual one */
};

/* Whether it is gzipped, or else holds protobuf fields with a table of strings. */
bool pprof_recognize(struct slice bytes);

struct profile *pprof_read(struct slice bytes, const struct pprof_options *options, struct error *error);

#endif
