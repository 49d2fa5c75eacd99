#ifndef TALKMAP_TESTS_SCENE_H
#define TALKMAP_TESTS_SCENE_H

#include "graph/graph.h"
#include "talkmap/snapshot.h"
#include "talkmap/time.h"

/* A graph that a test fills directly, with no capture. */
struct scene {
    struct counters counters;
    struct graph *graph;
    struct snapshot *snapshot; /* the latest */
};

/* cmocka's set-up and tear-down; the state is a scene. */
int scene_open(void **state);
int scene_close(void **state);
#define SCENE_TEST(test) cmocka_unit_test_setup_teardown(test, scene_open, scene_close)

/* Begins again with an empty graph. */
void scene_restart(struct scene *scene, bool per_pid);

struct process scene_process(const char *name, uint32_t pid);
struct conversation scene_between(struct process *client, struct process *server, uint16_t port);
/* `ip` in host order. */
struct party scene_address(uint32_t ip, uint16_t port);
/* An answered HTTP call, which is an error if its status begins with 5. */
struct call scene_call(const char *endpoint, const char *status, uint64_t duration_ns);

/* Each holds the edge, adds to it and releases it. */
void scene_add_calls(struct scene *scene, struct conversation conversation, struct call call, unsigned count);
void scene_add_traffic(struct scene *scene, struct conversation conversation, struct traffic traffic);

/* Of a window of ten seconds. The scene owns it until the next one. */
const struct snapshot *scene_snapshot(struct scene *scene);
/* The first edge between nodes of these names; fails the test if there is none. */
const struct snapshot_edge *scene_edge(const struct scene *scene, const char *source, const char *target);

#endif
