#include "base/text.h"
#include "cli/files.h"
#include "sample/rules_describe.h"

static enum exit_status run_check(void *settings, const struct operands *operands, struct error *error)
{
    const char *path = operands->values[0];
    struct rules *rules = NULL;
    enum exit_status status = files_load_rules(path, &rules, error);

    (void)settings;
    if (status != STATUS_DONE)
        return status;
    size_t count = rules_count(rules);
    text_write_printable(stdout, slice_of(path));
    printf(": ok, %zu rule%s%s\n", count, count == 1 ? "" : "s", count ? "" : ", so tail samples every call");
    rules_describe(stdout, rules);
    rules_destroy(rules);
    return STATUS_DONE;
}

const struct command CHECK_COMMAND = {
    .name = "check",
    .summary = "Validate a rules file",
    .description = "Validates a rules file, in YAML or JSON, and prints what each rule will do. A fault is reported\n"
                   "with its file, line and cause, and the exit status is 2.\n",
    .operands = "FILE",
    .least_operands = 1,
    .most_operands = 1,
    .examples = (const struct example[]){{"talkmap check rules.yaml", "What these rules will sample"}, {0}},
    .run = run_check,
};
