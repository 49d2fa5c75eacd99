/* Matches the edges of two topologies. */
#include "output/diff/diff.h"

#include <stdlib.h>
#include <string.h>

#include "graph/merge.h"
#include "output/diff/calls_out.h"
#include "output/diff/judge.h"

/* Edges are matched by name, since ids can depend on a pid or a container's id, which change between runs. */
static int compare_names(const struct diff_edge *one, const struct diff_edge *other, bool by_service)
{
    int order = by_service ? strcmp(one->source.service, other->source.service) : 0;

    order = order ? order : strcmp(one->source.name, other->source.name);
    order = order || !by_service ? order : strcmp(one->target.service, other->target.service);
    order = order ? order : strcmp(one->target.name, other->target.name);
    order = order ? order : strcmp(one->transport, other->transport);
    order = order ? order : (int)one->port - (int)other->port;
    return order ? order : strcmp(one->path, other->path);
}

static int compare_ids(const struct diff_edge *one, const struct diff_edge *other)
{
    int order = strcmp(one->source.id, other->source.id);
    return order ? order : strcmp(one->target.id, other->target.id);
}

static int compare_entries(const void *left, const void *right, void *by_service)
{
    const struct diff_entry *one = left;
    const struct diff_entry *other = right;
    int order = compare_names(one->edge, other->edge, *(bool *)by_service);

    order = order ? order : compare_ids(one->edge, other->edge);
    return order ? order : (int)one->side - (int)other->side;
}

static void add_edge(struct diff_side *side, const struct diff_edge *edge)
{
    if (side->busiest) {
        side->several_callers |= strcmp(edge->source.service, side->busiest->source.service) != 0;
        side->several_callees |= strcmp(edge->target.service, side->busiest->target.service) != 0;
    }
    if (!side->busiest || edge->counts.calls > side->busiest->counts.calls)
        side->busiest = edge;
    if (!side->login_error || *edge->login_error)
        side->login_error = edge->login_error;
    side->edge_count++;
    merge_totals(&side->totals, &edge->totals);
    side->totals.waiting += edge->totals.waiting;
    judge_add_calls(side, &edge->counts, edge->latency_ms);
}

/* Compares some edges as one. False if memory ran out. */
static bool add_row(struct diff *diff, const struct diff_entry *entries, size_t count, bool shares_names,
                    const struct diff_thresholds *limits)
{
    struct diff_row *row = &diff->rows[diff->row_count++];

    *row = (struct diff_row){.kind = DIFF_CHANGED, .shares_names = shares_names};
    for (size_t index = 0; index < count; index++)
        add_edge(&row->sides[entries[index].side], entries[index].edge);
    if (!row->sides[DIFF_OLD].busiest || !row->sides[DIFF_NEW].busiest)
        row->kind = row->sides[DIFF_NEW].busiest ? DIFF_ADDED : DIFF_REMOVED;
    else if (!diff_parts_compare(row, entries, count, diff->seconds, limits) ||
             !diff_calls_out_compare(row, entries, count, limits))
        return false;
    if (judge_row(row, diff->seconds, limits) || row->parts[DIFF_ENDPOINTS].count ||
        row->parts[DIFF_STATEMENTS].count || row->call_out_count) {
        diff->counts[row->kind]++;
    } else {
        diff->row_count--;
        diff->unchanged++;
    }
    return true;
}

/* Of edges with the same names, those whose nodes kept their ids are compared one by one, and the rest as one. If any
 * node is a single pid, whose id changes with every run, all are compared as one. It moves the rest to the front. */
static bool compare_same_named(struct diff *diff, struct diff_entry *entries, size_t count,
                               const struct diff_thresholds *limits)
{
    size_t rest = 0;
    bool by_id = true;

    for (size_t index = 0; index < count; index++)
        by_id &= !entries[index].edge->source.is_one_pid && !entries[index].edge->target.is_one_pid;
    for (const struct diff_entry *entry = entries; entry < entries + count; entry++) {
        if (!by_id || entry + 1 == entries + count || entry->side == entry[1].side ||
            compare_ids(entry->edge, entry[1].edge))
            entries[rest++] = *entry;
        else if (!add_row(diff, entry++, DIFF_SIDES, count > DIFF_SIDES, limits))
            return false;
    }
    return !rest || add_row(diff, entries, rest, rest < count, limits);
}

struct diff *diff_create(const struct diff_topology *old, const struct diff_topology *new,
                         const struct diff_thresholds *thresholds)
{
    size_t count = old->edge_count + new->edge_count;
    struct diff *diff = malloc(sizeof *diff);
    struct diff_row *rows = calloc(count + 1, sizeof *rows);
    struct diff_entry *entries = calloc(count + 1, sizeof *entries);
    bool by_service = old->knows_services && new->knows_services;
    bool whole = true;

    if (!diff || !rows || !entries) {
        free(diff);
        free(rows);
        free(entries);
        return NULL;
    }
    *diff = (struct diff){.seconds = {old->seconds, new->seconds}, .rows = rows};
    for (size_t index = 0; index < count; index++)
        entries[index] = index < old->edge_count ? (struct diff_entry){&old->edges[index], DIFF_OLD}
                                                 : (struct diff_entry){&new->edges[index - old->edge_count], DIFF_NEW};
    qsort_r(entries, count, sizeof *entries, compare_entries, &by_service);
    for (size_t first = 0, end = 1; whole && first < count; first = end++) {
        while (end < count && !compare_names(entries[first].edge, entries[end].edge, by_service))
            end++;
        whole = compare_same_named(diff, entries + first, end - first, thresholds);
    }
    free(entries);
    if (whole)
        return diff;
    diff_destroy(diff);
    return NULL;
}

void diff_destroy(struct diff *diff)
{
    if (!diff)
        return;
    for (size_t index = 0; index < diff->row_count; index++) {
        for (size_t kind = 0; kind < DIFF_PART_KINDS; kind++)
            free(diff->rows[index].parts[kind].items);
        free(diff->rows[index].calls_out);
    }
    free(diff->rows);
    free(diff);
}
