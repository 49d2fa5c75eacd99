#ifndef TALKMAP_BPF_LENGTHS_H
#define TALKMAP_BPF_LENGTHS_H

/* The hooks in every send and read serve only Unix sockets, readers that never send, and traces, yet all traffic pays
 * for them. User space takes them off while TCP is busy and nothing here asks for them. */

#include "ring.h"

#define SEGMENTS_IN_A_COUNT 256

static __always_inline void want_length_hooks(__u32 seconds)
{
    if (settings.lengths_may_rest && shared.lengths_wanted < seconds)
        shared.lengths_wanted = seconds;
}

/* `segments` is this CPU's own count. A sum that loses a race is still good enough. */
static __always_inline void count_sent_segment(__u32 *segments)
{
    if (settings.lengths_may_rest && !(++*segments % SEGMENTS_IN_A_COUNT))
        shared.sent_segments += SEGMENTS_IN_A_COUNT;
}

#endif
