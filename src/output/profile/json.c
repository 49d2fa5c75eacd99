#include "base/json_writer.h"
#include "base/units.h"
#include "output/profile/format.h"
#include "profile/numbered.h"
#include "talkmap/time.h"

#define SCHEMA 1

static void write_window(struct json_writer *writer, const struct profile_facts *facts)
{
    char text[UNITS_TEXT_SIZE];
    bool known = facts->start_ns && facts->end_ns >= facts->start_ns;

    json_write_open(writer, "window", '{');
    json_write_string(writer, "start", known ? units_format_time(facts->start_ns, text) : NULL);
    json_write_string(writer, "end", known ? units_format_time(facts->end_ns, text) : NULL);
    json_write_real(writer, "seconds", known ? (double)(facts->end_ns - facts->start_ns) / (double)SECOND_NS : 0);
    json_write_close(writer, '}');
}

static void write_event(struct json_writer *writer, const struct profile_event *event)
{
    json_write_string(writer, "type", event->name);
    if (profile_event_well_known(event) >= 0)
        return;
    json_write_string(writer, "by", PROFILE_UNIT_STYLES[event->by].by);
    json_write_open(writer, "columns", '[');
    for (size_t column = 0; column < profile_event_width(event); column++) {
        json_write_open(writer, NULL, '{');
        json_write_string(writer, "type", event->columns[column].type);
        json_write_string(writer, "unit", PROFILE_UNIT_STYLES[event->columns[column].unit].name);
        json_write_string(writer, "words", event->columns[column].words);
        json_write_close(writer, '}');
    }
    json_write_close(writer, ']');
}

static void write_frame(struct json_writer *writer, struct profile_frame frame)
{
    json_write_open(writer, NULL, '{');
    json_write_slice(writer, "name", frame.name);
    json_write_slice(writer, "module", frame.module);
    json_write_boolean(writer, "kernel", frame.kernel);
    if (frame.script)
        json_write_boolean(writer, "script", true);
    if (frame.file.length)
        json_write_slice(writer, "file", frame.file);
    if (frame.line)
        json_write_count(writer, "line", frame.line);
    json_write_close(writer, '}');
}

static void write_stack(struct json_writer *writer, const struct profile_event *event, struct numbered_stack stack)
{
    json_write_open(writer, NULL, '{');
    json_write_count(writer, "pid", stack.pid);
    json_write_slice(writer, "process", stack.process);
    json_write_open(writer, "frames", '[');
    for (size_t level = 0; level < stack.depth; level++)
        json_write_count(writer, NULL, stack.frames[level]);
    json_write_close(writer, ']');
    for (size_t column = 0; column < profile_event_width(event); column++) {
        const struct profile_unit_style *style = &PROFILE_UNIT_STYLES[event->columns[column].unit];
        if (style->json_scale == 1)
            json_write_count(writer, style->json_key, stack.values[column]);
        else
            json_write_real(writer, style->json_key, (double)stack.values[column] / (double)style->json_scale);
    }
    json_write_close(writer, '}');
}

bool profile_write_json(FILE *stream, const struct profile_view *view)
{
    const struct profile *profile = view->profile;
    const struct profile_facts *facts = profile_read_facts(profile);
    struct json_writer writer = {.stream = stream};

    json_write_open(&writer, NULL, '{');
    json_write_count(&writer, "schema", SCHEMA);
    write_event(&writer, profile_event(profile));
    json_write_string(&writer, "method", *facts->method ? facts->method : NULL);
    json_write_count(&writer, "frequency", facts->frequency);
    write_window(&writer, facts);
    json_write_count(&writer, "lost", facts->lost);
    json_write_count(&writer, "cut", facts->cut);
    json_write_open(&writer, "notes", '[');
    for (struct slice notes = slice_of(facts->notes), sentence; profile_next_note(&notes, &sentence);)
        json_write_slice(&writer, NULL, sentence);
    json_write_close(&writer, ']');
    json_write_open(&writer, "frames", '[');
    for (uint32_t number = 0; number < profile_frame_count(profile); number++)
        write_frame(&writer, profile_frame_at(profile, number));
    json_write_close(&writer, ']');
    json_write_open(&writer, "stacks", '[');
    for (size_t index = 0; index < profile_stack_count(profile); index++)
        write_stack(&writer, profile_event(profile), profile_numbered_at(profile, index));
    json_write_close(&writer, ']');
    json_write_close(&writer, '}');
    fputc('\n', stream);
    return true;
}
