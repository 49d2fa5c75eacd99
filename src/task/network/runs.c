#include "task/network/runs.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/macros.h"
#include "talkmap/time.h"

#define PATIENCE_SECONDS 10
/* Parsers and probes keep messages from this long before a start, so that its first call is whole. */
#define LEAD_NS (2 * SECOND_NS)
#define NEVER UINT64_MAX

struct run {
    struct run_order order;
    struct run_status status;
    bool stop_wanted;
    struct sampling *sampling; /* only the capture thread uses it */
};

struct runs {
    struct sampling_context *context;
    int wake;
    atomic_bool has_orders;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct run slots[TASKS_MAX_ACTIVE];
    struct run_step steps[RUNS_MAX_STEPS];
    size_t step_count;
    bool has_news;
    bool closed;
    struct rules *next_rules;
    bool next_rules_failed;

    /* The capture thread's own. */
    struct rules *rules;
    struct sampling *own;
    struct sampling *next_own;
    uint64_t next_own_ns;
    struct sampling *sampling[TASKS_MAX_ACTIVE + 1]; /* all that take calls now */
    size_t sampling_count;
    uint32_t slots_on;
    struct message_limits limits;
    uint64_t due_ns;
};

static struct sampling *sample_own(struct runs *runs, struct rules *rules)
{
    return sampling_create(&(struct sampling_options){.context = runs->context, .rules = rules});
}

static struct sampling *sample_run(struct runs *runs, struct run *run)
{
    return sampling_create(&(struct sampling_options){
        .context = runs->context,
        .rules = run->order.rules,
        .task_id = run->order.id,
        .target = &run->order.target,
        .also_redact = runs->rules,
    });
}

static void announce_change(struct runs *runs)
{
    runs->has_news = true;
    pthread_cond_broadcast(&runs->changed);
}

static void release_run(struct run *run)
{
    sampling_destroy(run->sampling);
    rules_destroy(run->order.rules);
    run->sampling = NULL;
    run->order.rules = NULL;
}

static void end_run(struct runs *runs, struct run *run, uint64_t now_ns)
{
    release_run(run);
    run->status.phase = RUN_OVER;
    run->status.ended_ns = now_ns;
    announce_change(runs);
}

static bool is_active(const struct run *run)
{
    return run->status.phase == RUN_WAITING || run->status.phase == RUN_ON;
}

/* An order that has not been reviewed yet has no start. */
static uint64_t run_due(const struct run *run)
{
    uint64_t end_ns = run->order.end_ns ? run->order.end_ns : NEVER;

    if (!is_active(run) || !run->order.start_ns)
        return NEVER;
    if (run->status.phase == RUN_ON)
        return end_ns;
    return MIN(end_ns, run->sampling ? run->order.start_ns : time_between(LEAD_NS, run->order.start_ns));
}

/* Derives all that the capture thread reads without the lock. */
static void take_stock(struct runs *runs)
{
    runs->limits = (struct message_limits){0};
    runs->due_ns = runs->next_own ? runs->next_own_ns : NEVER;
    runs->sampling_count = runs->slots_on = 0;
    sampling_raise_limits(runs->own, &runs->limits);
    sampling_raise_limits(runs->next_own, &runs->limits);
    if (runs->own)
        runs->sampling[runs->sampling_count++] = runs->own;
    for (size_t slot = 0; slot < TASKS_MAX_ACTIVE; slot++) {
        const struct run *run = &runs->slots[slot];
        sampling_raise_limits(run->sampling, &runs->limits);
        runs->due_ns = MIN(runs->due_ns, run_due(run));
        if (run->status.phase == RUN_ON) {
            runs->sampling[runs->sampling_count++] = run->sampling;
            runs->slots_on |= 1U << slot;
        }
    }
}

struct runs *runs_create(struct sampling_context *context, struct rules *rules, struct error *error)
{
    struct runs *runs = calloc(1, sizeof *runs);

    if (!runs) {
        rules_destroy(rules);
        error_set(error, "out of memory");
        return NULL;
    }
    pthread_mutex_init(&runs->lock, NULL);
    pthread_cond_init(&runs->changed, NULL);
    runs->context = context;
    runs->rules = rules;
    runs->own = rules ? sample_own(runs, rules) : NULL;
    runs->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    take_stock(runs);
    if (runs->wake >= 0 && (runs->own || !rules))
        return runs;
    error_set(error, "cannot prepare for tasks: %m");
    runs_destroy(runs);
    return NULL;
}

