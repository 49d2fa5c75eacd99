#include "cli/help.h"

static void write_example(FILE *stream, const struct example *example)
{
    fprintf(stream, "  # %s\n  %s\n", example->purpose, example->line);
}

void help_write_overview(FILE *stream)
{
    fputs("talkmap shows which processes talk to which, with the rate, latency and errors of their calls.\n\n"
          "Usage: talkmap COMMAND [FLAGS]\n"
          "       talkmap --version\n\n"
          "Commands:\n",
          stream);
    for (const struct command *const *command = COMMANDS; *command; command++)
        fprintf(stream, "  %-9s %s\n", (*command)->name, (*command)->summary);
    fputs("\nExamples:\n", stream);
    for (const struct command *const *command = COMMANDS; *command; command++)
        write_example(stream, (*command)->examples);
}

void help_write_command(FILE *stream, const struct command *command)
{
    fprintf(stream, "Usage: talkmap %s%s", command->name, command->groups ? " [FLAGS]" : "");
    if (command->operands)
        fprintf(stream, " %s", command->operands);
    fprintf(stream, "\n\n%s", command->description);
    flags_write_help(stream, command->groups);
    fputs("\nExamples:\n", stream);
    for (const struct example *example = command->examples; example->line; example++)
        write_example(stream, example);
}

static enum exit_status run_help(void *settings, const struct operands *operands, struct error *error)
{
    (void)settings;
    if (!operands->count) {
        help_write_overview(stdout);
        return STATUS_DONE;
    }
    const struct command *command = command_find(operands->values[0], error);
    if (!command)
        return STATUS_USAGE;
    help_write_command(stdout, command);
    return STATUS_DONE;
}

const struct command HELP_COMMAND = {
    .name = "help",
    .summary = "Show a command's flags and examples",
    .description = "Lists the commands, or shows one command's flags and examples, as --help does.\n",
    .operands = "[COMMAND]",
    .most_operands = 1,
    .examples = (const struct example[]){{"talkmap help tail", "The flags of a command"}, {0}},
    .run = run_help,
};
