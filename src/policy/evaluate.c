/* Turns each second's measurements into matches, and enough matches into tasks. */
#include <stdlib.h>

#include "base/macros.h"
#include "policy/requests.h"
#include "policy/set.h"
#include "policy/window.h"

#define RETRY_SECONDS 5
/* After a stall several steps arrive at once, and CPU use over so short a time would be noise. */
#define SHORTEST_INTERVAL_NS (SECOND_NS / 2)

/* One second's value of one measurement. */
struct measurement {
    enum policy_monitor monitor;
    uint64_t second;
    double value;
    const char *service;
    const struct roster_process *process; /* NULL if it is of the whole service */
};

/* Seconds within a silence don't count, so the trouble that started one task does not also start the next. */
static void check(struct policies *policies, const struct policy_entry *entry, size_t target_place,
                  size_t checker_place, const struct measurement *measurement)
{
    const struct policy_target *target = &entry->policy->targets[target_place];
    const struct policy_checker *checker = &target->checkers[checker_place];

    if (checker->monitor != measurement->monitor || measurement->value < checker->threshold ||
        measurement->second * SECOND_NS <= policy_entry_silent_until(entry, target->type, measurement->service))
        return;
    struct window_key key = {.serial = entry->serial,
                             .birth = measurement->process ? measurement->process->birth : 0,
                             .pid = measurement->process ? measurement->process->pid : 0,
                             .target = (uint16_t)target_place,
                             .checker = (uint16_t)checker_place};
    memcpy(key.service, measurement->service, strnlen(measurement->service, NAME_SIZE - 1));
    struct window *window = window_find(&policies->windows, &key, checker, POLICIES_MAX_WINDOWS);
    if (window)
        window_add_match(window, measurement->second, measurement->value);
    else
        policies->unmeasured++;
}

static void check_all(struct policies *policies, const struct policy_entry *entry,
                      const struct measurement *measurement)
{
    for (size_t target = 0; target < entry->policy->target_count; target++) {
        for (size_t checker = 0; checker < entry->policy->targets[target].checker_count; checker++)
            check(policies, entry, target, checker, measurement);
    }
}

static struct policy_entry *find_serial(struct policies *policies, uint64_t serial)
{
    for (size_t index = 0; index < policies->entry_count; index++) {
        if (policies->entries[index].serial == serial)
            return &policies->entries[index];
    }
    return NULL;
}

static void measure_requests(struct policies *policies, struct policy_entry *entry, const struct request_sums *sums)
{
    entry->request_second = sums->second;
    for (size_t target = 0; target < entry->policy->target_count; target++) {
        for (size_t checker = 0; checker < entry->policy->targets[target].checker_count; checker++) {
            struct measurement measurement = {.monitor = entry->policy->targets[target].checkers[checker].monitor,
                                              .second = sums->second,
                                              .service = sums->service};

            const struct request_tally *tally = &sums->tallies[target][request_tally_place(measurement.monitor)];
            if (!policy_monitor_is_http(measurement.monitor))
                continue;
            if (measurement.monitor == MONITOR_HTTP_ERROR_RATE && tally->requests)
                measurement.value = 100.0 * (double)tally->errors / (double)tally->requests;
            else if (tally->answered)
                measurement.value = (double)tally->answered_ns / (double)(tally->answered * MILLISECOND_NS);
            check(policies, entry, target, checker, &measurement);
        }
    }
}

static int compare_pid(const void *pid, const void *reading)
{
    return COMPARE(*(const uint32_t *)pid, ((const struct cpu_reading *)reading)->pid);
}

/* Percent of one core since the last reading, or 0 if there is none to go by. `reading` gets the one to keep. */
static double cpu_percent(const struct policy_entry *entry, const struct roster_process *process,
                          struct cpu_reading *reading)
{
    const struct cpu_reading *last =
        entry->reading_count ? bsearch(&process->pid, entry->readings, entry->reading_count, sizeof *last, compare_pid)
                             : NULL;

    *reading = (struct cpu_reading){process->pid, process->birth, process->cpu_ns, process->read_ns};
    if (!last || last->birth != process->birth)
        return 0;
    uint64_t interval_ns = time_between(last->read_ns, process->read_ns);
    if (interval_ns < SHORTEST_INTERVAL_NS) {
        *reading = *last;
        return 0;
    }
    return 100.0 * (double)time_between(last->cpu_ns, process->cpu_ns) / (double)interval_ns;
}

