/* What PostgreSQL and MySQL share: endpoints, prepared statements and the redaction of errors. */
#include <stdio.h>
#include <stdlib.h>

#include "base/macros.h"
#include "proto/postgresql/postgresql.h"
#include "proto/sql/error_text.h"
#include "proto/sql/statements.h"
#include "support/parser.h"
#include "support/sampling.h"
#include "support/unit.h"

static void check_names(enum sql_dialect dialect, const char *const (*cases)[2], size_t count)
{
    for (size_t index = 0; index < count; index++) {
        char text[ENDPOINT_MAX_LENGTH];
        struct sql_name name = sql_name_of(slice_of(cases[index][0]), false, dialect, text);

        assert_slice(name.endpoint, cases[index][1]);
        assert_int_equal(name.method.length, strcspn(cases[index][1], " "));
    }
}

static void endpoints_in_both_dialects(void **state)
{
    static const char *const cases[][2] = {
        {"select * from orders where id = 7", "SELECT orders"},
        {"SELECT 1", "SELECT"},
        {" /* from a */ -- from b\n SELECT 'from c', d FROM\n\tshop.orders o JOIN items i", "SELECT shop.orders"},
        {"SELECT extract(year FROM day), a IS DISTINCT FROM b FROM orders", "SELECT orders"},
        {"SELECT (SELECT max(n) FROM items), n FROM orders", "SELECT orders"},
        {"SELECT EXISTS (SELECT 1 FROM orders)", "SELECT orders"},
        {"SELECT count(*) FROM (SELECT n FROM (orders JOIN items USING (id))) x", "SELECT orders"},
        {"SELECT * FROM (VALUES ('hush')) v", "SELECT"},
        {"SELECT * FROM (SELECT 1) a, (SELECT 2 FROM b) c", "SELECT"},
        {"(SELECT a FROM orders) UNION (SELECT a FROM items)", "SELECT orders"},
        {"SELECT 1; SELECT * FROM orders", "SELECT"},
        {"SELECT * FROM 'hush'", "SELECT"},
        {"WITH a AS (SELECT * FROM orders), b (n) AS (SELECT n FROM a) SELECT * FROM b", "SELECT orders"},
        {"WITH RECURSIVE a AS (SELECT 1 UNION SELECT n FROM a) SELECT * FROM a", "SELECT a"},
        {"WITH a AS NOT MATERIALIZED (SELECT 1) UPDATE orders SET n = 1", "UPDATE orders"},
        {"WITH a AS (DELETE FROM old RETURNING *) INSERT INTO orders SELECT * FROM a", "INSERT orders"},
        {"insert into t(n) values (1)", "INSERT t"},
        {"DELETE FROM ONLY t WHERE n = 1", "DELETE t"},
        {"MERGE INTO t USING s ON true", "MERGE t"},
        {"TRUNCATE TABLE t", "TRUNCATE t"},
        {"CALL refund(7)", "CALL refund"},
        {"create unique index i on t (n)", "CREATE INDEX"},
        {"ALTER USER kim PASSWORD 'hush'", "ALTER USER"},
        {"begin;", "BEGIN"},
        {"SET a = 1; SET b = 2", "SET"},
        {"BEGIN; SET a = ';'; UPDATE t SET n = 1; COMMIT", "UPDATE t"},
        {"", "EMPTY"},
        {"; -- ping", "EMPTY"},
        {"hush", "OTHER"},
        {"'hush'", "OTHER"},
    };

    check_names(SQL_POSTGRESQL, cases, ARRAY_LENGTH(cases));
    check_names(SQL_MYSQL, cases, ARRAY_LENGTH(cases));
}

