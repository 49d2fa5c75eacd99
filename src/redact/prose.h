#ifndef TALKMAP_REDACT_PROSE_H
#define TALKMAP_REDACT_PROSE_H

#include "redact/secret_names.h"
#include "redact/value_span.h"

/* Finds the secrets that error messages, command lines and paths give near their names, with no `=` or `:` between:
 * `token 'x' has expired`, `--password x`, `/reset-token/x`, `field 'password': rejected value [x]`. */

/* Starts zeroed but for the first two. */
struct prose {
    struct slice text;
    const struct secret_names *names;
    size_t searched; /* for secret names, up to here */
    size_t mention;  /* the end of the last one found, or 0 */
};

/* The secret that `word` ends in or leads up to; empty if there is none. The work is linear in the text as long as each
 * word lies behind the last one, and behind the last result. */
struct span prose_find(struct prose *prose, struct span word);

/* `word`, with the word before it if they make one name, as in `API key`. */
struct slice prose_name(struct slice text, struct span word);

#endif
