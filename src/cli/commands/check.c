#include "base/text.h"
#include "cli/files.h"
#include "policy/policy.h"
#include "sample/rules/describe.h"

static void describe_rules(const struct rules *rules)
{
    size_t count = rules_count(rules);

    printf(": ok, %zu rule%s%s\n", count, count == 1 ? "" : "s", count ? "" : ", so tail samples every call");
    rules_describe(stdout, rules);
}

static void describe_policy(const struct policy *policy)
{
    size_t count = policy->target_count;

    printf(": ok, a policy with %zu target%s%s\n", count, count == 1 ? "" : "s", count ? "" : ", so it never fires");
    policy_describe(policy, stdout);
}

static enum exit_status run_check(void *settings, const struct operands *operands, struct error *error)
{
    const char *path = operands->values[0];
    struct rules *rules = NULL;
    struct policy *policy = NULL;
    enum exit_status status = files_load(path, &rules, &policy, error);

    (void)settings;
    if (status != STATUS_DONE)
        return status;
    text_write_printable(stdout, slice_of(path));
    if (policy)
        describe_policy(policy);
    else
        describe_rules(rules);
    policy_release(policy);
    rules_destroy(rules);
    return STATUS_DONE;
}

const struct command CHECK_COMMAND = {
    .name = "check",
    .summary = "Validate a rules or policy file",
    .description = "Validates a rules or policy file, in YAML or JSON, and prints what it will do. A fault is\n"
                   "reported with its file, line and cause, and the exit status is 2.\n",
    .operands = "FILE",
    .least_operands = 1,
    .most_operands = 1,
    .examples = (const struct example[]){{"talkmap check rules.yaml", "What these rules will sample"},
                                         {"talkmap check policy.yaml", "When this policy will start a task"},
                                         {0}},
    .run = run_check,
};
