#include <ctype.h>

#include "base/text.h"
#include "config/config.h"
#include "proto/protocols.h"
#include "sample/rules/set.h"
#include "talkmap/time.h"

#define MAX_NAME_LENGTH 256
#define MAX_PER_SECOND 1000000000

static const char *const FILE_KEYS[] = {"samplings", "redact", NULL};
static const char *const RULE_KEYS[] = {"when_5xx",       "when_4xx",  "uri_pattern", "min_duration", "name", "setting",
                                        "max_per_second", "protocols", NULL};
static const char *const SETTING_KEYS[] = {"require_request",   "max_request_size", "require_response",
                                           "max_response_size", "metadata_only",    NULL};

static bool read_setting(struct rule *rule, const struct config_node *setting, struct error *error)
{
    if (!config_expect_place(setting, RULE_KEYS, "beside 'setting', not inside it", error) ||
        !config_expect_mapping(setting, SETTING_KEYS, error) ||
        !config_get_boolean(config_find(setting, "require_request"), &rule->keep_request, error) ||
        !config_get_boolean(config_find(setting, "require_response"), &rule->keep_response, error) ||
        !config_get_size(config_find(setting, "max_request_size"), RULES_MAX_BODY, &rule->max_request_size, error) ||
        !config_get_size(config_find(setting, "max_response_size"), RULES_MAX_BODY, &rule->max_response_size, error) ||
        !config_get_boolean(config_find(setting, "metadata_only"), &rule->metadata_only, error))
        return false;
    if (rule->metadata_only)
        rule->keep_request = rule->keep_response = false;
    return rule->metadata_only || rule->keep_request || rule->keep_response ||
           config_fail(setting, error,
                       "require_request and require_response are both false: a sample would be empty; "
                       "to keep only metadata, write metadata_only: true");
}

static bool read_conditions(struct conditions *conditions, const struct config_node *node, struct error *error)
{
    const struct config_node *when_5xx = config_find(node, "when_5xx");
    const struct config_node *when_4xx = config_find(node, "when_4xx");
    const struct config_node *min_duration = config_find(node, "min_duration");

    conditions->always = !when_5xx && !when_4xx && !min_duration;
    return config_get_boolean(when_5xx, &conditions->when_5xx, error) &&
           config_get_boolean(when_4xx, &conditions->when_4xx, error) &&
           config_get_duration(min_duration, MILLISECOND_NS, &conditions->min_duration_ns, error);
}

static bool read_name(struct rule_entry *entry, const struct config_node *node, struct error *error)
{
    const char *name = "";

    if (!config_get_text(node, MAX_NAME_LENGTH, &name, error))
        return false;
    if (!*name)
        return true;
    entry->rule.name = entry->name = strdup(name);
    return entry->name || error_set(error, "out of memory");
}

/* The static string for a protocol that calls can have; else NULL. */
static const char *find_protocol(const char *name)
{
    const struct protocol *protocol = protocol_named(name);

    if (!protocol || protocol->family == FAMILY_ENCRYPTED)
        return NULL;
    return strcmp(name, protocol->name) == 0 ? protocol->name : protocol->variant;
}

static bool read_protocols(struct rule_entry *entry, const struct config_node *list, struct error *error)
{
    const char **protocol = entry->protocols;
    char shown[120];

    if (!config_expect_list(list, error))
        return false;
    if (list && (!config_count(list) || config_count(list) > RULES_MAX_PROTOCOLS))
        return config_fail(list, error, "'protocols' must list 1 to %d names", RULES_MAX_PROTOCOLS);
    for (const struct config_node *node = config_first(list); node; node = config_next(node), protocol++) {
        const char *name = "";
        if (!config_get_text(node, MAX_NAME_LENGTH, &name, error))
            return false;
        *protocol = find_protocol(name);
        if (!*protocol)
            return config_fail(node, error, "no call has the protocol '%s'; write it as `talkmap map` does",
                               text_printable(slice_of(name), shown, sizeof shown));
    }
    return true;
}

