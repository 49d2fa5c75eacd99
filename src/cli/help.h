#ifndef TALKMAP_CLI_HELP_H
#define TALKMAP_CLI_HELP_H

#include "cli/command.h"

/* The bash completion reads the commands and flags from these two texts. */
void help_write_overview(FILE *stream);
void help_write_command(FILE *stream, const struct command *command);

#endif
