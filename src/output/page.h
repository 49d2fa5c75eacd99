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

/* With a topology's JSON between them, these are the page as one document that needs no server. */
extern const struct slice PAGE_BEFORE_TOPOLOGY, PAGE_AFTER_TOPOLOGY;

#endif