void runs_destroy(struct runs *runs)
{
    if (!runs)
        return;
    for (size_t slot = 0; slot < TASKS_MAX_ACTIVE; slot++)
        release_run(&runs->slots[slot]);
    for (size_t index = 0; index < runs->step_count; index++)
        snapshot_destroy(runs->steps[index].snapshot);
    sampling_destroy(runs->own);
    sampling_destroy(runs->next_own);
    rules_destroy(runs->rules);
    rules_destroy(runs->next_rules);
    if (runs->wake >= 0)
        close(runs->wake);
    pthread_cond_destroy(&runs->changed);
    pthread_mutex_destroy(&runs->lock);
    free(runs);
}

static void wake_capture(struct runs *runs)
{
    atomic_store(&runs->has_orders, true);
    eventfd_write(runs->wake, 1);
}

void runs_place(struct runs *runs, size_t slot, const struct run_order *order)
{
    pthread_mutex_lock(&runs->lock);
    runs->slots[slot] = (struct run){.order = *order, .status.phase = RUN_WAITING};
    wake_capture(runs);
    pthread_mutex_unlock(&runs->lock);
}

void runs_stop(struct runs *runs, size_t slot)
{
    pthread_mutex_lock(&runs->lock);
    runs->slots[slot].stop_wanted = true;
    wake_capture(runs);
    pthread_mutex_unlock(&runs->lock);
}

static bool has_reached(const struct run *run, const char *id, enum run_phase phase)
{
    return strcmp(run->order.id, id) != 0 || run->status.phase == RUN_FREE || run->status.phase >= phase;
}

bool runs_await(struct runs *runs, size_t slot, const char *id, enum run_phase phase)
{
    struct timespec deadline;

    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += PATIENCE_SECONDS;
    pthread_mutex_lock(&runs->lock);
    while (!has_reached(&runs->slots[slot], id, phase) && !runs->closed &&
           !pthread_cond_clockwait(&runs->changed, &runs->lock, CLOCK_MONOTONIC, &deadline))
        continue;
    bool reached = has_reached(&runs->slots[slot], id, phase);
    pthread_mutex_unlock(&runs->lock);
    return reached;
}

bool runs_await_news(struct runs *runs)
{
    pthread_mutex_lock(&runs->lock);
    while (!runs->has_news && !runs->closed)
        pthread_cond_wait(&runs->changed, &runs->lock);
    bool open = !runs->closed;
    pthread_mutex_unlock(&runs->lock);
    return open;
}

void runs_collect(struct runs *runs, struct run_report *report)
{
    pthread_mutex_lock(&runs->lock);
    for (size_t slot = 0; slot < TASKS_MAX_ACTIVE; slot++) {
        report->runs[slot] = runs->slots[slot].status;
        if (report->runs[slot].phase == RUN_OVER)
            runs->slots[slot].status.phase = RUN_FREE;
    }
    memcpy(report->steps, runs->steps, sizeof runs->steps);
    report->step_count = runs->step_count;
    runs->step_count = 0;
    runs->has_news = false;
    pthread_mutex_unlock(&runs->lock);
}

bool runs_replace_rules(struct runs *runs, struct rules *rules, struct error *error)
{
    bool replaced = false;

    pthread_mutex_lock(&runs->lock);
    if (runs->closed) {
        rules_destroy(rules);
    } else {
        runs->next_rules = rules;
        runs->next_rules_failed = false;
        wake_capture(runs);
        while (runs->next_rules && !runs->closed)
            pthread_cond_wait(&runs->changed, &runs->lock);
        replaced = !runs->next_rules && !runs->next_rules_failed;
    }
    if (!replaced)
        error_set(error, runs->closed ? "capture is over" : "out of memory");
    pthread_mutex_unlock(&runs->lock);
    return replaced;
}

int runs_descriptor(const struct runs *runs)
{
    return runs->wake;
}

bool runs_have_orders(const struct runs *runs)
{
    return atomic_load_explicit(&runs->has_orders, memory_order_relaxed);
}

