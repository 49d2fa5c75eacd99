#include "output/diff/diff.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/macros.h"
#include "cli/commands/diff_input.h"
#include "cli/files.h"
#include "output/file.h"
#include "output/profile/changes.h"
#include "privilege/confinement.h"
#include "talkmap/time.h"

#define MAX_PERCENT 1e6
#define DEFAULT_SHARE_POINTS 0.5

/* For profiles, a format has either `write_functions` or `write_stacks`. */
struct diff_format {
    const char *name;
    void (*write_edges)(FILE *stream, const struct diff *diff); /* NULL if it is for profiles alone */
    void (*write_functions)(FILE *stream, const struct profile_changes *changes);
    bool (*write_stacks)(FILE *stream, const struct profile_view *view);
};

struct diff_settings {
    /* Each is 0 where no flag gave one. */
    struct diff_thresholds thresholds;
    double share_points;
    const struct diff_format *format;
    const char *output;
    struct output_file *opened;
    bool exit_code;
};

static const struct diff_format FORMATS[] = {
    {.name = "table", .write_edges = diff_write_table, .write_functions = profile_changes_write_table},
    {.name = "json", .write_edges = diff_write_json, .write_functions = profile_changes_write_json},
    {.name = "svg", .write_stacks = profile_write_svg},
    {.name = "tree", .write_stacks = profile_write_tree},
};

static const struct diff_format *find_format(const char *name)
{
    for (size_t index = 0; index < ARRAY_LENGTH(FORMATS); index++) {
        if (!strcmp(FORMATS[index].name, name))
            return &FORMATS[index];
    }
    return NULL;
}

static bool take_format(void *target, const char *text, struct error *error)
{
    const struct diff_format **format = target;

    *format = find_format(text);
    return *format || error_set(error, "not one of table, json, svg, tree");
}

static bool take_percent(void *target, const char *text, struct error *error)
{
    char *end = NULL;
    double percent = strtod(text, &end);

    if (end != text + strspn(text, "0123456789.") || (*end && strcmp(end, "%") != 0) || percent <= 0 ||
        percent > MAX_PERCENT)
        return error_set(error, "not a percentage above 0 and up to a million, such as 50 or 0.5%%");
    *(double *)target = percent;
    return true;
}

static bool take_calls(void *target, const char *text, struct error *error)
{
    return flag_parse_number(text, UINT32_MAX, target, error);
}

static const struct flag DIFF_FLAGS[] = {
    {.name = "--format",
     .value = "table|json|svg|tree",
     .take = take_format,
     .offset = offsetof(struct diff_settings, format),
     .help = "The first is the default; svg and tree are for profiles"},
    {.name = "--exit-code",
     .offset = offsetof(struct diff_settings, exit_code),
     .help = "Exit with 1 if there are differences"},
    {0},
};

static const struct flag THRESHOLD_FLAGS[] = {
    {.name = "--rate-change",
     .value = "PERCENT",
     .take = take_percent,
     .offset = offsetof(struct diff_thresholds, rate_percent),
     .help = "The higher rate is this much above the lower (50)"},
    {.name = "--error-change",
     .value = "POINTS",
     .take = take_percent,
     .offset = offsetof(struct diff_thresholds, error_points),
     .help = "The percentages that failed are this far apart (1)"},
    {.name = "--latency-change",
     .value = "PERCENT",
     .take = take_percent,
     .offset = offsetof(struct diff_thresholds, latency_percent),
     .help = "The higher latency is this much above the lower (50)"},
    {.name = "--min-latency",
     .value = "TIME",
     .take = flag_take_duration,
     .offset = offsetof(struct diff_thresholds, least_latency_ns),
     .help = "Latencies less far apart than this are alike (1ms)"},
    {.name = "--min-calls",
     .value = "COUNT",
     .take = take_calls,
     .offset = offsetof(struct diff_thresholds, least_calls),
     .help = "The figures of fewer calls are not judged (5)"},
    {0},
};

static const struct flag SHARE_FLAGS[] = {
    {.name = "--share-change",
     .value = "POINTS",
     .take = take_percent,
     .offset = offsetof(struct diff_settings, share_points),
     .help = "A function's percentages of the whole are this far apart (0.5)"},
    {0},
};

