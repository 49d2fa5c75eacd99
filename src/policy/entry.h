#ifndef TALKMAP_POLICY_ENTRY_H
#define TALKMAP_POLICY_ENTRY_H

#include "policy/policies.h"

/* A policy in force, with its counts and silences. Private to this folder. */

#define SKIP_REASON_SIZE 256

struct target_history {
    uint64_t fired;
    uint64_t skipped;
    uint64_t last_fired_ns;             /* 0 if it never has */
    char skip_reason[SKIP_REASON_SIZE]; /* of the last skip; empty once a task has started since */
};

/* The start is kept and not the end, so that a changed `silence` applies at once. */
struct silence {
    enum task_type type;
    uint64_t start_ns;
    char service[NAME_SIZE];
};

struct cpu_reading {
    uint32_t pid;
    uint64_t birth;
    uint64_t cpu_ns;
    uint64_t read_ns;
};

struct policy_entry {
    struct policy *policy;
    enum policy_source source;
    bool leftover;           /* it was restored from a file that has not been given again */
    uint64_t serial;         /* new with each version of the policy, so that older measurements don't count for it */
    uint64_t request_second; /* the last in which its service got a request */
    struct target_history history[TASK_TYPES]; /* by type */
    struct silence *silences;
    size_t silence_count;
    struct cpu_reading *readings; /* by rising pid */
    size_t reading_count;
};

/* The processes that a policy is evaluated on. */
struct policy_entry_view {
    const struct roster_process *processes;
    size_t count;
    bool live; /* false if a file is served */
    uint64_t now_ns;
};

/* Frees what it holds. */
void policy_entry_destroy(struct policy_entry *entry);

/* When a target's silence for a service ends; 0 if it has none. */
uint64_t policy_entry_silent_until(const struct policy_entry *entry, enum task_type type, const char *service);
/* Makes sure that one more silence can be noted, by forgetting those that are over. */
bool policy_entry_reserve_silence(struct policy_entry *entry, uint64_t now_ns, struct error *error);
void policy_entry_note_start(struct policy_entry *entry, enum task_type type, const char *service, uint64_t start_ns);

/* As the API shows it. */
void policy_entry_write(const struct policy_entry *entry, const struct policy_entry_view *view,
                        struct json_writer *writer);

/* As it is stored. The caller frees the text, which is NULL if memory ran out. */
char *policy_entry_to_record(const struct policy_entry *entry);
/* `entry` starts zeroed; destroy it whatever the result. */
bool policy_entry_from_record(struct policy_entry *entry, struct slice record, struct error *error);

#endif
