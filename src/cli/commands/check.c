#include "base/text.h"
#include "cli/files.h"
#include "naming/naming.h"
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

static void describe_names(const struct naming *naming)
{
    char summary[64];

    printf(": ok, names for %s\n", naming_summary(naming, summary, sizeof summary));
    naming_describe(stdout, naming);
}

static enum exit_status run_check(void *settings, const struct operands *operands, struct error *error)
{
    const char *path = operands->values[0];
    struct rules *rules = NULL;
    struct policy *policy = NULL;
    struct naming *naming = NULL;
    enum exit_status status = files_load_any(path, &rules, &policy, &naming, error);

    (void)settings;
    if (status != STATUS_DONE)
        return status;
    text_write_printable(stdout, slice_of(path));
    if (naming)
        describe_names(naming);
    else if (policy)
        describe_policy(policy);
    else
        describe_rules(rules);
    naming_destroy(naming);
    policy_release(policy);
    rules_destroy(rules);
    return STATUS_DONE;
}

const struct command CHECK_COMMAND = {
    .name = "check",
    .summary = "Validate a rules, policy or names file",
    .description = "Validates a rules, policy or names file, in YAML or JSON, and prints what it will do. A fault\n"
                   "is reported with its file, line and cause, and the exit status is 2.\n",
    .operands = "FILE",
    .least_operands = 1,
    .most_operands = 1,
    .examples = (const struct example[]){{"talkmap check rules.yaml", "What these rules will sample"},
                                         {"talkmap check policy.yaml", "When this policy will start a task"},
                                         {0}},
    .run = run_check,
};
