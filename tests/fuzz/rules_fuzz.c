/* Any bytes give either a one-line error that names the file, or rules that are within their limits. */
#include <stdlib.h>

#include "sample/rules/rules.h"
#include "support/rules.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool holds)
{
    if (!holds)
        abort();
}

static void check_rules(struct rules *rules, struct slice uri)
{
    struct call call = {.answered = true, .error = true, .http_status = 500, .uri = uri};
    struct counters counters = {0};
    const char *reason = NULL;

    for (size_t index = 0; index < rules_count(rules); index++) {
        const struct rule *rule = rules_get(rules, index);
        require(rule->index == index && rule->max_per_second && (rule->keep_request || rule->keep_response));
        require(rule->max_request_size && rule->max_request_size <= RULES_MAX_BODY);
        require(rule->max_response_size && rule->max_response_size <= RULES_MAX_BODY);
    }
    for (const char *const *name = rules_redacted_names(rules); *name; name++)
        require(**name);
    const struct rule *rule = rules_select(rules, &call, &counters, &reason);
    require(!rule || (reason && rule == rules_get(rules, rule->index)));
}

/* Random bytes seldom spell a key, so each input is also tried as a value in these places. */
static const char *const PREFIXES[] = {
    "",
    "redact: ",
    "samplings: ",
    "samplings:\n- uri_pattern: ",
    "samplings:\n- min_duration: ",
    "samplings:\n- setting:\n    max_request_size: ",
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (size_t index = 0; index < sizeof PREFIXES / sizeof *PREFIXES; index++) {
        size_t length = strlen(PREFIXES[index]);
        char *text = malloc(length + size ? length + size : 1);
        struct error error = {0};

        require(text);
        memcpy(mempcpy(text, PREFIXES[index], length), data, size);
        struct rules *rules = rules_parse("file", (struct slice){text, length + size}, &error);
        free(text);
        if (rules)
            check_rules(rules, (struct slice){(const char *)data, size});
        else
            require(!strncmp(error.text, "file:", strlen("file:")) && !strpbrk(error.text, "\n\r\x1b"));
        rules_destroy(rules);
    }
    return 0;
}
