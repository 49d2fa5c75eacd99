#include "output/grpc_names.h"

#include "base/macros.h"

/* src/web/app/format.js has the same list. */
static const struct {
    const char *code;
    const char *name;
    bool blames_caller;
} NAMES[] = {
    {"0", "OK", false},
    {"1", "CANCELLED", true},
    {"2", "UNKNOWN", false},
    {"3", "INVALID_ARGUMENT", true},
    {"4", "DEADLINE_EXCEEDED", false},
    {"5", "NOT_FOUND", true},
    {"6", "ALREADY_EXISTS", true},
    {"7", "PERMISSION_DENIED", true},
    {"8", "RESOURCE_EXHAUSTED", false},
    {"9", "FAILED_PRECONDITION", true},
    {"10", "ABORTED", true},
    {"11", "OUT_OF_RANGE", true},
    {"12", "UNIMPLEMENTED", false},
    {"13", "INTERNAL", false},
    {"14", "UNAVAILABLE", false},
    {"15", "DATA_LOSS", false},
    {"16", "UNAUTHENTICATED", true},
    {"unknown", "not seen", false}, /* which must not be taken for code 2 */
};

struct slice grpc_name_status(struct slice code)
{
    for (size_t index = 0; index < ARRAY_LENGTH(NAMES); index++) {
        if (slice_equals(code, slice_of(NAMES[index].code)))
            return slice_of(NAMES[index].name);
    }
    return code;
}

bool grpc_status_blames_caller(struct slice code)
{
    for (size_t index = 0; index < ARRAY_LENGTH(NAMES); index++) {
        if (slice_equals(code, slice_of(NAMES[index].code)))
            return NAMES[index].blames_caller;
    }
    return false;
}
