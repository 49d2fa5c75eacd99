#include "store/task_topology.h"

#include <stdlib.h>

#include "store/history/watched.h"
#include "store/queue.h"

void task_topology_write(struct database *database, const char *task_id, struct encoding packed)
{
    static const char sql[] = "REPLACE INTO task_topologies SELECT number, ? FROM tasks WHERE id = ?";

    database_run(database, sql, "bt", encoding_slice(&packed), task_id);
    free(packed.data);
}

/* NULL if there is none, or with `*damaged` set. */
static struct snapshot *read_sum(struct database *database, const char *task_id, bool *damaged)
{
    static const char sql[] = "SELECT snapshot FROM task_topologies JOIN tasks ON task = number WHERE id = ?";
    sqlite3_stmt *row = database_query(database, sql, "t", task_id);
    struct snapshot *sum = NULL;

    while (database_next(database, row)) {
        sum = database_unpack(database, database_bytes(row, 0));
        *damaged = !sum;
    }
    return sum;
}

/* Adds up `stored`, the whole seconds from its end to `until_ns`, and `step`. Either may be NULL. It destroys
 * `stored` as early as it can, since each copy of a full graph is 10 MB. */
static struct snapshot *add_up(const struct history *history, const struct task_scope *task, struct snapshot *stored,
                               uint64_t until_ns, const struct snapshot *step)
{
    struct merge *merge = merge_create();
    bool added = merge && (!stored || merge_add(merge, stored));
    uint64_t damaged_rows = 0;
    uint64_t watched_ns = (step ? step->watched_ns : 0) + (stored ? stored->watched_ns : 0);
    struct window window = {stored ? seconds_up(stored->end_ns) : 0, (int64_t)(until_ns / SECOND_NS)};
    bool continues = added && stored;

    snapshot_destroy(stored);
    if (continues) {
        damaged_rows = history_add_rows(history, window, merge, &task->filter);
        watched_ns += watched_between(history->database, (uint64_t)window.start_s * SECOND_NS,
                                      (uint64_t)window.end_s * SECOND_NS);
    }
    added = added && (!step || merge_add_filtered(merge, step, &task->filter));
    struct snapshot *sum = added ? merge_snapshot(merge) : NULL;
    merge_destroy(merge);
    if (!sum) {
        database_fail(history->database, "out of memory");
        return NULL;
    }
    counters_hit_limit(&sum->counters, LIMIT_HISTORY_DAMAGED, damaged_rows);
    sum->watched_ns = watched_ns;
    watched_measure_usage(history->database, sum);
    return sum;
}

bool task_topology_is_due(const struct history *history, const struct snapshot *step, int64_t retention_s)
{
    const struct tier *seconds = &history->tiers[0];
    int64_t roll_up_s = history->tiers[1].seconds;
    int64_t start_s = (int64_t)(step->start_ns / SECOND_NS);
    bool is_one_second = step->start_ns % SECOND_NS == 0 && step->end_ns - step->start_ns == SECOND_NS;
    /* After the clock was set back, the second may hold the traffic of an earlier daemon. */
    bool gets_own_row = start_s >= seconds->floor_s && history_first_row(history, seconds, start_s) != start_s;
    bool may_be_deleted = (start_s + 1) % roll_up_s == 0 || (retention_s && retention_s < roll_up_s);
    /* A step that was dropped may have been due. */
    bool follows_loss = counters_limit(&step->counters, limit_name(LIMIT_HISTORY_STEPS));

    return !is_one_second || !gets_own_row || may_be_deleted || follows_loss;
}

void task_topology_advance(const struct history *history, const struct task_scope *task, const struct snapshot *step)
{
    bool damaged = false;
    struct snapshot *stored = read_sum(history->database, task->id, &damaged);
    struct snapshot *sum = add_up(history, task, stored, step->start_ns, step);

    if (sum) {
        counters_hit_limit(&sum->counters, LIMIT_HISTORY_DAMAGED, damaged);
        sum->end_ns = step->end_ns; /* even if the clock was set back */
        sum->watched_ns = MIN(sum->watched_ns, time_between(sum->start_ns, sum->end_ns));
        task_topology_write(history->database, task->id, database_pack(history->database, sum));
    }
    snapshot_destroy(sum);
}

bool store_read_task_topology(struct store *store, const struct task_scope *task, uint64_t until_ns,
                              struct snapshot **topology, struct error *error)
{
    bool damaged = false;

    store_begin(store);
    struct history history = history_load(&store->database);
    struct snapshot *stored = read_sum(&store->database, task->id, &damaged);
    if (damaged)
        database_fail(&store->database, "the task's topology is damaged");
    *topology = stored ? add_up(&history, task, stored, until_ns, NULL) : NULL;
    if (store_end_read(store, error))
        return true;
    snapshot_destroy(*topology);
    *topology = NULL;
    return false;
}
