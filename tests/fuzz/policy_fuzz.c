/* Any bytes give either a one-line error that names the file, or a policy that survives being stored and whose
 * samplings are valid rules. */
#include <stdlib.h>

#include "policy/entry.h"
#include "sample/rules/rules.h"
#include "support/rules.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool holds)
{
    if (!holds)
        abort();
}

static void check_samplings(const struct policy_target *target, const struct policy_checker *checker)
{
    char *text = NULL;
    size_t length = 0;
    struct json_writer writer = {.stream = open_memstream(&text, &length)};
    struct error error;

    require(writer.stream);
    fputs("{\"samplings\":", writer.stream);
    policy_write_samplings(target, checker, &writer);
    fputs("}", writer.stream);
    fclose(writer.stream);
    struct rules *rules = rules_parse("task", (struct slice){text, length}, &error);
    require(rules);
    rules_destroy(rules);
    free(text);
}

static void check_policy(struct policy *policy)
{
    struct policy_entry restored = {0};
    struct error error;
    char *record = policy_entry_to_record(&(struct policy_entry){.policy = policy});

    require(record && policy_entry_from_record(&restored, slice_of(record), &error));
    char *again = policy_entry_to_record(&restored);
    require(again && !strcmp(record, again));
    for (const struct policy_target *target = policy->targets; target < policy->targets + policy->target_count;
         target++) {
        for (size_t index = 0; index < target->checker_count; index++) {
            const struct policy_checker *checker = &target->checkers[index];
            require(checker->threshold && checker->count && checker->count <= checker->period &&
                    checker->period <= POLICY_MAX_PERIOD);
            check_samplings(target, checker);
        }
    }
    policy_entry_destroy(&restored);
    free(record);
    free(again);
}

#define CHECKER "policy:\n- type: NETWORK\n  checkers:\n  - type: HTTP_ERROR_RATE\n    period: 9\n    count: 2\n"

/* Random bytes seldom spell a key, so each input is also tried as a value in these places. */
static const char *const PREFIXES[] = {
    "",
    "policy: []\nservice: ",
    "policy: []\nsilence: ",
    CHECKER "    threshold: ",
    CHECKER "    threshold: 5\n    uriRegex: ",
    CHECKER "    threshold: 5\n    uriList:\n    - ",
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct policy_entry entry = {0};
    struct error error = {0};

    for (size_t index = 0; index < sizeof PREFIXES / sizeof *PREFIXES; index++) {
        size_t length = strlen(PREFIXES[index]);
        char *text = malloc(length + size ? length + size : 1);

        require(text);
        memcpy(mempcpy(text, PREFIXES[index], length), data, size);
        struct policy *policy = policy_parse("file", (struct slice){text, length + size}, NULL, &error);
        free(text);
        if (policy)
            check_policy(policy);
        else
            require(!strncmp(error.text, "file:", strlen("file:")) && !strpbrk(error.text, "\n\r\x1b"));
        policy_release(policy);
    }
    policy_entry_from_record(&entry, (struct slice){(const char *)data, size}, &error);
    policy_entry_destroy(&entry);
    return 0;
}
