#include <unistd.h>

#include "base/macros.h"
#include "recorder/python/functions.h"
#include "recorder/python/layout.h"
#include "recorder/python/lines.h"
#include "recorder/python/merge.h"
#include "recorder/python/pending.h"
#include "support/unit.h"
#include "talkmap/time.h"

#define THREAD_POINTER 0x7f0000100000
#define CODE_TYPE 0xc0de

/* A small CPython 3.9 in this process, whose one thread is in one function. */
struct image {
    struct python_object runtime, interpreter, thread, frame, code, name, file, table;
    struct python_walk walk;
};

static void store(struct python_object *object, size_t offset, uint64_t value)
{
    memcpy((char *)object + offset, &value, sizeof value);
}

static void store_string(struct python_object *string, const char *text)
{
    store(string, PYTHON_OBJECT_SIZE, strlen(text));
    store(string, PYTHON_STRING_HASH, (uint64_t)*text);
    store(string, 32, 0x64); /* compact ASCII */
    memcpy((char *)string + 48, text, strlen(text));
}

static void build_image(struct image *image)
{
    const struct python_build build = {0x030900f0, (uintptr_t)&image->runtime, CODE_TYPE, {0}};
    const struct python_layout *layout = &image->walk.layout;
    struct error error;

    *image = (struct image){.walk.pid = (uint32_t)getpid()};
    assert_true(python_layout_choose(&build, &image->walk.layout, &error));
    store(&image->runtime, layout->interpreters - build.runtime, (uintptr_t)&image->interpreter);
    store(&image->interpreter, layout->interpreter_threads, (uintptr_t)&image->thread);
    store(&image->thread, layout->thread_id, THREAD_POINTER);
    store(&image->thread, layout->thread_frame, (uintptr_t)&image->frame);
    store(&image->frame, layout->frame_code, (uintptr_t)&image->code);
    store(&image->code, PYTHON_OBJECT_TYPE, CODE_TYPE);
    store(&image->code, layout->code_first_line, 7);
    store(&image->code, layout->code_name, (uintptr_t)&image->name);
    store(&image->code, layout->code_file, (uintptr_t)&image->file);
    store(&image->code, layout->code_lines, (uintptr_t)&image->table);
    store_string(&image->name, "pricing");
    store_string(&image->file, "/srv/shop.py");
}

static void a_function_is_named_only_while_it_is_the_same(void **state)
{
    static struct image image;
    struct python_functions functions;
    size_t room = KIB;

    build_image(&image);
    assert_true(python_functions_init(&functions, &room));
    python_walk_thread(&image.walk, THREAD_POINTER);
    assert_true(image.walk.stack.whole && image.walk.stack.count == 1);
    store_string(&image.name, "another");
    assert_null(python_functions_find(&functions, &image.walk, image.walk.stack.frames));

    store_string(&image.name, "pricing");
    const struct profile_frame *frame = python_functions_find(&functions, &image.walk, image.walk.stack.frames);
    assert_slice(frame->name, "pricing");
    assert_slice(frame->file, "/srv/shop.py");
    assert_slice(frame->module, "shop.py");
    assert_int_equal(frame->line, 7);

    room = 1;
    store_string(&image.name, "another");
    python_walk_thread(&image.walk, THREAD_POINTER);
    assert_null(python_functions_find(&functions, &image.walk, image.walk.stack.frames));
    assert_int_equal(room, 0);
    python_functions_destroy(&functions);
}

static void loops_and_other_objects_end_a_walk(void **state)
{
    static struct image image;
    const struct python_stack *stack = &image.walk.stack;

    build_image(&image);
    store(&image.frame, image.walk.layout.frame_previous, (uintptr_t)&image.frame);
    python_walk_thread(&image.walk, THREAD_POINTER);
    assert_true(!stack->whole && stack->count == PYTHON_MAX_FRAMES);

    store(&image.thread, image.walk.layout.thread_next, (uintptr_t)&image.thread);
    python_walk_thread(&image.walk, THREAD_POINTER + MIB);
    assert_int_equal(stack->count, 0);

    store(&image.code, PYTHON_OBJECT_TYPE, CODE_TYPE + 8);
    python_walk_thread(&image.walk, THREAD_POINTER);
    assert_true(!stack->whole && !stack->count);
}

static void expect_refusal(const struct python_build *build, const char *cause)
{
    struct python_layout layout;
    struct error error;

    assert_false(python_layout_choose(build, &layout, &error));
    assert_non_null(strstr(error.text, cause));
}

static void builds_that_are_not_known_are_refused(void **state)
{
    struct python_build build = {.version = 0x030d01f0};

    expect_refusal(&(struct python_build){.version = 0}, "older than 3.9");
    expect_refusal(&(struct python_build){.version = 0x030f00f0}, "it is 3.15");
    expect_refusal(&(struct python_build){.version = 0x030e00a3}, "alpha");
    expect_refusal(&build, "offsets");
    memcpy(build.published, "xdebugpy", sizeof *build.published);
    build.published[232 / 8] = PYTHON_MAX_OBJECT_BYTES;
    expect_refusal(&build, "offsets");
    build.published[2] = 1;
    expect_refusal(&build, "free-threaded");
}