static void prepare_run(struct runs *runs, struct run *run, uint64_t now_ns)
{
    if (run->status.phase != RUN_WAITING || run->sampling || run->order.start_ns > now_ns + LEAD_NS)
        return;
    run->sampling = sample_run(runs, run);
    run->status.out_of_memory = !run->sampling;
    if (!run->sampling)
        end_run(runs, run, now_ns);
}

static void review_rules(struct runs *runs, uint64_t present_ns)
{
    if (!runs->next_rules || runs->next_own)
        return;
    runs->next_own = sample_own(runs, runs->next_rules);
    runs->next_own_ns = present_ns;
    if (runs->next_own)
        return;
    rules_destroy(runs->next_rules);
    runs->next_rules = NULL;
    runs->next_rules_failed = true;
    announce_change(runs);
}

void runs_review(struct runs *runs, uint64_t present_ns)
{
    eventfd_t count = 0;

    pthread_mutex_lock(&runs->lock);
    atomic_store(&runs->has_orders, false);
    eventfd_read(runs->wake, &count);
    review_rules(runs, present_ns);
    for (struct run *run = runs->slots; run < runs->slots + TASKS_MAX_ACTIVE; run++) {
        if (!is_active(run))
            continue;
        if (!run->order.start_ns)
            run->order.start_ns = present_ns;
        if (run->stop_wanted && (!run->order.end_ns || present_ns < run->order.end_ns))
            run->order.end_ns = present_ns;
        prepare_run(runs, run, present_ns);
    }
    take_stock(runs);
    pthread_mutex_unlock(&runs->lock);
}

struct message_limits runs_message_limits(const struct runs *runs)
{
    return runs->limits;
}

uint64_t runs_due(const struct runs *runs)
{
    return runs->due_ns;
}

static void switch_rules(struct runs *runs)
{
    sampling_destroy(runs->own);
    rules_destroy(runs->rules);
    runs->own = runs->next_own;
    runs->rules = runs->next_rules;
    runs->next_own = NULL;
    runs->next_rules = NULL;
    /* The names that the file adds are redacted in the samples of tasks too. */
    for (struct run *run = runs->slots; run < runs->slots + TASKS_MAX_ACTIVE; run++) {
        struct sampling *renewed = run->sampling ? sample_run(runs, run) : NULL;
        if (renewed) {
            sampling_destroy(run->sampling);
            run->sampling = renewed;
        }
    }
    announce_change(runs);
}

static void switch_run(struct runs *runs, struct run *run, uint64_t now_ns)
{
    if (run->order.end_ns && run->order.end_ns <= now_ns) {
        end_run(runs, run, now_ns);
        return;
    }
    prepare_run(runs, run, now_ns);
    if (run->status.phase != RUN_WAITING || run->order.start_ns > now_ns)
        return;
    if (!run->order.end_ns && run->order.duration_ns)
        run->order.end_ns = now_ns + run->order.duration_ns;
    run->status = (struct run_status){.phase = RUN_ON, .began_ns = now_ns};
    announce_change(runs);
}

void runs_switch(struct runs *runs, uint64_t now_ns)
{
    pthread_mutex_lock(&runs->lock);
    if (runs->next_own && runs->next_own_ns <= now_ns)
        switch_rules(runs);
    for (struct run *run = runs->slots; run < runs->slots + TASKS_MAX_ACTIVE; run++) {
        if (run_due(run) <= now_ns)
            switch_run(runs, run, now_ns);
    }
    take_stock(runs);
    pthread_mutex_unlock(&runs->lock);
}

void runs_offer(struct runs *runs, const struct call_site *site, const struct call *call)
{
    for (size_t index = 0; index < runs->sampling_count; index++)
        sampling_offer(runs->sampling[index], site, call);
}

void runs_add_step(struct runs *runs, struct snapshot *step)
{
    if (runs->slots_on) {
        pthread_mutex_lock(&runs->lock);
        if (runs->step_count < RUNS_MAX_STEPS) {
            runs->steps[runs->step_count++] = (struct run_step){step, runs->slots_on};
            step = NULL;
            announce_change(runs);
        } else {
            counters_hit_limit(runs->context->counters, LIMIT_TASK_QUEUE, 1);
        }
        pthread_mutex_unlock(&runs->lock);
    }
    snapshot_destroy(step);
}

void runs_close(struct runs *runs)
{
    pthread_mutex_lock(&runs->lock);
    runs->closed = true;
    announce_change(runs);
    pthread_mutex_unlock(&runs->lock);
}
