#include "task/network/schedule.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* Parsers and probes keep messages from this long before a start, so that its first call is whole. */
#define LEAD_NS (2 * SECOND_NS)
#define NEVER UINT64_MAX
#define OWN_RULES 0 /* their index in the saver; the slots follow */

_Static_assert(SCHEDULE_SLOTS < SAMPLER_MAX_SETS, "each slot needs a set of rules");

struct schedule_slot {
    struct schedule_entry entry;
    struct slot_status status;
    bool stop_wanted;
    bool keeps_messages; /* its start is near, or past */
};

struct schedule {
    int wake;
    atomic_bool has_requests;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct schedule_slot slots[SCHEDULE_SLOTS];
    bool has_changed;
    bool closed;
    struct rules *next_rules;
    bool next_rules_failed;

    /* The capture thread's own. */
    struct saver *saver;
    struct rules *rules;
    uint64_t next_rules_ns; /* NEVER until it has seen `next_rules` */
    struct task_scope running[SCHEDULE_SLOTS];
    size_t running_count;
    struct message_limits limits;
    bool keeps_traces;
    bool needs_links;
    uint64_t due_ns;
};

static void announce_change(struct schedule *schedule)
{
    schedule->has_changed = true;
    pthread_cond_broadcast(&schedule->changed);
}

static bool is_active(const struct schedule_slot *slot)
{
    return slot->status.state == SLOT_WAITING || slot->status.state == SLOT_RUNNING;
}

/* One that is to begin at once has no start until the capture thread has taken the request. */
static uint64_t slot_due(const struct schedule_slot *slot)
{
    uint64_t end_ns = slot->entry.end_ns ? slot->entry.end_ns : NEVER;

    if (!is_active(slot) || !slot->entry.start_ns)
        return NEVER;
    if (slot->status.state == SLOT_RUNNING)
        return end_ns;
    return MIN(end_ns, slot->keeps_messages ? slot->entry.start_ns : time_between(LEAD_NS, slot->entry.start_ns));
}

/* Works out all that the capture thread reads without the lock. */
static void plan(struct schedule *schedule, uint64_t now_ns)
{
    schedule->limits = (struct message_limits){0};
    schedule->due_ns = schedule->next_rules_ns;
    schedule->running_count = 0;
    schedule->needs_links = schedule->keeps_traces;
    sampler_raise_limits(&schedule->limits, schedule->rules);
    sampler_raise_limits(&schedule->limits, schedule->next_rules);
    for (struct schedule_slot *slot = schedule->slots; slot < schedule->slots + SCHEDULE_SLOTS; slot++) {
        if (!is_active(slot))
            continue;
        slot->keeps_messages |= slot->entry.start_ns <= now_ns + LEAD_NS;
        if (slot->keeps_messages)
            sampler_raise_limits(&schedule->limits, slot->entry.rules);
        schedule->due_ns = MIN(schedule->due_ns, slot_due(slot));
        schedule->needs_links |= slot->entry.hunt != NULL;
        if (slot->status.state == SLOT_RUNNING && !slot->entry.hunt)
            schedule->running[schedule->running_count++] = slot->entry.scope;
    }
}

struct schedule *schedule_create(const struct saver_options *options, struct rules *rules, struct error *error)
{
    struct schedule *schedule = calloc(1, sizeof *schedule);

    if (!schedule) {
        rules_destroy(rules);
        return error_null(error, "out of memory");
    }
    pthread_mutex_init(&schedule->lock, NULL);
    pthread_cond_init(&schedule->changed, NULL);
    schedule->rules = rules;
    schedule->keeps_traces = options->keeps_traces;
    schedule->next_rules_ns = NEVER;
    schedule->saver = saver_create(options);
    schedule->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    plan(schedule, 0);
    if (schedule->wake >= 0 && schedule->saver && saver_put_rules(schedule->saver, OWN_RULES, rules, NULL))
        return schedule;
    error_set(error, "cannot prepare for tasks: %m");
    schedule_destroy(schedule);
    return NULL;
}

