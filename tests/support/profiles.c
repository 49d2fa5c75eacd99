#include "support/profiles.h"

#include "support/unit.h"
#include "talkmap/time.h"

void profiles_add(struct profile *profile, uint32_t pid, const char *names, uint64_t count, uint64_t milliseconds)
{
    struct profile_frame frames[PROFILE_MAX_DEPTH];
    struct profile_stack stack = {
        .pid = pid,
        .process = {names, strcspn(names, " ")},
        .frames = frames,
        .values = {count, milliseconds * MILLISECOND_NS},
    };

    while ((names = strchr(names, ' '))) {
        bool kernel = *++names == '!';
        names += kernel;
        frames[stack.depth++] = (struct profile_frame){
            .name = {names, strcspn(names, " ")}, .module = kernel ? SLICE("") : stack.process, .kernel = kernel};
    }
    profile_add(profile, &stack);
}

struct profile *profiles_make_shop(enum profile_kind kind)
{
    struct profile *profile = profile_create(kind);

    *profile_facts(profile) = (struct profile_facts){
        .frequency = kind == PROFILE_ON_CPU ? 100 : 0,
        .start_ns = 1700000000 * SECOND_NS,
        .end_ns = 1700000002 * SECOND_NS,
        .lost = 3,
        .cut = 1,
        .notes = "pid 9 was left out\n",
    };
    profiles_add(profile, 7, "shop main price", 50, 100);
    profiles_add(profile, 7, "shop main load !vfs_read", 30, 700);
    profiles_add(profile, 7, "shop main", 10, 50);
    profiles_add(profile, 8, "shop main price", 10, 150);
    return profile;
}

struct profile *profiles_make_heap(uint64_t parsed)
{
    static const struct profile_event event = {
        "HEAP",
        "Heap",
        PROFILE_UNIT_BYTES,
        {{"objects", PROFILE_UNIT_COUNT, "object"}, {"space", PROFILE_UNIT_BYTES, "in use"}}};
    const struct profile_frame frames[] = {{.name = SLICE("fill"), .file = SLICE("cache.py"), .line = 12},
                                           {.name = SLICE("fill"), .file = SLICE("cache.py"), .line = 40},
                                           {.name = SLICE("parse")}};
    struct profile *profile = profile_create_for(&event);

    profile_add(profile, &(struct profile_stack){7, SLICE("app"), &frames[0], 1, {1, 3000000}});
    profile_add(profile, &(struct profile_stack){7, SLICE("app"), &frames[1], 1, {99, 1000000}});
    profile_add(profile, &(struct profile_stack){7, SLICE("app"), &frames[2], 1, {10, parsed}});
    return profile;
}

char *profiles_write(const char *format, const struct profile_view *view, size_t *length)
{
    struct error error;
    char *text = NULL;
    size_t unwanted = 0;
    FILE *stream = open_memstream(&text, length ? length : &unwanted);

    assert_true(profile_format_find(format, false, &error)->write(stream, view));
    fclose(stream);
    return text;
}
