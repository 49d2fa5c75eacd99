#ifndef TALKMAP_POLICY_POLICIES_H
#define TALKMAP_POLICY_POLICIES_H

#include "base/json_writer.h"
#include "policy/answer.h"
#include "policy/policy.h"
#include "proc/roster/roster.h"
#include "talkmap/sample.h"

/* The policies in force, one for each service. The capture thread counts requests; a thread of their own reads /proc
 * once a second, evaluates them and starts tasks. Unless it says otherwise, a function is for any thread but the one
 * that captures.
 *
 * A daemon calls `policies_create`, `policies_restore` for each stored record, `policies_put` for each file, then
 * `policies_start`. At its end it calls `policies_stop` while tasks can still be started, and `policies_destroy`. */
struct policies;

#define POLICIES_MAX_COUNT 256
#define POLICIES_MAX_PROCESSES 1024 /* that one policy watches */
#define POLICIES_MAX_WINDOWS 8192   /* pairs of a checker and a process or service with a recent match */
#define POLICIES_MAX_SILENCES 1024  /* of one policy: pairs of a target and a service */

/* The task that a policy asks for. Everything is borrowed until `start` returns. */
struct policy_firing {
    enum task_type type;
    const char *service; /* the node's name, never `*`; untrusted bytes */
    uint32_t pid;        /* the process that crossed the threshold; 0 for all of the service, and for NETWORK */
    uint64_t pid_birth;
    uint64_t duration_ns;
    const char *samplings; /* a JSON array, which is empty unless an HTTP measurement fired a NETWORK target */

    /* The trigger. */
    const char *policy_service; /* may be `*` */
    const char *monitor;        /* a static string, such as `PROCESS_CPU` */
    uint64_t threshold;
    double value; /* of the last second that reached it */
};

/* Where measurements of the machine come from. Tests give their own. */
struct policy_reader {
    size_t (*list)(void *context, const struct roster_query *query, struct roster_process *processes, size_t size);
    double (*load)(void *context);
    void *context;
    uint64_t (*resident_bytes)(void *context, uint32_t pid);
};

struct policies_options {
    struct roster *roster;              /* outlives them; NULL if a file is served, and then none is applied */
    const struct policy_reader *reader; /* NULL, or stands in for `roster` and /proc */

    /* Called on the policies' thread with no lock held, so it may wait. The silence runs from `*start_ns`, which comes
     * filled with the end of the second that fired. A refusal counts in `skipped`, and is tried again in 5 s. */
    bool (*start)(void *context, const struct policy_firing *firing, uint64_t *start_ns, struct error *error);
    /* Stores `record`, one line of JSON below 1 MiB, in place of the service's last; NULL deletes it. Called at each
     * put, delete and firing with the policies' lock held, so it must not call them. May be NULL. */
    bool (*save)(void *context, const char *service, const char *record);
    void *context;
};

enum policy_source {
    POLICY_FROM_API,
    POLICY_FROM_FILE,
};

struct policies *policies_create(const struct policies_options *options, struct error *error);
/* The capture thread must have made its last call. Accepts NULL. */
void policies_destroy(struct policies *policies);

/* Takes a record that `save` was given, with its counts and silences. No other thread may use them yet. */
bool policies_restore(struct policies *policies, struct slice record, struct error *error);
/* Forgets the restored policies that came from a file and were not put again, and starts the thread. */
bool policies_start(struct policies *policies, struct error *error);
/* On return `start` is not running and won't be called again. Accepts NULL. */
void policies_stop(struct policies *policies);

/* Replaces the service's policy whole; its counts and silences stay. Takes `policy` whatever the result. With
 * ANSWER_DONE, writes it as `policies_write_one` does, unless `writer` is NULL. */
enum answer policies_put(struct policies *policies, struct policy *policy, enum policy_source source,
                         struct json_writer *writer, struct error *error);
/* The same answer with nothing changed. */
enum answer policies_try(struct policies *policies, struct policy *policy, struct json_writer *writer,
                         struct error *error);
enum answer policies_delete(struct policies *policies, const char *service, struct error *error);
/* False if the service has no policy. */
bool policies_source(struct policies *policies, const char *service, enum policy_source *source);

/* `writer` must not block: give it a memory stream. */
enum answer policies_write_one(struct policies *policies, const char *service, struct json_writer *writer,
                               struct error *error);
/* Writes `{"policies": [...]}`, by service. */
void policies_write_all(struct policies *policies, struct json_writer *writer);

struct policies_totals {
    size_t count;
    uint64_t fired; /* these two since the start */
    uint64_t skipped;
};
struct policies_totals policies_totals(struct policies *policies);

/* These two are for the capture thread, and accept NULL policies. The first takes no lock and allocates nothing. */
void policies_offer(struct policies *policies, const struct call_site *site, const struct call *call);
/* Call it after `roster_add_step`, once the step's calls have been offered. Adds the limits that were hit since the
 * last time to `counters`, the capture's totals. */
void policies_add_step(struct policies *policies, const struct snapshot *step, struct counters *counters);

/* Evaluates the seconds that have ended, as the thread does after each. For tests, which start no thread. */
void policies_evaluate(struct policies *policies);

#endif
