#ifndef TALKMAP_TASK_TASK_H
#define TALKMAP_TASK_TASK_H

#include "base/list.h"
#include "policy/policy.h"
#include "task/target.h"
#include "task/tasks.h"

/* One task as it is asked for, shown and stored. Private to this folder. */

#define TASK_MAX_REQUEST ((size_t)64 * 1024) /* bytes */
#define TASK_MAX_PROFILE_NS POLICY_MAX_DURATION_NS
#define TASK_MAX_FREQUENCY 1000

struct rules;
struct stored_task;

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

struct task_profile {
    bool stored;
    uint64_t stacks; /* taken, with each repeat */
    uint64_t lost;
    uint64_t cut;
};

struct task {
    struct list link;
    char id[TASK_ID_SIZE];
    enum policy_target_type type;
    enum task_state state;
    uint64_t start_ns;
    uint64_t end_ns; /* 0 until it has ended */
    uint64_t duration_ns;
    uint32_t frequency; /* 0 but for ON_CPU */
    struct target target;
    struct task_trigger trigger;
    struct task_profile profile;
    char *request;   /* as compact JSON; the task owns these four */
    char *samplings; /* the same, and always an array */
    char *name;      /* NULL if it has none */
    char *cause;     /* why it failed or was interrupted, or NULL */
};

/* Reads and checks a request, but for its rules and whether its target exists. `start_ns` is 0 if it names none. */
struct task *task_parse(struct slice request, struct error *error);
/* Accepts NULL. */
void task_destroy(struct task *task);

/* The caller frees them. */
struct rules *task_read_rules(const struct task *task, struct error *error);

bool task_is_active(const struct task *task);
bool task_is_profile(const struct task *task);
bool task_was_fired(const struct task *task);
/* `cause` may be NULL. */
void task_end(struct task *task, enum task_state state, uint64_t end_ns, const char *cause);

/* In json.c. */

/* The task that a policy asks for, as `task_parse` would give it. */
struct task *task_from_firing(const struct policy_firing *firing, struct error *error);

void task_write(const struct task *task, struct json_writer *writer);

/* False if the store did not take it. */
bool task_save(const struct task *task, struct store *store);
struct task *task_load(const struct stored_task *stored, struct error *error);

#endif
