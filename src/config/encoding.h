#ifndef TALKMAP_CONFIG_ENCODING_H
#define TALKMAP_CONFIG_ENCODING_H

#include "base/error.h"
#include "talkmap/slice.h"

/* Turns UTF-8, UTF-16 or UTF-32, with or without a byte order mark, into a UTF-8 string with no mark and with LF
 * line endings. Refuses bytes that are no text, as `name:LINE: cause`. The caller frees the result. */
char *encoding_normalize(const char *name, struct slice bytes, struct error *error);

#endif
