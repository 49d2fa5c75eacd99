/* A merge's sums of what nodes used. They are kept apart from the nodes, since a node may get its first edge later. */
#include "base/hash.h"
#include "graph/model.h"

/* Nodes that the merge has are not held to this. */
#define MAX_OFF_MAP (GRAPH_MAX_PROGRAM_NODES + GRAPH_MAX_PID_NODES)

struct usage_sum {
    struct table_link link;
    struct usage_sum *next;
    struct off_map_node node;
    bool on_map; /* while a snapshot is filled */
};

static uint64_t hash_id(const struct usage_sums *sums, const char *id)
{
    return hash_bytes(sums->table.seed, id, strlen(id));
}

static struct usage_sum *find_sum(const struct usage_sums *sums, const char *id)
{
    table_for_each_match (struct usage_sum, sum, link, &sums->table, hash_id(sums, id)) {
        if (!strcmp(sum->node.id, id))
            return sum;
    }
    return NULL;
}

static void add_usage(struct node_usage *sum, const struct node_usage *added)
{
    sum->cpu_ns += added->cpu_ns;
    sum->measured_ns += added->measured_ns;
    if (added->since_ns)
        sum->since_ns = sum->since_ns ? MIN(sum->since_ns, added->since_ns) : added->since_ns;
    if (added->resident_bytes)
        sum->resident_bytes = added->resident_bytes;
}

bool usage_sums_add(struct usage_sums *sums, const char id[SNAPSHOT_ID_SIZE], const struct node_usage *usage,
                    bool on_map)
{
    if (!usage->since_ns && !usage->measured_ns && !usage->resident_bytes)
        return true;
    struct usage_sum *sum = find_sum(sums, id);

    if (!sum && !on_map && sums->table.count >= MAX_OFF_MAP) {
        counters_hit_limit(sums->counters, LIMIT_MEASURED_PROCESSES, 1);
        return true;
    }
    if (!sum) {
        sum = snapshot_allocate(sums->memory, sizeof *sum);
        if (!sum)
            return false;
        *sum = (struct usage_sum){.next = sums->latest};
        memcpy(sum->node.id, id, sizeof sum->node.id);
        table_insert(&sums->table, &sum->link, hash_id(sums, id));
        sums->latest = sum;
    }
    add_usage(&sum->node.usage, usage);
    return true;
}

bool usage_sums_export(struct usage_sums *sums, struct snapshot *snapshot)
{
    snapshot->off_map = snapshot_allocate(snapshot, sums->table.count * sizeof *snapshot->off_map);
    if (!snapshot->off_map)
        return false;
    for (struct snapshot_node *node = snapshot->nodes; node < snapshot->nodes + snapshot->node_count; node++) {
        struct usage_sum *sum = find_sum(sums, node->id);
        if (sum) {
            node->usage = sum->node.usage;
            sum->on_map = true;
        }
    }
    for (struct usage_sum *sum = sums->latest; sum; sum = sum->next) {
        if (!sum->on_map)
            snapshot->off_map[snapshot->off_map_count++] = sum->node;
        sum->on_map = false;
    }
    return true;
}
