#include "output/grpc_names.h"

#include "base/macros.h"

/* src/web/app/format.js has the same list. */
static const struct {
    const char *code;
    const char *name;
} NAMES[] = {
    {"0", "OK"},
    {"1", "CANCELLED"},
    {"2", "UNKNOWN"},
    {"3", "INVALID_ARGUMENT"},
    {"4", "DEADLINE_EXCEEDED"},
    {"5", "NOT_FOUND"},
    {"6", "ALREADY_EXISTS"},
    {"7", "PERMISSION_DENIED"},
    {"8", "RESOURCE_EXHAUSTED"},
    {"9", "FAILED_PRECONDITION"},
    {"10", "ABORTED"},
    {"11", "OUT_OF_RANGE"},
    {"12", "UNIMPLEMENTED"},
    {"13", "INTERNAL"},
    {"14", "UNAVAILABLE"},
    {"15", "DATA_LOSS"},
    {"16", "UNAUTHENTICATED"},
    {"unknown", "not seen"}, /* which must not be taken for code 2 */
};

struct slice grpc_name_status(struct slice code)
{
    for (size_t index = 0; index < ARRAY_LENGTH(NAMES); index++) {
        if (slice_equals(code, slice_of(NAMES[index].code)))
            return slice_of(NAMES[index].name);
    }
    return code;
}