static void measure_processes(struct policies *policies, struct policy_entry *entry, uint64_t second, double load)
{
    size_t total = policies_list_processes(policies, entry->policy, false);
    size_t count = MIN(total, POLICIES_MAX_PROCESSES);
    struct cpu_reading *readings = calloc(count + 1, sizeof *readings);
    bool weighs = policy_has_monitor(entry->policy, MONITOR_PROCESS_MEMORY);

    policies->unmeasured += total - (readings ? count : 0);
    if (!readings)
        return;
    for (size_t index = 0; index < count; index++) {
        const struct roster_process *process = &policies->processes[index];
        const char *service = policy_is_for_any(entry->policy) ? process->service : entry->policy->service;
        uint64_t resident = weighs ? policies->reader.resident_bytes(policies->reader.context, process->pid) : 0;
        const struct measurement measurements[] = {
            {MONITOR_PROCESS_MEMORY, second, (double)resident / MIB, service, process},
            {MONITOR_PROCESS_CPU, second, cpu_percent(entry, process, &readings[index]), service, process},
            {MONITOR_PROCESS_THREAD_COUNT, second, process->threads, service, process},
            {MONITOR_SYSTEM_LOAD, second, load, service, NULL},
        };
        for (size_t at = 0; at < ARRAY_LENGTH(measurements); at++)
            check_all(policies, entry, &measurements[at]);
    }
    free(entry->readings);
    entry->readings = readings;
    entry->reading_count = count;
}

static void measure(struct policies *policies, uint64_t second)
{
    struct request_sums sums;
    double load = -1;

    while (requests_take(policies->requests, &sums)) {
        struct policy_entry *entry = find_serial(policies, sums.serial);
        if (entry)
            measure_requests(policies, entry, &sums);
    }
    for (size_t index = 0; index < policies->entry_count; index++) {
        struct policy_entry *entry = &policies->entries[index];
        if (load < 0 && policy_has_monitor(entry->policy, MONITOR_SYSTEM_LOAD))
            load = policies->reader.load(policies->reader.context);
        if (policy_measures_processes(entry->policy))
            measure_processes(policies, entry, second, load);
    }
}

/* Whether two windows are of the same policy, target and service. */
static bool start_same_task(const struct window_key *one, const struct window_key *other)
{
    return one->serial == other->serial && one->target == other->target && !strcmp(one->service, other->service);
}

static bool is_due(const struct window *window, uint64_t second)
{
    return (window->reached || window->matches >= window->count) && second >= window->retry_second;
}

/* When several windows would start one task, the trigger is the policy's first checker, and its process with the
 * highest value. */
static struct window *choose_trigger(const struct policies *policies, struct window *chosen, uint64_t second)
{
    for (struct window *window = NULL; (window = window_next(&policies->windows, window));) {
        if (is_due(window, second) && start_same_task(&window->key, &chosen->key) &&
            (window->key.checker < chosen->key.checker ||
             (window->key.checker == chosen->key.checker && window->value > chosen->value)))
            chosen = window;
    }
    return chosen;
}

/* Clears every window that would start this task. If it was refused they keep their matches, and try again later. */
static void note_firing(struct policies *policies, const struct window_key *key, bool started, uint64_t second)
{
    for (struct window *window = NULL; (window = window_next(&policies->windows, window));) {
        if (!start_same_task(&window->key, key))
            continue;
        if (started)
            window_clear(window);
        window->reached = false;
        window->retry_second = started ? 0 : second + RETRY_SECONDS;
    }
}

/* Whether the window's process or service is still running and in scope. The capture thread can't tell, so for `*` it
 * also counts requests to servers outside the scope, and to talkmap itself. */
static bool is_watched(struct policies *policies, const struct policy_entry *entry, const struct window_key *key)
{
    bool any = policy_is_for_any(entry->policy);

    if (!any && !key->pid)
        return true;
    size_t count =
        policies->reader.list(policies->reader.context, &(struct roster_query){.name = key->service, .on_map = any},
                              policies->processes, POLICIES_MAX_PROCESSES);
    for (size_t index = 0; index < MIN(count, POLICIES_MAX_PROCESSES); index++) {
        const struct roster_process *process = &policies->processes[index];
        if (!key->pid || (process->pid == key->pid && process->birth == key->birth))
            return true;
    }
    return false;
}

