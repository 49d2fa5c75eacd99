#ifndef TALKMAP_OUTPUT_PAGE_H
#define TALKMAP_OUTPUT_PAGE_H

#include "talkmap/slice.h"

/* The web page, as tools/cmake/web.cmake embeds it. */

struct page_file {
    const char *name; /* the path below src/web */
    const char *content_type;
    struct slice bytes;
};

/* Ends with one that has no name. */
extern const struct page_file PAGE_FILES[];

#endif
