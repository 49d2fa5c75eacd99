#include "output/profile/hottest.h"

#include <stdlib.h>

#include "base/macros.h"
#include "profile/numbered.h"

struct frame_tally {
    uint32_t function;
    uint64_t self;
};

struct function_tally {
    uint64_t self;
    uint64_t total;
    size_t last_stack;      /* counted from 1, so that recursion counts once in the total */
    uint32_t hottest_frame; /* counted from 1 */
};

struct tallies {
    struct frame_tally *frames;
    struct function_tally *functions; /* there are at most as many */
    size_t count;
};

/* A profile with no stacks serves to number the distinct names. */
static bool number_functions(const struct profile *profile, struct tallies *tallies)
{
    struct profile *names = profile_create(PROFILE_ON_CPU);
    bool numbered = names != NULL;

    if (names)
        profile_set_cap(names, SIZE_MAX);
    for (uint32_t number = 0; numbered && number < tallies->count; number++) {
        const struct profile_frame frame = profile_frame_at(profile, number);
        tallies->frames[number].function =
            profile_number_frame(names, &(struct profile_frame){.name = frame.name, .kernel = frame.kernel});
        numbered = tallies->frames[number].function != PROFILE_NO_FRAME;
    }
    profile_destroy(names);
    return numbered;
}

static size_t find_owner(const struct profile *profile, const struct numbered_stack *stack,
                         struct profile_hottest *hottest)
{
    bool on_cpu = !strcmp(profile_event(profile)->columns[PROFILE_AMOUNT].type, "cpu");
    size_t leaf = stack->depth - 1;
    size_t owner = leaf;

    for (size_t level = stack->depth; level--;) {
        const struct profile_frame frame = profile_frame_at(profile, stack->frames[level]);
        if (frame.script) {
            hottest->has_scripts |= level != leaf;
            return level;
        }
        if (frame.kernel && !on_cpu && level && level == owner)
            owner--;
    }
    hottest->skips_kernel |= owner != leaf;
    return owner;
}

static void count_stacks(const struct profile_view *view, struct tallies *tallies, struct profile_hottest *hottest)
{
    size_t column = profile_view_column(view);

    for (size_t index = 0; index < profile_stack_count(view->profile); index++) {
        const struct numbered_stack stack = profile_numbered_at(view->profile, index);
        uint64_t weight = stack.values[column];
        if (!stack.depth || !weight)
            continue;
        size_t owner = find_owner(view->profile, &stack, hottest);
        struct frame_tally *frame = &tallies->frames[stack.frames[owner]];
        struct function_tally *function = &tallies->functions[frame->function];
        frame->self = profile_sum(frame->self, weight);
        function->self = profile_sum(function->self, weight);
        if (!function->hottest_frame || frame->self > tallies->frames[function->hottest_frame - 1].self)
            function->hottest_frame = stack.frames[owner] + 1;
        for (size_t level = 0; level < stack.depth; level++) {
            function = &tallies->functions[tallies->frames[stack.frames[level]].function];
            function->total = profile_sum(function->total, function->last_stack == index + 1 ? 0 : weight);
            function->last_stack = index + 1;
        }
    }
}

static int compare_functions(const void *left, const void *right)
{
    const struct function_tally *one = left;
    const struct function_tally *other = right;

    if (one->self != other->self)
        return COMPARE(other->self, one->self);
    return COMPARE(one->hottest_frame, other->hottest_frame);
}

static void keep_hottest(const struct profile *profile, struct tallies *tallies, struct profile_hottest *hottest)
{
    qsort(tallies->functions, tallies->count, sizeof *tallies->functions, compare_functions);
    for (size_t index = 0; index < MIN(tallies->count, PROFILE_HOTTEST) && tallies->functions[index].self; index++) {
        const struct function_tally *function = &tallies->functions[index];
        const struct profile_frame frame = profile_frame_at(profile, function->hottest_frame - 1);
        hottest->functions[hottest->count++] = (struct hot_function){
            .label = {frame.name.length ? frame.name : SLICE("[unknown]"), frame.kernel, frame.line, frame.file},
            .self[PROFILE_NEW] = function->self,
            .total[PROFILE_NEW] = function->total,
        };
    }
}

bool profile_find_hottest(const struct profile_view *view, struct profile_hottest *hottest)
{
    struct tallies tallies = {.count = profile_frame_count(view->profile)};

    *hottest = (struct profile_hottest){0};
    tallies.frames = calloc(tallies.count + 1, sizeof *tallies.frames);
    tallies.functions = calloc(tallies.count + 1, sizeof *tallies.functions);
    bool found = tallies.frames && tallies.functions && number_functions(view->profile, &tallies);
    if (found) {
        count_stacks(view, &tallies, hottest);
        keep_hottest(view->profile, &tallies, hottest);
    }
    free(tallies.frames);
    free(tallies.functions);
    return found;
}
