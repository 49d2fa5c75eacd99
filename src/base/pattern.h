#ifndef TALKMAP_BASE_PATTERN_H
#define TALKMAP_BASE_PATTERN_H

#include <stdint.h>

#include "base/error.h"
#include "talkmap/counters.h"
#include "talkmap/slice.h"

#define PATTERN_MAX_LENGTH 4096  /* bytes */
#define PATTERN_MAX_SUBJECT 8192 /* bytes that a pattern sees */

/* A user's regex (PCRE2, unanchored, on bytes), for untrusted subjects. */
struct pattern;

/* The error quotes the pattern and gives the cause and its offset. */
struct pattern *pattern_compile(const char *text, struct error *error);
/* Accepts NULL. */
void pattern_destroy(struct pattern *pattern);
const char *pattern_text(const struct pattern *pattern);

/* Scratch memory and a budget of work, shared by any number of patterns. For one thread.
 *
 * A match always gets steps in proportion to the lengths of its pattern and subject. It may draw 50,000 more from a
 * reserve that refills by 2 million each second, so a pattern that backtracks on every call stays cheap.
 * After a match runs out, and until the reserve is full again, only a subject's first 256 bytes count for steps. */
struct matcher;

/* NULL if memory ran out. */
struct matcher *matcher_create(void);
/* Accepts NULL. */
void matcher_destroy(struct matcher *matcher);

/* A match that runs out of steps fails and counts as the limit `pattern_steps`. A long subject is cut, and counts
 * as `pattern_subject` if what is left doesn't match. `now_ns` is the event's time. */
bool matcher_test(struct matcher *matcher, const struct pattern *pattern, struct slice subject, uint64_t now_ns,
                  struct counters *counters);

#endif