/* One function's table in each format, with the offsets at which `dis` says that its lines start. */
static void lines_in_each_format(void **state)
{
    static const uint32_t LINES[] = {2, 203, 204, 205, 204};
    const struct {
        unsigned minor;
        struct slice table;
        int64_t starts[ARRAY_LENGTH(LINES)];
    } cases[] = {
        {9, SLICE("\x00\x01\x08\x7f\x00\x4a\x04\x01\x02\x01\x02\xff\x06\x02"), {0, 8, 12, 14, 16}},
        {10, SLICE("\x08\x01\x00\x7f\x04\x4a\x02\x01\x02\x01\x04\xff\x04\xff\x04\x03"), {0, 8, 12, 14, 16}},
        {12,
         SLICE("\x80\x00\xd8\x08\x09\x88\x41\x89\x05\x80\x41\xf1\x52\x06\x00\x0b\x0c\xdc\x0c\x0d\xd8\x0c\x0d\xf3\x03"
               "\x01\x0d\x0f\x88\x01\xf2\x03\x00\x0b\x0c\xf0\x06\x00\x0c\x0d\x80\x48"),
         {2, 12, 16, 26, 28}},
    };

    for (size_t index = 0; index < ARRAY_LENGTH(cases); index++) {
        for (size_t at = 0; at < ARRAY_LENGTH(LINES); at++) {
            int64_t start = cases[index].starts[at];

            assert_int_equal(python_line(cases[index].minor, cases[index].table, 1, start), LINES[at]);
            assert_int_equal(python_line(cases[index].minor, cases[index].table, 1, start - 2), at ? LINES[at - 1] : 1);
        }
    }
}

static void add_pending(struct python_pending *pending, uint64_t time_ns, uint64_t sp, size_t size)
{
    const struct python_stack stack = {.time_ns = time_ns, .pc = 1, .sp = sp};

    python_pending_add(pending, (struct slice){(const char *)&stack, size});
}

static void a_sample_takes_the_nearest_stack_from_its_own_place(void **state)
{
    const size_t size = offsetof(struct python_stack, frames);
    struct python_pending pending = {0};
    struct python_stack stack;

    list_init(&pending.stacks);
    add_pending(&pending, 1000, 8, size);
    add_pending(&pending, 5000, 16, size);
    add_pending(&pending, 6000, 8, size);
    add_pending(&pending, SECOND_NS, 16, size);
    assert_true(python_pending_take(&pending, 5000, 1, 8, &stack));
    assert_int_equal(stack.time_ns, 6000);
    assert_false(python_pending_take(&pending, SECOND_NS / 2, 1, 16, &stack));
    assert_true(python_pending_take(&pending, SECOND_NS + 1, 1, 16, &stack));
    assert_int_equal(pending.bytes, 0);

    for (size_t count = 0; count <= PYTHON_PENDING_MAX_BYTES / sizeof stack; count++)
        add_pending(&pending, 0, 8, sizeof stack);
    assert_in_range(pending.bytes, 1, PYTHON_PENDING_MAX_BYTES);
    python_pending_clear(&pending);
}

/* Leaf first. A native frame is a letter, in the order of `enum python_role`: foreign, evaluator, plumbing or builtin.
 * Python frames become 1, 2 and so on; each is given as the index of the native frame with its anchor, or `-`. */
static void expect_merge(const char *native, bool whole, const char *anchors, bool anchored, const char *wanted)
{
    static const char ROLES[] = "fepb";
    static struct python_stack python;
    static struct python_merge merge;
    uint64_t places[16];
    char text[ARRAY_LENGTH(places) + 1] = "";
    bool merged_whole;

    python = (struct python_stack){.count = (uint32_t)strlen(anchors), .whole = true};
    merge = (struct python_merge){
        .native_count = strlen(native), .native_whole = whole, .python = &python, .anchored = anchored};
    for (size_t index = 0; native[index]; index++) {
        merge.native_places[index] = (uint64_t)native[index];
        merge.roles[index] = (enum python_role)(strchr(ROLES, native[index]) - ROLES);
        merge.positions[index].sp = 1000 + 100 * index;
    }
    for (size_t index = 0; anchors[index]; index++) {
        merge.python_places[index] = '1' + index;
        python.frames[index].anchor = anchors[index] == '-' ? 0 : 1050 + 100 * (uint64_t)(anchors[index] - '0');
    }
    for (size_t count = python_merge(&merge, places, ARRAY_LENGTH(places), &merged_whole); count--;)
        text[count] = (char)places[count];
    assert_string_equal(text, wanted);
    assert_int_equal(merged_whole, whole);
}

static void python_frames_replace_their_evaluators(void **state)
{
    expect_merge("fbpepfbepf", true, "-3-7", true, "fb12f34f");
    expect_merge("ppfef", true, "03", true, "1f2f");
    expect_merge("fepf", false, "1-9", true, "f1f23");
    expect_merge("bepfepf", true, "--", false, "b1f2f");
    expect_merge("ppepf", true, "--", false, "12f");
    expect_merge("pbpf", true, "", true, "pbpf");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_function_is_named_only_while_it_is_the_same),
        cmocka_unit_test(loops_and_other_objects_end_a_walk),
        cmocka_unit_test(builds_that_are_not_known_are_refused),
        cmocka_unit_test(lines_in_each_format),
        cmocka_unit_test(a_sample_takes_the_nearest_stack_from_its_own_place),
        cmocka_unit_test(python_frames_replace_their_evaluators),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
