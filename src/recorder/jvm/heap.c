#include "recorder/jvm/heap.h"

#include <stdlib.h>

#include "base/macros.h"
#include "profile/numbered.h"
#include "recorder/jvm/jfr/names.h"

struct class
{
    uint64_t before[PROFILE_COLUMNS];
    uint64_t now[PROFILE_COLUMNS];
    uint64_t shared[PROFILE_COLUMNS];
    uint64_t survivors;
};

/* A row is `   1:   11325   33054712  [B (java.base@17)`. */
struct profile *heap_read_classes(const char *histogram)
{
    struct profile *classes = strstr(histogram, "#bytes") ? profile_create(PROFILE_HEAP) : NULL;

    for (const char *line = histogram, *end; classes && (end = strchr(line, '\n')); line = end + 1) {
        char *at = memchr(line, ':', (size_t)(end - line));
        char text[JAVA_NAME_SIZE];
        struct profile_frame frame = {0};
        struct profile_stack stack = {.frames = &frame, .depth = 1};
        if (!at)
            continue;
        at++;
        for (size_t column = 0; column < PROFILE_COLUMNS; column++)
            stack.values[column] = strtoull(at, &at, 10);
        at += strspn(at, " ");
        frame.name = java_name((struct slice){at, strcspn(at, " \n")}, SLICE(""), text);
        if (at < end && stack.values[PROFILE_AMOUNT])
            profile_add(classes, &stack);
    }
    return classes;
}

/* `names` numbers the classes. NULL for one past the first `count`. */
static struct class *class_of(struct profile *names, struct class *classes, size_t count,
                              const struct profile_stack *stack)
{
    uint32_t number = stack->depth ? profile_number_frame(names, &stack->frames[stack->depth - 1]) : PROFILE_NO_FRAME;

    return number < count ? &classes[number] : NULL;
}

static void share(struct class *class, struct profile_stack *stack)
{
    uint64_t survivors = stack->values[PROFILE_COUNT];

    for (size_t column = 0; column < PROFILE_COLUMNS; column++) {
        uint64_t growth = class->now[column] - MIN(class->before[column], class->now[column]);
        stack->values[column] = (uint64_t)((__uint128_t)growth * survivors / MAX(class->survivors, 1));
        class->shared[column] += stack->values[column];
    }
}

bool heap_attribute(struct profile *heap, const struct profile_stack *owner, const struct profile *before,
                    const struct profile *after, const struct profile *survivors)
{
    struct profile_frame frames[PROFILE_MAX_DEPTH];
    size_t count = profile_stack_count(after);
    struct profile *names = profile_create(PROFILE_HEAP);
    struct class *classes = names ? calloc(count + 1, sizeof *classes) : NULL;
    struct profile_stack stack;
    struct class *class;

    if (!classes) {
        profile_destroy(names);
        return false;
    }
    for (size_t index = 0; index < count; index++) {
        stack = profile_stack_at(after, index, frames);
        if ((class = class_of(names, classes, count, &stack)))
            memcpy(class->now, stack.values, sizeof stack.values);
    }
    for (size_t index = 0; index < profile_stack_count(before); index++) {
        stack = profile_stack_at(before, index, frames);
        if ((class = class_of(names, classes, count, &stack)))
            memcpy(class->before, stack.values, sizeof stack.values);
    }
    for (size_t index = 0; index < profile_stack_count(survivors); index++) {
        stack = profile_stack_at(survivors, index, frames);
        if ((class = class_of(names, classes, count, &stack)))
            class->survivors += stack.values[PROFILE_COUNT];
    }
    for (size_t index = 0; index < profile_stack_count(survivors); index++) {
        stack = profile_stack_at(survivors, index, frames);
        if (!(class = class_of(names, classes, count, &stack)))
            continue;
        share(class, &stack);
        if (stack.values[PROFILE_AMOUNT])
            profile_add(heap, &stack);
    }
    for (uint32_t number = 0; number < MIN(count, profile_frame_count(names)); number++) {
        const struct profile_frame pair[] = {{.name = SLICE("[no stack]")}, profile_frame_at(names, number)};
        stack = (struct profile_stack){.pid = owner->pid, .process = owner->process, .frames = pair, .depth = 2};
        for (size_t column = 0; column < PROFILE_COLUMNS; column++)
            stack.values[column] = classes[number].now[column] - classes[number].shared[column];
        if (stack.values[PROFILE_AMOUNT])
            profile_add(heap, &stack);
    }
    free(classes);
    profile_destroy(names);
    return true;
}
