/* generate_history FOLDER: fills a new data folder with the 30 days up to now of 200 edges, as a daemon would have left
 * them. Every second has the same calls, so each tier's row is summed and packed once. It then times some queries. */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "graph/graph.h"
#include "graph/merge.h"
#include "store/history/history.h"
#include "store/history/watched.h"
#include "store/store.h"

#define SPAN_S (30 * DAY_S)
#define EDGES 200
#define ENDPOINTS 5
#define CALLS_PER_SECOND 10
#define DISTINCT_SECONDS 60 /* coarse rows fill their histograms from this many */

static void add_edge(struct graph *graph, unsigned number, uint64_t *seed)
{
    char names[2][32];
    char endpoint[32];
    struct process ends[2];

    for (unsigned side = 0; side < 2; side++) {
        unsigned service = side ? 20 + number % 10 : number / 10;
        snprintf(names[side], sizeof names[side], "service-%u", service);
        ends[side] = (struct process){.references = 1,
                                      .pid = 100 + service,
                                      .name = names[side],
                                      .user = "app",
                                      .unit = "",
                                      .container = "",
                                      .pod_uid = "",
                                      .service = "",
                                      .home = ""};
    }
    struct conversation conversation = {.client.process = &ends[0],
                                        .server = {.process = &ends[1], .address.port = 8080}};
    struct graph_edge *edge = graph_hold_edge(graph, &conversation);
    for (unsigned index = 0; index < CALLS_PER_SECOND; index++) {
        *seed = *seed * 6364136223846793005 + 1442695040888963407;
        snprintf(endpoint, sizeof endpoint, "GET /things-%u/{id}", index % ENDPOINTS);
        graph_add_call(graph, edge,
                       &(struct call){.protocol = "http1",
                                      .answered = true,
                                      .error = !index,
                                      .end_ns = (200000 + (*seed >> 40) % 200000) << (*seed >> 62),
                                      .status = slice_of(index ? "200" : "503"),
                                      .endpoint = slice_of(endpoint)});
    }
    graph_add_traffic(graph, edge,
                      &(struct traffic){.protocol = "http1", .request_bytes = 4000, .response_bytes = 90000});
    graph_release_edge(graph, edge);
}

static struct snapshot *make_seconds(unsigned count)
{
    struct counters counters = {0};
    struct graph *graph = graph_create(&(struct graph_options){.counters = &counters});
    uint64_t seed = 1;

    for (unsigned index = 0; graph && index < count * EDGES; index++)
        add_edge(graph, index % EDGES, &seed);
    struct snapshot *snapshot = graph ? graph_snapshot(graph, "ebpf", 0, 0) : NULL;
    graph_destroy(graph);
    return snapshot;
}

static struct snapshot *make_row(int64_t seconds)
{
    struct snapshot *part = make_seconds((unsigned)MIN(seconds, DISTINCT_SECONDS));
    struct merge *merge = merge_create();
    bool whole = part && merge;

    for (int64_t added = 0; whole && added < seconds; added += DISTINCT_SECONDS)
        whole = merge_add(merge, part);
    struct snapshot *row = whole ? merge_snapshot(merge) : NULL;
    merge_destroy(merge);
    snapshot_destroy(part);
    return row;
}

static bool fill_tier(struct history *history, size_t index, int64_t now_s, struct error *error)
{
    struct tier *tier = &history->tiers[index];
    struct snapshot *snapshot = make_row(tier->seconds);
    bool written = true;

    if (!snapshot)
        return error_set(error, "out of memory");
    tier->floor_s = tier->keep_s < SPAN_S ? round_down(now_s - tier->keep_s, tier[1].seconds)
                                          : round_up(now_s - SPAN_S, tier->seconds);
    tier->rolled_s = round_down(now_s, tier->seconds);
    for (int64_t start_s = tier->floor_s; written && start_s < tier->rolled_s; start_s += tier->seconds) {
        /* The rows of a tier are equal, and copying the first is much faster than packing each. */
        if (start_s == tier->floor_s)
            history_insert(history, tier, start_s, snapshot);
        else
            database_run(
                history->database,
                "INSERT INTO steps SELECT seconds, ?, figures, snapshot FROM steps WHERE seconds = ? AND start_s = ?",
                "iii", start_s, tier->seconds, tier->floor_s);
        written = database_finish(history->database, error) && database_checkpoint(history->database, 64 * MIB, error);
    }
    snapshot_destroy(snapshot);
    return written;
}