static bool read_pattern(struct rules *rules, struct rule_entry *entry, const struct config_node *rule,
                         struct error *error)
{
    const struct config_node *node = config_find(rule, "uri_pattern");
    const char *text = "";
    char shown[120];

    if (!config_get_text(node, PATTERN_MAX_LENGTH, &text, error))
        return false;
    if (!*text && rules->fallback)
        return config_fail(rule, error, "two rules have no uri_pattern: this one and that on line %zu; join them",
                           rules->fallback->line);
    for (const struct rule_entry *other = rules->entries; other < entry; other++) {
        if (other->pattern && !strcmp(pattern_text(other->pattern), text))
            return config_fail(node, error, "two rules have the same uri_pattern '%s': this one and that on line %zu",
                               text_printable(slice_of(text), shown, sizeof shown), other->line);
    }
    return rules_activate(rules, entry, text, error) || config_fail(node, error, "uri_pattern: %s", error->text);
}

static bool read_rule(struct rules *rules, const struct config_node *node, struct error *error)
{
    if (rules->count == RULES_MAX_COUNT)
        return config_fail(node, error, "more than %d rules", RULES_MAX_COUNT);
    struct rule_entry *entry = rules_add(rules);
    int64_t per_second = entry->rule.max_per_second;

    entry->line = config_line(node);
    if (!config_expect_place(node, SETTING_KEYS, "inside 'setting'", error) ||
        !config_expect_place(node, FILE_KEYS, "at the top of the file", error) ||
        !config_expect_mapping(node, RULE_KEYS, error) ||
        !config_get_integer(config_find(node, "max_per_second"), 1, MAX_PER_SECOND, &per_second, error))
        return false;
    entry->rule.max_per_second = (uint32_t)per_second;
    return read_name(entry, config_find(node, "name"), error) && read_conditions(&entry->conditions, node, error) &&
           read_protocols(entry, config_find(node, "protocols"), error) &&
           read_setting(&entry->rule, config_find(node, "setting"), error) && read_pattern(rules, entry, node, error);
}

/* Spaces around a name would keep it from ever matching, and so let the secret through. */
static bool read_redacted_name(const struct config_node *node, char **name, struct error *error)
{
    const char *text = "";

    if (!config_get_text(node, MAX_NAME_LENGTH, &text, error))
        return false;
    text += strspn(text, " \t");
    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    if (!length)
        return config_fail(node, error, "a name to redact must not be empty");
    *name = strndup(text, length);
    for (char *letter = *name; letter && *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return *name || error_set(error, "out of memory");
}

static bool read_lists(struct rules *rules, const struct config_node *samplings, const struct config_node *redact,
                       struct error *error)
{
    char **name = rules->redacted;

    if (!config_expect_list(samplings, error) || !config_expect_list(redact, error))
        return false;
    for (const struct config_node *node = config_first(samplings); node; node = config_next(node)) {
        if (!read_rule(rules, node, error))
            return false;
    }
    if (config_count(redact) > RULES_MAX_REDACTED)
        return config_fail(redact, error, "more than %d names to redact", RULES_MAX_REDACTED);
    for (const struct config_node *node = config_first(redact); node; node = config_next(node)) {
        if (!read_redacted_name(node, name++, error))
            return false;
    }
    return true;
}

struct rules *rules_from_config(const struct config_node *mapping, struct error *error)
{
    const struct config_node *samplings = config_find(mapping, "samplings");
    struct rules *rules = rules_create(MIN(config_count(samplings), RULES_MAX_COUNT), error);

    if (!rules || read_lists(rules, samplings, config_find(mapping, "redact"), error))
        return rules;
    rules_destroy(rules);
    return NULL;
}

struct rules *rules_from_document(const struct config_node *root, struct error *error)
{
    bool fits = config_expect_place(root, RULE_KEYS, "in an entry of the list 'samplings'", error) &&
                config_expect_mapping(root, FILE_KEYS, error);

    return fits ? rules_from_config(root, error) : NULL;
}

struct rules *rules_load(const char *path, struct error *error)
{
    struct config *config = config_load(path, error);
    struct rules *rules = config ? rules_from_document(config_root(config), error) : NULL;

    config_destroy(config);
    return rules;
}
