#ifndef TALKMAP_TASK_TASKS_H
#define TALKMAP_TASK_TASKS_H

#include "base/json_writer.h"
#include "policy/answer.h"
#include "profile/event.h"
#include "task/common/context.h"

/* The daemon's tasks as the API sees them. Every function here may be called from any thread but the one that
 * captures. Ids are text from a request: any string is safe to pass. */
struct policy_firing;
struct profile;

#define TASKS_MAX_STORED 1000 /* past this the oldest that has ended is deleted */

/* Reads the stored tasks, and resumes those that were running or scheduled. */
struct tasks *tasks_create(const struct tasks_options *options, struct error *error);
/* Interrupts the profiles that are being taken, and refuses new tasks. Accepts NULL. */
void tasks_close(struct tasks *tasks);
/* Waits for the profiles to be stored. `schedule_close` and every other call must be over. Accepts NULL. */
void tasks_destroy(struct tasks *tasks);

/* Takes the body of `POST /api/v1/tasks` and gives the new task's id. Unless it is scheduled, it has taken effect on
 * return: it sees every call that begins from then on, or is recording, or has failed. It waits for the capture thread,
 * some milliseconds as a rule. A request that repeats one with the same idempotency key gives that one's id. */
enum answer tasks_start(struct tasks *tasks, struct slice body, char id[TASK_ID_SIZE], struct error *error);

/* Gives ANSWER_REFUSED or ANSWER_CONFLICT, with the same cause, where `tasks_start` would. It changes nothing.
 * `warning` says why a task that can start might find nothing, and is left alone if there is no such reason. */
enum answer tasks_check(struct tasks *tasks, struct slice body, struct error *warning, struct error *error);

/* Writes `{"offers": [...]}`: each type and event of profile, with why the process, or else the service, can't have it.
 */
void tasks_write_offers(struct tasks *tasks, const char *service, uint32_t pid, struct json_writer *writer);

/* Starts a policy's task, and doesn't wait for it to take effect. */
bool tasks_fire(struct tasks *tasks, const struct policy_firing *firing, struct error *error);

/* On return the task holds every call that ended before now, or its profile. Stopping one that has ended changes
 * nothing. */
enum answer tasks_stop(struct tasks *tasks, const char *id, struct error *error);

/* Writes one task as an object, or nothing if it is unknown. `writer` must not block: give it a memory stream. */
enum answer tasks_write_one(struct tasks *tasks, const char *id, struct json_writer *writer, struct error *error);
/* Writes `{"tasks": [...]}`, newest first. */
void tasks_write_all(struct tasks *tasks, struct json_writer *writer);

/* What a task has seen so far, for the caller to free. It is empty for one that has not begun. */
enum answer tasks_topology(struct tasks *tasks, const char *id, struct snapshot **topology, struct error *error);

/* The stored profile of a task that has ended, for the caller to free. `event` is a kind, or PROFILE_KINDS for the
 * task's first. */
enum answer tasks_profile(struct tasks *tasks, const char *id, enum profile_kind event, struct profile **profile,
                          struct error *error);

struct tasks_totals tasks_totals(struct tasks *tasks);

#endif
