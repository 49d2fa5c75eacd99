#ifndef TALKMAP_OUTPUT_GRPC_NAMES_H
#define TALKMAP_OUTPUT_GRPC_NAMES_H

#include "talkmap/slice.h"

/* What people call a `grpc_status`: `UNAVAILABLE` for `14`. A code with no name is given back as it is. */
struct slice grpc_name_status(struct slice code);

#endif
