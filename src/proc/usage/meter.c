#include "proc/usage/meter.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/list.h"
#include "base/macros.h"
#include "base/table.h"
#include "proc/procfs/procfs.h"
#include "proc/procfs/stat.h"

/* For one step. The processes that are left go first in the next, so their CPU time is late but not lost. */
#define READING_NS (5 * MILLISECOND_NS)
/* The memory of a process that doesn't run changes only as the kernel reclaims it. */
#define STEPS_BETWEEN_IDLE_READS 30
/* A node that is off the map takes room in a step only for this much. */
#define LEAST_OFF_MAP_CPU_NS (10 * MILLISECOND_NS)

struct metered_node {
    struct table_link link;
    char id[SNAPSHOT_ID_SIZE];
    size_t process_count;
    uint64_t listed_step;
    uint64_t since_ns; /* 0 until a process has been read */
    uint64_t held_cpu_ns;
    uint64_t resident_bytes;
    uint64_t given_resident_bytes;
};

struct metered_process {
    struct table_link link;
    struct list turn;
    struct list listing;
    struct metered_node *node;
    uint32_t pid;
    bool read;
    bool ended; /* it is kept while steps list it, so that another process with its pid is not taken for it */
    uint64_t listed_step;
    uint64_t cpu_ns;
    uint64_t resident_bytes;
};

struct meter {
    struct table nodes;
    struct table processes;
    struct list turns;    /* the next to be read first */
    struct list listings; /* the longest unlisted first */
    bool has_procfs;
    uint64_t step;
    uint64_t filled_ns;
    uint64_t behind_ns; /* how far the readings are ahead of the steps, after capture stalled */
};

struct meter *meter_create(void)
{
    struct meter *meter = calloc(1, sizeof *meter);

    if (!meter)
        return NULL;
    list_init(&meter->turns);
    list_init(&meter->listings);
    meter->has_procfs = procfs_is_ours();
    if (table_init(&meter->nodes) && table_init(&meter->processes))
        return meter;
    meter_destroy(meter);
    return NULL;
}

static void set_resident(struct metered_process *process, uint64_t bytes)
{
    process->node->resident_bytes += bytes - process->resident_bytes;
    process->resident_bytes = bytes;
}

/* Its node stays until the step's end. */
static void forget_process(struct meter *meter, struct metered_process *process)
{
    set_resident(process, 0);
    process->node->process_count--;
    table_remove(&meter->processes, &process->link);
    list_remove(&process->turn);
    list_remove(&process->listing);
    free(process);
}

static void forget_empty_nodes(struct meter *meter)
{
    for (struct table_link *link = table_next(&meter->nodes, NULL), *next; link; link = next) {
        struct metered_node *node = CONTAINER_OF(link, struct metered_node, link);
        next = table_next(&meter->nodes, link);
        if (!node->process_count) {
            table_remove(&meter->nodes, link);
            free(node);
        }
    }
}

void meter_destroy(struct meter *meter)
{
    if (!meter)
        return;
    list_for_each (link, &meter->turns)
        forget_process(meter, CONTAINER_OF(link, struct metered_process, turn));
    if (meter->nodes.count)
        forget_empty_nodes(meter);
    table_destroy(&meter->nodes);
    table_destroy(&meter->processes);
    free(meter);
}

static uint64_t hash_id(const struct meter *meter, const char *id)
{
    return hash_bytes(meter->nodes.seed, id, strlen(id));
}

static struct metered_node *find_node(const struct meter *meter, const char *id)
{
    table_for_each_match (struct metered_node, node, link, &meter->nodes, hash_id(meter, id)) {
        if (!strcmp(node->id, id))
            return node;
    }
    return NULL;
}

static struct metered_process *find_process(const struct meter *meter, uint32_t pid)
{
    table_for_each_match (struct metered_process, process, link, &meter->processes,
                          hash_word(meter->processes.seed, pid)) {
        if (process->pid == pid)
            return process;
    }
    return NULL;
}

static struct metered_node *take_node(struct meter *meter, const char id[SNAPSHOT_ID_SIZE])
{
    struct metered_node *node = find_node(meter, id);

