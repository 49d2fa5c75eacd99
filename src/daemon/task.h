#ifndef TALKMAP_DAEMON_TASK_H
#define TALKMAP_DAEMON_TASK_H

#include "base/list.h"
#include "daemon/target.h"
#include "daemon/tasks.h"

/* One task as it is asked for, shown and stored. Private to this folder. */

#define TASK_MAX_REQUEST ((size_t)64 * 1024) /* bytes */

struct rules;
struct stored_task;

enum task_state {
    TASK_SCHEDULED,
    TASK_RUNNING,
    TASK_DONE,
    TASK_FAILED,
    TASK_INTERRUPTED,
};

struct task {
    struct list link;
    char id[TASK_ID_SIZE];
    enum task_state state;
    uint64_t start_ns;
    uint64_t end_ns; /* 0 until it has ended */
    uint64_t duration_ns;
    struct target target;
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
/* `cause` may be NULL. */
void task_end(struct task *task, enum task_state state, uint64_t end_ns, const char *cause);

void task_write(const struct task *task, struct json_writer *writer);

/* False if the store did not take it. */
bool task_save(const struct task *task, struct store *store);
struct task *task_load(const struct stored_task *stored, struct error *error);

#endif
