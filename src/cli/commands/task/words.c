/* Tasks as text for people. */
#include "output/topology/words.h"
#include "base/timestamp.h"
#include "cli/commands/task/task.h"

#define COLUMNS 6

static struct words fit(const char *text)
{
    return words_fit(slice_of(text), WORDS_MAX_COLUMNS);
}

bool task_is_over(const json_t *task)
{
    const char *state = client_text(task, "state");

    return strcmp(state, "scheduled") != 0 && strcmp(state, "running") != 0;
}

bool task_was_cancelled(const json_t *task)
{
    return *client_text(task, "cancelled");
}

static struct words target_of(const json_t *task)
{
    const char *service = client_text(task, "service");
    json_int_t pid = json_integer_value(json_object_get(task, "pid"));
    char text[WORDS_SIZE];

    if (!pid)
        return fit(*service ? service : "everything");
    snprintf(text, sizeof text, "%s%spid %" JSON_INTEGER_FORMAT, service, *service ? ", " : "", pid);
    return fit(text);
}

/* With its events, where the type doesn't say them. */
static struct words type_of(const json_t *task)
{
    const char *type = client_text(task, "type");
    const json_t *events = json_object_get(task, "events");
    bool chooses = !strcmp(type, "PPROF") || !strcmp(type, "ASYNC_PROFILER");
    char text[WORDS_SIZE];

    snprintf(text, sizeof text, "%s", type);
    for (size_t index = 0; chooses && index < json_array_size(events); index++) {
        const char *event = json_string_value(json_array_get(events, index));
        size_t used = strlen(text);
        snprintf(text + used, sizeof text - used, "%c%s", index ? ',' : ':', event ? event : "");
    }
    return fit(text);
}

/* How long it ran, or else is to run. */
static struct words length_of(const json_t *task)
{
    uint64_t length_ns = (uint64_t)json_integer_value(json_object_get(task, "duration_ms")) * MILLISECOND_NS;
    char text[UNITS_TEXT_SIZE];
    uint64_t start_ns = 0;
    uint64_t end_ns = 0;

    if (timestamp_parse(client_text(task, "start"), &start_ns) && timestamp_parse(client_text(task, "end"), &end_ns))
        length_ns = time_between(start_ns, end_ns);
    return fit(length_ns ? units_format_duration(length_ns, text) : "-");
}

static struct words note_of(const json_t *task)
{
    const json_t *trigger = json_object_get(task, "trigger");
    const char *name = client_text(task, "name");
    const char *cause = client_text(task, "error");
    char text[4 * WORDS_SIZE];

    if (json_is_object(trigger))
        snprintf(text, sizeof text, "%s was %g%s%s", client_text(trigger, "monitor"),
                 json_number_value(json_object_get(trigger, "value")), *cause ? ": " : "", cause);
    else
        snprintf(text, sizeof text, "%s%s%s", name, *name && *cause ? ": " : "", cause);
    return fit(text);
}

/* The last cell is the note, which is not aligned. No task gives the titles. */
static void fill_row(const json_t *task, struct words cells[COLUMNS + 1])
{
    static const char *const titles[COLUMNS + 1] = {"ID", "TYPE", "STATE", "START", "LENGTH", "OF", "NOTE"};
    static const char *const keys[] = {"id", "type", "state", "start"};
    size_t column = 0;

    if (!task) {
        for (; column <= COLUMNS; column++)
            cells[column] = fit(titles[column]);
        return;
    }
    for (; column < ARRAY_LENGTH(keys); column++)
        cells[column] = fit(client_text(task, keys[column]));
    cells[1] = type_of(task);
    if (task_was_cancelled(task))
        cells[2] = fit("cancelled");
    cells[column++] = length_of(task);
    cells[column++] = target_of(task);
    cells[column] = note_of(task);
}

void task_write_table(FILE *stream, const json_t *tasks)
{
    struct words cells[COLUMNS + 1];
    size_t widths[COLUMNS] = {0};

    for (size_t row = 0; row <= json_array_size(tasks); row++) {
        fill_row(row ? json_array_get(tasks, row - 1) : NULL, cells);
        for (size_t column = 0; column < COLUMNS; column++)
            widths[column] = MAX(widths[column], words_width(cells[column].text));
    }
    for (size_t row = 0; row <= json_array_size(tasks); row++) {
        fill_row(row ? json_array_get(tasks, row - 1) : NULL, cells);
        size_t last = *cells[COLUMNS].text ? COLUMNS : COLUMNS - 1;
        for (size_t column = 0; column < last; column++)
            fprintf(stream, "%s%*s  ", cells[column].text, (int)(widths[column] - words_width(cells[column].text)), "");
        fprintf(stream, "%s\n", cells[last].text);
    }
}

void task_write_summary(FILE *stream, const json_t *task)
{
    json_t *alone = json_pack("[O]", task);

    task_write_table(stream, alone);
    json_decref(alone);
}
