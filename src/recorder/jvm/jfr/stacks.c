#include "recorder/jvm/jfr/stacks.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "profile/numbered.h"
#include "recorder/jvm/jfr/chunk.h"
#include "recorder/jvm/jfr/names.h"
#include "talkmap/time.h"

#define BATCH 16384
#define MAX_FILE_BYTES (1024 * MIB)

static const struct event_form {
    const char *type;
    enum jfr_measure measure;
    const char *class_field;
    const char *size_field;
} FORMS[] = {
    {"jdk.ExecutionSample", JFR_CPU, "", ""},
    {"profiler.WallClockSample", JFR_WALL, "", ""},
    /* The allocation that needs a new buffer stands for all that will fill it. */
    {"jdk.ObjectAllocationInNewTLAB", JFR_ALLOC, "objectClass", "tlabSize"},
    {"jdk.ObjectAllocationOutsideTLAB", JFR_ALLOC, "objectClass", "allocationSize"},
    {"jdk.JavaMonitorEnter", JFR_LOCK, "monitorClass", ""},
    {"jdk.ThreadPark", JFR_LOCK, "parkedClass", ""},
    {"jdk.OldObjectSample", JFR_SURVIVOR, "", ""},
};

struct sample {
    enum jfr_measure measure;
    struct jfr_value trace;
    struct jfr_value class;
    uint64_t values[PROFILE_COLUMNS];
};

/* Naming a stack costs far more than reading an event, so equal samples are first summed, a batch at a time. */
struct reader {
    const struct jfr_sink *sink;
    struct jfr_chunk *chunk;
    struct jfr_header header;
    struct sample samples[BATCH];
    size_t count;
};

static struct slice text_of(struct jfr_chunk *chunk, struct jfr_value value, const char *field)
{
    return jfr_text(chunk, jfr_field(chunk, value, field));
}

static uint64_t number_of(struct jfr_chunk *chunk, struct jfr_value value, const char *field)
{
    return jfr_number(chunk, jfr_field(chunk, value, field));
}

static uint32_t number_method(struct jfr_chunk *chunk, struct jfr_value method, struct profile *profile)
{
    struct slice class = text_of(chunk, jfr_field(chunk, method, "type"), "name");
    struct slice descriptor = text_of(chunk, method, "descriptor");
    struct profile_frame frame = {.name = text_of(chunk, method, "name")};
    char text[JAVA_NAME_SIZE];

    /* async-profiler marks kernel and native functions by these descriptors, and gives the library as their class. */
    frame.kernel = slice_equals(descriptor, SLICE("(Lk;)L;"));
    if (!frame.name.length)
        frame.name = SLICE("[unknown]");
    else if (frame.kernel || slice_equals(descriptor, SLICE("()L;")))
        frame.module = class;
    else
        frame.name = java_name(class, frame.name, text);
    return profile_number_frame(profile, &frame);
}

static void add_sample(struct reader *reader, const struct sample *sample)
{
    struct jfr_chunk *chunk = reader->chunk;
    struct profile *profile = reader->sink->profiles[sample->measure];
    struct jfr_value frames = jfr_field(chunk, sample->trace, "frames");
    uint32_t numbers[PROFILE_MAX_DEPTH];
    size_t root = PROFILE_MAX_DEPTH;
    char text[JAVA_NAME_SIZE];
    const struct profile_frame class = {.name = java_name(text_of(chunk, sample->class, "name"), SLICE(""), text)};

    if (class.name.length)
        numbers[--root] = profile_number_frame(profile, &class);
    if (!frames.items)
        numbers[--root] = profile_number_frame(profile, &(struct profile_frame){.name = SLICE("[no stack]")});
    while (frames.items && root)
        numbers[--root] = number_method(chunk, jfr_field(chunk, jfr_next_item(chunk, &frames), "method"), profile);
    if (frames.items || number_of(chunk, sample->trace, "truncated"))
        profile_facts(profile)->cut = profile_sum(profile_facts(profile)->cut, sample->values[PROFILE_COUNT]);
    profile_add_numbered(profile, &(struct numbered_stack){
                                      .pid = reader->sink->pid,
                                      .process = reader->sink->process,
                                      .frames = numbers + root,
                                      .depth = PROFILE_MAX_DEPTH - root,
                                      .values = {sample->values[PROFILE_COUNT], sample->values[PROFILE_AMOUNT]},
                                  });
}

static int compare_samples(const void *one, const void *other)
{
    const struct sample *first = one;
    const struct sample *second = other;

    if (first->trace.offset != second->trace.offset)
        return COMPARE(first->trace.offset, second->trace.offset);
    if (first->class.offset != second->class.offset)
        return COMPARE(first->class.offset, second->class.offset);
    return COMPARE(first->measure, second->measure);
}

static void add_batch(struct reader *reader)
{
    qsort(reader->samples, reader->count, sizeof *reader->samples, compare_samples);
    for (struct sample *sample = reader->samples, *end = sample + reader->count; sample < end; sample++) {
        if (sample + 1 == end || compare_samples(sample, sample + 1)) {
            add_sample(reader, sample);
            continue;
        }
        for (size_t column = 0; column < PROFILE_COLUMNS; column++)
            sample[1].values[column] = profile_sum(sample[1].values[column], sample->values[column]);
    }
    reader->count = 0;
}

