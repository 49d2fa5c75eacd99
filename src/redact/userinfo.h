#ifndef TALKMAP_REDACT_USERINFO_H
#define TALKMAP_REDACT_USERINFO_H

#include "redact/value_span.h"

/* Finds the credentials in URLs and DSNs. Each result is empty if there are none. */

/* Of the URL whose `//` is at `slashes`. A user's name alone is often a token, so it is part of the result. */
struct span userinfo_in_url(struct slice text, size_t slashes);

/* The password before the `@` at `sign` of a DSN with no scheme, as in `kim:hush@tcp(db:3306)/shop`. It looks back no
 * further than `earliest`. */
struct span userinfo_in_dsn(struct slice text, size_t earliest, size_t sign);

#endif
