/* Unpacked whole, a small file could take a hundred times its size. So only the outermost fields are walked here, and
 * protobuf-c unpacks them one at a time. */
#define ZLIB_CONST
#include "profile/pprof.h"

#include <pprof.pb-c.h>
#include <stdio.h>
#include <zlib.h>

#include "base/array.h"
#include "base/varint.h"
#include "profile/numbered.h"
#include "talkmap/time.h"

#define GZIP_MAGIC SLICE("\x1f\x8b")
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define MAX_FIELD_BYTES (64 * KIB) /* of any but a string */
#define MAX_COLUMNS 64
#define SAMPLES_FIELD 2
#define STRINGS_FIELD 6
#define UNNUMBERED (PROFILE_NO_FRAME - 1)

/* Items of one size. Those that have an id begin with it. */
struct items {
    void *data;
    size_t count;
    size_t capacity;
};

/* A function, or a mapping, which has only a file. */
struct named {
    uint64_t id;
    int64_t name_text;
    int64_t file_text;
};

struct location {
    uint64_t id;
    uint64_t mapping_id;
    uint32_t first_line;
    uint32_t line_count; /* the innermost inlined function comes first */
};

struct line {
    uint64_t function_id; /* 0 if the location has no names */
    uint32_t number;
    uint32_t frame; /* in the profile; UNNUMBERED until a sample needs it */
};

struct column {
    int64_t type_text;
    int64_t unit_text;
};

struct reader {
    const struct pprof_options *options;
    struct error *error;
    struct items strings, mappings, functions, locations, lines;
    struct column columns[MAX_COLUMNS];
    size_t column_count;
    size_t chosen[PROFILE_COLUMNS]; /* the file's column for each of the event's; MAX_COLUMNS for none */
    int64_t default_text, period_unit_text, program_text;
    int64_t period, start_ns, duration_ns;
    size_t sample_count;
    size_t negative_count;
    struct profile *profile;
};

struct field {
    uint64_t number;
    struct slice whole; /* a Profile that has only this field */
    struct slice value; /* if it has a length */
};

