#include "cli/commands/top.h"

#include "base/clock.h"
#include "base/log.h"
#include "flow/flow.h"
#include "graph/graph.h"
#include "sample/sampler.h"
#include "tui/sample_cache.h"
#include "tui/screen.h"
#include "tui/timeline.h"

/* The screen first opens after this long, so a short file shows only when complete, and a bad one just fails. */
#define FILE_REFRESH_NS SECOND_NS

struct top {
    bool live;
    const struct filter_settings *filter;
    struct rules *rules;
    struct screen *screen;
    struct sample_cache *cache;
    struct sampler *sampler;
    const struct call *offered; /* while the sampler has it */
    struct timeline timeline;
    struct watch watch;
    bool begun; /* the timeline knows its start */
    bool fresh; /* a step has ended since the screen last got data */
    bool shown; /* the screen was started */
    bool failed;
    uint64_t refreshed_ns; /* monotonic */
    struct error *error;
};

static bool is_wanted(void *listener, const struct call_site *site, const struct call *call)
{
    struct top *top = listener;

    return filter_may_take(top->filter, site, call) && sample_cache_want(top->cache, site->edge_id, call);
}

static void keep_sample(void *listener, const struct sample *sample)
{
    struct top *top = listener;

    sample_cache_add(top->cache, top->offered, sample);
}

static void offer_call(void *listener, const struct call_site *site, const struct call *call)
{
    struct top *top = listener;

    top->offered = call;
    sampler_offer(top->sampler, site, call);
}

static void begin(struct top *top)
{
    if (!top->begun)
        timeline_init(&top->timeline, top->live, top->watch.source->start_ns, &top->watch.counters);
    top->begun = true;
}

static void end_step(struct top *top, uint64_t now_ns)
{
    uint64_t start_ns = top->timeline.end_ns;
    uint64_t end_ns = MAX(MIN(now_ns, timeline_due_ns(&top->timeline)), start_ns);
    struct snapshot *step = graph_snapshot(top->watch.graph, top->watch.source->backend, start_ns, end_ns);

    if (step && !filter_narrow_snapshot(&top->filter->services, step)) {
        snapshot_destroy(step);
        step = NULL;
    }
    timeline_add(&top->timeline, step, now_ns);
    graph_reset(top->watch.graph);
    top->fresh = true;
}

static void advance(void *listener, uint64_t now_ns)
{
    struct top *top = listener;

    begin(top);
    if (now_ns >= timeline_due_ns(&top->timeline)) {
        flow_settle_known(top->watch.flow, timeline_due_ns(&top->timeline));
        end_step(top, now_ns);
    }
    flow_set_alarm(top->watch.flow, timeline_due_ns(&top->timeline));
}

/* Hands the screen new data, and starts it the first time. */
static bool show(struct top *top, bool complete)
{
    struct view_data *data = sample_cache_share(top->cache);

    if (!data)
        return error_set(top->error, "out of memory");
    timeline_share(&top->timeline, data);
    data->backend = top->watch.source->backend;
    data->live = top->live;
    data->complete = complete;
    data->counters = top->watch.counters;
    screen_show(top->screen, data);
    top->fresh = false;
    if (top->shown)
        return true;
    if (top->live || complete)
        watch_announce(&top->watch, "");
    else
        log_line("capturing from %s", top->watch.settings->backend.source.files.paths[0]);
    top->shown = true;
    return screen_start(top->screen, top->error);
}

static bool end_turn(void *listener)
{
    struct top *top = listener;
    bool due = top->fresh;

    if (!top->live) {
        uint64_t now_ns = clock_read_ns(CLOCK_MONOTONIC);
        due = now_ns - top->refreshed_ns >= FILE_REFRESH_NS;
        top->refreshed_ns = due ? now_ns : top->refreshed_ns;
    }
    top->failed = due && !show(top, false);
    return !top->failed && !screen_has_ended(top->screen);
}

