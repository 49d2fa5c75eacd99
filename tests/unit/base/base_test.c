#include <stdlib.h>

#include "base/hash.h"
#include "base/json_writer.h"
#include "base/pool.h"
#include "base/table.h"
#include "base/text.h"
#include "base/units.h"
#include "support/unit.h"
#include "talkmap/address.h"

static void pool_refuses_at_its_cap_and_reuses_blocks(void **state)
{
    struct counters counters = {0};
    struct pool *pool = pool_create(1024, &counters, LIMIT_PARSER_MEMORY);
    void *block = pool_take(pool, 1000);

    assert_non_null(block);
    assert_null(pool_take(pool, 1));
    assert_null(pool_take(pool, SIZE_MAX));
    assert_int_equal(counters_limit(&counters, "parser_memory"), 2);
    pool_give(pool, block, 1000);
    assert_ptr_equal(pool_take(pool, 990), block);
    pool_give(pool, block, 990);

    struct buffer buffer = {0};
    while (buffer_append(&buffer, pool, SLICE("0123456789")))
        ;
    assert_in_range(buffer.length, 300, 1024);
    assert_memory_equal(buffer.data + buffer.length - 10, "0123456789", 10);
    buffer_release(&buffer, pool);
    assert_int_equal(pool_used(pool), 0);
    pool_destroy(pool);
}

static void table_finds_items_after_growing(void **state)
{
    static struct table_link links[5000];
    struct table table;
    size_t walked = 0;

    assert_true(table_init(&table));
    for (uint64_t index = 0; index < 5000; index++)
        table_insert(&table, &links[index], hash_word(table.seed, index));
    for (size_t index = 0; index < 5000; index += 2)
        table_remove(&table, &links[index]);
    for (uint64_t index = 0; index < 5000; index++)
        assert_ptr_equal(table_find(&table, hash_word(table.seed, index)), index % 2 ? &links[index] : NULL);
    for (struct table_link *link = table_next(&table, NULL); link; link = table_next(&table, link))
        walked++;
    assert_int_equal(walked, 2500);
    table_destroy(&table);
}

static void limit_names_past_the_cap_fold_into_other(void **state)
{
    struct counters counters = {0};
    char name[16];

    for (int index = 0; index < COUNTERS_MAX_LIMITS + 9; index++) {
        snprintf(name, sizeof name, "limit_%d", index);
        counters_hit_named(&counters, name, 1);
    }
    assert_int_equal(counters.limit_count, COUNTERS_MAX_LIMITS);
    assert_int_equal(counters_limit(&counters, "other"), 10);
}

static void controls_are_shown(void **state)
{
    char text[64];

    assert_string_equal(text_printable(SLICE("é\x1b[2J\xff\xc2\x9b\n"), text, sizeof text),
                        "é\\x1b[2J\\xff\\u009b\\x0a");
    assert_string_equal(text_printable(SLICE("aéé"), text, 5), "aé");
}

static void json_is_valid_for_any_bytes(void **state)
{
    char *text = NULL;
    size_t length = 0;
    struct json_writer writer = {.stream = open_memstream(&text, &length)};

    json_write_open(&writer, NULL, '{');
    json_write_slice(&writer, "a", SLICE("\"</\0\xffé\n"));
    json_write_real(&writer, "b", 10);
    json_write_string(&writer, "c", NULL);
    json_write_close(&writer, '}');
    fclose(writer.stream);
    assert_string_equal(text, "{\"a\":\"\\\"\\u003c/\\u0000\\ufffdé\\n\",\"b\":10.0,\"c\":null}");
    free(text);
}

static void units_read_and_print(void **state)
{
    char text[ADDRESS_TEXT_SIZE];
    uint64_t value = 0;

    assert_true(units_parse_duration("1.5s", 0, &value));
    assert_int_equal(value, 1500000000);
    assert_true(units_parse_duration("250", 1000000, &value));
    assert_int_equal(value, 250000000);
    const char *const same[] = {"1h30m", "1.5h", "90 min", "1 hour 30 minutes", "1hr 29m 60000ms", "5400 seconds"};
    for (size_t index = 0; index < sizeof same / sizeof *same; index++) {
        assert_true(units_parse_duration(same[index], 0, &value));
        assert_int_equal(value, 5400000000000);
    }
    assert_true(units_parse_duration("1w2d", 0, &value));
    assert_int_equal(value, 9 * 86400000000000);
    assert_false(units_parse_duration("1h30", 1000000, &value));
    const char *const bad[] = {"10",    "-1s",   "1x",  "",     "s",     "1e3s",    "1.2.3s", "99999999d",
                               "5m30m", "1m 1h", "1 M", "1mss", "1h-5m", "1 month", "1h m",   "5000w2000d"};
    for (size_t index = 0; index < sizeof bad / sizeof *bad; index++)
        assert_false(units_parse_duration(bad[index], 0, &value));
    assert_true(units_parse_size("1.5MiB", &value));
    assert_int_equal(value, 1572864);
    assert_false(units_parse_size("1X", &value));
    assert_string_equal(units_format_duration(999700, text), "1.00ms");
    assert_string_equal(units_format_size(210400, text), "210kB");
    assert_string_equal(units_format_count(81460, text), "81.5k");
    assert_string_equal(units_format_time(1798192803412000000, text), "2026-12-25T10:00:03.412Z");
    struct address address = address_from_ipv4("\xc0\0\2\7", 5432);
    assert_string_equal(address_format(&address, true, text), "192.0.2.7:5432");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pool_refuses_at_its_cap_and_reuses_blocks),
        cmocka_unit_test(table_finds_items_after_growing),
        cmocka_unit_test(limit_names_past_the_cap_fold_into_other),
        cmocka_unit_test(controls_are_shown),
        cmocka_unit_test(json_is_valid_for_any_bytes),
        cmocka_unit_test(units_read_and_print),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
