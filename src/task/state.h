#ifndef TALKMAP_TASK_STATE_H
#define TALKMAP_TASK_STATE_H

#include <pthread.h>

#include "task/task.h"

/* What the files behind tasks.h share. Unless it says otherwise, a function here needs the lock. */

#define TASKS_NO_SLOT TASKS_MAX_ACTIVE

struct roster_process;

/* A NETWORK task that is scheduled or running, in the slot of its run. */
struct active {
    struct task *task; /* NULL if the slot is free */
    struct merge *merge;
    uint64_t seen_ns; /* the end of what `merge` holds, and of what is stored of it */
    uint64_t saved_ns;
    bool check_target; /* when it begins */
    bool failing;      /* it is being stopped for the task's `cause` */
};

/* An ON_CPU or OFF_CPU task that is scheduled or running, with its thread. */
struct recording {
    struct tasks *tasks;
    struct task *task; /* NULL once the thread is through with it; only that thread changes it */
    pthread_t thread;
    bool has_thread;
    int stop; /* an eventfd, while there is a task */
    bool stop_wanted;
    uint64_t due_ns; /* when its duration is over; 0 until it has begun */
};

struct tasks {
    struct tasks_options options;
    pthread_t keeper;
    bool has_keeper;
    pthread_mutex_t lock;   /* of all below; the capture thread never takes it, and it is never held for long */
    pthread_cond_t changed; /* for the recordings */
    struct list all;        /* oldest first */
    size_t count;
    struct active active[TASKS_MAX_ACTIVE];
    struct recording recordings[TASKS_MAX_PROFILES];
    struct tasks_totals totals;
    uint64_t closed_ns; /* when `tasks_close` was called, or 0 */
};

/* In tasks.c. */

/* Takes the lock, and brings the list up to date. */
void tasks_enter(struct tasks *tasks);
void tasks_leave(struct tasks *tasks);
/* Takes over `task`. */
void tasks_add(struct tasks *tasks, struct task *task);
struct task *tasks_find(struct tasks *tasks, const char *id, struct error *error);
/* How many active tasks of this kind, profile or not, were fired by policies. */
size_t tasks_count_fired(struct tasks *tasks, bool profiles);

/* In network.c. */

/* With NULL, finds a free one. TASKS_NO_SLOT if there is none. */
size_t network_slot(const struct tasks *tasks, const struct task *task);
/* Puts a task in a free slot, and then takes over `*rules`. If its start has passed it begins at once. */
enum tasks_result network_activate(struct tasks *tasks, struct task *task, struct rules **rules, uint64_t now_ns,
                                   struct error *error);
/* Activates a stored task again, or ends it with the cause. */
void network_resume(struct tasks *tasks, struct task *task);
/* Takes all that the capture thread has to tell. */
void network_collect(struct tasks *tasks);
/* Stores what the active ones have seen, and frees it. */
void network_release(struct tasks *tasks);

/* In recording.c. */

/* Stores up to `size` of a profile's processes and returns how many there are, or 0 with the cause. The first call
 * notes `pid_birth`. It may read all of /proc, so call it without the lock. */
size_t recording_find_processes(struct roster *roster, struct target *target, struct roster_process *processes,
                                size_t size, struct error *error);
/* Gives a task a thread, which waits for its start. */
enum tasks_result recording_activate(struct tasks *tasks, struct task *task, struct error *error);
/* Activates a stored task again if it is still to begin, or ends it with the cause. */
void recording_resume(struct tasks *tasks, struct task *task);
/* Does nothing for a task that has ended. */
void recording_stop(struct tasks *tasks, const struct task *task);
/* Waits until the task `id` has ended, or with `begun` until it has begun. False if that takes too long. */
bool recording_await(struct tasks *tasks, const char *id, bool begun);
/* Joins the threads that are through, or with `all` waits for each. */
void recording_reap(struct tasks *tasks, bool all);

#endif