void schedule_destroy(struct schedule *schedule)
{
    if (!schedule)
        return;
    saver_destroy(schedule->saver);
    for (size_t index = 0; index < SCHEDULE_SLOTS; index++) {
        rules_destroy(schedule->slots[index].entry.rules);
        hunt_destroy(schedule->slots[index].entry.hunt);
    }
    rules_destroy(schedule->rules);
    rules_destroy(schedule->next_rules);
    if (schedule->wake >= 0)
        close(schedule->wake);
    pthread_cond_destroy(&schedule->changed);
    pthread_mutex_destroy(&schedule->lock);
    free(schedule);
}

static void wake_capture(struct schedule *schedule)
{
    atomic_store(&schedule->has_requests, true);
    eventfd_write(schedule->wake, 1);
}

struct schedule_slot *schedule_add(struct schedule *schedule, const struct schedule_entry *entry)
{
    struct schedule_slot *slot = schedule->slots;

    pthread_mutex_lock(&schedule->lock);
    while (slot->status.state != SLOT_FREE)
        slot++;
    *slot =
        (struct schedule_slot){.entry = *entry, .status = {.state = SLOT_WAITING, .was_scheduled = entry->start_ns}};
    wake_capture(schedule);
    pthread_mutex_unlock(&schedule->lock);
    return slot;
}

void schedule_stop(struct schedule *schedule, struct schedule_slot *slot)
{
    pthread_mutex_lock(&schedule->lock);
    slot->stop_wanted = true;
    wake_capture(schedule);
    pthread_mutex_unlock(&schedule->lock);
}

struct slot_status schedule_read(struct schedule *schedule, const struct schedule_slot *slot)
{
    pthread_mutex_lock(&schedule->lock);
    struct slot_status status = slot->status;
    pthread_mutex_unlock(&schedule->lock);
    return status;
}

bool schedule_await(struct schedule *schedule, const struct schedule_slot *slot, enum slot_state state)
{
    pthread_mutex_lock(&schedule->lock);
    while (slot->status.state < state && !schedule->closed)
        pthread_cond_wait(&schedule->changed, &schedule->lock);
    bool reached = slot->status.state >= state;
    pthread_mutex_unlock(&schedule->lock);
    return reached;
}

void schedule_release(struct schedule *schedule, struct schedule_slot *slot)
{
    pthread_mutex_lock(&schedule->lock);
    slot->status.state = SLOT_FREE;
    hunt_destroy(slot->entry.hunt);
    slot->entry.hunt = NULL;
    pthread_mutex_unlock(&schedule->lock);
}

bool schedule_await_change(struct schedule *schedule)
{
    pthread_mutex_lock(&schedule->lock);
    while (!schedule->has_changed && !schedule->closed)
        pthread_cond_wait(&schedule->changed, &schedule->lock);
    schedule->has_changed = false;
    bool open = !schedule->closed;
    pthread_mutex_unlock(&schedule->lock);
    return open;
}

bool schedule_replace_rules(struct schedule *schedule, struct rules *rules, struct error *error)
{
    bool replaced = false;

    pthread_mutex_lock(&schedule->lock);
    if (schedule->closed) {
        rules_destroy(rules);
    } else {
        schedule->next_rules = rules;
        wake_capture(schedule);
        while (schedule->next_rules && !schedule->closed)
            pthread_cond_wait(&schedule->changed, &schedule->lock);
        replaced = !schedule->next_rules && !schedule->next_rules_failed;
    }
    if (!replaced)
        error_set(error, schedule->closed ? "capture is over" : "out of memory");
    pthread_mutex_unlock(&schedule->lock);
    return replaced;
}

int schedule_descriptor(const struct schedule *schedule)
{
    return schedule->wake;
}

