#ifndef TALKMAP_BASE_TIMESTAMP_H
#define TALKMAP_BASE_TIMESTAMP_H

#include <stdbool.h>

#include "talkmap/time.h"

/* In 2255, so that a time with years added still fits a signed integer. */
#define TIMESTAMP_LATEST_NS (UINT64_C(9000000000) * SECOND_NS)

/* Reads RFC 3339, with any offset and fraction, or whole milliseconds since the epoch, up to the year 9999. A space may
 * stand for the `T`, and for the `+`, which a URL's query decodes to a space. A time before 1970 gives 0, and one after
 * TIMESTAMP_LATEST_NS gives that. */
bool timestamp_parse(const char *text, uint64_t *time_ns);
/* Also reads `now`, and a duration from it: `-1h`, `now-1h`, `+5m`, `now+5m`. */
bool timestamp_parse_relative(const char *text, uint64_t now_ns, uint64_t *time_ns);

#endif
