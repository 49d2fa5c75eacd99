#ifndef TALKMAP_POLICY_TASK_TYPE_H
#define TALKMAP_POLICY_TASK_TYPE_H

#include <stdbool.h>

/* What policies know of the kinds of task. src/task has the rest. */
enum task_type {
#define TASK_KIND(type, kind, samples_calls) TASK_##type,
#include "talkmap/task_kinds.def"
#undef TASK_KIND
    TASK_TYPES,
};

extern const char *const TASK_TYPE_NAMES[TASK_TYPES + 1]; /* then NULL */
extern const bool TASK_TYPE_SAMPLES_CALLS[TASK_TYPES];

#endif