static struct diff_thresholds with_defaults(const struct diff_thresholds *given)
{
    return (struct diff_thresholds){
        .rate_percent = given->rate_percent > 0 ? given->rate_percent : 50,
        .error_points = given->error_points > 0 ? given->error_points : 1,
        .latency_percent = given->latency_percent > 0 ? given->latency_percent : 50,
        .least_latency_ns = given->least_latency_ns ? given->least_latency_ns : MILLISECOND_NS,
        .least_calls = given->least_calls ? given->least_calls : 5,
    };
}

static void log_doubts(const struct diff_topology *old, const struct diff_topology *new)
{
    if (old->had_losses || new->had_losses)
        log_line("a capture lost events or reached a limit, so its figures may be too low");
    if (old->partly_watched || new->partly_watched)
        log_line("a part of a window was not watched, so only the rest is compared");
    if (old->knows_trouble != new->knows_trouble)
        log_line("one file is from a release that saw fewer kinds of failure, so its share of errors may be too low");
    if (!diff_topology_sees_alike(old, new))
        log_line("the captures could not see the same things, so edges may only seem to come or go");
    if (old->seconds <= 0 || new->seconds <= 0)
        log_line("a window has no length, so rates are not compared");
}

/* With --exit-code, any difference is a failure. */
static bool check_alike(const struct diff_settings *settings, size_t count, const char *noun, struct error *error)
{
    return !settings->exit_code || !count ||
           error_set(error, "%zu %s%s", count, noun, count == 1 ? " differs" : "s differ");
}

/* One of `diff` and `changes` is NULL. */
static bool write_result(struct output_file *output, const struct diff_format *format, const struct diff *diff,
                         const struct profile_changes *changes, struct error *error)
{
    FILE *stream = output_file_begin(output, error);
    bool written = stream;

    if (stream && diff)
        format->write_edges(stream, diff);
    else if (stream && format->write_functions)
        format->write_functions(stream, changes);
    else if (stream && !format->write_stacks(stream, changes->calls->view))
        written = error_set(error, "out of memory");
    return written && output_file_finish(output, error);
}

static bool compare_edges(const struct diff_settings *settings, const struct diff_topology *old,
                          const struct diff_topology *new, struct error *error)
{
    const struct diff_thresholds thresholds = with_defaults(&settings->thresholds);
    struct diff *diff = diff_create(old, new, &thresholds);

    if (!diff)
        return error_set(error, "out of memory");
    bool passed = write_result(settings->opened, settings->format ? settings->format : FORMATS, diff, NULL, error);
    if (passed)
        log_doubts(old, new);
    passed = passed && check_alike(settings, diff->row_count, "edge", error);
    diff_destroy(diff);
    return passed;
}

static bool compare_topologies(const struct diff_settings *settings, const struct diff_input *input,
                               struct error *error)
{
    struct diff_topology *old = diff_topology_parse(input->names[DIFF_OLD], input->texts[DIFF_OLD], error);
    struct diff_topology *new = old ? diff_topology_parse(input->names[DIFF_NEW], input->texts[DIFF_NEW], error) : NULL;
    bool passed = new != NULL &&compare_edges(settings, old, new, error);

    diff_topology_destroy(old);
    diff_topology_destroy(new);
    return passed;
}

/* Without --format the output's extension decides, as in `talkmap profile`, but the default is the table. */
static const struct diff_format *choose_profile_format(const struct diff_settings *settings)
{
    const struct profile_format *named = profile_format_for(settings->output);
    const struct diff_format *format = named->write == profile_write_tree ? NULL : find_format(named->name);

    return settings->format ? settings->format : format ? format : FORMATS;
}

static bool compare_view(const struct diff_settings *settings, const struct profile_view *view, struct error *error)
{
    struct profile_changes *changes =
        profile_changes_create(view, settings->share_points > 0 ? settings->share_points : DEFAULT_SHARE_POINTS);

    if (!changes)
        return error_set(error, "out of memory");
    bool passed = write_result(settings->opened, choose_profile_format(settings), NULL, changes, error) &&
                  check_alike(settings, changes->row_count, "function", error);
    profile_changes_destroy(changes);
    return passed;
}

static void log_notes(const char *name, const struct profile *profile)
{
    for (struct slice notes = slice_of(profile_read_facts(profile)->notes), sentence;
         profile_next_note(&notes, &sentence);)
        log_line("%s: %.*s", name, (int)sentence.length, sentence.data);
}

