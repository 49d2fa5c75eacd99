#ifndef TALKMAP_POLICY_POLICY_H
#define TALKMAP_POLICY_POLICY_H

#include <stdatomic.h>

#include "base/error.h"
#include "base/json_writer.h"
#include "talkmap/time.h"

#define POLICY_ANY_SERVICE "*"
#define POLICY_SERVICE_SIZE 256
#define POLICY_MAX_PERIOD 3600 /* seconds */
#define POLICY_MAX_DURATION_NS (86400 * SECOND_NS)
#define POLICY_MAX_URIS 64 /* of one checker */

struct config_node;
struct pattern;

/* What policies know of the kinds of task. src/task has the rest. */
enum task_type {
#define TASK_KIND(type, kind, samples_calls, for_policies) TASK_##type,
#include "talkmap/task_kinds.def"
#undef TASK_KIND
    TASK_TYPES,
};

extern const char *const TASK_TYPE_NAMES[TASK_TYPES + 1]; /* then NULL */
extern const bool TASK_TYPE_SAMPLES_CALLS[TASK_TYPES];

enum policy_monitor {
    MONITOR_PROCESS_CPU,
    MONITOR_PROCESS_THREAD_COUNT,
    MONITOR_SYSTEM_LOAD,
    MONITOR_HTTP_ERROR_RATE,
    MONITOR_HTTP_AVG_RESPONSE_TIME,
    MONITOR_PROCESS_MEMORY,
};
#define POLICY_MONITORS 6

struct policy_checker {
    enum policy_monitor monitor;
    uint32_t threshold;
    uint32_t period; /* seconds */
    uint32_t count;
    char **uris; /* `uriList` */
    size_t uri_count;
    struct pattern *filter; /* `uriRegex`, or what `uris` come to; NULL with neither */
};

struct policy_target {
    enum task_type type;
    struct policy_checker checkers[POLICY_MONITORS];
    size_t checker_count;
};

/* One checked policy, with its defaults filled in. Shared between threads by reference count, and never changed. */
struct policy {
    atomic_uint references;
    char service[POLICY_SERVICE_SIZE];
    uint64_t duration_ns;
    uint64_t silence_ns;
    struct policy_target targets[TASK_TYPES];
    size_t target_count;
};

/* Each gives one reference. An error names the file, the line and the cause; `name` stands for the file in it.
 * `service`, unless it is NULL, is whose policy this is, and one that the text names must agree. */
struct policy *policy_load(const char *path, struct error *error);
struct policy *policy_parse(const char *name, struct slice text, const char *service, struct error *error);
struct policy *policy_from_config(const struct config_node *mapping, const char *service, struct error *error);

/* Returns its argument. */
struct policy *policy_hold(struct policy *policy);
/* Accepts NULL. */
void policy_release(struct policy *policy);

/* True if a document has a key that only policies have, or a near miss of one, and none that only rules have. */
bool policy_is_meant(const struct config_node *root);

const char *policy_monitor_name(enum policy_monitor monitor);

static inline bool policy_monitor_is_http(enum policy_monitor monitor)
{
    return monitor == MONITOR_HTTP_ERROR_RATE || monitor == MONITOR_HTTP_AVG_RESPONSE_TIME;
}

static inline bool policy_is_for_any(const struct policy *policy)
{
    return !strcmp(policy->service, POLICY_ANY_SERVICE);
}

bool policy_has_monitor(const struct policy *policy, enum policy_monitor monitor);

static inline bool policy_measures_requests(const struct policy *policy)
{
    return policy_has_monitor(policy, MONITOR_HTTP_ERROR_RATE) ||
           policy_has_monitor(policy, MONITOR_HTTP_AVG_RESPONSE_TIME);
}

static inline bool policy_measures_processes(const struct policy *policy)
{
    return policy_has_monitor(policy, MONITOR_PROCESS_CPU) || policy_has_monitor(policy, MONITOR_PROCESS_MEMORY) ||
           policy_has_monitor(policy, MONITOR_PROCESS_THREAD_COUNT) || policy_has_monitor(policy, MONITOR_SYSTEM_LOAD);
}

/* Writes the members `service`, `duration`, `silence` and `policy` into an open object. */
void policy_write_members(const struct policy *policy, struct json_writer *writer);
/* Writes the `samplings` array of the task that `checker` starts for `target`. */
void policy_write_samplings(const struct policy_target *target, const struct policy_checker *checker,
                            struct json_writer *writer);
/* Says in words what it will do. */
void policy_describe(const struct policy *policy, FILE *stream);

#endif
