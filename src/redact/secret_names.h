#ifndef TALKMAP_REDACT_SECRET_NAMES_H
#define TALKMAP_REDACT_SECRET_NAMES_H

#include "talkmap/slice.h"

/* Tells which headers and keys hold secrets. */
struct secret_names;

/* `added` is copied, and ends with NULL. NULL if memory ran out. */
struct secret_names *secret_names_create(const char *const *added);
/* Accepts NULL. */
void secret_names_destroy(struct secret_names *names);

/* Ignores case, punctuation and percent-encoding. Takes constant time, however long `name` is. With NULL for `names`,
 * only the built-in ones count. */
bool secret_names_match(const struct secret_names *names, struct slice name);

#endif
