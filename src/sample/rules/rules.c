#include "sample/rules/rules.h"

#include <stdlib.h>

#include "base/macros.h"
#include "sample/rules/set.h"
#include "talkmap/time.h"

#define DEFAULT_BODY_SIZE (4 * KIB)
#define DEFAULT_PER_SECOND 100

struct rules *rules_create(size_t capacity, struct error *error)
{
    struct rules *rules = calloc(1, sizeof *rules + MAX(capacity, 1) * sizeof *rules->entries);

    if (!rules)
        return error_null(error, "out of memory");
    rules->any.min_duration_ns = RULES_NEVER_SLOW;
    return rules;
}

void rules_destroy(struct rules *rules)
{
    if (!rules)
        return;
    for (size_t index = 0; index < rules->count; index++) {
        pattern_destroy(rules->entries[index].pattern);
        free(rules->entries[index].name);
    }
    for (char **name = rules->redacted; *name; name++)
        free(*name);
    matcher_destroy(rules->matcher);
    free(rules);
}

struct rule_entry *rules_add(struct rules *rules)
{
    struct rule_entry *entry = &rules->entries[rules->count];

    entry->rule = (struct rule){
        .index = rules->count++,
        .keep_request = true,
        .keep_response = true,
        .max_request_size = DEFAULT_BODY_SIZE,
        .max_response_size = DEFAULT_BODY_SIZE,
        .max_per_second = DEFAULT_PER_SECOND,
    };
    entry->conditions.min_duration_ns = RULES_NEVER_SLOW;
    return entry;
}

bool rules_activate(struct rules *rules, struct rule_entry *entry, const char *uri_pattern, struct error *error)
{
    rules->any.always |= entry->conditions.always;
    rules->any.when_5xx |= entry->conditions.when_5xx;
    rules->any.when_4xx |= entry->conditions.when_4xx;
    rules->any.min_duration_ns = MIN(rules->any.min_duration_ns, entry->conditions.min_duration_ns);
    if (!uri_pattern || !*uri_pattern) {
        rules->fallback = entry;
        return true;
    }
    if (!rules->matcher)
        rules->matcher = matcher_create();
    if (!rules->matcher)
        return error_set(error, "out of memory");
    entry->pattern = pattern_compile(uri_pattern, error);
    return entry->pattern != NULL;
}

struct rules *rules_from_flags(const struct rule_flags *flags, struct error *error)
{
    struct rules *rules = rules_create(1, error);

    if (!rules)
        return NULL;
    struct rule_entry *entry = rules_add(rules);
    entry->conditions = (struct conditions){
        .always = !flags->when_5xx && !flags->when_4xx && !flags->has_min_duration,
        .when_5xx = flags->when_5xx,
        .when_4xx = flags->when_4xx,
        .min_duration_ns = flags->has_min_duration ? flags->min_duration_ns : RULES_NEVER_SLOW,
    };
    if (entry->conditions.always && !flags->uri_pattern)
        entry->rule.max_per_second = UINT32_MAX;
    if (rules_activate(rules, entry, flags->uri_pattern, error))
        return rules;
    rules_destroy(rules);
    return NULL;
}

void rules_default_to_every_call(struct rules *rules)
{
    if (rules->count)
        return;
    struct rule_entry *entry = rules_add(rules);
    entry->conditions.always = rules->any.always = true;
    entry->rule.max_per_second = UINT32_MAX;
    rules->fallback = entry;
}

size_t rules_count(const struct rules *rules)
{
    return rules->count;
}

const struct rule *rules_get(const struct rules *rules, size_t index)
{
    return &rules->entries[index].rule;
}

const char *const *rules_redacted_names(const struct rules *rules)
{
    return (const char *const *)rules->redacted;
}

/* NULL unless it failed in a way that no status tells. */
static inline const char *special_failure(const struct call *call)
{
    if (!call->answered)
        return "unanswered";
    if (call->refused_login)
        return "login";
    return call->abandoned ? "abandoned" : call->aborted ? "aborted" : NULL;
}

static inline const char *find_reason(const struct conditions *conditions, const struct call *call)
{
    const char *failure = special_failure(call);

    if (failure && (conditions->when_5xx || conditions->always))
        return failure;
    if (!call->answered || call->refused_login)
        return NULL;
    if (conditions->when_5xx && call->error)
        return "5xx";
    if (conditions->when_4xx && call->http_status >= 400 && call->http_status <= 499)
        return "4xx";
    if (conditions->min_duration_ns != RULES_NEVER_SLOW &&
        time_between(call->start_ns, call->end_ns) >= conditions->min_duration_ns)
        return "slow";
    return conditions->always ? "uri" : NULL;
}

static struct slice cut_at(struct slice bytes, char mark)
{
    const char *found = memchr(bytes.data, mark, bytes.length);

    return found ? slice_head(bytes, (size_t)(found - bytes.data)) : bytes;
}

/* A target with no path (`*`, or CONNECT's `host:port`) stands as it is. */
struct slice rules_subject(const struct call *call)
{
    if (!call->uri.length)
        return call->endpoint;
    struct slice target = cut_at(cut_at(call->uri, '?'), '#');
    if (call->uri.data[0] == '/')
        return target;
    struct slice after_scheme = slice_skip(target, cut_at(target, ':').length);
    if (!slice_starts_with(after_scheme, SLICE("://")))
        return target;
    struct slice authority = slice_skip(after_scheme, strlen("://"));
    struct slice path = slice_skip(authority, cut_at(authority, '/').length);
    return path.length ? path : SLICE("/");
}

static bool serves(const struct rule_entry *entry, const struct call *call)
{
    const char *const *protocol = entry->protocols;

    while (*protocol && strcmp(*protocol, call->protocol) != 0)
        protocol++;
    return *protocol || !entry->protocols[0];
}

static const struct rule_entry *choose(struct rules *rules, const struct call *call, struct counters *counters)
{
    struct slice subject = rules_subject(call);

    for (size_t index = rules->count; index--;) {
        const struct rule_entry *entry = &rules->entries[index];
        if (entry->pattern && serves(entry, call) &&
            matcher_test(rules->matcher, entry->pattern, subject, call->end_ns, counters))
            return entry;
    }
    return rules->fallback;
}

const struct rule *rules_select(struct rules *rules, const struct call *call, struct counters *counters,
                                const char **reason)
{
    /* Most calls meet no rule's conditions, and then it doesn't matter which pattern matches. */
    *reason = find_reason(&rules->any, call);
    if (!*reason)
        return NULL;
    const struct rule_entry *entry = rules->matcher ? choose(rules, call, counters) : rules->fallback;
    *reason = entry && serves(entry, call) ? find_reason(&entry->conditions, call) : NULL;
    return *reason ? &entry->rule : NULL;
}
