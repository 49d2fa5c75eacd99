#include <inttypes.h>

#include "base/macros.h"
#include "base/pattern.h"
#include "base/text.h"
#include "base/units.h"
#include "policy/policy.h"

#define DEFAULT_SLOW_MS 500

/* In the largest unit that loses nothing, so that it reads back the same. */
static char *format_time(uint64_t time_ns, char text[UNITS_TEXT_SIZE])
{
    static const struct {
        const char *name;
        uint64_t size_ns;
    } units[] = {{"h", 3600 * SECOND_NS}, {"m", 60 * SECOND_NS}, {"s", SECOND_NS}, {"ms", MILLISECOND_NS}};
    size_t index = 0;

    while (index + 1 < ARRAY_LENGTH(units) && time_ns % units[index].size_ns)
        index++;
    snprintf(text, UNITS_TEXT_SIZE, "%" PRIu64 "%s", time_ns / units[index].size_ns, time_ns ? units[index].name : "s");
    return text;
}

static void write_checker(const struct policy_checker *checker, struct json_writer *writer)
{
    json_write_open(writer, NULL, '{');
    json_write_string(writer, "type", policy_monitor_name(checker->monitor));
    json_write_count(writer, "threshold", checker->threshold);
    json_write_count(writer, "period", checker->period);
    json_write_count(writer, "count", checker->count);
    if (checker->uri_count) {
        json_write_open(writer, "uriList", '[');
        for (size_t index = 0; index < checker->uri_count; index++)
            json_write_string(writer, NULL, checker->uris[index]);
        json_write_close(writer, ']');
    } else if (checker->filter) {
        json_write_string(writer, "uriRegex", pattern_text(checker->filter));
    }
    json_write_close(writer, '}');
}

void policy_write_members(const struct policy *policy, struct json_writer *writer)
{
    char text[UNITS_TEXT_SIZE];

    json_write_string(writer, "service", policy->service);
    json_write_string(writer, "duration", format_time(policy->duration_ns, text));
    json_write_string(writer, "silence", format_time(policy->silence_ns, text));
    json_write_open(writer, "policy", '[');
    for (size_t at = 0; at < policy->target_count; at++) {
        const struct policy_target *target = &policy->targets[at];

        json_write_open(writer, NULL, '{');
        json_write_string(writer, "type", TASK_TYPE_NAMES[target->type]);
        json_write_open(writer, "checkers", '[');
        for (size_t index = 0; index < target->checker_count; index++)
            write_checker(&target->checkers[index], writer);
        json_write_close(writer, ']');
        json_write_close(writer, '}');
    }
    json_write_close(writer, ']');
}

static bool starts_sampling(const struct policy_target *target, const struct policy_checker *checker)
{
    return TASK_TYPE_SAMPLES_CALLS[target->type] && policy_monitor_is_http(checker->monitor);
}

static uint32_t slow_ms(const struct policy_target *target)
{
    for (size_t index = 0; index < target->checker_count; index++) {
        if (target->checkers[index].monitor == MONITOR_HTTP_AVG_RESPONSE_TIME)
            return target->checkers[index].threshold;
    }
    return DEFAULT_SLOW_MS;
}

void policy_write_samplings(const struct policy_target *target, const struct policy_checker *checker,
                            struct json_writer *writer)
{
    json_write_open(writer, NULL, '[');
    if (starts_sampling(target, checker)) {
        json_write_open(writer, NULL, '{');
        json_write_string(writer, "name", policy_monitor_name(checker->monitor));
        if (checker->filter)
            json_write_string(writer, "uri_pattern", pattern_text(checker->filter));
        json_write_boolean(writer, "when_5xx", true);
        json_write_count(writer, "min_duration", slow_ms(target));
        json_write_close(writer, '}');
    }
    json_write_close(writer, ']');
}

static void describe_filter(const struct policy_checker *checker, FILE *stream)
{
    if (!policy_monitor_is_http(checker->monitor)) {
        fputs(" (its URI filter has no effect: only HTTP measurements have one)", stream);
        return;
    }
    for (size_t index = 0; index < checker->uri_count; index++) {
        const char *uri = checker->uris[index];

        fputs(index ? " or " : ", on ", stream);
        text_write_printable(stream, slice_of(uri));
        if (*uri != '/' || strpbrk(uri, "?#"))
            fputs(" (which never matches: a path begins with / and has no query)", stream);
    }
    if (!checker->uri_count) {
        fputs(", on paths that match ", stream);
        text_write_printable(stream, slice_of(pattern_text(checker->filter)));
    }
}

static void describe_checker(const struct policy_target *target, const struct policy_checker *checker, FILE *stream)
{
    static const char *const units[POLICY_MONITORS] = {[MONITOR_PROCESS_CPU] = "% of a core",
                                                       [MONITOR_PROCESS_THREAD_COUNT] = "",
                                                       [MONITOR_SYSTEM_LOAD] = "",
                                                       [MONITOR_HTTP_ERROR_RATE] = "%",
                                                       [MONITOR_HTTP_AVG_RESPONSE_TIME] = "ms",
                                                       [MONITOR_PROCESS_MEMORY] = " MiB"};

    fprintf(stream, "%s: when %s reaches %u%s in %u of the last %u second%s", TASK_TYPE_NAMES[target->type],
            policy_monitor_name(checker->monitor), checker->threshold, units[checker->monitor], checker->count,
            checker->period, checker->period == 1 ? "" : "s");
    if (checker->filter)
        describe_filter(checker, stream);
    if (starts_sampling(target, checker))
        fprintf(stream, "; samples calls that fail or take %ums or more", slow_ms(target));
    fputc('\n', stream);
}

void policy_describe(const struct policy *policy, FILE *stream)
{
    char duration[UNITS_TEXT_SIZE];
    char silence[UNITS_TEXT_SIZE];

    fputs("watches ", stream);
    text_write_printable(stream, slice_of(policy_is_for_any(policy) ? "each service on the map" : policy->service));
    fprintf(stream, "; a task runs for %s, and its target may fire again %s after its start\n",
            format_time(policy->duration_ns, duration), format_time(policy->silence_ns, silence));
    for (size_t at = 0; at < policy->target_count; at++) {
        for (size_t index = 0; index < policy->targets[at].checker_count; index++)
            describe_checker(&policy->targets[at], &policy->targets[at].checkers[index], stream);
    }
}