static void endpoints_in_one_dialect(void **state)
{
    static const char *const postgresql[][2] = {
        {"SELECT * FROM Shop.\"Order \"\"A\"\"\"", "SELECT shop.Order \"A\""},
        {"SELECT $a$ from x $a$, E'\\' from y', '\\' FROM t", "SELECT t"},
        {"/* a /* b */ from */ SELECT a # b FROM t", "SELECT t"},
        {"COPY t (n) FROM STDIN", "COPY t"},
        {"COPY (SELECT * FROM t) TO '/hush'", "COPY t"},
        {"SELECT * FROM \"t WHERE a = 'hush' AND \"b\"", "SELECT"},
    };
    static const char *const mysql[][2] = {
        {"SELECT * FROM `shop`.`Orders`", "SELECT shop.Orders"},
        {"# from a\nSELECT '\\' from b', 1--1 FROM t", "SELECT t"},
        {"SELECT * FROM \"hush\"", "SELECT"},
        {"/*!40101 SET NAMES utf8 */", "SET"},
        {"INSERT LOW_PRIORITY IGNORE t VALUES (1)", "INSERT t"},
        {"REPLACE INTO t VALUES (1)", "REPLACE t"},
    };

    check_names(SQL_POSTGRESQL, postgresql, ARRAY_LENGTH(postgresql));
    check_names(SQL_MYSQL, mysql, ARRAY_LENGTH(mysql));
}

static void a_cut_gives_less_of_the_endpoint_and_never_another(void **state)
{
    struct slice sql = SLICE("/* x */ SELECT (SELECT 1 FROM items), 'from hush' FROM shop.orders WHERE n = 1");
    const char *stages[] = {"unknown", "SELECT", "SELECT shop.orders"};
    size_t stage = 0;

    for (size_t length = 0; length <= sql.length; length++) {
        char text[ENDPOINT_MAX_LENGTH];
        struct slice endpoint = sql_name_of(slice_head(sql, length), true, SQL_POSTGRESQL, text).endpoint;

        stage += stage < 2 && !slice_equals(endpoint, slice_of(stages[stage]));
        assert_slice(endpoint, stages[stage]);
    }
    assert_int_equal(stage, 2);
}

static void long_names_and_deep_queries_are_bounded(void **state)
{
    char sql[2 * SQL_NAME_MAX_TEXT] = "SELECT * FROM ";
    char text[ENDPOINT_MAX_LENGTH];

    memset(sql + strlen(sql), 'n', 1000);
    assert_int_equal(sql_name_of(slice_of(sql), false, SQL_MYSQL, text).endpoint.length, ENDPOINT_MAX_LENGTH);
    for (size_t at = 0; at < sizeof sql; at++)
        sql[at] = "SELECT * FROM ( "[at % 16];
    assert_slice(sql_name_of((struct slice){sql, sizeof sql}, false, SQL_MYSQL, text).endpoint, "SELECT");
}

static struct slice key_of(const uint32_t *id)
{
    return (struct slice){(const char *)id, sizeof *id};
}

static void the_least_recently_used_statement_is_forgotten(void **state)
{
    struct parser *parser = parser_open(&POSTGRESQL_PROTOCOL);
    struct parse_context *context = &parser->context;
    struct sql_statement *statement = sql_statement_create(context, SQL_MYSQL, SLICE("DELETE FROM t"), 13);
    struct sql_statements table = {0};

    for (uint32_t id = 0; id <= SQL_MAX_STATEMENTS; id++) {
        sql_statements_put(&table, context, key_of(&id), statement);
        assert_ptr_equal(sql_statements_find(&table, key_of(&(uint32_t){0})), statement);
    }
    sql_statement_release(statement, context->pool);
    assert_int_equal(counters_limit(&parser->counters, "prepared_statements"), 1);
    for (uint32_t id = 0; id <= SQL_MAX_STATEMENTS; id++)
        assert_int_equal(sql_statements_find(&table, key_of(&id)) != NULL, id != 1);
    assert_slice(sql_statements_find(&table, key_of(&(uint32_t){2}))->text, "DELETE FROM t");
    sql_statements_put(&table, context, key_of(&(uint32_t){2}), NULL);
    assert_null(sql_statements_find(&table, key_of(&(uint32_t){2})));
    sql_statements_clear(&table, context->pool);
    parser_free(parser);
}

/* Each case is a text and what it becomes; with no second, it stays. No cut of one may show `hush` or 4711. */
static void check_errors(enum sql_dialect dialect, const char *const (*cases)[2], size_t count)
{
    struct counters counters = {0};
    struct pool *pool = pool_create(MIB, &counters, LIMIT_SAMPLE_MEMORY);
    struct buffer output = {0};

    for (size_t index = 0; index < count; index++) {
        struct slice text = slice_of(cases[index][0]);

        assert_slice(error_text_redact(text, false, dialect, &output, pool), cases[index][cases[index][1] != NULL]);
        for (size_t length = 0; length < text.length; length++) {
            struct slice shown = error_text_redact(slice_head(text, length), true, dialect, &output, pool);
            assert_null(memmem(shown.data, shown.length, "hush", 4));
            assert_null(memmem(shown.data, shown.length, "4711", 4));
        }
    }
    buffer_release(&output, pool);
    pool_destroy(pool);
}

