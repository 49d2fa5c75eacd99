#ifndef TALKMAP_TESTS_POLICY_WORLD_H
#define TALKMAP_TESTS_POLICY_WORLD_H

#include "policy/policies.h"

#define WORLD_FIRST_SECOND UINT64_C(1700000000) /* 2023-11-14T22:13:20Z */
#define WORLD_MAX_PROCESSES 2048

struct world_process {
    struct roster_process process;
    unsigned cpu_percent;
    uint64_t resident_bytes;
    bool on_map;
    bool ended;
};

struct world_task {
    struct policy_firing firing; /* its texts are the ones below */
    uint64_t second;             /* since the first */
    char service[NAME_SIZE];
    char samplings[256];
};

/* Policies on a fake clock and a fake /proc, with a daemon that notes each task and stores the last record. */
struct world {
    struct policies *policies;
    struct policy_reader reader;
    struct counters counters;
    uint64_t second;
    double load;
    size_t listings; /* how often /proc was read */
    bool refuses_tasks;
    bool refuses_records;
    char *record;
    char *text;
    size_t task_count;
    struct world_task tasks[WORLD_MAX_PROCESSES];
    size_t process_count;
    struct world_process processes[WORLD_MAX_PROCESSES];
};

/* cmocka's set-up and tear-down. */
int world_create(void **state);
int world_destroy(void **state);

/* A new daemon, with the last record. */
void world_restart(struct world *world);
enum answer world_put(struct world *world, const char *text, enum policy_source source);
/* On the map, idle, with one thread. */
struct world_process *world_spawn(struct world *world, const char *name);
/* An HTTP/1 call of `duration_ms`. A status of 0 is no answer. */
struct call world_call(const char *uri, int status, uint64_t duration_ms);
void world_offer(struct world *world, const char *service, struct call call);
/* Ends a second without judging it. */
void world_step(struct world *world);
void world_pass(struct world *world, unsigned seconds);
/* `GET /policies`, valid until the next time. */
const char *world_json(struct world *world);

#endif