bool schedule_has_requests(const struct schedule *schedule)
{
    return atomic_load_explicit(&schedule->has_requests, memory_order_relaxed);
}

void schedule_take_requests(struct schedule *schedule, uint64_t present_ns)
{
    eventfd_t count = 0;

    pthread_mutex_lock(&schedule->lock);
    atomic_store(&schedule->has_requests, false);
    eventfd_read(schedule->wake, &count);
    if (schedule->next_rules && schedule->next_rules_ns == NEVER)
        schedule->next_rules_ns = present_ns;
    for (struct schedule_slot *slot = schedule->slots; slot < schedule->slots + SCHEDULE_SLOTS; slot++) {
        if (!is_active(slot))
            continue;
        if (!slot->entry.start_ns)
            slot->entry.start_ns = present_ns;
        if (slot->stop_wanted && (!slot->entry.end_ns || present_ns < slot->entry.end_ns))
            slot->entry.end_ns = present_ns;
    }
    plan(schedule, present_ns);
    pthread_mutex_unlock(&schedule->lock);
}

struct message_limits schedule_message_limits(const struct schedule *schedule)
{
    return schedule->limits;
}

bool schedule_needs_links(const struct schedule *schedule)
{
    return schedule->needs_links;
}

uint64_t schedule_due(const struct schedule *schedule)
{
    return schedule->due_ns;
}

static void switch_rules(struct schedule *schedule)
{
    schedule->next_rules_failed = !saver_put_rules(schedule->saver, OWN_RULES, schedule->next_rules, NULL);
    if (schedule->next_rules_failed) {
        rules_destroy(schedule->next_rules);
    } else {
        rules_destroy(schedule->rules);
        schedule->rules = schedule->next_rules;
    }
    schedule->next_rules = NULL;
    schedule->next_rules_ns = NEVER;
    announce_change(schedule);
}

static void advance_slot(struct schedule *schedule, struct schedule_slot *slot, uint64_t now_ns)
{
    struct schedule_entry *entry = &slot->entry;
    size_t index = OWN_RULES + 1 + (size_t)(slot - schedule->slots);
    bool is_over = entry->end_ns && entry->end_ns <= now_ns;

    if (!is_over && entry->start_ns > now_ns)
        return;
    if (!is_over && saver_put_rules(schedule->saver, index, entry->rules,
                                    &(struct saver_user){entry->scope, now_ns, entry->hunt})) {
        if (!entry->end_ns && entry->duration_ns)
            entry->end_ns = now_ns + entry->duration_ns;
        slot->status.state = SLOT_RUNNING;
        slot->status.began_ns = now_ns;
    } else {
        saver_put_rules(schedule->saver, index, NULL, NULL);
        rules_destroy(entry->rules);
        entry->rules = NULL;
        slot->status.state = SLOT_ENDED;
        slot->status.ended_ns = now_ns;
        slot->status.out_of_memory = !is_over;
    }
    announce_change(schedule);
}

void schedule_advance(struct schedule *schedule, uint64_t now_ns)
{
    pthread_mutex_lock(&schedule->lock);
    if (schedule->next_rules_ns <= now_ns)
        switch_rules(schedule);
    for (struct schedule_slot *slot = schedule->slots; slot < schedule->slots + SCHEDULE_SLOTS; slot++) {
        if (slot_due(slot) <= now_ns)
            advance_slot(schedule, slot, now_ns);
    }
    plan(schedule, now_ns);
    pthread_mutex_unlock(&schedule->lock);
}

struct saver *schedule_saver(struct schedule *schedule)
{
    return schedule->saver;
}

const struct task_scope *schedule_running(const struct schedule *schedule, size_t *count)
{
    *count = schedule->running_count;
    return schedule->running;
}

void schedule_close(struct schedule *schedule)
{
    pthread_mutex_lock(&schedule->lock);
    schedule->closed = true;
    announce_change(schedule);
    pthread_mutex_unlock(&schedule->lock);
}
