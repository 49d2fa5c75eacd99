#include <stdlib.h>

#include "base/macros.h"
#include "base/text.h"
#include "base/thread.h"
#include "policy/requests.h"
#include "policy/set.h"
#include "policy/window.h"
#include "proc/procfs/stat.h"

static size_t list_roster(void *roster, const struct roster_query *query, struct roster_process *processes, size_t size)
{
    return roster_list(roster, query, processes, size);
}

static uint64_t read_resident(void *roster, uint32_t pid)
{
    (void)roster;
    return process_resident_bytes(pid);
}

static double read_load(void *roster)
{
    (void)roster;
    return machine_stat_read().load;
}

struct policies *policies_create(const struct policies_options *options, struct error *error)
{
    struct policies *policies = calloc(1, sizeof *policies);

    if (policies) {
        policies->options = *options;
        if (options->reader)
            policies->reader = *options->reader;
        else if (options->roster)
            policies->reader = (struct policy_reader){list_roster, read_load, options->roster, read_resident};
        pthread_mutex_init(&policies->lock, NULL);
        sem_init(&policies->work, 0, 0);
        if ((policies->requests = requests_create()) && table_init(&policies->windows))
            return policies;
    }
    policies_destroy(policies);
    return error_null(error, "out of memory");
}

void policies_destroy(struct policies *policies)
{
    if (!policies)
        return;
    policies_stop(policies);
    for (struct window *window = window_next(&policies->windows, NULL), *next; window; window = next) {
        next = window_next(&policies->windows, window);
        window_remove(&policies->windows, window);
    }
    table_destroy(&policies->windows);
    for (size_t index = 0; index < policies->entry_count; index++)
        policy_entry_destroy(&policies->entries[index]);
    requests_destroy(policies->requests);
    sem_destroy(&policies->work);
    pthread_mutex_destroy(&policies->lock);
    free(policies);
}

/* Where the service's policy is or would go. */
static size_t place_of(const struct policies *policies, const char *service)
{
    size_t place = 0;

    while (place < policies->entry_count && strcmp(policies->entries[place].policy->service, service) < 0)
        place++;
    return place;
}

struct policy_entry *policies_find(struct policies *policies, const char *service)
{
    size_t place = place_of(policies, service);
    bool found = place < policies->entry_count && !strcmp(policies->entries[place].policy->service, service);

    return found ? &policies->entries[place] : NULL;
}

size_t policies_list_processes(struct policies *policies, const struct policy *policy, bool thorough)
{
    bool any = policy_is_for_any(policy);
    const struct roster_query query = {
        .name = any ? NULL : policy->service, .on_map = any, .thorough = thorough && !any};

    if (!policies->reader.list)
        return 0;
    return policies->reader.list(policies->reader.context, &query, policies->processes, POLICIES_MAX_PROCESSES);
}

bool policies_save(struct policies *policies, const struct policy_entry *entry)
{
    if (!policies->options.save)
        return true;
    char *record = policy_entry_to_record(entry);
    bool saved = record && policies->options.save(policies->options.context, entry->policy->service, record);
    free(record);
    return saved;
}

/* Hands the policies to the capture thread. If memory runs out it keeps its old list, whose sums are ignored for a
 * policy that has changed. */
static void publish(struct policies *policies)
{
    struct request_watch watches[POLICIES_MAX_COUNT];
    size_t count = policies->reader.list ? policies->entry_count : 0;

    for (size_t index = 0; index < count; index++)
        watches[index] = (struct request_watch){policies->entries[index].policy, policies->entries[index].serial};
    policies->unmeasured += !requests_watch(policies->requests, watches, count);
}

/* Takes over what `entry` holds. It replaces the service's entry, if there is one, without freeing anything. */
static void install(struct policies *policies, const struct policy_entry *entry)
{
    size_t place = place_of(policies, entry->policy->service);
    struct policy_entry *slot = &policies->entries[place];

    if (!policies_find(policies, entry->policy->service))
        memmove(slot + 1, slot, (policies->entry_count++ - place) * sizeof *slot);
    *slot = *entry;
    slot->serial = ++policies->last_serial;
    publish(policies);
}