static bool start_task(struct policies *policies, const struct policy *policy, const struct window *window,
                       uint64_t *start_ns, struct error *error)
{
    const struct policy_target *target = &policy->targets[window->key.target];
    const struct policy_checker *checker = &target->checkers[window->key.checker];
    bool of_process = !TASK_TYPE_SAMPLES_CALLS[target->type];
    char *samplings = NULL;
    size_t length = 0;
    struct json_writer writer = {.stream = open_memstream(&samplings, &length)};

    if (!writer.stream)
        return error_set(error, "out of memory");
    policy_write_samplings(target, checker, &writer);
    bool started = !fclose(writer.stream) || error_set(error, "out of memory");
    const struct policy_firing firing = {.type = target->type,
                                         .service = window->key.service,
                                         .pid = of_process ? window->key.pid : 0,
                                         .pid_birth = of_process ? window->key.birth : 0,
                                         .duration_ns = policy->duration_ns,
                                         .samplings = samplings,
                                         .policy_service = policy->service,
                                         .monitor = policy_monitor_name(checker->monitor),
                                         .threshold = checker->threshold,
                                         .value = window->value};
    started = started && policies->options.start(policies->options.context, &firing, start_ns, error);
    free(samplings);
    return started;
}

/* It lets go of the lock meanwhile, so the policy may be replaced or deleted before the result is noted. */
static bool fire(struct policies *policies, struct policy_entry *entry, const struct window *window, uint64_t second)
{
    struct policy *policy = policy_hold(entry->policy);
    enum task_type type = policy->targets[window->key.target].type;
    uint64_t start_ns = second * SECOND_NS;
    struct error error = {0};
    bool started = policy_entry_reserve_silence(entry, start_ns, &error);

    if (started) {
        pthread_mutex_unlock(&policies->lock);
        started = start_task(policies, policy, window, &start_ns, &error);
        pthread_mutex_lock(&policies->lock);
        entry = policies_find(policies, policy->service);
    }
    policies->fired += started;
    policies->skipped += !started;
    if (entry && !started) {
        entry->history[type].skipped++;
        snprintf(entry->history[type].skip_reason, SKIP_REASON_SIZE, "%.*s", SKIP_REASON_SIZE - 1, error.text);
    } else if (entry && policy_entry_reserve_silence(entry, second * SECOND_NS, &error)) {
        policy_entry_note_start(entry, type, window->key.service, start_ns);
    }
    /* If the store is failing, the silence still holds until a restart. */
    if (entry)
        policies_save(policies, entry);
    policy_release(policy);
    return started;
}

static void evaluate_window(struct policies *policies, struct window *window, uint64_t second)
{
    while (is_due(window, second) && !policies->stopping) {
        struct policy_entry *entry = find_serial(policies, window->key.serial);
        struct window *chosen = entry ? choose_trigger(policies, window, second) : window;

        if (entry && is_watched(policies, entry, &chosen->key))
            note_firing(policies, &chosen->key, fire(policies, entry, chosen, second), second);
        else
            window_clear(chosen);
    }
}

/* After the clock is set back, matches and silences lie in the future, and would last too long. */
static void follow_clock_back(struct policies *policies, uint64_t second)
{
    uint64_t back_ns = (policies->evaluated_second - second) * SECOND_NS;

    for (struct window *window = NULL; (window = window_next(&policies->windows, window));) {
        window_clear(window);
        window->second = window->retry_second = 0;
    }
    for (size_t index = 0; index < policies->entry_count; index++) {
        struct policy_entry *entry = &policies->entries[index];
        for (size_t at = 0; at < entry->silence_count; at++)
            entry->silences[at].start_ns = time_between(back_ns, entry->silences[at].start_ns);
    }
}

void policies_evaluate(struct policies *policies)
{
    uint64_t second = policies->second;
    struct table *windows = &policies->windows;

    if (second == policies->evaluated_second || !policies->reader.list)
        return;
    pthread_mutex_lock(&policies->lock);
    if (second < policies->evaluated_second)
        follow_clock_back(policies, second);
    policies->evaluated_second = second;
    measure(policies, second);
    for (struct window *window = NULL; (window = window_next(windows, window));)
        window_advance(window, second);
    for (struct window *window = window_next(windows, NULL), *next; window; window = next) {
        evaluate_window(policies, window, second);
        window->reached = false;
        next = window_next(windows, window);
        if (!window->matches)
            window_remove(windows, window);
    }
    pthread_mutex_unlock(&policies->lock);
}
