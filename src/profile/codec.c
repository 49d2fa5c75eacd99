/* The stored form: MAGIC, a byte for the version, and one zstd frame with a checksum. That holds numbers and text as
 * in base/varint.h. Version 1 is:
 *
 *     kind, frequency, start, end, lost, cut, notes
 *     the number of frames, and for each: name, module, kernel
 *     the number of stacks, and for each: pid, process, its value in each column, depth, its frames' numbers
 *
 * Version 2 ends each frame with its file and line, and has a bit for a script's frame beside the kernel's. In place of
 * the kind it describes the event: name, title, by, and for both columns their type, unit and words. The method follows
 * the notes; in version 1 it is perf events. Version 2 is written only for what version 1 can't hold, so that an older
 * talkmap reads as much as it can.
 */
#include <stdlib.h>
#include <zstd.h>

#include "base/macros.h"
#include "base/varint.h"
#include "profile/numbered.h"

#define MAGIC "TMPF"
#define LATEST_VERSION 2
#define HEAD_LENGTH (sizeof MAGIC) /* the version takes the place of the NUL */
#define MAX_PLAIN_BYTES (4 * PROFILE_MAX_BYTES)
#define DAMAGED "the stored profile is damaged"

static int choose_version(const struct profile *profile)
{
    if (strcmp(profile_read_facts(profile)->method, PROFILE_METHOD_PERF) != 0)
        return 2;
    for (uint32_t number = 0; number < profile_frame_count(profile); number++) {
        const struct profile_frame frame = profile_frame_at(profile, number);
        if (frame.file.length || frame.line || frame.script)
            return 2;
    }
    return profile_event_well_known(profile_event(profile)) < 0 ? 2 : 1;
}

static void put_event(struct encoding *out, const struct profile_event *event)
{
    encode_text(out, event->name);
    encode_text(out, event->title);
    encode_number(out, event->by);
    for (size_t column = 0; column < PROFILE_COLUMNS; column++) {
        encode_text(out, event->columns[column].type);
        encode_number(out, event->columns[column].unit);
        encode_text(out, event->columns[column].words);
    }
}

static void put_profile(struct encoding *out, const struct profile *profile, int version)
{
    const struct profile_event *event = profile_event(profile);
    const struct profile_facts *facts = profile_read_facts(profile);
    const uint64_t head[] = {facts->frequency, facts->start_ns, facts->end_ns, facts->lost, facts->cut};

    if (version == 1)
        encode_number(out, (uint64_t)profile_event_well_known(event));
    else
        put_event(out, event);
    for (size_t index = 0; index < ARRAY_LENGTH(head); index++)
        encode_number(out, head[index]);
    encode_text(out, facts->notes);
    if (version > 1)
        encode_text(out, facts->method);
    encode_number(out, profile_frame_count(profile));
    for (uint32_t number = 0; number < profile_frame_count(profile); number++) {
        const struct profile_frame frame = profile_frame_at(profile, number);
        encode_slice(out, frame.name);
        encode_slice(out, frame.module);
        encode_number(out, profile_frame_flags(&frame));
        if (version > 1) {
            encode_slice(out, frame.file);
            encode_number(out, frame.line);
        }
    }
    encode_number(out, profile_stack_count(profile));
    for (size_t index = 0; index < profile_stack_count(profile); index++) {
        const struct numbered_stack stack = profile_numbered_at(profile, index);
        encode_number(out, stack.pid);
        encode_slice(out, stack.process);
        for (size_t column = 0; column < profile_event_width(event); column++)
            encode_number(out, stack.values[column]);
        encode_number(out, stack.depth);
        for (size_t level = 0; level < stack.depth; level++)
            encode_number(out, stack.frames[level]);
    }
}

static char *pack(struct slice plain, int version, size_t *length)
{
    size_t room = ZSTD_compressBound(plain.length);
    char *bytes = malloc(HEAD_LENGTH + room);
    ZSTD_CCtx *context = ZSTD_createCCtx();
    size_t packed = 0;

    if (bytes && context) {
        ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
        packed = ZSTD_compress2(context, bytes + HEAD_LENGTH, room, plain.data, plain.length);
    }
    ZSTD_freeCCtx(context);
    if (!packed || ZSTD_isError(packed)) {
        free(bytes);
        return NULL;
    }
    memcpy(bytes, MAGIC, HEAD_LENGTH);
    bytes[HEAD_LENGTH - 1] = (char)version;
    *length = HEAD_LENGTH + packed;
    return bytes;
}

char *profile_encode(const struct profile *profile, size_t *length)
{
    struct encoding plain = {0};
    int version = choose_version(profile);

    put_profile(&plain, profile, version);
    char *bytes = plain.failed ? NULL : pack(encoding_slice(&plain), version, length);
    free(plain.data);
    return bytes;
}

/* The formats print an event's words as they are. */
static void take_words(struct decoding *in, char *words, size_t size)
{
    decode_text(in, words, size);
    for (; *words; words++) {
        if (*words < ' ' || *words > '~')
            decode_fail(in);
    }
}

static struct profile_event take_event(struct decoding *in)
{
    struct profile_event event;

