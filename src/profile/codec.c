/* The stored form: MAGIC, a byte for the version, and one zstd frame with a checksum. In the frame, a number is a
 * base-128 varint and a name is its length and its bytes:
 *
 *     kind, frequency, start, end, lost, cut, notes
 *     the number of frames, and for each: name, module, kernel
 *     the number of stacks, and for each: pid, process, count, duration, depth, its frames' numbers
 */
#include <stdio.h>
#include <stdlib.h>
#include <zstd.h>

#include "base/macros.h"
#include "profile/numbered.h"

#define MAGIC "TMPF"
#define VERSION 1
#define HEAD_LENGTH (sizeof MAGIC) /* the version takes the place of the NUL */
#define MAX_PLAIN_BYTES (4 * PROFILE_MAX_BYTES)

static void put_number(FILE *stream, uint64_t number)
{
    for (; number > 0x7f; number >>= 7)
        putc_unlocked((int)(number & 0x7f) | 0x80, stream);
    putc_unlocked((int)number, stream);
}

static void put_name(FILE *stream, struct slice name)
{
    put_number(stream, name.length);
    fwrite(name.data, 1, name.length, stream);
}

static void put_profile(FILE *stream, const struct profile *profile)
{
    const struct profile_facts *facts = profile_read_facts(profile);
    const uint64_t head[] = {facts->kind, facts->frequency, facts->start_ns, facts->end_ns, facts->lost, facts->cut};

    for (size_t index = 0; index < ARRAY_LENGTH(head); index++)
        put_number(stream, head[index]);
    put_name(stream, slice_of(facts->notes));
    put_number(stream, profile_frame_count(profile));
    for (uint32_t number = 0; number < profile_frame_count(profile); number++) {
        const struct profile_frame frame = profile_frame_at(profile, number);
        put_name(stream, frame.name);
        put_name(stream, frame.module);
        put_number(stream, frame.kernel);
    }
    put_number(stream, profile_stack_count(profile));
    for (size_t index = 0; index < profile_stack_count(profile); index++) {
        const struct numbered_stack stack = profile_numbered_at(profile, index);
        put_number(stream, stack.pid);
        put_name(stream, stack.process);
        put_number(stream, stack.count);
        put_number(stream, stack.duration_ns);
        put_number(stream, stack.depth);
        for (size_t level = 0; level < stack.depth; level++)
            put_number(stream, stack.frames[level]);
    }
}

static char *pack(struct slice plain, size_t *length)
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
    bytes[HEAD_LENGTH - 1] = VERSION;
    *length = HEAD_LENGTH + packed;
    return bytes;
}

char *profile_encode(const struct profile *profile, size_t *length)
{
    char *plain = NULL;
    size_t plain_length = 0;
    FILE *stream = open_memstream(&plain, &plain_length);

    if (!stream)
        return NULL;
    put_profile(stream, profile);
    bool failed = ferror(stream);
    char *bytes = fclose(stream) || failed ? NULL : pack((struct slice){plain, plain_length}, length);
    free(plain);
    return bytes;
}

/* Once `bad`, every number is 0. */
struct reader {
    struct slice rest;
    bool bad;
};

static uint64_t take_number(struct reader *reader, uint64_t most)
{
    uint64_t number = 0;

    for (unsigned shift = 0; !reader->bad && shift < 64 && reader->rest.length; shift += 7) {
        unsigned char byte = (unsigned char)*reader->rest.data;
        reader->rest = slice_skip(reader->rest, 1);
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (number > most)
            break;
        if (!(byte & 0x80))
            return number;
    }
    reader->bad = true;
    return 0;
}

static struct slice take_name(struct reader *reader)
{
    size_t length = take_number(reader, PROFILE_MAX_NAME);
    struct slice name = slice_head(reader->rest, length);

    reader->bad |= name.length < length;
    reader->rest = slice_skip(reader->rest, length);
    return name;
}

