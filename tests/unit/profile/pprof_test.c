#include "profile/pprof.h"

#include <stdlib.h>

#include "base/varint.h"
#include "support/profiles.h"
#include "support/unit.h"

/* As Go orders them: samples before all that they name. `inner` is inlined in `outer`, at lines 3 and 9 of a.go. */
#define COLUMN "\x0a\x04\x08\x01\x10\x02"
#define SAMPLE "\x12\x06\x08\x02\x08\x01\x10\x05"
#define TABLES                                                                                                         \
    "\x22\x0e\x08\x01\x22\x04\x08\x02\x10\x03\x22\x04\x08\x01\x10\x09"                                                 \
    "\x22\x04\x08\x02\x10\x01"                                                                                         \
    "\x1a\x04\x08\x01\x28\x06"                                                                                         \
    "\x2a\x06\x08\x02\x10\x03\x20\x05"                                                                                 \
    "\x2a\x06\x08\x01\x10\x04\x20\x05"                                                                                 \
    "\x32\x00\x32\x04load\x32\x05watts\x32\x05inner\x32\x05outer\x32\x04"                                              \
    "a.go\x32\x09/bin/shop"
#define SMALL COLUMN SAMPLE TABLES

static const struct pprof_options ANY = {0};

static struct profile *read_sound(struct slice bytes)
{
    struct error error = {""};
    struct profile *profile = pprof_read(bytes, &ANY, &error);

    assert_string_equal(error.text, "");
    assert_true(pprof_recognize(bytes));
    return profile;
}

static void assert_refused(struct slice bytes, const struct pprof_options *options, const char *cause)
{
    struct error error;

    assert_null(pprof_read(bytes, options, &error));
    if (!strstr(error.text, cause))
        fail_msg("%s", error.text);
}

static struct encoding repeat(struct slice start, struct slice piece, size_t count)
{
    struct encoding out = {0};

    encode_bytes(&out, start);
    while (count--)
        encode_bytes(&out, piece);
    return out;
}

static void inlined_functions_keep_their_files_and_lines(void **state)
{
    struct profile *profile = read_sound(SLICE(SMALL));
    struct profile_frame frames[PROFILE_MAX_DEPTH];
    struct profile_stack stack = profile_stack_at(profile, 0, frames);

    assert_string_equal(profile_event(profile)->columns[PROFILE_COUNT].type, "load");
    assert_slice(stack.process, "shop");
    assert_int_equal(stack.values[PROFILE_COUNT], 5);
    assert_int_equal(stack.depth, 3);
    assert_slice(frames[0].name, "outer");
    assert_int_equal(frames[0].line, 9);
    assert_slice(frames[1].name, "inner");
    assert_slice(frames[1].file, "a.go");
    assert_int_equal(frames[1].line, 3);
    assert_slice(frames[2].name, "[shop]");
    profile_destroy(profile);
}

static void talkmaps_own_files_read_back(void **state)
{
    static const enum profile_kind kinds[] = {PROFILE_ON_CPU, PROFILE_OFF_CPU, PROFILE_WALL, PROFILE_HEAP};

    for (size_t index = 0; index < ARRAY_LENGTH(kinds); index++) {
        struct profile *written = profiles_make_shop(kinds[index]);
        struct slice bytes = {0};
        char *file = profiles_write("pprof", &(struct profile_view){.profile = written}, &bytes.length);
        bytes.data = file;
        struct profile *read = read_sound(bytes);
        char *texts[] = {profiles_write("folded", &(struct profile_view){.profile = written}, NULL),
                         profiles_write("folded", &(struct profile_view){.profile = read}, NULL)};

        assert_string_equal(profile_event(read)->name, PROFILE_EVENTS[kinds[index]].name);
        assert_string_equal(texts[1], texts[0]);
        assert_refused(slice_head(bytes, bytes.length - 1), &ANY, "gzip");
        free(texts[0]);
        free(texts[1]);
        free(file);
        profile_destroy(read);
        profile_destroy(written);
    }
}

