#include "proto/sql/text.h"

#include <stdio.h>

#include "support/unit.h"

static struct slice text_of(const char *sql, enum sql_dialect dialect, char text[ENDPOINT_MAX_LENGTH])
{
    char name[ENDPOINT_MAX_LENGTH];

    return sql_text_of(slice_of(sql), false, dialect, sql_name_of(slice_of(sql), false, dialect, name), text);
}

static void check(enum sql_dialect dialect, const char *sql, const char *wanted)
{
    char text[ENDPOINT_MAX_LENGTH];

    assert_slice(text_of(sql, dialect, text), wanted);
}

static void literals_and_comments_go(void **state)
{
    check(SQL_POSTGRESQL, "/* trace 7 */ SELECT *\n  FROM \"Orders\" WHERE id = -17 AND note = 'it''s' -- ada\n;",
          "SELECT * FROM \"Orders\" WHERE id = ? AND note = ?");
    check(SQL_POSTGRESQL, "UPDATE t SET a = a-1, b = $x$ secret $x$, c = $12, d = true WHERE e IS NULL",
          "UPDATE t SET a = a-?, b = ?, c = ?, d = ? WHERE e IS NULL");
    check(SQL_MYSQL, "SELECT `a` FROM t WHERE b = \"x\\\" y\" AND c = 0x1f", "SELECT `a` FROM t WHERE b = ? AND c = ?");
    check(SQL_POSTGRESQL, "SELECT a FROM t WHERE \"b = 'secret'", "SELECT a FROM t WHERE ?");
}

static void lists_of_any_length_are_equal(void **state)
{
    check(SQL_POSTGRESQL, "DELETE FROM t WHERE id IN (1, 2 ,3,$4)", "DELETE FROM t WHERE id IN (?)");
    check(SQL_MYSQL, "INSERT INTO t (a, b) VALUES (1, NULL, now()), (2, 'x', now()),(?, ?, now())",
          "INSERT INTO t (a, b) VALUES (?, now())");
}

static void other_commands_have_no_text(void **state)
{
    check(SQL_POSTGRESQL, "SET app.password = hunter2", "");
    check(SQL_POSTGRESQL, "COMMIT", "");
}

static void a_long_one_keeps_its_condition_and_stays_apart(void **state)
{
    char sql[1000];
    char texts[2][ENDPOINT_MAX_LENGTH];
    struct slice results[2];

    for (int index = 0; index < 2; index++) {
        snprintf(sql, sizeof sql, "SELECT c%0300d, c%0300d FROM orders WHERE customer = 7", index, 0);
        results[index] = text_of(sql, SQL_POSTGRESQL, texts[index]);
        assert_non_null(strstr(texts[index], " FROM orders WHERE customer = ? #"));
    }
    assert_false(slice_equals(results[0], results[1]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(literals_and_comments_go),
        cmocka_unit_test(lists_of_any_length_are_equal),
        cmocka_unit_test(other_commands_have_no_text),
        cmocka_unit_test(a_long_one_keeps_its_condition_and_stays_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