static void take_facts(struct reader *reader, struct profile_facts *facts)
{
    facts->kind = (enum profile_kind)take_number(reader, PROFILE_OFF_CPU);
    facts->frequency = (uint32_t)take_number(reader, UINT32_MAX);
    facts->start_ns = take_number(reader, UINT64_MAX);
    facts->end_ns = take_number(reader, UINT64_MAX);
    facts->lost = take_number(reader, UINT64_MAX);
    facts->cut = take_number(reader, UINT64_MAX);
    struct slice notes = take_name(reader);
    snprintf(facts->notes, sizeof facts->notes, "%.*s", (int)notes.length, notes.data);
}

/* Frames are distinct, so each gets the number that it was written with. */
static void take_frames(struct reader *reader, struct profile *profile)
{
    uint64_t count = take_number(reader, reader->rest.length);

    for (uint64_t number = 0; number < count && !reader->bad; number++) {
        struct profile_frame frame;
        frame.name = take_name(reader);
        frame.module = take_name(reader);
        frame.kernel = take_number(reader, 1);
        reader->bad |= profile_number_frame(profile, &frame) != number;
    }
}

static void take_stack(struct reader *reader, struct profile *profile, size_t frame_count)
{
    uint32_t numbers[PROFILE_MAX_DEPTH];
    struct numbered_stack stack = {.frames = numbers};

    stack.pid = (uint32_t)take_number(reader, UINT32_MAX);
    stack.process = take_name(reader);
    stack.count = take_number(reader, UINT64_MAX);
    stack.duration_ns = take_number(reader, UINT64_MAX);
    stack.depth = take_number(reader, frame_count ? PROFILE_MAX_DEPTH : 0);
    for (size_t level = 0; level < stack.depth; level++)
        numbers[level] = (uint32_t)take_number(reader, frame_count - 1);
    if (!reader->bad)
        profile_add_numbered(profile, &stack);
}

static bool take_profile(struct slice plain, struct profile *profile)
{
    struct reader reader = {.rest = plain};

    /* A full profile is a little over the cap, by its `[other]` stacks, and must come back as it was. */
    profile_set_cap(profile, 2 * PROFILE_MAX_BYTES);
    take_facts(&reader, profile_facts(profile));
    take_frames(&reader, profile);
    size_t frame_count = profile_frame_count(profile);
    for (uint64_t left = take_number(&reader, reader.rest.length); left && !reader.bad; left--)
        take_stack(&reader, profile, frame_count);
    profile_set_cap(profile, PROFILE_MAX_BYTES);
    return !reader.bad && !reader.rest.length;
}

static bool check_head(struct slice bytes, struct error *error)
{
    if (bytes.length < HEAD_LENGTH || !slice_starts_with(bytes, SLICE(MAGIC)))
        return error_set(error, "not a stored profile");
    unsigned version = (unsigned char)bytes.data[HEAD_LENGTH - 1];
    if (version != VERSION)
        return error_set(error, "the stored profile has version %u, and this talkmap reads %d", version, VERSION);
    return true;
}

struct profile *profile_decode(struct slice bytes, struct error *error)
{
    if (!check_head(bytes, error))
        return NULL;
    struct slice packed = slice_skip(bytes, HEAD_LENGTH);
    unsigned long long length = ZSTD_getFrameContentSize(packed.data, packed.length); /* huge for an error */
    if (!length || length > MAX_PLAIN_BYTES) {
        error_set(error, "the stored profile is damaged");
        return NULL;
    }
    char *plain = malloc(length);
    struct profile *profile = plain ? profile_create(PROFILE_ON_CPU) : NULL;
    if (!profile || ZSTD_decompress(plain, length, packed.data, packed.length) != length ||
        !take_profile((struct slice){plain, length}, profile)) {
        error_set(error, "%s", profile ? "the stored profile is damaged" : "out of memory");
        profile_destroy(profile);
        profile = NULL;
    }
    free(plain);
    return profile;
}
