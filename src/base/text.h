#ifndef TALKMAP_BASE_TEXT_H
#define TALKMAP_BASE_TEXT_H

#include <stdint.h>
#include <stdio.h>

#include "talkmap/slice.h"

#define TEXT_BYTE_ORDER_MARK SLICE("\xef\xbb\xbf") /* in UTF-8 */

/* The length of the valid UTF-8 character that starts `bytes`, or 0. Stores its code point. */
size_t text_decode_utf8(struct slice bytes, uint32_t *code_point);
/* Writes up to 4 bytes, and returns how many. */
size_t text_encode_utf8(uint32_t code_point, char *bytes);

/* Makes untrusted bytes safe for a terminal: controls (newline too), direction overrides and invalid UTF-8 become
 * `\xNN` or `\uNNNN`. Cuts between characters to fit `size`, ends with a NUL and returns `text`. */
char *text_printable(struct slice bytes, char *text, size_t size);

/* The same to a stream, with no cut. */
void text_write_printable(FILE *stream, struct slice bytes);

#endif
