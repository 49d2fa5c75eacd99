#ifndef TALKMAP_OUTPUT_PROGRESS_H
#define TALKMAP_OUTPUT_PROGRESS_H

#include <stdint.h>
#include <stdio.h>

/* One line on a terminal that tells how far a long read has come. Start with `{.stream = stream}`. */
struct progress {
    FILE *stream;
    uint64_t drawn_ns; /* the elapsed time at the last drawing; 0 while nothing is shown */
};

/* Draws nothing in the first half second, then at most five times a second. `share` is from 0 to 1, or negative if
 * the size is unknown. */
void progress_update(struct progress *progress, double share, uint64_t elapsed_ns);

/* Erases the line, if one is shown. */
void progress_clear(struct progress *progress);

#endif
