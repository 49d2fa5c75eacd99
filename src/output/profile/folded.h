#ifndef TALKMAP_OUTPUT_PROFILE_FOLDED_H
#define TALKMAP_OUTPUT_PROFILE_FOLDED_H

#include "output/profile/format.h"

/* Whether the first line that is neither blank nor a comment is a stack and its weight. */
bool profile_folded_recognize(const char *text);

/* Reads folded stacks, ours or another tool's. Each stack's root becomes its process. `text` has LF line endings, and
 * is not kept. An error begins with `name`. */
struct profile *profile_folded_parse(const char *name, const char *text, struct error *error);

#endif