static enum answer remove_policy(struct policies *policies, struct policy_entry *entry, struct error *error)
{
    size_t place = place_of(policies, entry->policy->service);

    if (policies->options.save && !policies->options.save(policies->options.context, entry->policy->service, NULL) &&
        entry->source != POLICY_FROM_FILE)
        return error_answer(ANSWER_FAILED, error, "the policy could not be deleted from the store");
    policy_entry_destroy(entry);
    policies->entry_count--;
    memmove(entry, entry + 1, (policies->entry_count - place) * sizeof *entry);
    publish(policies);
    return ANSWER_DONE;
}

static bool has_room(const struct policies *policies, struct error *error)
{
    return policies->entry_count < POLICIES_MAX_COUNT ||
           error_set(error, "there are %d policies already, which is the limit; delete one", POLICIES_MAX_COUNT);
}

/* Takes no lock: the caller holds the store's, which saving a policy takes after ours. */
bool policies_restore(struct policies *policies, struct slice record, struct error *error)
{
    struct policy_entry entry = {0};
    bool restored = policy_entry_from_record(&entry, record, error) && has_room(policies, error) &&
                    (!policies_find(policies, entry.policy->service) || error_set(error, "a policy is stored twice"));

    entry.leftover = entry.source == POLICY_FROM_FILE;
    if (restored)
        install(policies, &entry);
    else
        policy_entry_destroy(&entry);
    return restored;
}

static void *evaluate_each_second(void *argument)
{
    struct policies *policies = argument;

    while (!policies->stopping) {
        if (!sem_wait(&policies->work) && !policies->stopping)
            policies_evaluate(policies);
    }
    return NULL;
}

bool policies_start(struct policies *policies, struct error *error)
{
    pthread_mutex_lock(&policies->lock);
    for (size_t index = policies->entry_count; index--;) {
        if (policies->entries[index].leftover)
            remove_policy(policies, &policies->entries[index], error);
    }
    pthread_mutex_unlock(&policies->lock);
    if (!policies->reader.list)
        return true;
    policies->has_thread = thread_start(&policies->thread, "policies'", evaluate_each_second, policies, error);
    return policies->has_thread;
}

void policies_stop(struct policies *policies)
{
    if (!policies || !policies->has_thread)
        return;
    policies->stopping = true;
    sem_post(&policies->work);
    pthread_join(policies->thread, NULL);
    policies->has_thread = false;
}

static void write_entry(struct policies *policies, const struct policy_entry *entry, bool thorough,
                        struct json_writer *writer)
{
    size_t count = policies_list_processes(policies, entry->policy, thorough);

    policy_entry_write(entry,
                       &(struct policy_entry_view){.processes = policies->processes,
                                                   .count = MIN(count, POLICIES_MAX_PROCESSES),
                                                   .live = policies->reader.list != NULL,
                                                   .now_ns = policies->second * SECOND_NS},
                       writer);
}

/* What the service's entry would become. It borrows from `old`, which may be NULL. */
static struct policy_entry updated_entry(const struct policy_entry *old, struct policy *policy,
                                         enum policy_source source)
{
    struct policy_entry next = old ? *old : (struct policy_entry){0};

    next.policy = policy;
    next.source = source;
    next.leftover = false;
    next.reading_count = 0;
    return next;
}

static enum answer put_entry(struct policies *policies, struct policy *policy, enum policy_source source,
                             struct error *error)
{
    struct policy_entry *old = policies_find(policies, policy->service);
    const struct policy_entry next = updated_entry(old, policy, source);

    if (!old && !has_room(policies, error))
        return ANSWER_CONFLICT;
    /* A policy from a file is read again at the next start, so it applies even if a full disk keeps it from being
     * stored. */
    if (!policies_save(policies, &next) && source != POLICY_FROM_FILE)
        return error_answer(ANSWER_FAILED, error, "the policy could not be stored");
    struct policy *replaced = old ? old->policy : NULL;
    policy_hold(policy);
    install(policies, &next);
    policy_release(replaced);
    return ANSWER_DONE;
}

