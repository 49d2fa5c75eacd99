#include "cli/commands/diff_input.h"

#include <stdlib.h>

#include "base/macros.h"
#include "config/encoding.h"
#include "output/profile/folded.h"
#include "privilege/errands.h"
#include "profile/pprof.h"

#define MAX_FILE_MIB 128
#define MAX_PROFILE_MIB 512
#define HOW_TO_MAKE                                                                                                    \
    "a topology is what `talkmap map --format json` writes, and a profile what `talkmap profile --format folded` "     \
    "or `pprof` does"

/* The other things that `talkmap profile` writes, by how they begin. */
static const struct {
    const char *start;
    const char *what;
} OTHER_FORMATS[] = {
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

static struct profile *read_pprof(struct slice bytes, const char *name, struct error *error)
{
    struct profile *profile = pprof_read(bytes, &(struct pprof_options){.cap = MAX_PROFILE_MIB * MIB}, error);

    if (profile && profile_stack_count(profile))
        return profile;
    error_set(error, "%s: %s", name, profile ? "no stack in it has any weight" : error->text);
    profile_destroy(profile);
    return NULL;
}

static bool read_file(struct diff_input *input, size_t side, const char *path, struct error *error)
{
    const char *name = input->names[side] = strcmp(path, "-") ? path : "standard input";
    const size_t most = MAX_FILE_MIB * MIB;
    FILE *file = errand_read_input(path);
    char *bytes = file ? malloc(most + 1) : NULL; /* takes up memory only as far as it is filled */
    size_t length = bytes ? fread(bytes, 1, most + 1, file) : 0;

    if (!bytes || ferror(file))
        error_set(error, "cannot read %s: %m", name);
    else if (length > most)
        error_set(error, "%s: too large: the limit is %d MiB", name, MAX_FILE_MIB);
    else if (pprof_recognize((struct slice){bytes, length}))
        input->profiles[side] = read_pprof((struct slice){bytes, length}, name, error);
    else
        input->texts[side] = make_text((struct slice){bytes, length}, name, error);
    free(bytes);
    if (file && file != stdin)
        fclose(file);
    return input->texts[side] || input->profiles[side];
}

/* A folded file has no unit, so a pprof file that is compared with one gives up its own. */
static bool fold(struct diff_input *input, size_t side, struct error *error)
{
    size_t length = 0;
    FILE *stream = open_memstream(&input->texts[side], &length);
    bool written = stream && profile_write_folded(stream, &(struct profile_view){.profile = input->profiles[side]});

    profile_destroy(input->profiles[side]);
    input->profiles[side] = NULL;
    return (stream && !fclose(stream) && written) || error_set(error, "out of memory");
}

static bool make_profiles(struct diff_input *input, struct error *error)
{
    bool has_folded = input->texts[DIFF_OLD] || input->texts[DIFF_NEW];

    for (size_t side = 0; has_folded && side < DIFF_SIDES; side++) {
        if ((!input->texts[side] && !fold(input, side, error)) ||
            !(input->profiles[side] = profile_folded_parse(input->names[side], input->texts[side], error)))
            return false;
    }
    return profile_view_check(
        &(struct profile_view){.profile = input->profiles[DIFF_NEW], .base = input->profiles[DIFF_OLD]}, error);
}

bool diff_input_read(struct diff_input *input, const char *const paths[DIFF_SIDES], struct error *error)
{
    bool profile[DIFF_SIDES];
    bool json[DIFF_SIDES];

    *input = (struct diff_input){0};
    for (size_t side = 0; side < DIFF_SIDES; side++) {
        if (!read_file(input, side, paths[side], error))
            return false;
        const char *text = input->texts[side];
        profile[side] = !text || profile_folded_recognize(text);
        json[side] = !profile[side] && text[strspn(text, " \t\n")] == '{';
    }
    for (size_t side = 0; side < DIFF_SIDES; side++) {
        if (profile[side] && json[!side])
            return error_set(error, "%s is a %s profile and %s is JSON: compare two topologies, or two profiles",
                             input->names[side], input->texts[side] ? "folded" : "pprof", input->names[!side]);
    }
    if (!profile[DIFF_OLD] && !profile[DIFF_NEW] && !json[DIFF_OLD] && !json[DIFF_NEW])
        return error_set(error, "%s: not JSON, and its first line is no folded stack; " HOW_TO_MAKE,
                         input->names[DIFF_OLD]);
    /* A file that looks like neither is read as the other's kind, whose reader says what is wrong with it. */
    input->are_profiles = !json[DIFF_OLD] && !json[DIFF_NEW];
    return !input->are_profiles || make_profiles(input, error);
}

void diff_input_release(struct diff_input *input)
{
    for (size_t side = 0; side < DIFF_SIDES; side++) {
        free(input->texts[side]);
        profile_destroy(input->profiles[side]);
    }
}
