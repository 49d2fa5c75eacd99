#include "support/scene.h"

#include <arpa/inet.h>
#include <stdlib.h>

#include "support/unit.h"

int scene_open(void **state)
{
    struct scene *scene = calloc(1, sizeof *scene);

    if (!scene)
        return -1;
    scene_restart(scene, false);
    *state = scene;
    return 0;
}

int scene_close(void **state)
{
    struct scene *scene = *state;

    snapshot_destroy(scene->snapshot);
    graph_destroy(scene->graph);
    free(scene);
    return 0;
}

void scene_restart(struct scene *scene, bool per_pid)
{
    graph_destroy(scene->graph);
    scene->counters = (struct counters){0};
    scene->graph = graph_create(&(struct graph_options){.per_pid = per_pid, .counters = &scene->counters});
    assert_non_null(scene->graph);
}

struct process scene_process(const char *name, uint32_t pid)
{
    return (struct process){.references = 1,
                            .pid = pid,
                            .name = name,
                            .service = name,
                            .user = "",
                            .unit = "",
                            .container = "",
                            .pod_uid = "",
                            .home = ""};
}

struct party scene_address(uint32_t ip, uint16_t port)
{
    ip = htonl(ip);
    return (struct party){.address = address_from_ipv4(&ip, port)};
}

struct conversation scene_between(struct process *client, struct process *server, uint16_t port)
{
    struct conversation conversation = {.transport = TRANSPORT_TCP,
                                        .client = scene_address(0xc0000201, 40000),
                                        .server = scene_address(0xc0000207, port)};

    conversation.client.process = client;
    conversation.server.process = server;
    return conversation;
}

struct call scene_call(const char *endpoint, const char *status, uint64_t duration_ns)
{
    return (struct call){.protocol = "http1",
                         .end_ns = duration_ns,
                         .answered = true,
                         .error = status[0] == '5',
                         .status = slice_of(status),
                         .endpoint = slice_of(endpoint)};
}

void scene_add_calls(struct scene *scene, struct conversation conversation, struct call call, unsigned count)
{
    struct graph_edge *edge = graph_hold_edge(scene->graph, &conversation);

    while (count--)
        graph_add_call(scene->graph, edge, &call);
    graph_release_edge(scene->graph, edge);
}

void scene_add_traffic(struct scene *scene, struct conversation conversation, struct traffic traffic)
{
    struct graph_edge *edge = graph_hold_edge(scene->graph, &conversation);

    graph_add_traffic(scene->graph, edge, &traffic);
    graph_release_edge(scene->graph, edge);
}

const struct snapshot *scene_snapshot(struct scene *scene)
{
    snapshot_destroy(scene->snapshot);
    scene->snapshot = graph_snapshot(scene->graph, "ebpf", 0, 10 * SECOND_NS);
    assert_non_null(scene->snapshot);
    return scene->snapshot;
}

const struct snapshot_edge *scene_edge(const struct scene *scene, const char *source, const char *target)
{
    for (size_t index = 0; index < scene->snapshot->edge_count; index++) {
        const struct snapshot_edge *edge = &scene->snapshot->edges[index];
        if (!strcmp(edge->source->name, source) && !strcmp(edge->target->name, target))
            return edge;
    }
    fail_msg("no edge from %s to %s", source, target);
    abort();
}
