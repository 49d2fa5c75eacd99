/* pprof's profile.proto, gzipped. Its repeated fields may come in any order, so each string is written when it is
 * first needed, and the only nested messages are small enough for a fixed buffer. */
#define ZLIB_CONST
#include <stdlib.h>
#include <zlib.h>

#include "base/macros.h"
#include "base/text.h"
#include "output/profile/words.h"
#include "profile/numbered.h"
#include "talkmap/time.h"

enum {
    FIELD_SAMPLE_TYPE = 1,
    FIELD_SAMPLE = 2,
    FIELD_MAPPING = 3,
    FIELD_LOCATION = 4,
    FIELD_FUNCTION = 5,
    FIELD_STRING = 6,
    FIELD_TIME = 9,
    FIELD_DURATION = 10,
    FIELD_PERIOD_TYPE = 11,
    FIELD_PERIOD = 12,
    FIELD_COMMENT = 13,
    FIELD_DEFAULT_SAMPLE_TYPE = 14,
};
enum {
    TYPE_NAME = 1,
    TYPE_UNIT = 2
};
enum {
    SAMPLE_LOCATIONS = 1,
    SAMPLE_VALUES = 2,
    SAMPLE_LABEL = 3
};
enum {
    LABEL_KEY = 1,
    LABEL_TEXT = 2
};
enum {
    MAPPING_ID = 1,
    MAPPING_FILE = 5,
    MAPPING_HAS_FUNCTIONS = 7
};
enum {
    LOCATION_ID = 1,
    LOCATION_MAPPING = 2,
    LOCATION_LINE = 4
};
enum {
    LINE_FUNCTION = 1
};
enum {
    FUNCTION_ID = 1,
    FUNCTION_NAME = 2
};
enum {
    WIRE_NUMBER = 0,
    WIRE_BYTES = 2
};

#define MAX_VARINT 10
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define DEFAULT_MEMORY_LEVEL 8

/* Room for the largest, a sample. Start with `length` at 0. */
struct message {
    size_t length;
    char bytes[(PROFILE_MAX_DEPTH + 32) * MAX_VARINT];
};

struct writer {
    FILE *stream;
    z_stream gzip;
    /* Two sets that number what they hold: the frames of these profiles are just names. */
    struct profile *strings;
    struct profile *mappings;
    bool failed;
};

static void put_varint(struct message *message, uint64_t number)
{
    for (; number > 0x7f; number >>= 7)
        message->bytes[message->length++] = (char)(number | 0x80);
    message->bytes[message->length++] = (char)number;
}

/* The fields are signed. */
static void put_number(struct message *message, unsigned field, uint64_t number)
{
    put_varint(message, field << 3 | WIRE_NUMBER);
    put_varint(message, MIN(number, INT64_MAX));
}

static void put_length(struct message *message, unsigned field, size_t length)
{
    put_varint(message, field << 3 | WIRE_BYTES);
    put_varint(message, length);
}

static void put_message(struct message *message, unsigned field, const struct message *inner)
{
    put_length(message, field, inner->length);
    memcpy(message->bytes + message->length, inner->bytes, inner->length);
    message->length += inner->length;
}

static void deflate_bytes(struct writer *writer, struct slice bytes, int flush)
{
    unsigned char packed[16 * KIB];

    writer->gzip.next_in = (const unsigned char *)bytes.data;
    writer->gzip.avail_in = (unsigned)bytes.length;
    do {
        writer->gzip.next_out = packed;
        writer->gzip.avail_out = sizeof packed;
        deflate(&writer->gzip, flush);
        fwrite(packed, 1, sizeof packed - writer->gzip.avail_out, writer->stream);
    } while (!writer->gzip.avail_out);
    writer->gzip.next_in = writer->gzip.next_out = NULL;
}

static void write_bytes(struct writer *writer, unsigned field, struct slice bytes)
{
    struct message head = {0};

    put_length(&head, field, bytes.length);
    deflate_bytes(writer, (struct slice){head.bytes, head.length}, Z_NO_FLUSH);
    deflate_bytes(writer, bytes, Z_NO_FLUSH);
}

static void write_message(struct writer *writer, unsigned field, const struct message *message)
{
    write_bytes(writer, field, (struct slice){message->bytes, message->length});
}

static void write_number(struct writer *writer, unsigned field, uint64_t number)
{
    struct message message = {0};

    put_number(&message, field, number);
    deflate_bytes(writer, (struct slice){message.bytes, message.length}, Z_NO_FLUSH);
}

/* True if `name` is new to `set`. */
static bool number_name(struct writer *writer, struct profile *set, struct slice name, uint32_t *number)
{
    size_t known = profile_frame_count(set);

    *number = profile_number_frame(set, &(struct profile_frame){.name = name});
    writer->failed |= *number == PROFILE_NO_FRAME;
    return *number == known;
}

static uint32_t write_string(struct writer *writer, struct slice bytes)
{
    char text[PROFILE_PRINTABLE_SIZE];
    uint32_t index = 0;

    if (number_name(writer, writer->strings, bytes, &index))
        write_bytes(writer, FIELD_STRING, slice_of(text_printable(bytes, text, sizeof text)));
    return index;
}

static void write_type(struct writer *writer, unsigned field, const char *name, const char *unit)
{
    struct message type = {0};

    put_number(&type, TYPE_NAME, write_string(writer, slice_of(name)));
    put_number(&type, TYPE_UNIT, write_string(writer, slice_of(unit)));
    write_message(writer, field, &type);
}