static bool next_field(struct decoding *in, struct field *field)
{
    struct slice start = in->rest;

    if (!start.length)
        return false;
    uint64_t tag = decode_at_most(in, UINT32_MAX);
    size_t fixed = (tag & 7) == PROTOBUF_C_WIRE_TYPE_64BIT ? 8 : (tag & 7) == PROTOBUF_C_WIRE_TYPE_32BIT ? 4 : 0;
    *field = (struct field){.number = tag >> 3};
    if ((tag & 7) == PROTOBUF_C_WIRE_TYPE_VARINT)
        decode_number(in);
    else if ((tag & 7) == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
        field->value = decode_slice(in, SIZE_MAX);
    else if (fixed && fixed <= in->rest.length)
        in->rest = slice_skip(in->rest, fixed);
    else
        decode_fail(in);
    if (!field->number)
        decode_fail(in);
    field->whole = slice_head(start, start.length - in->rest.length);
    return !in->failed;
}

static bool is_string(const struct field *field)
{
    return field->number == STRINGS_FIELD && field->value.data;
}

bool pprof_recognize(struct slice bytes)
{
    struct decoding in = {.rest = bytes};

    if (slice_starts_with(bytes, GZIP_MAGIC))
        return true;
    for (struct field field; next_field(&in, &field);) {
        if (is_string(&field))
            return !field.value.length;
    }
    return false;
}

static bool fail(struct reader *reader, const char *fault)
{
    return error_set(reader->error, "not a pprof profile, or a damaged one: %s", fault);
}

static bool append(struct reader *reader, struct items *items, const void *item, size_t size)
{
    if (items->count == PPROF_MAX_ITEMS)
        return error_set(reader->error, "the pprof profile has over %zu strings, functions or lines", PPROF_MAX_ITEMS);
    if (!array_reserve(&items->data, &items->capacity, items->count + 1, size))
        return error_set(reader->error, "out of memory");
    memcpy((char *)items->data + items->count++ * size, item, size);
    return true;
}

static int compare_ids(const void *one, const void *other)
{
    return COMPARE(*(const uint64_t *)one, *(const uint64_t *)other);
}

static void sort(struct items *items, size_t size)
{
    if (items->count)
        qsort(items->data, items->count, size, compare_ids);
}

static const void *find(const struct items *items, size_t size, uint64_t id)
{
    return items->count ? bsearch(&id, items->data, items->count, size, compare_ids) : NULL;
}

static struct slice string_at(const struct reader *reader, int64_t index)
{
    return (uint64_t)index < reader->strings.count ? ((const struct slice *)reader->strings.data)[index] : SLICE("");
}

static struct slice base_name(struct slice path)
{
    path = slice_head(path, PATH_MAX);
    const char *slash = path.length ? memrchr(path.data, '/', path.length) : NULL;

    return slash ? slice_skip(path, (size_t)(slash - path.data) + 1) : path;
}

static bool take_location(struct reader *reader, const Pprof__Location *message)
{
    const struct location location = {message->id, message->mapping_id, (uint32_t)reader->lines.count,
                                      (uint32_t)MAX(message->n_lines, 1)};

    for (size_t index = 0; index < location.line_count; index++) {
        struct line line = {.frame = UNNUMBERED};
        if (message->n_lines) {
            line.function_id = message->lines[index]->function_id;
            line.number = (uint32_t)MIN(MAX(message->lines[index]->number, 0), UINT32_MAX);
        }
        if (!append(reader, &reader->lines, &line, sizeof line))
            return false;
    }
    return append(reader, &reader->locations, &location, sizeof location);
}

/* Takes any field but a sample. */
static bool take_description(struct reader *reader, const Pprof__Profile *part)
{
    if (part->n_locations)
        return take_location(reader, *part->locations);
    if (part->n_functions) {
        const Pprof__Function *message = *part->functions;
        const struct named function = {message->id, message->name_text, message->file_text};
        return append(reader, &reader->functions, &function, sizeof function);
    }
    if (part->n_mappings) {
        const struct named mapping = {(*part->mappings)->id, 0, (*part->mappings)->file_text};
        reader->program_text = reader->mappings.count ? reader->program_text : mapping.file_text;
        return append(reader, &reader->mappings, &mapping, sizeof mapping);
    }
    if (part->n_columns && reader->column_count == MAX_COLUMNS)
        return fail(reader, "it has too many sample types");
    if (part->n_columns)
        reader->columns[reader->column_count++] =
            (struct column){(*part->columns)->type_text, (*part->columns)->unit_text};
    if (part->period_column)
        reader->period_unit_text = part->period_column->unit_text;
    reader->default_text = MAX(reader->default_text, part->default_column_text);
    reader->period = MAX(reader->period, part->period);
    reader->start_ns = MAX(reader->start_ns, part->start_ns);
    reader->duration_ns = MAX(reader->duration_ns, part->duration_ns);
    return true;
}

static uint32_t number_line(struct reader *reader, const struct location *location, const struct line *line)
{
    const struct named *function = find(&reader->functions, sizeof *function, line->function_id);
    const struct named *mapping = find(&reader->mappings, sizeof *mapping, location->mapping_id);
    struct profile_frame frame = {.module = base_name(string_at(reader, mapping ? mapping->file_text : 0))};
    char nameless[NAME_MAX + 3];

    frame.kernel = slice_starts_with(frame.module, SLICE("[kernel.kallsyms]"));
    frame.module = frame.kernel ? SLICE("") : frame.module;
    if (function) {
        frame.name = string_at(reader, function->name_text);
        frame.file = string_at(reader, function->file_text);
        frame.line = line->number;
    }
    if (!frame.name.length) {
        struct slice place = frame.kernel ? SLICE("kernel") : frame.module.length ? frame.module : SLICE("unknown");
        snprintf(nameless, sizeof nameless, *place.data == '[' ? "%.*s" : "[%.*s]", (int)MIN(place.length, NAME_MAX),
                 place.data);
        frame.name = slice_of(nameless);
    }
    return profile_number_frame(reader->profile, &frame);
}

/* Fills `frames` from its end, since it is the root that a deep stack loses. */
static bool read_frames(struct reader *reader, const Pprof__Sample *sample, uint32_t frames[PROFILE_MAX_DEPTH],
                        struct numbered_stack *stack)
{
    size_t first = PROFILE_MAX_DEPTH;
    bool cut = false;

    for (size_t index = 0; index < sample->n_location_ids && !cut; index++) {
        const struct location *location = find(&reader->locations, sizeof *location, sample->location_ids[index]);
        if (!location)
            return fail(reader, "a sample names a location that is missing");
        struct line *line = (struct line *)reader->lines.data + location->first_line;
        cut = location->line_count > first;
        for (size_t left = MIN(location->line_count, first); left--; line++) {
            if (line->frame == UNNUMBERED)
                line->frame = number_line(reader, location, line);
            frames[--first] = line->frame;
        }
    }
    if (!sample->n_location_ids)
        frames[--first] = profile_number_frame(reader->profile, &(struct profile_frame){.name = SLICE("[no stack]")});
    struct profile_facts *facts = profile_facts(reader->profile);
    facts->cut = profile_sum(facts->cut, cut ? stack->values[PROFILE_COUNT] : 0);
    stack->frames = frames + first;
    stack->depth = PROFILE_MAX_DEPTH - first;
    return true;
}

static void read_process(const struct reader *reader, const Pprof__Sample *sample, struct numbered_stack *stack)
{
    stack->pid = reader->options->pid;
    stack->process =
        stack->pid ? slice_of(reader->options->process) : base_name(string_at(reader, reader->program_text));
    for (size_t index = 0; !stack->pid && index < sample->n_labels; index++) {
        if (slice_equals(string_at(reader, sample->labels[index]->key_text), SLICE("process")))
            stack->process = string_at(reader, sample->labels[index]->value_text);
    }
}

static bool take_sample(struct reader *reader, const Pprof__Profile *part)
{
    uint32_t frames[PROFILE_MAX_DEPTH];
    struct numbered_stack stack = {0};

    if (!part->n_samples)
        return true;
    const Pprof__Sample *sample = *part->samples;
    if (++reader->sample_count > PPROF_MAX_ITEMS)
        return error_set(reader->error, "the pprof profile has over %zu samples", PPROF_MAX_ITEMS);
    if (sample->n_values != reader->column_count)
        return fail(reader, "a sample has not one value for each sample type");
    for (size_t column = 0; column < profile_event_width(profile_event(reader->profile)); column++) {
        int64_t value = reader->chosen[column] < MAX_COLUMNS ? sample->values[reader->chosen[column]] : 1;
        if (value < 0) {
            reader->negative_count++;
            return true;
        }
        stack.values[column] = (uint64_t)value;
    }
    if (!stack.values[PROFILE_COUNT] && !stack.values[PROFILE_AMOUNT])
        return true;
    read_process(reader, sample, &stack);
    if (!read_frames(reader, sample, frames, &stack))
        return false;
    profile_add_numbered(reader->profile, &stack);
    return true;
}

static bool take_field(struct reader *reader, const struct field *field,
                       bool (*take)(struct reader *reader, const Pprof__Profile *part))
{
    if (field->whole.length > MAX_FIELD_BYTES)
        return fail(reader, "one of its fields is too long");
    Pprof__Profile *part = pprof__profile__unpack(NULL, field->whole.length, (const uint8_t *)field->whole.data);
    if (!part)
        return fail(reader, "one of its fields can't be decoded");
    bool taken = take(reader, part);
    pprof__profile__free_unpacked(part, NULL);
    return taken;
}

/* Samples may come before all that they refer to, so they have a pass of their own. */
static bool walk(struct reader *reader, struct slice bytes, bool samples)
{
    struct decoding in = {.rest = bytes};

    for (struct field field; next_field(&in, &field);) {
        if (samples != (field.number == SAMPLES_FIELD))
            continue;
        if (is_string(&field) ? !append(reader, &reader->strings, &field.value, sizeof field.value)
                              : !take_field(reader, &field, samples ? take_sample : take_description))
            return false;
    }
    return !in.failed || fail(reader, "it is cut short, or is no protobuf");
}

static enum profile_unit unit_named(struct slice name)
{
    return slice_equals(name, SLICE("nanoseconds")) ? PROFILE_UNIT_NANOSECONDS
           : slice_equals(name, SLICE("bytes"))     ? PROFILE_UNIT_BYTES
                                                    : PROFILE_UNIT_COUNT;
}

static size_t find_column(const struct reader *reader, const struct profile_column *wanted)
{
    for (size_t index = 0; index < reader->column_count; index++) {
        if (slice_equals(string_at(reader, reader->columns[index].type_text), slice_of(wanted->type)) &&
            unit_named(string_at(reader, reader->columns[index].unit_text)) == wanted->unit)
            return index;
    }
    return MAX_COLUMNS;
}

static bool choose_columns(struct reader *reader, const struct profile_event *event)
{
    bool found = true;

    reader->chosen[PROFILE_AMOUNT] = MAX_COLUMNS;
    for (size_t column = 0; column < profile_event_width(event); column++) {
        reader->chosen[column] = find_column(reader, &event->columns[column]);
        found &= reader->chosen[column] < MAX_COLUMNS;
    }
    return found;
}

/* An event for a sample type that is not talkmap's. */
static struct profile_event describe_column(struct reader *reader, size_t index)
{
    struct slice type = string_at(reader, reader->columns[index].type_text);
    struct profile_column column = {.unit = unit_named(string_at(reader, reader->columns[index].unit_text))};
    struct profile_event event = {.by = column.unit, .columns = {{"samples", PROFILE_UNIT_COUNT, "sample"}}};
    bool counts = column.unit == PROFILE_UNIT_COUNT;

    type = slice_head(type.length ? type : SLICE("value"), PROFILE_WORDS_SIZE - 1);
    for (size_t at = 0; at < type.length; at++)
        column.type[at] = (char)(type.data[at] > ' ' && type.data[at] <= '~' ? type.data[at] : '_');
    snprintf(column.words, sizeof column.words, "%s", counts ? "sample" : "in all");
    memcpy(event.name, column.type, sizeof event.name);
    memcpy(event.title, column.type, sizeof event.title);
    event.columns[counts ? PROFILE_COUNT : PROFILE_AMOUNT] = column;
    reader->chosen[PROFILE_COUNT] = counts ? index : MAX_COLUMNS;
    reader->chosen[PROFILE_AMOUNT] = counts ? MAX_COLUMNS : index;
    return event;
}

/* As in pprof itself, the file prefers its last sample type unless it names another. */
static struct profile_event choose_event(struct reader *reader)
{
    size_t preferred = reader->column_count - 1;

    for (size_t index = 0; reader->default_text && index < reader->column_count; index++) {
        if (slice_equals(string_at(reader, reader->columns[index].type_text), string_at(reader, reader->default_text)))
            preferred = index;
    }
    for (const struct profile_event *event = PROFILE_EVENTS; *event->name; event++) {
        if (!choose_columns(reader, event) ||
            (reader->chosen[PROFILE_COUNT] != preferred && reader->chosen[PROFILE_AMOUNT] != preferred))
            continue;
        struct profile_event chosen = *event;
        if (event == &PROFILE_EVENTS[PROFILE_LOCK]) { /* a file doesn't tell locks, blocks and mutexes apart */
            strcpy(chosen.title, "Contention");
            strcpy(chosen.columns[PROFILE_AMOUNT].words, "of delay");
        }
        return chosen;
    }
    return describe_column(reader, preferred);
}

static bool create_profile(struct reader *reader)
{
    const struct profile_event *wanted = reader->options->event;

    if (!reader->column_count || !reader->strings.count || string_at(reader, 0).length)
        return fail(reader, "it lacks its sample types or its table of strings");
    if (wanted && !choose_columns(reader, wanted))
        return error_set(reader->error, "the pprof profile lacks the sample type %s",
                         wanted->columns[reader->chosen[PROFILE_COUNT] < MAX_COLUMNS].type);
    const struct profile_event event = wanted ? *wanted : choose_event(reader);
    if (!(reader->profile = profile_create_for(&event)))
        return error_set(reader->error, "out of memory");
    if (reader->options->cap)
        profile_set_cap(reader->profile, reader->options->cap);

    struct profile_facts *facts = profile_facts(reader->profile);
    facts->start_ns = (uint64_t)reader->start_ns;
    facts->end_ns = facts->start_ns ? facts->start_ns + (uint64_t)reader->duration_ns : 0;
    if (reader->period > 1 && unit_named(string_at(reader, reader->period_unit_text)) == PROFILE_UNIT_NANOSECONDS)
        facts->frequency = (uint32_t)(SECOND_NS / (uint64_t)reader->period);
    return true;
}

static struct profile *read_plain(struct slice bytes, const struct pprof_options *options, struct error *error)
{
    struct reader reader = {.options = options, .error = error};
    char note[128];
    bool read = walk(&reader, bytes, false) && create_profile(&reader);

    sort(&reader.mappings, sizeof(struct named));
    sort(&reader.functions, sizeof(struct named));
    sort(&reader.locations, sizeof(struct location));
    if (!read || !walk(&reader, bytes, true)) {
        profile_destroy(reader.profile);
        reader.profile = NULL;
    } else if (reader.negative_count) {
        snprintf(note, sizeof note, "Samples with negative values are left out: %zu.", reader.negative_count);
        profile_note(reader.profile, slice_of(note));
    }
    free(reader.strings.data);
    free(reader.mappings.data);
    free(reader.functions.data);
    free(reader.locations.data);
    free(reader.lines.data);
    return reader.profile;
}

/* Stops one byte past the cap. `plain` has room for that. */
static bool unzip(struct slice *bytes, char *plain, struct error *error)
{
    z_stream gzip = {.next_in = (const Bytef *)bytes->data,
                     .avail_in = (unsigned)bytes->length,
                     .next_out = (Bytef *)plain,
                     .avail_out = PPROF_MAX_BYTES + 1};

    if (!plain || inflateInit2(&gzip, GZIP_WINDOW_BITS) != Z_OK)
        return error_set(error, "out of memory");
    bool ended = inflate(&gzip, Z_FINISH) == Z_STREAM_END;
    *bytes = (struct slice){plain, gzip.total_out};
    inflateEnd(&gzip);
    return ended || bytes->length > PPROF_MAX_BYTES ||
           error_set(error, "not a pprof profile, or a damaged one: its gzip data is bad or cut short");
}

struct profile *pprof_read(struct slice bytes, const struct pprof_options *options, struct error *error)
{
    bool zipped = bytes.length <= PPROF_MAX_BYTES && slice_starts_with(bytes, GZIP_MAGIC);
    char *plain = zipped ? malloc(PPROF_MAX_BYTES + 1) : NULL; /* takes up memory only as far as it is filled */
    struct profile *profile = NULL;

    if (!zipped || unzip(&bytes, plain, error))
        profile = bytes.length <= PPROF_MAX_BYTES
                      ? read_plain(bytes, options, error)
                      : error_null(error, "the pprof profile is too large: the limit is %zu MiB, once unzipped",
                                   PPROF_MAX_BYTES / MIB);
    free(plain);
    return profile;
}
