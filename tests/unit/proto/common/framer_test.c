#include "proto/common/framer.h"

#include <stdio.h>

#include "base/macros.h"
#include "support/unit.h"

#define WANTED 4

/* Reads frames whose header is two digits of length, and lists the head of each. */
struct reader {
    struct framer framer;
    struct counters counters;
    struct pool *pool;
    char heads[64];
};

static void feed(struct reader *reader, struct slice bytes)
{
    struct framer *framer = &reader->framer;

    for (struct slice head;;) {
        if (!framer->in_body) {
            if (!framer_take_header(framer, 2, &bytes, 0))
                return;
            framer_begin_body(framer, (uint32_t)((framer->header[0] - '0') * 10 + framer->header[1] - '0'));
        }
        if (!framer_gather(framer, reader->pool, WANTED, &bytes, &head))
            return;
        size_t used = strlen(reader->heads);
        snprintf(reader->heads + used, sizeof reader->heads - used, "%.*s|", (int)MIN(head.length, WANTED), head.data);
    }
}

static void begin(struct reader *reader, size_t memory)
{
    *reader = (struct reader){0};
    reader->pool = pool_create(memory, &reader->counters, LIMIT_PARSER_MEMORY);
}

static void expect(struct reader *reader, const char *heads)
{
    assert_string_equal(reader->heads, heads);
    assert_true(framer_is_idle(&reader->framer));
    framer_reset(&reader->framer, reader->pool);
    assert_int_equal(pool_used(reader->pool), 0);
    pool_destroy(reader->pool);
}

static void every_split_gives_the_same_frames(void **state)
{
    const struct slice stream = SLICE("02ab0010abcdefghij04wxyz");
    struct reader reader;

    for (size_t size = 1; size <= stream.length; size++) {
        begin(&reader, KIB);
        for (struct slice rest = stream; rest.length; rest = slice_skip(rest, size))
            feed(&reader, slice_head(rest, size));
        assert_true(size < stream.length || !pool_used(reader.pool));
        expect(&reader, "ab||abcd|wxyz|");
    }
}

static void a_gap_within_a_body_only_cuts_its_head(void **state)
{
    struct reader reader;

    begin(&reader, KIB);
    assert_false(framer_skip(&reader.framer, 1));
    feed(&reader, SLICE("10a"));
    assert_true(framer_skip(&reader.framer, 1));
    feed(&reader, SLICE("cdefghij03x"));
    assert_false(framer_skip(&reader.framer, 3));
    assert_true(framer_skip(&reader.framer, 2));
    feed(&reader, SLICE(""));
    expect(&reader, "a|x|");
}

static void a_full_pool_loses_the_head_but_not_the_place(void **state)
{
    struct reader reader;

    begin(&reader, 1);
    feed(&reader, SLICE("05ab"));
    feed(&reader, SLICE("cde01z"));
    assert_int_equal(counters_limit(&reader.counters, "parser_memory"), 1);
    expect(&reader, "|z|");
}

static void a_head_comes_before_the_body_ends(void **state)
{
    struct reader reader;
    struct slice bytes = SLICE("cdefg");
    struct slice head;

    begin(&reader, KIB);
    framer_begin_body(&reader.framer, 7);
    assert_false(framer_gather_head(&reader.framer, reader.pool, WANTED, &SLICE("ab"), &head));
    assert_true(framer_gather_head(&reader.framer, reader.pool, WANTED, &bytes, &head));
    assert_slice(head, "abcd");
    assert_slice(framer_take_piece(&reader.framer, &bytes), "efg");
    expect(&reader, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_split_gives_the_same_frames),
        cmocka_unit_test(a_gap_within_a_body_only_cuts_its_head),
        cmocka_unit_test(a_full_pool_loses_the_head_but_not_the_place),
        cmocka_unit_test(a_head_comes_before_the_body_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
