#ifndef TALKMAP_BASE_BASE64_H
#define TALKMAP_BASE_BASE64_H

#include <stdio.h>

#include "talkmap/slice.h"

/* With padding and without line breaks. */
void base64_write(FILE *stream, struct slice bytes);

/* Padding is optional. The result is in `bytes`; it is empty if `text` is not base64 or needs more than `size`. */
struct slice base64_decode(struct slice text, char *bytes, size_t size);

#endif
