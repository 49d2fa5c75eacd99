#include "cli/rule_settings.h"

#include "base/units.h"
#include "cli/files.h"

/* Unlike other durations it may be 0, as in a rules file. */
static bool take_min_duration(void *target, const char *text, struct error *error)
{
    struct rule_flags *rule = target;

    rule->has_min_duration = true;
    return units_parse_duration(text, 0, &rule->min_duration_ns) ||
           flag_take_duration(&rule->min_duration_ns, text, error);
}

const struct flag RULE_FLAGS[] = {
    {.name = "--5xx",
     .offset = offsetof(struct rule_settings, rule.when_5xx),
     .help = "Errors, refused logins, and unanswered or abandoned requests"},
    {.name = "--4xx", .offset = offsetof(struct rule_settings, rule.when_4xx), .help = "HTTP statuses 400 to 499"},
    {.name = "--min-duration",
     .value = "TIME",
     .take = take_min_duration,
     .offset = offsetof(struct rule_settings, rule),
     .help = "Calls that took at least this long, such as 200ms"},
    {.name = "--uri",
     .value = "REGEX",
     .take = flag_take_text,
     .offset = offsetof(struct rule_settings, rule.uri_pattern),
     .once = true,
     .help = "Only calls whose path, without its query, matches"},
    {.name = "--rules",
     .value = "FILE",
     .take = flag_take_text,
     .offset = offsetof(struct rule_settings, path),
     .once = true,
     .help = "Rules in YAML or JSON, in place of the four flags above"},
    {0},
};

static const char *first_rule_flag(const struct rule_flags *rule)
{
    if (rule->when_5xx)
        return "--5xx";
    if (rule->when_4xx)
        return "--4xx";
    if (rule->uri_pattern)
        return "--uri";
    return rule->has_min_duration ? "--min-duration" : NULL;
}

bool rule_settings_given(const struct rule_settings *settings)
{
    return settings->path || first_rule_flag(&settings->rule);
}

enum exit_status rule_settings_read(const struct rule_settings *settings, struct rules **rules, struct error *error)
{
    const char *flag = first_rule_flag(&settings->rule);

    if (settings->path && flag)
        return error_usage(error, "%s cannot be used with --rules; put the condition in the rules file", flag);
    if (!settings->path) {
        *rules = rules_from_flags(&settings->rule, error);
        if (!*rules && settings->rule.uri_pattern)
            error_set(error, "--uri: %s", error->text);
        return *rules ? STATUS_DONE : STATUS_USAGE;
    }
    return files_load(settings->path, rules, NULL, error);
}

enum exit_status rule_settings_load(const struct rule_settings *settings, struct rules **rules, struct error *error)
{
    enum exit_status status = rule_settings_read(settings, rules, error);

    if (status == STATUS_DONE)
        rules_default_to_every_call(*rules);
    return status;
}
