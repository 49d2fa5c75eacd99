#ifndef TALKMAP_OUTPUT_PROFILE_HOTTEST_H
#define TALKMAP_OUTPUT_PROFILE_HOTTEST_H

#include "output/profile/calls.h"

#define PROFILE_HOTTEST 10

struct hot_function {
    struct call_label label; /* with the line that has most of its own weight */
    uint64_t self[PROFILE_SIDES];
    uint64_t total[PROFILE_SIDES];
};

/* The functions with the most weight of their own, over all the paths that reach them. A stack's weight goes to its
 * last frame that the reader could change: a script's rather than its interpreter's, and off the CPU never the
 * kernel's. */
struct profile_hottest {
    struct hot_function functions[PROFILE_HOTTEST];
    size_t count;
    bool has_scripts;  /* some weight went to a script's frame from below it */
    bool skips_kernel; /* the same, from the kernel to its caller */
};

/* Borrows the view's profile. False if memory ran out. */
bool profile_find_hottest(const struct profile_view *view, struct profile_hottest *hottest);

#endif
