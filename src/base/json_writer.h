#ifndef TALKMAP_BASE_JSON_WRITER_H
#define TALKMAP_BASE_JSON_WRITER_H

#include <stdint.h>
#include <stdio.h>

#include "talkmap/slice.h"

/* Writes JSON as it goes, on one line. jansson would build a tree of the whole document first, and refuses the
 * invalid UTF-8 that captured text holds. Start with `{.stream = stream}`; errors show in ferror(stream).
 * `key` is NULL inside an array and at the top. */
struct json_writer {
    FILE *stream;
    bool after_value;
};

void json_write_open(struct json_writer *writer, const char *key, char bracket); /* '{' or '[' */
void json_write_close(struct json_writer *writer, char bracket);                 /* '}' or ']' */

/* Invalid UTF-8 becomes U+FFFD. Controls, `<` and the line separators are escaped, so the text is safe in a
 * terminal and inside a script element. */
void json_write_slice(struct json_writer *writer, const char *key, struct slice text);
/* NULL gives null. */
void json_write_string(struct json_writer *writer, const char *key, const char *text);
void json_write_count(struct json_writer *writer, const char *key, uint64_t count);
/* With at most six decimals and at least one. NaN and the infinities give null. */
void json_write_real(struct json_writer *writer, const char *key, double value);
void json_write_boolean(struct json_writer *writer, const char *key, bool value);
void json_write_null(struct json_writer *writer, const char *key);

#endif
