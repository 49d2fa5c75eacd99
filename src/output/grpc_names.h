#ifndef TALKMAP_OUTPUT_GRPC_NAMES_H
#define TALKMAP_OUTPUT_GRPC_NAMES_H

#include "talkmap/slice.h"

/* What people call a `grpc_status`: `UNAVAILABLE` for `14`. A code with no name is given back as it is. */
struct slice grpc_name_status(struct slice code);

/* Whether a sound server gives this code to a request that is at fault, as with HTTP's 4xx. RESOURCE_EXHAUSTED is not
 * one of them, since it is also how a server says that it is overloaded. */
bool grpc_status_blames_caller(struct slice code);

#endif