static bool start(struct top *top, const struct top_settings *settings)
{
    top->cache = sample_cache_create(&(struct sample_cache_options){
        .counters = &top->watch.counters,
        .thinned = !rule_settings_given(&settings->rules),
        .rate_limited = top->live,
    });
    top->sampler = sampler_create(&(struct sampler_options){
        .rules = top->rules,
        .counters = &top->watch.counters,
        .redact = !settings->watch.no_redact,
        .metadata_only = settings->watch.metadata_only,
        .is_wanted = is_wanted,
        .on_sample = keep_sample,
        .listener = top,
    });
    if (!top->cache || !top->sampler)
        return error_set(top->error, "out of memory");
    struct watch_hooks hooks = {
        .listener = top,
        .on_call = offer_call,
        .messages = sampler_message_limits(top->sampler),
        .on_alarm = advance,
        .on_turn = end_turn,
        .wake = {.fd = screen_descriptor(top->screen), .events = POLLIN},
        .uses_terminal = true,
        .announces = true,
    };
    if (!watch_open(&top->watch, &settings->watch, &hooks, top->error))
        return false;
    flow_set_alarm(top->watch.flow, 0);
    top->refreshed_ns = clock_read_ns(CLOCK_MONOTONIC);
    return !top->live || show(top, false);
}

static bool is_over(const struct top *top, int wait_ms)
{
    struct pollfd waits[] = {
        {.fd = top->watch.stop.descriptor, .events = POLLIN},
        {.fd = screen_descriptor(top->screen), .events = POLLIN},
    };

    return poll(waits, ARRAY_LENGTH(waits), wait_ms) > 0;
}

static bool watch(struct top *top)
{
    if (!watch_run(&top->watch, top->error) || top->failed)
        return false;
    if (top->live || is_over(top, 0))
        return true;
    begin(top);
    flow_settle(top->watch.flow);
    end_step(top, top->watch.source->now_ns);
    if (!show(top, true))
        return false;
    while (!is_over(top, -1))
        continue;
    return true;
}

static enum exit_status run_top(void *argument, const struct operands *operands, struct error *error)
{
    const struct top_settings *settings = argument;
    struct top top = {.live = !settings->watch.backend.source.files.count, .filter = &settings->filter, .error = error};

    if (remote_is_wanted(&settings->remote))
        return top_daemon(settings, operands, error);
    enum exit_status status = rule_settings_load(&settings->rules, &top.rules, error);
    if (status == STATUS_DONE)
        status = backend_verify(&settings->watch.backend, error);
    if (status == STATUS_DONE) {
        top.screen = watch_prepare(&settings->watch, NULL, error) ? screen_create(error) : NULL;
        bool done = top.screen && start(&top, settings) && watch(&top);
        done = top.screen && screen_stop(top.screen, error) && done;
        status = done ? STATUS_DONE : STATUS_FAILED;
    }
    if (status == STATUS_DONE)
        watch_log_losses(&top.watch);
    watch_close(&top.watch);
    screen_destroy(top.screen);
    timeline_destroy(&top.timeline);
    sampler_destroy(top.sampler);
    sample_cache_destroy(top.cache);
    rules_destroy(top.rules);
    return status;
}

static const struct flag_group TOP_GROUPS[] = {
    {"Which calls to sample (with none of these, failing calls and a few others)", RULE_FLAGS,
     offsetof(struct top_settings, rules)},
    {"Which edges to show", SERVICE_FILTER_FLAGS, offsetof(struct top_settings, filter)},
    REMOTE_FLAG_GROUPS(offsetof(struct top_settings, remote)),
    {"Traces", TRACES_FLAGS, offsetof(struct top_settings, watch)},
    WATCH_FLAG_GROUPS(offsetof(struct top_settings, watch)),
    {0},
};

static const struct example TOP_EXAMPLES[] = {
    {"sudo talkmap top", "Every edge on this machine, failing ones first"},
    {"sudo talkmap top --port 8080 --min-duration 200ms", "One service, with samples of its slow calls"},
    {"talkmap top -r capture.pcap", "Browse a capture file"},
    {"sudo talkmap top --daemon localhost", "Follow the daemon, and attach nothing"},
    {0},
};

const struct command TOP_COMMAND = {
    .name = "top",
    .summary = "Show live edges in the terminal",
    .description = "Shows the edges of the last 30 seconds, failing ones first. Enter goes from an edge to its\n"
                   "endpoints, and on to a sample's bodies, with secrets redacted. ? lists the keys and q quits.\n"
                   "It needs a terminal: for a pipe or a file, use map.\n",
    .groups = TOP_GROUPS,
    .examples = TOP_EXAMPLES,
    .settings_size = sizeof(struct top_settings),
    .run = run_top,
};
