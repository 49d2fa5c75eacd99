/* The input is read as a stored profile, as what one of each version holds inside its checksum, and as folded stacks.
 * Whatever is accepted is written in each format, and must survive being stored. */
#include <stdlib.h>
#include <zstd.h>

#include "output/profile/changes.h"
#include "output/profile/folded.h"

#define HEAD "TMPF\x01"

static void write_all(FILE *stream, const struct profile_view *view)
{
    for (const struct profile_format *format = PROFILE_FORMATS; format->name; format++) {
        if ((!view->base || format->compares) && !format->write(stream, view))
            abort();
    }
}

static void use(struct profile *profile)
{
    struct profile_frame frames[PROFILE_MAX_DEPTH];
    struct error error;
    size_t length = 0;

    if (!profile)
        return;
    char *bytes = profile_encode(profile, &length);
    struct profile *other = profile_decode((struct slice){bytes, length}, &error);
    if (!other || profile_stack_count(other) != profile_stack_count(profile) ||
        profile_total_count(other) != profile_total_count(profile))
        abort();
    if (profile_stack_count(profile))
        profile_merge(other, profile, profile_stack_at(profile, 0, frames).pid);

    const struct profile_view comparison = {.profile = profile, .base = other};
    struct profile_changes *changes = profile_changes_create(&comparison, 0.5);
    FILE *stream = fopen("/dev/null", "we");
    write_all(stream, &(struct profile_view){.profile = profile});
    write_all(stream, &(struct profile_view){.profile = profile, .by = PROFILE_UNIT_COUNT});
    write_all(stream, &comparison);
    profile_changes_write_table(stream, changes);
    profile_changes_write_json(stream, changes);
    fclose(stream);
    profile_changes_destroy(changes);
    profile_destroy(other);
    profile_destroy(profile);
    free(bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct slice head = SLICE(HEAD);
    size_t room = ZSTD_compressBound(size);
    char *stored = malloc(head.length + room);
    char *text = strndup((const char *)data, size);
    struct error error;

    use(profile_decode((struct slice){(const char *)data, size}, &error));
    memcpy(stored, head.data, head.length);
    size_t length = head.length + ZSTD_compress(stored + head.length, room, data, size, 1);
    for (char version = 1; version <= 2; version++) {
        stored[head.length - 1] = version;
        use(profile_decode((struct slice){stored, length}, &error));
    }
    if (profile_folded_recognize(text))
        use(profile_folded_parse("input", text, &error));
    free(stored);
    free(text);
    return 0;
}
