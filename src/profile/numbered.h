#ifndef TALKMAP_PROFILE_NUMBERED_H
#define TALKMAP_PROFILE_NUMBERED_H

#include "profile/profile.h"

/* A profile as it is held: each distinct frame has a number, from 0, and a stack is a list of them. For formats that
 * have a table of frames, and for copying without hashing each name again. */

#define PROFILE_NO_FRAME UINT32_MAX

/* These bits are stored. */
enum {
    PROFILE_FRAME_KERNEL = 1,
    PROFILE_FRAME_SCRIPT = 2,
};

static inline uint32_t profile_frame_flags(const struct profile_frame *frame)
{
    return (frame->kernel ? PROFILE_FRAME_KERNEL : 0) | (frame->script ? PROFILE_FRAME_SCRIPT : 0);
}

struct numbered_stack {
    uint32_t pid;
    struct slice process;
    const uint32_t *frames; /* root first */
    size_t depth;
    uint64_t values[PROFILE_COLUMNS];
};

size_t profile_frame_count(const struct profile *profile);
struct profile_frame profile_frame_at(const struct profile *profile, uint32_t number);
struct numbered_stack profile_numbered_at(const struct profile *profile, size_t index);

/* Finds or copies a frame. PROFILE_NO_FRAME at the cap. */
uint32_t profile_number_frame(struct profile *profile, const struct profile_frame *frame);
/* As `profile_add`, for at most PROFILE_MAX_DEPTH frames, which may include PROFILE_NO_FRAME. */
void profile_add_numbered(struct profile *profile, const struct numbered_stack *stack);

/* Values can come from files, so their sums stop at the greatest value instead of wrapping. */
static inline uint64_t profile_sum(uint64_t one, uint64_t other)
{
    return one > UINT64_MAX - other ? UINT64_MAX : one + other;
}

#endif
