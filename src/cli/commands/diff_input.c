#include "cli/commands/diff_input.h"

#include <stdlib.h>

#include "base/macros.h"
#include "config/encoding.h"
#include "output/profile/folded.h"

#define MAX_FILE_MIB 128
#define HOW_TO_MAKE                                                                                                    \
    "a topology is what `talkmap map --format json` writes, and a profile what `talkmap profile --format folded` does"

/* The other things that `talkmap profile` writes, by how they begin. */
static const struct {
    const char *start;
    const char *what;
} OTHER_FORMATS[] = {
    {"\x1f\x8b", "gzipped, as pprof is"},
    {"<?xml", "XML, as a flame graph is"},
    {"{\"schema\":1,\"type\":\"", "a profile as JSON"},
};

static char *make_text(struct slice bytes, const char *name, struct error *error)
{
    const char *fault = bytes.length ? NULL : "empty";
    char *text = NULL;

    for (size_t index = 0; index < ARRAY_LENGTH(OTHER_FORMATS); index++) {
        if (slice_starts_with(bytes, slice_of(OTHER_FORMATS[index].start)))
            fault = OTHER_FORMATS[index].what;
    }
    for (const struct profile_event *event = PROFILE_EVENTS; *event->name; event++) {
        if (slice_starts_with(bytes, slice_of(event->title)) &&
            slice_starts_with(slice_skip(bytes, strlen(event->title)), SLICE(" profile")))
            fault = "a profile as a tree";
    }
    if (fault)
        error_set(error, "%s: cannot be compared, since it is %s; " HOW_TO_MAKE, name, fault);
    else if (!(text = encoding_normalize(name, bytes, error)))
        error_set(error, "%s; " HOW_TO_MAKE, error->text);
    return text;
}

static char *read_text(const char *path, const char *name, struct error *error)
{
    const size_t most = MAX_FILE_MIB * MIB;
    FILE *file = strcmp(path, "-") ? fopen(path, "rbe") : stdin;
    char *bytes = file ? malloc(most + 1) : NULL; /* takes up memory only as far as it is filled */
    size_t length = bytes ? fread(bytes, 1, most + 1, file) : 0;
    char *text = NULL;

    if (!bytes || ferror(file))
        error_set(error, "cannot read %s: %m", name);
    else if (length > most)
        error_set(error, "%s: too large: the limit is %d MiB", name, MAX_FILE_MIB);
    else
        text = make_text((struct slice){bytes, length}, name, error);
    free(bytes);
    if (file && file != stdin)
        fclose(file);
    return text;
}

bool diff_input_read(struct diff_input *input, const char *const paths[DIFF_SIDES], struct error *error)
{
    bool folded[DIFF_SIDES];
    bool json[DIFF_SIDES];

    *input = (struct diff_input){0};
    for (size_t side = 0; side < DIFF_SIDES; side++) {
        input->names[side] = strcmp(paths[side], "-") ? paths[side] : "standard input";
        const char *text = input->texts[side] = read_text(paths[side], input->names[side], error);
        if (!text)
            return false;
        folded[side] = profile_folded_recognize(text);
        json[side] = !folded[side] && text[strspn(text, " \t\n")] == '{';
    }
    for (size_t side = 0; side < DIFF_SIDES; side++) {
        if (folded[side] && json[!side])
            return error_set(error, "%s is a folded profile and %s is JSON: compare two topologies, or two profiles",
                             input->names[side], input->names[!side]);
    }
    if (!folded[DIFF_OLD] && !folded[DIFF_NEW] && !json[DIFF_OLD] && !json[DIFF_NEW])
        return error_set(error, "%s: not JSON, and its first line is no folded stack; " HOW_TO_MAKE,
                         input->names[DIFF_OLD]);
    /* A file that looks like neither is read as the other's kind, whose reader says what is wrong with it. */
    input->are_profiles = !json[DIFF_OLD] && !json[DIFF_NEW];
    return true;
}

void diff_input_release(struct diff_input *input)
{
    for (size_t side = 0; side < DIFF_SIDES; side++)
        free(input->texts[side]);
}