static bool compare_profiles(const struct diff_settings *settings, const struct diff_input *input, struct error *error)
{
    char title[256];
    const struct profile_view view = {
        .profile = input->profiles[DIFF_NEW], .base = input->profiles[DIFF_OLD], .title = title};

    snprintf(title, sizeof title, "%.120s and %.120s", basename(input->names[DIFF_OLD]),
             basename(input->names[DIFF_NEW]));
    for (size_t side = 0; side < DIFF_SIDES; side++)
        log_notes(input->names[side], input->profiles[side]);
    return compare_view(settings, &view, error);
}

static bool check_flags_fit(const struct diff_settings *settings, bool are_profiles, struct error *error)
{
    const struct diff_thresholds *given = &settings->thresholds;

    if (are_profiles && (given->rate_percent > 0 || given->error_points > 0 || given->latency_percent > 0 ||
                         given->least_latency_ns || given->least_calls))
        return error_set(error, "the files are profiles, whose only threshold is --share-change");
    if (!are_profiles && settings->share_points > 0)
        return error_set(error, "--share-change is for profiles, and the files are topologies");
    if (!are_profiles && settings->format && !settings->format->write_edges)
        return error_set(error, "--format %s is for profiles, and the files are topologies", settings->format->name);
    return true;
}

static enum exit_status compare_files(const struct diff_settings *settings, const struct diff_input *input,
                                      struct error *error)
{
    if (!check_flags_fit(settings, input->are_profiles, error))
        return STATUS_USAGE;
    bool passed = (input->are_profiles ? compare_profiles : compare_topologies)(settings, input, error);
    return passed ? STATUS_DONE : STATUS_FAILED;
}

static enum exit_status run_diff(void *argument, const struct operands *operands, struct error *error)
{
    struct diff_settings *settings = argument;
    const char *const *paths = operands->values;
    struct confinement_plan plan = {.inputs = paths, .input_count = DIFF_SIDES, .output = settings->output};
    struct diff_input input = {0};

    if (!strcmp(paths[DIFF_OLD], "-") && !strcmp(paths[DIFF_NEW], "-"))
        return error_usage(error, "only one of OLD and NEW can be standard input");
    if (!files_keep_apart(settings->output, paths[DIFF_OLD], error) ||
        !files_keep_apart(settings->output, paths[DIFF_NEW], error))
        return STATUS_USAGE;
    settings->opened = output_file_open(settings->output, false, error);
    bool read = settings->opened && confinement_begin(&plan, error) && diff_input_read(&input, paths, error);
    enum exit_status status = read ? compare_files(settings, &input, error) : STATUS_FAILED;
    diff_input_release(&input);
    output_file_destroy(settings->opened);
    return status;
}

static const struct flag_group DIFF_GROUPS[] = {
    {"Output", DIFF_FLAGS, 0},
    {NULL, OUTPUT_FLAGS, offsetof(struct diff_settings, output)},
    {"What counts as a change in an edge", THRESHOLD_FLAGS, offsetof(struct diff_settings, thresholds)},
    {"What counts as a change in a profile", SHARE_FLAGS, 0},
    {0},
};

static const struct example DIFF_EXAMPLES[] = {
    {"talkmap diff before.json after.json", "What a deployment changed"},
    {"talkmap diff --exit-code --rate-change 200 before.json after.json", "Fail a check, but let rates triple"},
    {"talkmap diff before.folded after.folded", "Which functions grew and shrank"},
    {"talkmap diff before.pb.gz after.pb.gz -o changes.svg", "The same as a flame graph"},
    {0},
};

const struct command DIFF_COMMAND = {
    .name = "diff",
    .summary = "Compare two topology files, or two profiles",
    .description = "Compares two files from `talkmap map --format json`, and lists the edges that came, went or\n"
                   "changed much in rate, errors or latency. The windows may differ in length.\n"
                   "Or compares two profiles, each folded or pprof, from `talkmap profile` or another tool, and lists\n"
                   "the functions whose share grew or shrank. One of the files may be - for standard input.\n",
    .operands = "OLD NEW",
    .least_operands = 2,
    .most_operands = 2,
    .groups = DIFF_GROUPS,
    .examples = DIFF_EXAMPLES,
    .settings_size = sizeof(struct diff_settings),
    .run = run_diff,
};