static void odd_samples_are_accounted_for(void **state)
{
    struct encoding deep = repeat(SLICE(COLUMN TABLES "\x12\x02\x10\x04"
                                                      "\x12\x0b\x10\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"
                                                      "\x12\x92\x03\x10\x07"),
                                  SLICE("\x08\x01"), 200);
    struct profile *profile = read_sound(encoding_slice(&deep));
    struct profile_frame frames[PROFILE_MAX_DEPTH];

    assert_int_equal(profile_stack_at(profile, 0, frames).depth, 1);
    assert_slice(frames[0].name, "[no stack]");
    assert_int_equal(profile_stack_at(profile, 1, frames).depth, PROFILE_MAX_DEPTH);
    assert_int_equal(profile_facts(profile)->cut, 7);
    assert_int_equal(profile_total_count(profile), 11);
    assert_non_null(strstr(profile_facts(profile)->notes, "negative values are left out: 1"));
    profile_destroy(profile);
    free(deep.data);
}

static void faults_and_caps_are_named(void **state)
{
    struct encoding strings = repeat(SLICE(SMALL), SLICE("\x32\x00"), PPROF_MAX_ITEMS);
    struct encoding samples = repeat(SLICE(SMALL), SLICE("\x12\x02\x10\x00"), PPROF_MAX_ITEMS);
    struct encoding columns = repeat(SLICE(SMALL), SLICE(COLUMN), 64);
    struct encoding labels = repeat(SLICE(SMALL "\x12\x80\x80\x08"), SLICE("\x1a\x00"), 64 * KIB);

    assert_refused(encoding_slice(&strings), &ANY, "over 1048576 strings");
    assert_refused(encoding_slice(&samples), &ANY, "over 1048576 samples");
    assert_refused(encoding_slice(&columns), &ANY, "too many sample types");
    assert_refused(encoding_slice(&labels), &ANY, "too long");
    assert_refused(SLICE(SMALL "\x12\x04\x08\x03\x10\x01"), &ANY, "location that is missing");
    assert_refused(SLICE(SMALL "\x12\x02\x08\x01"), &ANY, "one value for each");
    assert_refused(SLICE(""), &ANY, "lacks its sample types");
    assert_refused(SLICE(SMALL), &(struct pprof_options){.event = &PROFILE_EVENTS[PROFILE_HEAP]}, "inuse_objects");
    assert_false(pprof_recognize(SLICE("2048;main 1\n")));
    free(strings.data);
    free(samples.data);
    free(columns.data);
    free(labels.data);
}

static void any_damage_gives_a_cause_or_a_profile_that_can_be_stored(void **state)
{
    uint64_t seed = 1;

    for (int round = 0; round < 4000; round++) {
        char bytes[] = SMALL;
        struct error error = {""};
        struct slice stored = {0};
        for (uint32_t left = 1 + random_below(&seed, 3); left--;)
            bytes[random_below(&seed, sizeof bytes)] = (char)random_below(&seed, round % 2 ? 256 : 8);
        struct profile *profile = pprof_read((struct slice){bytes, sizeof bytes - 1}, &ANY, &error);
        assert_true(!profile == (*error.text != '\0'));
        if (!profile)
            continue;
        char *encoded = profile_encode(profile, &stored.length);
        stored.data = encoded;
        profile_destroy(profile);
        assert_non_null(profile = profile_decode(stored, &error));
        profile_destroy(profile);
        free(encoded);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(inlined_functions_keep_their_files_and_lines),
        cmocka_unit_test(talkmaps_own_files_read_back),
        cmocka_unit_test(odd_samples_are_accounted_for),
        cmocka_unit_test(faults_and_caps_are_named),
        cmocka_unit_test(any_damage_gives_a_cause_or_a_profile_that_can_be_stored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