enum answer policies_put(struct policies *policies, struct policy *policy, enum policy_source source,
                         struct json_writer *writer, struct error *error)
{
    pthread_mutex_lock(&policies->lock);
    enum answer result = put_entry(policies, policy, source, error);
    if (result == ANSWER_DONE && writer)
        write_entry(policies, policies_find(policies, policy->service), true, writer);
    pthread_mutex_unlock(&policies->lock);
    policy_release(policy);
    return result;
}

enum answer policies_try(struct policies *policies, struct policy *policy, struct json_writer *writer,
                         struct error *error)
{
    pthread_mutex_lock(&policies->lock);
    const struct policy_entry *old = policies_find(policies, policy->service);
    const struct policy_entry next = updated_entry(old, policy, POLICY_FROM_API);
    bool fits = old || has_room(policies, error);
    if (fits && writer)
        write_entry(policies, &next, false, writer);
    pthread_mutex_unlock(&policies->lock);
    policy_release(policy);
    return fits ? ANSWER_DONE : ANSWER_CONFLICT;
}

static enum answer refuse_unknown(const char *service, struct error *error)
{
    char shown[POLICY_SERVICE_SIZE];

    return error_answer(ANSWER_UNKNOWN, error, "the service '%s' has no policy",
                        text_printable(slice_of(service), shown, sizeof shown));
}

enum answer policies_delete(struct policies *policies, const char *service, struct error *error)
{
    pthread_mutex_lock(&policies->lock);
    struct policy_entry *entry = policies_find(policies, service);
    enum answer result = entry ? remove_policy(policies, entry, error) : refuse_unknown(service, error);
    pthread_mutex_unlock(&policies->lock);
    return result;
}

bool policies_source(struct policies *policies, const char *service, enum policy_source *source)
{
    pthread_mutex_lock(&policies->lock);
    const struct policy_entry *entry = policies_find(policies, service);
    if (entry)
        *source = entry->source;
    pthread_mutex_unlock(&policies->lock);
    return entry != NULL;
}

enum answer policies_write_one(struct policies *policies, const char *service, struct json_writer *writer,
                               struct error *error)
{
    pthread_mutex_lock(&policies->lock);
    const struct policy_entry *entry = policies_find(policies, service);
    if (entry)
        write_entry(policies, entry, false, writer);
    pthread_mutex_unlock(&policies->lock);
    return entry ? ANSWER_DONE : refuse_unknown(service, error);
}

void policies_write_all(struct policies *policies, struct json_writer *writer)
{
    json_write_open(writer, NULL, '{');
    json_write_open(writer, "policies", '[');
    pthread_mutex_lock(&policies->lock);
    for (size_t index = 0; index < policies->entry_count; index++)
        write_entry(policies, &policies->entries[index], false, writer);
    pthread_mutex_unlock(&policies->lock);
    json_write_close(writer, ']');
    json_write_close(writer, '}');
}

struct policies_totals policies_totals(struct policies *policies)
{
    return (struct policies_totals){
        .count = policies->entry_count, .fired = policies->fired, .skipped = policies->skipped};
}

void policies_offer(struct policies *policies, const struct call_site *site, const struct call *call)
{
    if (policies)
        requests_offer(policies->requests, site, call);
}

void policies_add_step(struct policies *policies, const struct snapshot *step, struct counters *counters)
{
    uint64_t second = step->end_ns / SECOND_NS;

    /* A step also ends wherever a task begins or ends. */
    if (!policies || second == policies->second)
        return;
    uint64_t unmeasured = requests_end_second(policies->requests, second, counters);
    unmeasured += atomic_exchange(&policies->unmeasured, 0);
    if (unmeasured)
        counters_hit_limit(counters, LIMIT_POLICY_MEASUREMENTS, unmeasured);
    policies->second = second;
    if (policies->entry_count)
        sem_post(&policies->work);
}