    take_words(in, event.name, PROFILE_WORDS_SIZE);
    take_words(in, event.title, PROFILE_WORDS_SIZE);
    event.by = (enum profile_unit)decode_at_most(in, PROFILE_UNITS - 1);
    for (size_t column = 0; column < PROFILE_COLUMNS; column++) {
        take_words(in, event.columns[column].type, PROFILE_WORDS_SIZE);
        event.columns[column].unit = (enum profile_unit)decode_at_most(in, PROFILE_UNITS - 1);
        take_words(in, event.columns[column].words, PROFILE_WORDS_SIZE);
        if ((event.columns[column].unit == PROFILE_UNIT_COUNT) != (column == PROFILE_COUNT))
            decode_fail(in);
    }
    if (profile_event_column(&event, event.by) == PROFILE_COLUMNS)
        decode_fail(in);
    int kind = profile_event_well_known(&event);
    return kind < 0 ? event : PROFILE_EVENTS[kind];
}

static void take_facts(struct decoding *in, struct profile_facts *facts, int version)
{
    facts->frequency = (uint32_t)decode_at_most(in, UINT32_MAX);
    facts->start_ns = decode_number(in);
    facts->end_ns = decode_number(in);
    facts->lost = decode_number(in);
    facts->cut = decode_number(in);
    decode_text(in, facts->notes, sizeof facts->notes);
    if (version > 1)
        take_words(in, facts->method, sizeof facts->method);
    else
        memcpy(facts->method, PROFILE_METHOD_PERF, sizeof PROFILE_METHOD_PERF);
}

/* Frames are distinct, so each gets the number that it was written with. */
static void take_frames(struct decoding *in, struct profile *profile, int version)
{
    size_t count = decode_count(in, SIZE_MAX);

    for (size_t number = 0; number < count && !in->failed; number++) {
        struct profile_frame frame = {.name = decode_slice(in, PROFILE_MAX_NAME)};
        frame.module = decode_slice(in, PROFILE_MAX_NAME);
        uint64_t flags = decode_at_most(in, PROFILE_FRAME_KERNEL | (version > 1 ? PROFILE_FRAME_SCRIPT : 0));
        frame.kernel = flags & PROFILE_FRAME_KERNEL;
        frame.script = flags & PROFILE_FRAME_SCRIPT;
        if (version > 1) {
            frame.file = decode_slice(in, PROFILE_MAX_NAME);
            frame.line = (uint32_t)decode_at_most(in, UINT32_MAX);
        }
        if (profile_number_frame(profile, &frame) != number)
            decode_fail(in);
    }
}

static void take_stack(struct decoding *in, struct profile *profile, size_t frame_count)
{
    uint32_t numbers[PROFILE_MAX_DEPTH];
    struct numbered_stack stack = {.frames = numbers};

    stack.pid = (uint32_t)decode_at_most(in, UINT32_MAX);
    stack.process = decode_slice(in, PROFILE_MAX_NAME);
    for (size_t column = 0; column < profile_event_width(profile_event(profile)); column++)
        stack.values[column] = decode_number(in);
    stack.depth = decode_at_most(in, frame_count ? PROFILE_MAX_DEPTH : 0);
    for (size_t level = 0; level < stack.depth; level++)
        numbers[level] = (uint32_t)decode_at_most(in, frame_count - 1);
    if (!in->failed)
        profile_add_numbered(profile, &stack);
}

static struct profile *take_profile(struct decoding *in, int version, struct error *error)
{
    const struct profile_event event =
        version == 1 ? PROFILE_EVENTS[decode_at_most(in, PROFILE_OFF_CPU)] : take_event(in);
    struct profile *profile = profile_create_for(&event);

    if (!profile)
        return error_null(error, "out of memory");
    /* A full profile is a little over the cap, by its `[other]` stacks, and must come back as it was. */
    profile_set_cap(profile, 2 * PROFILE_MAX_BYTES);
    take_facts(in, profile_facts(profile), version);
    take_frames(in, profile, version);
    size_t frame_count = profile_frame_count(profile);
    for (size_t left = decode_count(in, SIZE_MAX); left && !in->failed; left--)
        take_stack(in, profile, frame_count);
    profile_set_cap(profile, PROFILE_MAX_BYTES);
    if (!in->failed && !in->rest.length)
        return profile;
    error_set(error, DAMAGED);
    profile_destroy(profile);
    return NULL;
}

static bool take_head(struct slice bytes, int *version, struct error *error)
{
    if (bytes.length < HEAD_LENGTH || !slice_starts_with(bytes, SLICE(MAGIC)))
        return error_set(error, "not a stored profile");
    *version = (unsigned char)bytes.data[HEAD_LENGTH - 1];
    if (!*version || *version > LATEST_VERSION)
        return error_set(error, "the stored profile has version %d, and this talkmap reads 1 to %d", *version,
                         LATEST_VERSION);
    return true;
}

struct profile *profile_decode(struct slice bytes, struct error *error)
{
    struct profile *profile = NULL;
    int version = 0;

    if (!take_head(bytes, &version, error))
        return NULL;
    struct slice packed = slice_skip(bytes, HEAD_LENGTH);
    unsigned long long length = ZSTD_getFrameContentSize(packed.data, packed.length); /* huge for an error */
    if (!length || length > MAX_PLAIN_BYTES)
        return error_null(error, DAMAGED);
    char *plain = malloc(length);
    if (plain && ZSTD_decompress(plain, length, packed.data, packed.length) == length)
        profile = take_profile(&(struct decoding){.rest = {plain, length}}, version, error);
    else
        error_set(error, "%s", plain ? DAMAGED : "out of memory");
    free(plain);
    return profile;
}