    if (!node && (node = calloc(1, sizeof *node))) {
        memcpy(node->id, id, sizeof node->id);
        node->listed_step = meter->step;
        table_insert(&meter->nodes, &node->link, hash_id(meter, id));
    }
    return node;
}

static void note_listed(struct meter *meter, struct metered_process *process)
{
    process->listed_step = meter->step;
    list_move_to_end(&meter->listings, &process->listing);
}

static void note_known(struct meter *meter, const struct snapshot_node *listed)
{
    struct metered_node *node = find_node(meter, listed->id);

    if (!node)
        return;
    node->listed_step = meter->step;
    for (size_t index = 0; index < listed->pid_count; index++) {
        struct metered_process *process = find_process(meter, listed->pids[index]);
        if (process && process->node == node)
            note_listed(meter, process);
    }
}

/* At the cap, the process that has been off the map for longest gives way. */
static bool make_room(struct meter *meter, uint64_t *unmeasured)
{
    if (meter->processes.count < METER_MAX_PROCESSES)
        return true;
    struct metered_process *oldest = CONTAINER_OF(meter->listings.next, struct metered_process, listing);
    bool gives_way = oldest->listed_step != meter->step;

    *unmeasured += !gives_way || !oldest->ended;
    if (gives_way)
        forget_process(meter, oldest);
    return gives_way;
}

/* A pid that changes its node, by an exec or by being reused, begins anew. One that two nodes list counts once. */
static void add_if_new(struct meter *meter, const struct snapshot_node *listed, uint32_t pid, uint64_t *unmeasured)
{
    struct metered_process *process = find_process(meter, pid);

    if (process && process->listed_step == meter->step)
        return;
    if (process)
        forget_process(meter, process);
    struct metered_node *node = make_room(meter, unmeasured) ? take_node(meter, listed->id) : NULL;
    if (!node || !(process = malloc(sizeof *process)))
        return;
    *process = (struct metered_process){.node = node, .pid = pid};
    node->process_count++;
    table_insert(&meter->processes, &process->link, hash_word(meter->processes.seed, pid));
    list_init(&process->turn);
    list_init(&process->listing);
    list_move_to_end(&meter->turns, &process->turn);
    note_listed(meter, process);
}

/* Gives how many go unmeasured. */
static uint64_t note_processes(struct meter *meter, const struct snapshot *step)
{
    const struct snapshot_node *end = step->nodes + step->node_count;
    uint64_t unmeasured = 0;

    for (const struct snapshot_node *node = step->nodes; node < end; node++)
        note_known(meter, node);
    for (const struct snapshot_node *node = step->nodes; node < end; node++) {
        for (size_t index = 0; index < node->pid_count; index++)
            add_if_new(meter, node, node->pids[index], &unmeasured);
    }
    return unmeasured;
}

/* What a process used before its first reading is left out, since nothing says when that was. */
static void read_process(const struct meter *meter, struct metered_process *process, uint64_t time_ns)
{
    struct metered_node *node = process->node;
    uint64_t cpu_ns = 0;

    process->ended = !process_stat_cpu(process->pid, &cpu_ns) || cpu_ns < process->cpu_ns;
    if (process->ended) {
        set_resident(process, 0);
        return;
    }
    bool ran = !process->read || cpu_ns != process->cpu_ns;
    if (meter->has_procfs && (ran || (meter->step + process->pid) % STEPS_BETWEEN_IDLE_READS == 0))
        set_resident(process, process_resident_bytes(process->pid));
    node->held_cpu_ns += process->read ? cpu_ns - process->cpu_ns : 0;
    node->since_ns = node->since_ns ? node->since_ns : time_ns;
    process->cpu_ns = cpu_ns;
    process->read = true;
}

static void read_processes(struct meter *meter, uint64_t time_ns)
{
    uint64_t deadline_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) + READING_NS;

    for (size_t left = meter->processes.count; left; left--) {
        struct metered_process *process = CONTAINER_OF(meter->turns.next, struct metered_process, turn);
        list_move_to_end(&meter->turns, &process->turn);
        if (!process->ended)
            read_process(meter, process, time_ns);
        if (process->ended && process->listed_step != meter->step)
            forget_process(meter, process);
        if (left % 16 == 0 && clock_read_ns(CLOCK_THREAD_CPUTIME_ID) >= deadline_ns)
            return;
    }
}

