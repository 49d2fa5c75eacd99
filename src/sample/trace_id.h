#ifndef TALKMAP_SAMPLE_TRACE_ID_H
#define TALKMAP_SAMPLE_TRACE_ID_H

#include "talkmap/slice.h"

#define TRACE_ID_SIZE 256

/* The id in the first well-formed one of `traceparent`, `sw8`, `b3` and `X-B3-TraceId`; empty if there is none.
 * It points into `headers` or `storage`. */
struct slice trace_find_id(struct slice headers, char storage[TRACE_ID_SIZE]);

/* Whether a header of this name is one of those. */
bool trace_is_id_header(struct slice name);

/* Whether it can stand in a URL's path as it is. SkyWalking's may be any bytes. */
bool trace_id_is_plain(struct slice id);

#endif
