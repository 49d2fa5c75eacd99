#include "sample/rules/describe.h"

#include "base/text.h"
#include "base/units.h"
#include "sample/rules/set.h"

/* False if the conditions can never hold. */
static bool write_conditions(FILE *stream, const struct conditions *conditions)
{
    bool slow = conditions->min_duration_ns != RULES_NEVER_SLOW;
    char duration[UNITS_TEXT_SIZE];

    if (!conditions->when_5xx && !conditions->when_4xx && !slow) {
        fputs(conditions->always ? "every call" : "nothing", stream);
        return conditions->always;
    }
    if (conditions->when_5xx)
        fputs("failures (5xx and other errors; unanswered, aborted or abandoned requests; refused logins)", stream);
    if (conditions->when_4xx)
        fprintf(stream, "%s4xx", conditions->when_5xx ? ", " : "");
    if (slow)
        fprintf(stream, "%scalls of %s or more", conditions->when_5xx || conditions->when_4xx ? ", " : "",
                units_format_duration(conditions->min_duration_ns, duration));
    return true;
}

static void write_rule(FILE *stream, const struct rules *rules, const struct rule_entry *entry)
{
    const struct rule *rule = &entry->rule;

    fprintf(stream, "rule %zu", rule->index + 1);
    if (rule->name) {
        fputs(" (", stream);
        text_write_printable(stream, slice_of(rule->name));
        fputc(')', stream);
    }
    if (entry->pattern) {
        fputs(": on paths that match ", stream);
        text_write_printable(stream, slice_of(pattern_text(entry->pattern)));
    } else {
        fputs(rules->count > 1 ? ": on every other path" : ": on every path", stream);
    }
    for (size_t index = 0; entry->protocols[index]; index++)
        fprintf(stream, "%s%s", index ? " or " : " in ", entry->protocols[index]);
    fputs(", samples ", stream);
    if (write_conditions(stream, &entry->conditions)) {
        fputs(rule->metadata_only ? "; keeps only metadata" : "; keeps ", stream);
        if (rule->keep_request)
            fprintf(stream, "the request (%zu bytes of body)%s", rule->max_request_size,
                    rule->keep_response ? " and " : "");
        if (rule->keep_response)
            fprintf(stream, "the response (%zu bytes of body)", rule->max_response_size);
        fprintf(stream, "; at most %u a second on each edge", rule->max_per_second);
    }
    fputc('\n', stream);
}

void rules_describe(FILE *stream, const struct rules *rules)
{
    const char *const *names = rules_redacted_names(rules);

    for (size_t index = 0; index < rules->count; index++)
        write_rule(stream, rules, &rules->entries[index]);
    for (size_t index = 0; names[index]; index++) {
        fputs(index ? ", " : "also redacts: ", stream);
        text_write_printable(stream, slice_of(names[index]));
    }
    if (names[0])
        fputc('\n', stream);
}