static uint64_t write_mapping(struct writer *writer, struct slice file)
{
    struct message mapping = {0};
    uint32_t number = 0;

    if (number_name(writer, writer->mappings, file, &number)) {
        put_number(&mapping, MAPPING_ID, number + 1);
        put_number(&mapping, MAPPING_FILE, write_string(writer, file));
        put_number(&mapping, MAPPING_HAS_FUNCTIONS, true); /* or pprof would look for the file */
        write_message(writer, FIELD_MAPPING, &mapping);
    }
    return (uint64_t)number + 1;
}

/* A function with no system name keeps its name as it is: pprof takes it as demangled. */
static void write_frame(struct writer *writer, uint64_t id, struct profile_frame frame)
{
    struct message function = {0};
    struct message line = {0};
    struct message location = {0};

    put_number(&function, FUNCTION_ID, id);
    put_number(&function, FUNCTION_NAME, write_string(writer, frame.name));
    write_message(writer, FIELD_FUNCTION, &function);
    put_number(&line, LINE_FUNCTION, id);
    put_number(&location, LOCATION_ID, id);
    put_number(&location, LOCATION_MAPPING,
               write_mapping(writer, frame.kernel ? SLICE("[kernel.kallsyms]") : frame.module));
    put_message(&location, LOCATION_LINE, &line);
    write_message(writer, FIELD_LOCATION, &location);
}

static void put_label(struct writer *writer, struct message *sample, const char *key, struct slice text)
{
    struct message label = {0};

    put_number(&label, LABEL_KEY, write_string(writer, slice_of(key)));
    put_number(&label, LABEL_TEXT, write_string(writer, text));
    put_message(sample, SAMPLE_LABEL, &label);
}

/* `unknown` is the location of a stack with no frames, which pprof would otherwise show nowhere. */
static void write_stack(struct writer *writer, struct numbered_stack stack, uint64_t unknown)
{
    struct message sample = {0};
    struct message locations = {0};
    char pid[UNITS_TEXT_SIZE];

    for (size_t level = stack.depth; level--;)
        put_varint(&locations, (uint64_t)stack.frames[level] + 1);
    if (!stack.depth)
        put_varint(&locations, unknown);
    put_message(&sample, SAMPLE_LOCATIONS, &locations);
    put_number(&sample, SAMPLE_VALUES, stack.count);
    put_number(&sample, SAMPLE_VALUES, stack.duration_ns);
    if (stack.process.length)
        put_label(writer, &sample, "process", stack.process);
    snprintf(pid, sizeof pid, "%u", stack.pid);
    if (stack.pid)
        put_label(writer, &sample, "pid", slice_of(pid));
    write_message(writer, FIELD_SAMPLE, &sample);
}

static void write_facts(struct writer *writer, const struct profile_view *view)
{
    const struct profile_facts *facts = profile_read_facts(view->profile);
    bool off_cpu = facts->kind == PROFILE_OFF_CPU;
    const char *counted = off_cpu ? "blocks" : "samples";
    const char *timed = off_cpu ? "off_cpu" : "cpu";
    char summary[PROFILE_LINE_SIZE];

    write_type(writer, FIELD_SAMPLE_TYPE, counted, "count");
    write_type(writer, FIELD_SAMPLE_TYPE, timed, "nanoseconds");
    /* Time, unless told otherwise, as in Go's own CPU profiles. */
    write_number(writer, FIELD_DEFAULT_SAMPLE_TYPE,
                 write_string(writer, slice_of(view->by == PROFILE_BY_COUNT ? counted : timed)));
    write_type(writer, FIELD_PERIOD_TYPE, timed, "nanoseconds");
    write_number(writer, FIELD_PERIOD, facts->frequency ? SECOND_NS / facts->frequency : 1);
    if (facts->start_ns && facts->end_ns >= facts->start_ns) {
        write_number(writer, FIELD_TIME, facts->start_ns);
        write_number(writer, FIELD_DURATION, facts->end_ns - facts->start_ns);
    }
    write_number(writer, FIELD_COMMENT, write_string(writer, slice_of(profile_words_summary(view->profile, summary))));
    for (struct slice notes = slice_of(facts->notes), sentence; profile_next_note(&notes, &sentence);)
        write_number(writer, FIELD_COMMENT, write_string(writer, sentence));
}

static void write_profile(struct writer *writer, const struct profile_view *view)
{
    const struct profile *profile = view->profile;
    uint64_t unknown = profile_frame_count(profile) + 1;

    write_string(writer, SLICE("")); /* the format wants it first */
    write_facts(writer, view);
    /* pprof shows the first mapping as the program. */
    if (profile_stack_count(profile))
        write_mapping(writer, profile_numbered_at(profile, 0).process);
    for (uint32_t number = 0; number < profile_frame_count(profile); number++)
        write_frame(writer, (uint64_t)number + 1, profile_frame_at(profile, number));
    write_frame(writer, unknown, (struct profile_frame){.name = SLICE("[unknown]")});
    for (size_t index = 0; index < profile_stack_count(profile); index++)
        write_stack(writer, profile_numbered_at(profile, index), unknown);
    deflate_bytes(writer, SLICE(""), Z_FINISH);
}

bool profile_write_pprof(FILE *stream, const struct profile_view *view)
{
    struct writer writer = {
        .stream = stream,
        .strings = profile_create(PROFILE_ON_CPU),
        .mappings = profile_create(PROFILE_ON_CPU),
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