static uint64_t scale(uint64_t value, uint64_t times, uint64_t over)
{
    return (uint64_t)MIN((__uint128_t)value * times / over, INT64_MAX);
}

/* A thread also parks to wait for work. These are the locks that async-profiler counts. */
static bool is_lock(struct slice class)
{
    return slice_starts_with(class, SLICE("java/util/concurrent/locks/Reentrant")) ||
           slice_starts_with(class, SLICE("java/util/concurrent/Semaphore"));
}

/* If the user records to memory, the first chunk on disk also gets all that was held there. */
static bool is_stale(const struct reader *reader, struct jfr_value event)
{
    uint64_t end = number_of(reader->chunk, event, "startTime") + number_of(reader->chunk, event, "duration");

    return end < reader->header.start_ticks && reader->header.start_ticks - end > reader->header.ticks_per_second / 10;
}

/* False if it is not wanted. */
static bool read_sample(const struct reader *reader, const struct event_form *form, struct jfr_value event,
                        struct sample *sample)
{
    struct jfr_chunk *chunk = reader->chunk;
    const struct jfr_sink *sink = reader->sink;
    uint64_t *values = sample->values;

    *sample = (struct sample){.measure = form->measure, .values = {1, 0}};
    /* Before version 4, async-profiler tells a sample of wall time only by its having a thread's state. */
    if (form->measure == JFR_CPU && sink->profiles[JFR_WALL] &&
        !slice_equals(text_of(chunk, event, "state"), SLICE("STATE_DEFAULT")))
        sample->measure = JFR_WALL;
    if (!sink->profiles[sample->measure] || (form->measure != JFR_SURVIVOR && is_stale(reader, event)))
        return false;
    sample->trace = jfr_field(chunk, event, "stackTrace");
    sample->class = jfr_field(chunk, event, form->class_field);
    if (form->measure == JFR_WALL)
        values[PROFILE_COUNT] = number_of(chunk, event, "samples") & UINT32_MAX;
    if (form->measure == JFR_SURVIVOR)
        sample->class = jfr_field(chunk, jfr_field(chunk, event, "object"), "type");
    else if (form->measure == JFR_ALLOC)
        values[PROFILE_AMOUNT] = number_of(chunk, event, form->size_field) & INT64_MAX;
    else if (form->measure == JFR_LOCK)
        values[PROFILE_AMOUNT] = scale(number_of(chunk, event, "duration"), SECOND_NS, reader->header.ticks_per_second);
    else
        values[PROFILE_AMOUNT] = scale(values[PROFILE_COUNT], sink->period_ns, 1);
    return strcmp(form->class_field, "parkedClass") != 0 || is_lock(text_of(chunk, sample->class, "name"));
}

bool jfr_add_chunk(const struct jfr_sink *sink, struct slice bytes, struct error *error)
{
    struct reader *reader = malloc(sizeof *reader);
    struct jfr_chunk *chunk = reader ? jfr_chunk_open(bytes, error) : error_null(error, "out of memory");

    if (!chunk) {
        free(reader);
        return false;
    }
    reader->sink = sink;
    reader->chunk = chunk;
    reader->count = 0;
    jfr_header_read(bytes, &reader->header);
    for (struct jfr_value event; jfr_next_event(chunk, &event);) {
        for (const struct event_form *form = FORMS; form < FORMS + ARRAY_LENGTH(FORMS); form++) {
            if (slice_equals(jfr_type_name(event), slice_of(form->type)))
                reader->count += read_sample(reader, form, event, &reader->samples[reader->count]);
        }
        if (reader->count == BATCH)
            add_batch(reader);
    }
    add_batch(reader);
    free(reader);
    return jfr_chunk_close(chunk, error);
}

static struct slice read_at(int descriptor, char *bytes, size_t size, uint64_t offset)
{
    ssize_t length = pread(descriptor, bytes, size, (off_t)offset);

    return (struct slice){bytes, (size_t)MAX(length, 0)};
}

bool jfr_add_file(const struct jfr_sink *sink, int descriptor, struct error *error)
{
    struct jfr_header header = {.finished = true};
    struct stat status;

    if (fstat(descriptor, &status) || !status.st_size)
        return error_set(error, "the flight recording is empty");
    if ((uint64_t)status.st_size > MAX_FILE_BYTES)
        return error_set(error, "the flight recording is larger than %zu MiB", MAX_FILE_BYTES / MIB);
    for (uint64_t offset = 0; header.finished && offset < (uint64_t)status.st_size; offset += header.size) {
        char head[JFR_HEADER_SIZE];
        bool fits = jfr_header_read(read_at(descriptor, head, sizeof head, offset), &header) &&
                    header.size <= JFR_MAX_CHUNK_BYTES;
        /* The header alone is enough for the error. */
        size_t size = fits ? header.size : sizeof head;
        char *bytes = malloc(size);
        if (!bytes)
            return error_set(error, "out of memory");
        bool added = jfr_add_chunk(sink, read_at(descriptor, bytes, size, offset), error);
        free(bytes);
        if (!added || !fits)
            return false;
    }
    return true;
}
