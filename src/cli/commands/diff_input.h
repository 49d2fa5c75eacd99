#ifndef TALKMAP_CLI_COMMANDS_DIFF_INPUT_H
#define TALKMAP_CLI_COMMANDS_DIFF_INPUT_H

#include "output/diff/topology.h"
#include "profile/profile.h"

/* The two files of `talkmap diff`, by `enum diff_side_name`. */
struct diff_input {
    const char *names[DIFF_SIDES]; /* for messages */
    char *texts[DIFF_SIDES];       /* UTF-8; NULL for a pprof file */
    struct profile *profiles[DIFF_SIDES];
    bool are_profiles; /* else topologies, which are left as texts */
};

/* Reads both, of which `-` is standard input, and refuses a mix of kinds. Release `input` even if it fails. */
bool diff_input_read(struct diff_input *input, const char *const paths[DIFF_SIDES], struct error *error);
void diff_input_release(struct diff_input *input);

#endif
