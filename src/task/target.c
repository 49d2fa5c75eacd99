#include "task/target.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>

#include "base/text.h"
#include "proc/identity/process.h"
#include "store/store.h"

#define STAT_STATE_FIELD 3
#define STAT_BIRTH_FIELD 22
#define RECENT_NS (300 * SECOND_NS)

static bool is_alive(uint32_t pid)
{
    return pid && (!kill((pid_t)pid, 0) || errno == EPERM);
}

static uint64_t read_birth(uint32_t pid)
{
    char text[1024];

    snprintf(text, sizeof text, "/proc/%u/stat", pid);
    FILE *stream = fopen(text, "re");
    if (!stream)
        return 0;
    text[fread(text, 1, sizeof text - 1, stream)] = '\0';
    fclose(stream);
    const char *at = strrchr(text, ')');
    for (int field = STAT_STATE_FIELD; at && field <= STAT_BIRTH_FIELD; field++)
        at = strchr(at + 1, ' ');
    return at ? strtoull(at, NULL, 10) : 0;
}

static bool find_pid(struct target *target, struct error *error)
{
    uint64_t birth = read_birth(target->pid);

    if (!is_alive(target->pid) || (target->pid_birth && birth != target->pid_birth))
        return error_set(error, "no such process: pid %u is not running", target->pid);
    target->pid_birth = birth;
    return true;
}

static bool is_in_proc(const char *service)
{
    struct process_namer *namer = process_namer_create();
    DIR *folder = namer ? opendir("/proc") : NULL;
    bool found = false;

    for (const struct dirent *entry; folder && !found && (entry = readdir(folder));) {
        uint32_t pid = (uint32_t)strtoul(entry->d_name, NULL, 10);
        struct process *process = pid ? process_read(namer, pid) : NULL;
        found = process && !strcmp(process->name, service);
        process_release(process);
    }
    if (folder)
        closedir(folder);
    process_namer_destroy(namer);
    return found;
}

/* Without CAP_SYS_PTRACE, /proc hides parts of a name that the probes can see. */
static bool is_on_map(const char *service, struct store *store)
{
    uint64_t latest_ns = store_status(store).latest_ns;
    struct error ignored;
    struct snapshot *map = store_read_topology(store, time_between(RECENT_NS, latest_ns), latest_ns, &ignored);
    bool found = false;

    for (size_t index = 0; map && !found && index < map->node_count; index++) {
        const struct snapshot_node *node = &map->nodes[index];
        for (size_t at = 0; !found && at < node->pid_count && !strcmp(node->name, service); at++)
            found = is_alive(node->pids[at]);
    }
    snapshot_destroy(map);
    return found;
}

bool target_find(struct target *target, struct store *store, struct error *error)
{
    char shown[TARGET_NAME_SIZE];

    if (target->pid)
        return find_pid(target, error);
    if (!*target->service || is_in_proc(target->service) || is_on_map(target->service, store))
        return true;
    return error_set(error, "no such process: none is named '%s'",
                     text_printable(slice_of(target->service), shown, sizeof shown));
}

static bool has_party(const struct target *target, const struct party *party, const char *name)
{
    if (target->pid)
        return party->process && party->process->pid == target->pid;
    return !*target->service || !strcmp(name, target->service);
}

bool target_has_call(const struct target *target, const struct call_site *site)
{
    return has_party(target, &site->conversation->client, site->source_name) ||
           has_party(target, &site->conversation->server, site->target_name);
}

static bool has_node(const struct target *target, const struct snapshot_node *node)
{
    if (!target->pid)
        return !*target->service || !strcmp(node->name, target->service);
    for (size_t index = 0; index < node->pid_count; index++) {
        if (node->pids[index] == target->pid)
            return true;
    }
    return false;
}

/* `moved` has the new place of each of the step's nodes, or NULL. */
static const struct snapshot_node *move_node(struct snapshot *narrow, const struct snapshot_node **moved,
                                             const struct snapshot *step, const struct snapshot_node *node)
{
    const struct snapshot_node **place = &moved[node - step->nodes];

    if (!*place) {
        narrow->nodes[narrow->node_count] = *node;
        *place = &narrow->nodes[narrow->node_count++];
    }
    return *place;
}

struct snapshot *target_narrow(const struct target *target, const struct snapshot *step)
{
    struct snapshot *narrow = snapshot_create(0);
    const struct snapshot_node **moved = calloc(step->node_count + 1, sizeof(void *));

    if (!narrow || !moved)
        goto failed;
    narrow->start_ns = step->start_ns;
    narrow->end_ns = step->end_ns;
    narrow->backend = step->backend;
    narrow->counters = step->counters;
    narrow->nodes = snapshot_allocate(narrow, (step->node_count + 1) * sizeof *step->nodes);
    narrow->edges = snapshot_allocate(narrow, (step->edge_count + 1) * sizeof *step->edges);
    if (!narrow->nodes || !narrow->edges)
        goto failed;
    for (size_t index = 0; index < step->edge_count; index++) {
        struct snapshot_edge edge = step->edges[index];
        if (!has_node(target, edge.source) && !has_node(target, edge.target))
            continue;
        edge.source = move_node(narrow, moved, step, edge.source);
        edge.target = move_node(narrow, moved, step, edge.target);
        narrow->edges[narrow->edge_count++] = edge;
    }
    free(moved);
    return narrow;

failed:
    free(moved);
    snapshot_destroy(narrow);
    return NULL;
}
