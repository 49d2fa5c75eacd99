#ifndef TALKMAP_BASE_HEADERS_H
#define TALKMAP_BASE_HEADERS_H

#include "talkmap/sample.h"

/* Reads the `headers` of a `struct message`. Every result points into its argument. */

/* Takes the next header off `lines`; false at their end. A folded value keeps its line breaks. */
bool headers_next(struct slice *lines, struct sample_header *header);

/* Takes the headers up to the next that is called `name`, in any case, off `lines`. False if none is. */
bool headers_next_named(struct slice *lines, struct slice name, struct slice *value);

/* The value of the first header called `name`, in any case; empty if there is none. */
struct slice headers_find(struct slice lines, struct slice name);

/* The value of `name=` in `text/html; charset="utf-8"`, without its quotes; empty if there is none. */
struct slice headers_parameter(struct slice value, struct slice name);

/* Takes what precedes the first `separator` off `list`, and the separator. The item has no white space around it. */
struct slice headers_next_item(struct slice *list, char separator);

#endif
