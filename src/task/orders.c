/* Starting and stopping tasks, for the API and for policies. */
#include <inttypes.h>
#include <sys/random.h>

#include "base/clock.h"
#include "policy/policies.h"
#include "store/store.h"
#include "task/network/runs.h"
#include "task/state.h"

#define NO_ANSWER "the daemon is stopping, or its capture does not answer"

/* What is left of a task to wait for once the lock is released, when the task itself may be gone. */
struct ticket {
    char id[TASK_ID_SIZE];
    size_t slot; /* of its run; TASKS_NO_SLOT for a profile, or if it has ended */
    enum run_phase phase;
};

/* Waits for the thread that does the work, and then until what it did is on disk. A failing disk stops no task. */
static enum tasks_result await_effect(struct tasks *tasks, const struct ticket *ticket, struct error *error)
{
    if (ticket->slot != TASKS_NO_SLOT && !runs_await(tasks->options.runs, ticket->slot, ticket->id, ticket->phase)) {
        error_set(error, NO_ANSWER);
        return TASKS_FAILED;
    }
    tasks_enter(tasks);
    bool answered = ticket->phase == RUN_WAITING || recording_await(tasks, ticket->id, ticket->phase == RUN_ON);
    tasks_leave(tasks);
    if (!answered) {
        error_set(error, "task %s is taking long to %s; ask for it again later", ticket->id,
                  ticket->phase == RUN_ON ? "begin" : "finish its profile");
        return TASKS_FAILED;
    }
    store_flush(tasks->options.store);
    return TASKS_DONE;
}

static enum tasks_result activate(struct tasks *tasks, struct task *task, struct rules **rules, uint64_t now_ns,
                                  struct error *error)
{
    bool is_profile = task_is_profile(task);
    size_t share = is_profile ? TASKS_MAX_PROFILES / 2 : TASKS_MAX_ACTIVE / 2;

    if (tasks->closed_ns) {
        error_set(error, "the daemon is stopping");
        return TASKS_FAILED;
    }
    if (!tasks->options.runs) {
        task_end(task, TASK_FAILED, now_ns,
                 is_profile ? "the daemon serves a capture file, which has no process to profile"
                            : "the daemon serves a capture file, so no new call will come");
        return TASKS_DONE;
    }
    if (task_was_fired(task) && tasks_count_fired(tasks, is_profile) >= share) {
        error_set(error, "policies are running %zu %s, which is their limit", share,
                  is_profile ? "profiles" : "NETWORK tasks");
        return TASKS_CONFLICT;
    }
    return is_profile ? recording_activate(tasks, task, error) : network_activate(tasks, task, rules, now_ns, error);
}

/* Takes over `*task`, and `*rules` where it needs them, if it succeeds. */
static enum tasks_result admit(struct tasks *tasks, struct task **task, struct rules **rules, struct ticket *ticket,
                               struct error *error)
{
    uint64_t now_ns = clock_read_ns(CLOCK_REALTIME);
    uint64_t number = now_ns;

    if (getrandom(&number, sizeof number, GRND_NONBLOCK) < 0)
        number = now_ns;
    snprintf(ticket->id, TASK_ID_SIZE, "%016" PRIx64, number);
    memcpy((*task)->id, ticket->id, TASK_ID_SIZE);
    ticket->phase = (*task)->start_ns > now_ns ? RUN_WAITING : RUN_ON;
    (*task)->start_ns = MAX((*task)->start_ns, now_ns);
    tasks_enter(tasks);
    enum tasks_result result = activate(tasks, *task, rules, now_ns, error);
    if (result == TASKS_DONE) {
        ticket->slot = network_slot(tasks, *task);
        tasks_add(tasks, *task);
        task_save(*task, tasks->options.store);
        *task = NULL;
    }
    tasks_leave(tasks);
    return result;
}

/* Reads a posted task and finds its process. The caller frees both, whatever the result. */
static bool check(struct tasks *tasks, struct slice body, struct task **task, struct rules **rules, struct error *error)
{
    struct roster *roster = tasks->options.roster;
    struct roster_process process;

    if (body.length > TASK_MAX_REQUEST)
        error_set(error, "the request is over %zu bytes", TASK_MAX_REQUEST);
    else
        *task = task_parse(body, error);
    if (!*task)
        return false;
    if (task_is_profile(*task))
        return !roster || recording_find_processes(roster, &(*task)->target, &process, 1, error);
    *rules = task_read_rules(*task, error);
    return *rules && target_find(&(*task)->target, tasks->options.store, error);
}

bool tasks_check(struct tasks *tasks, struct slice body, struct error *error)
{
    struct task *task = NULL;
    struct rules *rules = NULL;
    bool valid = check(tasks, body, &task, &rules, error);

    rules_destroy(rules);
    task_destroy(task);
    return valid;
}

enum tasks_result tasks_start(struct tasks *tasks, struct slice body, char id[TASK_ID_SIZE], struct error *error)
{
    struct task *task = NULL;
    struct rules *rules = NULL;
    struct ticket ticket = {0};
    enum tasks_result result = TASKS_REFUSED;

    if (check(tasks, body, &task, &rules, error))
        result = admit(tasks, &task, &rules, &ticket, error);
    rules_destroy(rules);
    task_destroy(task);
    memcpy(id, ticket.id, TASK_ID_SIZE);
    return result == TASKS_DONE ? await_effect(tasks, &ticket, error) : result;
}

bool tasks_fire(struct tasks *tasks, const struct policy_firing *firing, struct error *error)
{
    struct task *task = task_from_firing(firing, error);
    struct rules *rules = task && !task_is_profile(task) ? task_read_rules(task, error) : NULL;
    struct ticket ticket;
    bool fired = task && (rules || task_is_profile(task)) && admit(tasks, &task, &rules, &ticket, error) == TASKS_DONE;

    rules_destroy(rules);
    task_destroy(task);
    return fired;
}

enum tasks_result tasks_stop(struct tasks *tasks, const char *id, struct error *error)
{
    struct ticket ticket = {.phase = RUN_OVER};

    tasks_enter(tasks);
    const struct task *task = tasks_find(tasks, id, error);
    if (task) {
        memcpy(ticket.id, task->id, TASK_ID_SIZE);
        ticket.slot = network_slot(tasks, task);
        if (ticket.slot != TASKS_NO_SLOT)
            runs_stop(tasks->options.runs, ticket.slot);
        recording_stop(tasks, task);
    }
    tasks_leave(tasks);
    return task ? await_effect(tasks, &ticket, error) : TASKS_UNKNOWN;
}
