#include "output/diff.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/macros.h"
#include "cli/files.h"
#include "config/encoding.h"
#include "output/file.h"
#include "talkmap/time.h"

#define MAX_FILE_MIB 128
#define MAX_PERCENT 1e6

struct diff_settings {
    struct diff_thresholds thresholds; /* 0 where no flag gave one */
    const char *output;
    size_t format;
    bool exit_code;
};

static const struct {
    const char *name;
    void (*write)(FILE *stream, const struct diff *diff);
} FORMATS[] = {{"table", diff_write_table}, {"json", diff_write_json}};

static const char *format_choice(size_t index)
{
    return index < ARRAY_LENGTH(FORMATS) ? FORMATS[index].name : NULL;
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
     .choice = format_choice,
     .offset = offsetof(struct diff_settings, format),
     .help = "How to print the differences; the first is the default"},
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

static bool is_standard_input(const char *path)
{
    return !strcmp(path, "-");
}

/* Gives the file as UTF-8, which the caller frees. */
static char *read_text(FILE *file, const char *name, struct error *error)
{
    const size_t most = MAX_FILE_MIB * MIB;
    char *text = NULL;
    char *bytes = malloc(most + 1); /* takes up memory only as far as it is filled */
    size_t length = bytes ? fread(bytes, 1, most + 1, file) : 0;

    if (!bytes || ferror(file))
        error_set(error, "cannot read %s: %m", name);
    else if (length > most)
        error_set(error, "%s: too large: the limit is %d MiB", name, MAX_FILE_MIB);
    else if (!length)
        error_set(error, "%s: not a topology, since it is empty", name);
    else if (!(text = encoding_normalize(name, (struct slice){bytes, length}, error)))
        error_set(error, "%s; a topology is what `talkmap map --format json` writes", error->text);
    free(bytes);
    return text;
}

static struct diff_topology *load_topology(const char *path, struct error *error)
{
    const char *name = is_standard_input(path) ? "standard input" : path;
    FILE *file = is_standard_input(path) ? stdin : fopen(path, "rbe");

    if (!file) {
        error_set(error, "cannot read %s: %m", name);
        return NULL;
    }
    char *text = read_text(file, name, error);
    if (file != stdin)
        fclose(file);
    struct diff_topology *topology = text ? diff_topology_parse(name, text, error) : NULL;
    free(text);
    return topology;
}

static void log_doubts(const struct diff_topology *old, const struct diff_topology *new)
{
    if (old->had_losses || new->had_losses)
        log_line("a capture lost events or reached a limit, so its figures may be too low");
    if (!diff_topology_sees_alike(old, new))
        log_line("the captures could not see the same things, so edges may only seem to come or go");
    if (old->seconds <= 0 || new->seconds <= 0)
        log_line("a window has no length, so rates are not compared");
}

static bool write_diff(const struct diff_settings *settings, const struct diff *diff, struct error *error)
{
    struct output_file *output = output_file_open(settings->output, false, error);
    FILE *stream = output ? output_file_begin(output, error) : NULL;

    if (stream)
        FORMATS[settings->format].write(stream, diff);
    bool written = stream && output_file_finish(output, error);
    output_file_destroy(output);
    return written;
}

static bool compare(const struct diff_settings *settings, const struct diff_topology *old,
                    const struct diff_topology *new, struct error *error)
{
    const struct diff_thresholds thresholds = with_defaults(&settings->thresholds);
    struct diff *diff = diff_create(old, new, &thresholds);

    if (!diff)
        return error_set(error, "out of memory");
    bool passed = write_diff(settings, diff, error);
    if (passed)
        log_doubts(old, new);
    if (passed && settings->exit_code && diff->row_count)
        passed = error_set(error, "%zu %s", diff->row_count, diff->row_count == 1 ? "edge differs" : "edges differ");
    diff_destroy(diff);
    return passed;
}

static enum exit_status run_diff(void *argument, const struct operands *operands, struct error *error)
{
    const struct diff_settings *settings = argument;
    const char *const *paths = operands->values;

    if (is_standard_input(paths[DIFF_OLD]) && is_standard_input(paths[DIFF_NEW])) {
        error_set(error, "only one of OLD and NEW can be standard input");
        return STATUS_USAGE;
    }
    if (!files_keep_apart(settings->output, paths[DIFF_OLD], error) ||
        !files_keep_apart(settings->output, paths[DIFF_NEW], error))
        return STATUS_USAGE;
    struct diff_topology *old = load_topology(paths[DIFF_OLD], error);
    struct diff_topology *new = old ? load_topology(paths[DIFF_NEW], error) : NULL;
    bool passed = new &&compare(settings, old, new, error);
    diff_topology_destroy(old);
    diff_topology_destroy(new);
    return passed ? STATUS_DONE : STATUS_FAILED;
}

static const struct flag_group DIFF_GROUPS[] = {
    {"Output", DIFF_FLAGS, 0},
    {NULL, OUTPUT_FLAGS, offsetof(struct diff_settings, output)},
    {"What counts as a change", THRESHOLD_FLAGS, offsetof(struct diff_settings, thresholds)},
    {0},
};

static const struct example DIFF_EXAMPLES[] = {
    {"talkmap diff before.json after.json", "What a deployment changed"},
    {"talkmap diff --exit-code --rate-change 200 before.json after.json", "Fail a check, but let rates triple"},
    {0},
};

const struct command DIFF_COMMAND = {
    .name = "diff",
    .summary = "Compare two topology files",
    .description = "Compares two files from `talkmap map --format json`, and lists the edges that came, went or\n"
                   "changed much in rate, errors or latency. The windows may differ in length. One of the files may\n"
                   "be - for standard input.\n",
    .operands = "OLD NEW",
    .least_operands = 2,
    .most_operands = 2,
    .groups = DIFF_GROUPS,
    .examples = DIFF_EXAMPLES,
    .settings_size = sizeof(struct diff_settings),
    .run = run_diff,
};
