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
        .count = count,
        .duration_ns = milliseconds * MILLISECOND_NS,
    };

    while ((names = strchr(names, ' '))) {
        bool kernel = *++names == '!';
        names += kernel;
        frames[stack.depth++] =
            (struct profile_frame){{names, strcspn(names, " ")}, kernel ? SLICE("") : stack.process, kernel};
    }
    profile_add(profile, &stack);
}

struct profile *profiles_make_shop(enum profile_kind kind)
{
    struct profile *profile = profile_create(kind);

    *profile_facts(profile) = (struct profile_facts){
        .kind = kind,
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
