#include "cli/command.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/macros.h"
#include "config/suggest.h"

extern const struct command MAP_COMMAND, TAIL_COMMAND, TRACE_COMMAND, TOP_COMMAND, SERVE_COMMAND, TASK_COMMAND,
    PROFILE_COMMAND, DIFF_COMMAND, CHECK_COMMAND, DOCTOR_COMMAND;
static const struct command HELP_COMMAND;

/* In the order of the help. */
static const struct command *const COMMANDS[] = {&MAP_COMMAND,   &TAIL_COMMAND,   &TRACE_COMMAND,   &TOP_COMMAND,
                                                 &SERVE_COMMAND, &TASK_COMMAND,   &PROFILE_COMMAND, &DIFF_COMMAND,
                                                 &CHECK_COMMAND, &DOCTOR_COMMAND, &HELP_COMMAND,    NULL};

static const struct command *command_find(const char *name, struct error *error)
{
    const char *names[ARRAY_LENGTH(COMMANDS) + 1] = {"--version"};

    for (size_t index = 0; COMMANDS[index]; index++) {
        if (!strcmp(COMMANDS[index]->name, name))
            return COMMANDS[index];
        names[index + 1] = COMMANDS[index]->name;
    }
    const char *nearest = suggest_nearest(name, names);
    if (nearest)
        error_set(error, "unknown command %.200s; did you mean %s?", name, nearest);
    else if (name[0] == '-')
        error_set(error, "a command must come before %.200s; `talkmap help` lists the commands", name);
    else
        error_set(error, "unknown command %.200s; `talkmap help` lists the commands", name);
    return NULL;
}

static void write_example(FILE *stream, const struct example *example)
{
    fprintf(stream, "  # %s\n  %s\n", example->purpose, example->line);
}

/* The bash completion reads the commands from this text, and their flags from the next. */
static void help_write_overview(FILE *stream)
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

static void help_write_command(FILE *stream, const struct command *command)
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

static const struct command HELP_COMMAND = {
    .name = "help",
    .summary = "Show a command's flags and examples",
    .description = "Lists the commands, or shows one command's flags and examples, as --help does.\n",
    .operands = "[COMMAND]",
    .most_operands = 1,
    .examples = (const struct example[]){{"talkmap help tail", "The flags of a command"}, {0}},
    .run = run_help,
};

static bool check_operands(const struct command *command, const struct operands *operands, struct error *error)
{
    if (operands->count < command->least_operands)
        return error_set(error, "%s needs %s", command->name, command->operands);
    if (operands->count > command->most_operands)
        return error_set(error, "unexpected argument %.200s; see `talkmap %s --help`",
                         operands->values[command->most_operands], command->name);
    return true;
}

static enum exit_status run_command(const struct command *command, char *const *arguments, struct error *error)
{
    enum exit_status status = STATUS_USAGE;
    struct operands operands;
    void *settings = calloc(1, MAX(command->settings_size, 1));

    if (!settings) {
        error_set(error, "out of memory");
        return STATUS_FAILED;
    }
    if (flags_parse(command->groups, arguments, settings, &operands, error) &&
        check_operands(command, &operands, error))
        status = command->run(settings, &operands, error);
    free(settings);
    return status;
}

static enum exit_status run_line(char *const *arguments, struct error *error)
{
    const char *first = arguments[0];

    if (!strcmp(first, "--version")) {
        puts("talkmap " TALKMAP_VERSION);
        return STATUS_DONE;
    }
    bool help = !strcmp(first, "--help") || !strcmp(first, "-h");
    const struct command *command = command_find(help ? "help" : first, error);
    if (!command)
        return STATUS_USAGE;
    if (!flags_ask_for_help(arguments + 1))
        return run_command(command, arguments + 1, error);
    help_write_command(stdout, command);
    return STATUS_DONE;
}

enum exit_status command_dispatch(char *const *arguments)
{
    struct error error = {{0}};

    if (!arguments[0]) {
        help_write_overview(stderr);
        return STATUS_USAGE;
    }
    enum exit_status status = run_line(arguments, &error);
    bool written = (!fflush(stdout) && !ferror(stdout)) || errno == EPIPE;
    if (status == STATUS_DONE && !written) {
        error_set(&error, "cannot write to standard output: %m");
        status = STATUS_FAILED;
    }
    if (status != STATUS_DONE)
        log_line("%s", error.text);
    return status;
}
