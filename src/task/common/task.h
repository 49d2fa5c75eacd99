#ifndef TALKMAP_TASK_COMMON_TASK_H
#define TALKMAP_TASK_COMMON_TASK_H

#include <jansson.h>

#include "base/list.h"
#include "policy/policy.h"
#include "store/store.h"
#include "talkmap/profiler.h"
#include "task/common/hunt.h"
#include "task/common/target.h"

/* One task as it is shown and stored. */

/* What errors call the body of a request. */
#define TASK_DOCUMENT_NAME "request"
#define TASK_URL_SIZE 256
#define TASK_IDEMPOTENCY_KEY_SIZE 129

enum task_state {
    TASK_SCHEDULED,
    TASK_RUNNING,
    TASK_DONE,
    TASK_FAILED,
    TASK_INTERRUPTED,
};

/* Why a policy started a task. */
struct task_trigger {
    char monitor[32]; /* empty for a posted task */
    char service[POLICY_SERVICE_SIZE];
    uint64_t threshold;
    double value;
};

/* The sum over its events. */
struct task_profile {
    bool stored;
    uint64_t stacks; /* taken, with each repeat */
    uint64_t lost;
    uint64_t cut;
};

struct task {
    struct list link;
    char id[TASK_ID_SIZE];
    enum task_type type;
    const struct task_runner *runner;
    void *work; /* the runner's own; NULL before it starts the task and once it is finished with it */
    enum task_state state;
    bool cancelled; /* it is done, and never began */
    uint64_t start_ns;
    uint64_t end_ns; /* 0 until it has ended */
    uint64_t duration_ns;
    enum profile_kind kinds[PROFILER_MAX_EVENTS]; /* of its profiles */
    size_t kind_count;
    const struct profiler *profiler; /* NULL for the most apt */
    char event[PROFILE_WORDS_SIZE];  /* as the request has these two; empty if it has none */
    char url[TASK_URL_SIZE];
    uint32_t frequency;       /* 0 but for ON_CPU and TRACE */
    struct hunt_options hunt; /* zero but for TRACE */
    struct target target;
    bool allow_absent;                               /* its service need not be running */
    char idempotency_key[TASK_IDEMPOTENCY_KEY_SIZE]; /* empty if it has none */
    struct task_trigger trigger;
    struct task_profile profile;
    char *request;   /* as compact JSON; the task owns these four */
    char *samplings; /* the same, and always an array */
    char *name;      /* NULL if it has none */
    char *cause;     /* why it failed or was interrupted, or NULL */
};

/* Accepts NULL. */
void task_destroy(struct task *task);

bool task_is_active(const struct task *task);
bool task_was_fired(const struct task *task);
/* For one that is to resume. False, with the cause, if its duration is over. */
bool task_has_time_left(const struct task *task, uint64_t now_ns, struct error *error);
/* `cause` may be NULL. */
void task_end(struct task *task, enum task_state state, uint64_t end_ns, const char *cause);
/* Ends one that was stopped before it began. */
void task_cancel(struct task *task, uint64_t now_ns);

struct task_scope task_scope(const struct task *task);

/* `a` or `an`. */
const char *task_type_article(enum task_type type);

void task_write(const struct task *task, struct json_writer *writer);

/* False if the store did not take it. */
bool task_save(const struct task *task, struct store *store);
/* Adds what `task_save` kept beside the request, whose JSON is `record`, to a task that was read from that request. */
void task_restore(struct task *task, const struct stored_task *stored, const json_t *record);

#endif
