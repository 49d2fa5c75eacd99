#include "policy/task_type.h"

const char *const TASK_TYPE_NAMES[TASK_TYPES + 1] = {
#define TASK_KIND(type, kind, samples_calls) #type,
#include "talkmap/task_kinds.def"
#undef TASK_KIND
};

const bool TASK_TYPE_SAMPLES_CALLS[TASK_TYPES] = {
#define TASK_KIND(type, kind, samples_calls) samples_calls,
#include "talkmap/task_kinds.def"
#undef TASK_KIND
};
