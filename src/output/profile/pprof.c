/* pprof's format, gzipped. Protobuf reads messages that follow one another as one, so each string, frame and stack is
 * packed as a small Profile of its own, and the whole is never in memory. */
#define ZLIB_CONST
#include <pprof.pb-c.h>
#include <zlib.h>

#include "base/macros.h"
#include "base/text.h"
#include "output/profile/words.h"
#include "profile/numbered.h"
#include "talkmap/time.h"

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define DEFAULT_MEMORY_LEVEL 8

/* A pointer to a new message, as in MESSAGE(Line, line, .number = 1). It lasts until the end of the block. */
#define MESSAGE(Type, type, ...) (&(Pprof__##Type){PROTOBUF_C_MESSAGE_INIT(&pprof__##type##__descriptor), __VA_ARGS__})
/* Writes a Profile that has only these fields. */
#define WRITE(writer, ...) pprof__profile__pack_to_buffer(MESSAGE(Profile, profile, __VA_ARGS__), &(writer)->buffer)

struct writer {
    ProtobufCBuffer buffer;
    FILE *stream;
    z_stream gzip;
    /* These profiles have no stacks. Their tables of frames number the distinct strings and mappings. */
    struct profile *strings;
    struct profile *mappings;
    bool failed;
};

static void deflate_bytes(struct writer *writer, const uint8_t *bytes, size_t length, int flush)
{
    unsigned char packed[16 * KIB];

    writer->gzip.next_in = bytes;
    writer->gzip.avail_in = (unsigned)length;
    do {
        writer->gzip.next_out = packed;
        writer->gzip.avail_out = sizeof packed;
        deflate(&writer->gzip, flush);
        fwrite(packed, 1, sizeof packed - writer->gzip.avail_out, writer->stream);
    } while (!writer->gzip.avail_out);
    writer->gzip.next_in = writer->gzip.next_out = NULL;
}

static void append(ProtobufCBuffer *buffer, size_t length, const uint8_t *bytes)
{
    deflate_bytes(CONTAINER_OF(buffer, struct writer, buffer), bytes, length, Z_NO_FLUSH);
}

static int64_t to_signed(uint64_t number)
{
    return (int64_t)MIN(number, INT64_MAX);
}

/* True if `name` is new to `set`. */
static bool number_name(struct writer *writer, struct profile *set, struct slice name, uint32_t *number)
{
    size_t known = profile_frame_count(set);

    *number = profile_number_frame(set, &(struct profile_frame){.name = name});
    writer->failed |= *number == PROFILE_NO_FRAME;
    return *number == known;
}

/* Gives its index, and writes it only the first time. */
static int64_t write_string(struct writer *writer, struct slice bytes)
{
    char text[PROFILE_PRINTABLE_SIZE];
    uint32_t index = 0;

    if (number_name(writer, writer->strings, bytes, &index)) {
        text_printable(bytes, text, sizeof text);
        WRITE(writer, .n_strings = 1, .strings = &(char *){text});
    }
    return index;
}

/* Gives its id, and writes it only the first time. Without `has_functions` pprof would look for the file. */
static uint64_t write_mapping(struct writer *writer, struct slice file)
{
    uint32_t number = 0;

    if (number_name(writer, writer->mappings, file, &number)) {
        Pprof__Mapping *mapping =
            MESSAGE(Mapping, mapping, .id = number + 1, .file_text = write_string(writer, file), .has_functions = true);
        WRITE(writer, .n_mappings = 1, .mappings = &mapping);
    }
    return (uint64_t)number + 1;
}

/* The function gets no system name, so pprof takes its name as demangled and leaves it alone. */
static void write_frame(struct writer *writer, uint64_t id, struct profile_frame frame)
{
    Pprof__Function *function = MESSAGE(Function, function, .id = id, .name_text = write_string(writer, frame.name));
    Pprof__Line *line = MESSAGE(Line, line, .function_id = id, .number = frame.line);
    Pprof__Location *location = MESSAGE(Location, location, .id = id, .n_lines = 1, .lines = &line);

    function->file_text = write_string(writer, frame.file);
    location->mapping_id = write_mapping(writer, frame.kernel ? SLICE("[kernel.kallsyms]") : frame.module);
    WRITE(writer, .n_functions = 1, .functions = &function, .n_locations = 1, .locations = &location);
}

static void add_label(struct writer *writer, Pprof__Sample *sample, const char *key, struct slice value)
{
    Pprof__Label *label = sample->labels[sample->n_labels++];

    label->key_text = write_string(writer, slice_of(key));
    label->value_text = write_string(writer, value);
}