/* After a stall the steps come in a burst, and the first reading holds the CPU time of them all. */
static void note_pace(struct meter *meter, uint64_t length_ns, uint64_t now_ns)
{
    uint64_t elapsed_ns = meter->filled_ns ? time_between(meter->filled_ns, now_ns) : length_ns;
    bool on_time = elapsed_ns >= length_ns / 2 && elapsed_ns <= length_ns + SECOND_NS / 2;

    meter->behind_ns = on_time ? 0 : time_between(length_ns, meter->behind_ns + elapsed_ns);
    meter->filled_ns = now_ns;
}

static bool is_notable(const struct metered_node *node)
{
    uint64_t most = MAX(node->resident_bytes, node->given_resident_bytes);
    uint64_t change = most - MIN(node->resident_bytes, node->given_resident_bytes);

    return node->held_cpu_ns >= METER_NOTABLE_CPU_NS || (node->resident_bytes && change > MAX(most / 16, MIB));
}

static bool any_is_notable(const struct meter *meter)
{
    for (struct table_link *link = table_next(&meter->nodes, NULL); link; link = table_next(&meter->nodes, link)) {
        if (is_notable(CONTAINER_OF(link, struct metered_node, link)))
            return true;
    }
    return false;
}

static uint64_t share_of(uint64_t amount, uint64_t part, uint64_t whole)
{
    return part < whole ? (uint64_t)((__uint128_t)amount * part / whole) : amount;
}

static struct node_usage take_usage(const struct meter *meter, struct metered_node *node, const struct snapshot *step,
                                    bool stored)
{
    uint64_t length_ns = step->end_ns - step->start_ns;
    uint64_t cpu_ns = stored ? share_of(node->held_cpu_ns, length_ns, length_ns + meter->behind_ns) : 0;

    node->held_cpu_ns -= cpu_ns;
    if (stored)
        node->given_resident_bytes = node->resident_bytes;
    return (struct node_usage){
        .cpu_ns = share_of(cpu_ns, step->watched_ns, length_ns),
        .measured_ns = node->since_ns ? MIN(step->watched_ns, time_between(node->since_ns, step->end_ns)) : 0,
        .since_ns = node->since_ns,
        .resident_bytes = node->resident_bytes,
    };
}

static void fill_off_map(const struct meter *meter, struct snapshot *step)
{
    step->off_map = snapshot_allocate(step, meter->nodes.count * sizeof *step->off_map);
    for (struct table_link *link = table_next(&meter->nodes, NULL); link && step->off_map;
         link = table_next(&meter->nodes, link)) {
        struct metered_node *node = CONTAINER_OF(link, struct metered_node, link);
        if (node->listed_step == meter->step || (node->held_cpu_ns < LEAST_OFF_MAP_CPU_NS && !is_notable(node)))
            continue;
        struct off_map_node *entry = &step->off_map[step->off_map_count++];
        memcpy(entry->id, node->id, sizeof entry->id);
        entry->usage = take_usage(meter, node, step, true);
    }
}

void meter_fill_step(struct meter *meter, struct snapshot *step, bool idle, uint64_t now_ns)
{
    meter->step++;
    note_pace(meter, step->end_ns - step->start_ns, now_ns);
    uint64_t unmeasured = note_processes(meter, step);
    read_processes(meter, step->end_ns + meter->behind_ns);
    bool stored = !idle || any_is_notable(meter);

    for (size_t index = 0; index < step->node_count; index++) {
        struct metered_node *node = find_node(meter, step->nodes[index].id);
        if (node)
            step->nodes[index].usage = take_usage(meter, node, step, stored);
    }
    if (stored) {
        fill_off_map(meter, step);
        counters_hit_limit(&step->counters, LIMIT_MEASURED_PROCESSES, unmeasured);
    }
    forget_empty_nodes(meter);
}