static bool generate(const char *folder, int64_t now_s, struct error *error)
{
    struct database database = {0};
    int lock = folder_open(folder, false, &database, error);
    bool written = lock >= 0;

    if (written) {
        struct history history = history_load(&database);
        if (database_number(&database, 0, "SELECT count(*) FROM steps", ""))
            written = error_set(error, "%s has a history already", folder);
        for (size_t index = 0; written && index < HISTORY_TIERS; index++)
            written = fill_tier(&history, index, now_s, error);
        watched_add(&database, (uint64_t)(now_s - SPAN_S) * SECOND_NS, (uint64_t)now_s * SECOND_NS);
        if (written)
            history_save(&history);
        written = written && database_finish(&database, error);
    }
    database_close(&database);
    if (lock >= 0)
        close(lock);
    return written;
}

static void count_point(void *listener, const struct series_point *point)
{
    *(uint64_t *)listener += point->totals.calls;
}

static double seconds_since(uint64_t start_ns)
{
    return (double)(clock_read_ns(CLOCK_MONOTONIC) - start_ns) / (double)SECOND_NS;
}

static bool time_window(struct store *store, int64_t from_s, int64_t to_s, struct error *error)
{
    uint64_t calls = 0;
    struct series_query query = {.from_ns = (uint64_t)from_s * SECOND_NS,
                                 .to_ns = (uint64_t)to_s * SECOND_NS,
                                 .step_ns = SECOND_NS,
                                 .on_point = count_point,
                                 .listener = &calls};
    struct series_window window;
    uint64_t start_ns = clock_read_ns(CLOCK_MONOTONIC);
    struct snapshot *topology = store_read_topology(store, query.from_ns, query.to_ns, error);
    double topology_seconds = seconds_since(start_ns);

    if (!topology)
        return false;
    query.edge_id = topology->edge_count ? topology->edges[topology->edge_count - 1].id : "";
    bool read = store_read_series(store, &query, &window, error);
    printf("%8.0f s: %zu edges in %.3f s; finest series, of %" PRIu64 " calls, in %.3f s", snapshot_seconds(topology),
           topology->edge_count, topology_seconds, calls, seconds_since(start_ns) - topology_seconds);
    start_ns = clock_read_ns(CLOCK_MONOTONIC);
    query.endpoint = topology->edge_count ? topology->edges[topology->edge_count - 1].endpoints[0].name.data : "";
    query.step_ns = 0;
    read = read && store_read_series(store, &query, &window, error);
    printf("; an endpoint's in %.3f s\n", seconds_since(start_ns));
    snapshot_destroy(topology);
    return read;
}

int main(int argc, char **argv)
{
    static const int64_t spans_s[] = {300, 3600, 21000, DAY_S - 1, 7 * DAY_S - 1, SPAN_S - DAY_S / 2, SPAN_S};
    int64_t now_s = (int64_t)(clock_read_ns(CLOCK_REALTIME) / SECOND_NS);
    struct error error = {"usage: generate_history FOLDER"};
    struct store *store = NULL;

    if (argc == 2 && generate(argv[1], now_s, &error))
        store = store_open(&(struct store_options){.folder = argv[1], .max_disk_bytes = 1024 * MIB}, &error);
    bool done = store != NULL;
    for (size_t index = 0; done && index < ARRAY_LENGTH(spans_s); index++)
        done = time_window(store, now_s - spans_s[index], now_s, &error);
    store_close(store);
    if (!done)
        fprintf(stderr, "%s\n", error.text);
    return !done;
}