/* `unknown` is the location of a stack with no frames, which pprof would otherwise show nowhere. */
static void write_stack(struct writer *writer, struct numbered_stack stack, size_t width, uint64_t unknown)
{
    uint64_t locations[PROFILE_MAX_DEPTH] = {unknown};
    int64_t values[PROFILE_COLUMNS];
    Pprof__Label *labels[] = {&(Pprof__Label)PPROF__LABEL__INIT, &(Pprof__Label)PPROF__LABEL__INIT};
    Pprof__Sample *sample = MESSAGE(Sample, sample, .n_location_ids = MAX(stack.depth, 1), .location_ids = locations,
                                    .n_values = width, .values = values, .labels = labels);
    char pid[UNITS_TEXT_SIZE];

    for (size_t level = 0; level < stack.depth; level++)
        locations[level] = (uint64_t)stack.frames[stack.depth - 1 - level] + 1;
    for (size_t column = 0; column < PROFILE_COLUMNS; column++)
        values[column] = to_signed(stack.values[column]);
    if (stack.process.length)
        add_label(writer, sample, "process", stack.process);
    snprintf(pid, sizeof pid, "%u", stack.pid);
    if (stack.pid)
        add_label(writer, sample, "pid", slice_of(pid));
    WRITE(writer, .n_samples = 1, .samples = &sample);
}

/* The last column is the period's, and the default unless the view chooses, as in Go's own profiles. */
static void write_columns(struct writer *writer, const struct profile_view *view)
{
    const struct profile_event *event = profile_event(view->profile);
    uint32_t frequency = profile_read_facts(view->profile)->frequency;
    size_t last = profile_event_width(event) - 1;

    for (size_t index = 0; index <= last; index++) {
        Pprof__Column *column = &(Pprof__Column)PPROF__COLUMN__INIT;
        column->type_text = write_string(writer, slice_of(event->columns[index].type));
        column->unit_text = write_string(writer, slice_of(PROFILE_UNIT_STYLES[event->columns[index].unit].name));
        WRITE(writer, .n_columns = 1, .columns = &column);
        if (index == (view->by ? profile_view_column(view) : last))
            WRITE(writer, .default_column_text = column->type_text);
        if (index == last)
            WRITE(writer, .period_column = column, .period = frequency ? (int64_t)(SECOND_NS / frequency) : 1);
    }
}

static void write_comment(struct writer *writer, struct slice text)
{
    WRITE(writer, .n_comment_text = 1, .comment_text = &(int64_t){write_string(writer, text)});
}

static void write_profile(struct writer *writer, const struct profile_view *view)
{
    const struct profile *profile = view->profile;
    const struct profile_facts *facts = profile_read_facts(profile);
    uint64_t unknown = profile_frame_count(profile) + 1;
    char summary[PROFILE_LINE_SIZE];

    write_string(writer, SLICE(""));
    write_columns(writer, view);
    if (facts->start_ns && facts->end_ns >= facts->start_ns)
        WRITE(writer, .start_ns = to_signed(facts->start_ns),
              .duration_ns = to_signed(facts->end_ns - facts->start_ns));
    write_comment(writer, slice_of(profile_words_summary(profile, summary)));
    if (profile_words_method(profile, summary))
        write_comment(writer, slice_of(summary));
    for (struct slice notes = slice_of(facts->notes), sentence; profile_next_note(&notes, &sentence);)
        write_comment(writer, sentence);
    /* pprof shows the first mapping as the program. */
    if (profile_stack_count(profile))
        write_mapping(writer, profile_numbered_at(profile, 0).process);
    for (uint32_t number = 0; number < profile_frame_count(profile); number++)
        write_frame(writer, (uint64_t)number + 1, profile_frame_at(profile, number));
    write_frame(writer, unknown, (struct profile_frame){.name = SLICE("[unknown]")});
    for (size_t index = 0; index < profile_stack_count(profile); index++)
        write_stack(writer, profile_numbered_at(profile, index), profile_event_width(profile_event(profile)), unknown);
    deflate_bytes(writer, NULL, 0, Z_FINISH);
}

bool profile_write_pprof(FILE *stream, const struct profile_view *view)
{
    struct writer writer = {
        .buffer.append = append,
        .stream = stream,
        .strings = profile_create_for(profile_event(view->profile)),
        .mappings = profile_create_for(profile_event(view->profile)),
    };
    bool ready = writer.strings && writer.mappings &&
                 deflateInit2(&writer.gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS, DEFAULT_MEMORY_LEVEL,
                              Z_DEFAULT_STRATEGY) == Z_OK;

    if (ready) {
        /* The profile's own cap bounds both. */
        profile_set_cap(writer.strings, SIZE_MAX);
        profile_set_cap(writer.mappings, SIZE_MAX);
        write_profile(&writer, view);
        deflateEnd(&writer.gzip);
    }
    profile_destroy(writer.strings);
    profile_destroy(writer.mappings);
    return ready && !writer.failed;
}
