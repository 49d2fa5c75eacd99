#ifndef TALKMAP_OUTPUT_PROFILE_WORDS_H
#define TALKMAP_OUTPUT_PROFILE_WORDS_H

#include "base/units.h"
#include "output/profile/calls.h"

/* The wording that the tree, the flame graph and the table share. All text from here is valid UTF-8 with no control
 * character. */

#define PROFILE_PRINTABLE_SIZE (4 * PROFILE_MAX_NAME + 1)
#define PROFILE_LINE_SIZE 512
#define PROFILE_HEADING_LINES 20
#define PROFILE_KERNEL_MARK " [k]"

/* A title, then the window and losses of each side, their notes, and what is left out. */
struct profile_heading {
    char lines[PROFILE_HEADING_LINES][PROFILE_LINE_SIZE];
    size_t count;
};

/* `floor` is the width under which calls are left out, or 0. */
void profile_words_heading(const struct profile_calls *calls, double floor, struct profile_heading *heading);
/* With a blank line after it. */
void profile_words_write_heading(FILE *stream, const struct profile_calls *calls, double floor);

/* Each returns `text`. */

/* `495 samples at 99 Hz in 5.00s from 2026-12-25T10:00:03.412Z; 0 stacks lost, 2 cut` */
char *profile_words_summary(const struct profile *profile, char text[PROFILE_LINE_SIZE]);
/* `Taken with perf events.`, or NULL if that is unknown. */
char *profile_words_method(const struct profile *profile, char text[PROFILE_LINE_SIZE]);
/* That a timer took too few samples to rely on, with the remedy. NULL if there are enough. */
char *profile_words_too_few(const struct profile *profile, char text[PROFILE_LINE_SIZE]);
/* `495` or `1.50s` */
char *profile_words_weight(const struct profile_calls *calls, uint64_t weight, char text[UNITS_TEXT_SIZE]);
/* `495 samples` or `1.50s` */
char *profile_words_weight_and_noun(const struct profile_calls *calls, uint64_t weight, char text[PROFILE_LINE_SIZE]);
/* `12.5%`, or `-` for a weight of 0 */
char *profile_words_share(const struct profile_calls *calls, const uint64_t weights[PROFILE_SIDES],
                          enum profile_side side, char text[UNITS_TEXT_SIZE]);
/* `+12.5` or `0.0`, in percentage points */
char *profile_words_change(const struct profile_calls *calls, const uint64_t weights[PROFILE_SIDES],
                           char text[UNITS_TEXT_SIZE]);

/* The columns of a comparison, each followed by two spaces: the old share, the new one and the change. */
void profile_words_write_shares(FILE *stream, const struct profile_calls *calls, const uint64_t weights[PROFILE_SIDES]);
/* Their headings, for `figure`, which is TOTAL or SELF. */
void profile_words_write_share_headings(FILE *stream, const struct profile_calls *calls, const char *figure);

/* `work`, `vfs_read [k]` or `work (app.py:12)`, and a newline. */
void profile_words_write_label(FILE *stream, const struct call_label *label);

#endif