static void errors_keep_names_and_lose_values(void **state)
{
    static const char *const postgresql[][2] = {
        {"ERROR: column \"a\" of relation \"t2\" does not exist"},
        {"ERROR: syntax error at or near \"FORM\""},
        {"ERROR: value too long for type character varying(8)"},
        {"ERROR: deadlock detected\nDETAIL: Process 12 waits for ShareLock on transaction 34"},
        {"ERROR: syntax error at or near \"'hush'\"", "ERROR: syntax error at or near \"REDACTED\""},
        {"ERROR: invalid input syntax for type uuid: \"a\" hush \"\"",
         "ERROR: invalid input syntax for type uuid: \"REDACTED\""},
        {"ERROR: violates constraint \"t_key\"\nDETAIL: Key (a, b)=(x) hush, 4711) already exists.",
         "ERROR: violates constraint \"t_key\"\nDETAIL: Key (a, b)=(REDACTED) already exists."},
        {"DETAIL: Key (a)=(hush) is not present in table \"t\".",
         "DETAIL: Key (a)=(REDACTED) is not present in table \"t\"."},
        {"DETAIL: Failing row contains (1, hush, null).", "DETAIL: Failing row contains (REDACTED)."},
        {"ERROR: balance 4711.5 is too low", "ERROR: balance REDACTED is too low"},
        {"FEHLER: ungültige Eingabe: »hush«", "FEHLER: ungültige Eingabe: »REDACTED"},
    };
    static const char *const mysql[][2] = {
        {"ERROR 1146 (42S02): Table 'shop.t' doesn't exist"},
        {"ERROR 1054 (42S22): Unknown column 'a' in 'field list'"},
        {"ERROR 1062 (23000): Duplicate entry 'a' for key 'hush' for key 'PRIMARY'",
         "ERROR 1062 (23000): Duplicate entry 'REDACTED' for key 'PRIMARY'"},
        {"ERROR 1064 (42000): near 'x = 'a',\nhush' at line 1", "ERROR 1064 (42000): near 'REDACTED' at line 1"},
        {"ERROR 1366 (22007): Incorrect integer value: 'hush' for column `t`.`n` at row 1",
         "ERROR 1366 (22007): Incorrect integer value: 'REDACTED' for column `t`.`n` at row 1"},
    };

    check_errors(SQL_POSTGRESQL, postgresql, ARRAY_LENGTH(postgresql));
    check_errors(SQL_MYSQL, mysql, ARRAY_LENGTH(mysql));
}

static void samples_show_values_only_on_request(void **state)
{
    for (int redact = 0; redact < 2; redact++) {
        struct sampling sampling;

        sampling_start(&sampling, "samplings: [{}]", redact, SAMPLE_FORMATS[0]);
        sampling.call.protocol = "postgresql";
        sampling.request = (struct message){.body = SLICE("UPDATE t SET a = 'token=x', b = 'hush'")};
        sampling.response = (struct message){.body = SLICE("ERROR: invalid input: \"sesame\"")};
        assert_true(sampling_offer(&sampling));
        char *output = sampling_finish(&sampling);
        assert_int_equal(strstr(output, "hush") == NULL, redact);
        assert_int_equal(strstr(output, "sesame") == NULL, redact);
        assert_non_null(strstr(output, "invalid input"));
        free(output);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(endpoints_in_both_dialects),
        cmocka_unit_test(endpoints_in_one_dialect),
        cmocka_unit_test(a_cut_gives_less_of_the_endpoint_and_never_another),
        cmocka_unit_test(long_names_and_deep_queries_are_bounded),
        cmocka_unit_test(the_least_recently_used_statement_is_forgotten),
        cmocka_unit_test(errors_keep_names_and_lose_values),
        cmocka_unit_test(samples_show_values_only_on_request),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
