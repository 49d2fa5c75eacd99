#include "support/unit.h"

#include <jansson.h>
#include <stdlib.h>
#include <time.h>

#include "base/macros.h"
#include "proto/protocols.h"
#include "redact/redact.h"

static struct counters counters;
static struct pool *pool;
static struct redactor *redactor;

static int set_up(void **state)
{
    pool = pool_create(64 * MIB, &counters, LIMIT_SAMPLE_MEMORY);
    redactor = redactor_create((const char *[]){"x-tenant", "ssn", "contraseña", NULL}, pool, &counters);
    return !redactor;
}

static int tear_down(void **state)
{
    redactor_destroy(redactor);
    size_t used = pool_used(pool);
    pool_destroy(pool);
    return used != 0;
}

#define assert_body(text, wanted) assert_slice(redactor_apply(redactor, REDACT_BODY, SLICE(text)), wanted)
#define assert_field(text, wanted) assert_slice(redactor_apply(redactor, REDACT_FIELD, SLICE(text)), wanted)
#define assert_kept(text) assert_body(text, text)

static void check_names(const char *list, bool secret)
{
    char *copy = strdup(list);

    for (char *rest = copy, *name; (name = strsep(&rest, " "));) {
        if (redactor_is_secret(redactor, slice_of(name)) != secret)
            fail_msg("%s should be %s", name, secret ? "secret" : "readable");
    }
    free(copy);
}

static void names_in_any_spelling(void **state)
{
    check_names("Authorization Proxy-Authorization Cookie Set-Cookie Set-Cookie2 X-Api-Key X-Auth-Token PASSWORD "
                "X-Amz-Security-Token X-CSRFToken accessToken client_secret user[password] token[0] tokens apikey "
                "pass%77ord user%5Btoken%5D db_pass DBPass newPassword2 password_confirmation SECRET_KEY_BASE "
                "api_key_b64 token_value JSESSIONID X-Tenant xTenant customer_ssn contraseña",
                true);
    check_names("author max_tokens keyboard key token_type bypass passenger secretary shipping tokenizer authority "
                "WWW-Authenticate Access-Control-Allow-Credentials Idempotency-Key lessn auth.py Content-Type",
                false);
}

static void uris_and_header_values(void **state)
{
    assert_field("/a?x=1&token=a,b;c=d&y=2", "/a?x=1&token=REDACTED&y=2");
    assert_field("/a?ids=[1,2]&api%5Fkey=a'b", "/a?ids=[1,2]&api%5Fkey=REDACTED");
    assert_field("https://kim:p@ss@host/#access_token=a&b=1", "https://REDACTED@host/#access_token=REDACTED&b=1");
    assert_field("/a?next=/b%3Ftoken%3Da/b&c=1", "/a?next=/b%3Ftoken%3DREDACTED&c=1");
    assert_field("</a?token=hush>; rel=next", "</a?token=REDACTED>; rel=next");
    assert_field("/a?token=&b=%41", "/a?token=&b=%41");
    assert_field("auth:8080", "auth:8080");
    assert_field("/v1/token:refresh?to=a@b.example", "/v1/token:refresh?to=a@b.example");
}

static void json_values_of_any_type(void **state)
{
    assert_body("{\"password\" :\n \"a\\\"b\\\\\", \"a\":1}", "{\"password\" :\n \"REDACTED\", \"a\":1}");
    assert_body("{\"pin\":-1.5e3,\"otp\":null }", "{\"pin\":\"REDACTED\",\"otp\":\"REDACTED\" }");
    assert_body("[{\"secret\":{\"a\":[1,\"}\"]},\"b\":2}]", "[{\"secret\":\"REDACTED\",\"b\":2}]");
    assert_body("{\"pass\\u0077ord\":\"a\",\"contrase\\u00f1a\":1}",
                "{\"pass\\u0077ord\":\"REDACTED\",\"contrase\\u00f1a\":\"REDACTED\"}");
    assert_body("{\"a\":\"{\\\"token\\\":7}\"}", "{\"a\":\"{\\\"token\\\":\\\"REDACTED\\\"}\"}");
    assert_body("{\"url\":\"\\/a?token=x\",\"b\":1}", "{\"url\":\"/a?token=REDACTED\",\"b\":1}");
    assert_body("[{\"name\":\"DB_PASS\",\"value\":\"a\"},{\"value\":1}]",
                "[{\"name\":\"DB_PASS\",\"value\":\"REDACTED\"},{\"value\":1}]");
    assert_kept("{\"author\":\"password\",\"max_tokens\":5,\"a\":[\"token\",\"caf\\u00e9\"]}");
}

static void other_syntaxes(void **state)
{
    assert_body("user=kim&user[password]=a b\"c&x=1", "user=kim&user[password]=REDACTED&x=1");
    assert_body("a=1&password=\"a\"b&x=1", "a=1&password=REDACTED&x=1");
    assert_body("p=%7B%22token%22%3A%22a%22%7D", "p=%7B%22token%22%3A%22REDACTED%22%7D");
    assert_body("{'token': 'a', 'b': 1}", "{'token': 'REDACTED', 'b': 1}");
    assert_body("5\" data: {\\\"token\\\":\\\"a\\\"}", "5\" data: {\\\"token\\\":\\\"REDACTED\\\"}");
    assert_body("level=info token=a user=kim", "level=info token=REDACTED user=kim");
    assert_body("Server=a;Pwd=b;Port=1", "Server=a;Pwd=REDACTED;Port=1");
    assert_body("a: 1\nsecret: |\n  b\n  c\nd: 2\n", "a: 1\nsecret: REDACTED\nd: 2\n");
    assert_body("no route to postgres://kim:a@db/x", "no route to postgres://REDACTED@db/x");
    assert_body("<a><w:Password t=\"1\"><b>x</b></w:Password><token/>y</a>",
                "<a><w:Password t=\"1\">REDACTED</w:Password><token/>y</a>");
    assert_body("<input name=\"csrf\" value=\"a\"><a href=\"?token=b\">",
                "<input name=\"csrf\" value=\"REDACTED\"><a href=\"?token=REDACTED\">");
    assert_body("\xff\x01password=\xfe\xfd&a=1", "\xff\x01password=REDACTED&a=1");
    assert_kept("GET http://auth:8080/ failed\n  at auth.js:10:5 in auth::login");
}

#define PART(name, content) "--b\r\nContent-Disposition: form-data; name=\"" name "\"\r\n\r\n" content "\r\n"

static void multipart_fields(void **state)
{
    assert_body(PART("password", "a--b\r\n--c\r\nd") PART("user", "kim") "--b--",
                PART("password", "REDACTED") PART("user", "kim") "--b--");
}

static void no_cut_shows_a_secret(void **state)
{
    const char *bodies[] = {
        "{\"a\":\"{\\\"token\\\":[\\\"ZZ\\\"]}\",\"secret\":{\"b\":\"Z\\\"Z\"},\"password\":\"Z Z\"}",
        "a=1&password=ZZ&next=%2F%3Ftoken%3DZZ",
        "<a><password>ZZ</password></a>",
        "[{\"value\":\"ZZ\",\"name\":\"token\"},[\"token\",\"ZZ\"]]",
        "<a value='ZZ' name='token'/><b name='token'>ZZ</b>",
        "no route to mysql://kim:Z#Z@db/shop",
        "-----BEGIN PRIVATE KEY-----\nZZ\n-----END PRIVATE KEY-----",
        PART("token", "ZZ\r\nZZ") "--b--",
    };

    for (size_t index = 0; index < ARRAY_LENGTH(bodies); index++) {
        for (size_t length = 0; length <= strlen(bodies[index]); length++) {
            struct slice shown = redactor_apply(redactor, REDACT_BODY, (struct slice){bodies[index], length});
            if (memchr(shown.data, 'Z', shown.length))
                fail_msg("%.*s", (int)shown.length, shown.data);
        }
    }
}

/* A scan that began anew at each repeat would take far longer. */
static void time_is_linear(void **state)
{
    static const char *const PHRASES[] = {
        "eyJ",
        "eyJaaaaaaaa_4242424242424242_",
        "{",
        "[\"token\",",
        "(",
        "<a ",
        "<value>",
        "<a b='",
        "a://b:",
        "a:b@c/",
        "@/",
        "value [",
        "token value (",
        "entry 'a' for ",
        "token \\'",
        "token: a1b2c3 is ",
        "token=",
        "password: invalid ",
        "name=[",
        "Bearer ",
        "sk-",
        "4242 ",
        "-----BEGIN ",
        "token/",
        "a b key",
        ":\\\"",
        "\\",
        " ",
        "a[",
        "] ",
        "%41/",
        "-u a",
        "token `",
    };
    size_t size = 256 * KIB;
    char *text = malloc(size);

    for (size_t index = 0; index < ARRAY_LENGTH(PHRASES); index++) {
        struct slice phrase = slice_of(PHRASES[index]);
        for (size_t at = 0; at < size; at++)
            text[at] = phrase.data[at % phrase.length];
        clock_t start = clock();
        redactor_apply(redactor, REDACT_BODY, (struct slice){text, size});
        if (clock() - start > 5 * CLOCKS_PER_SEC)
            fail_msg("repeats of %s are slow", phrase.data);
    }
    free(text);
}

static void json_in_strings_at_any_depth(void **state)
{
    char *text = strdup("{\"token\":\"hush\"}");

    for (int depth = 1; depth <= REDACT_MAX_DEPTH + 2; depth++) {
        json_t *outer = json_pack("[s]", text);
        free(text);
        text = json_dumps(outer, 0);
        json_decref(outer);
        struct slice shown = redactor_apply(redactor, REDACT_BODY, slice_of(text));
        assert_null(memmem(shown.data, shown.length, "hush", 4));
        json_t *parsed = json_loadb(shown.data, shown.length, 0, NULL);
        assert_non_null(parsed);
        json_decref(parsed);
        assert_int_equal(counters_limit(&counters, "redaction_depth") > 0, depth > REDACT_MAX_DEPTH);
    }
    free(text);
}

static void nothing_shows_when_memory_runs_out(void **state)
{
    struct pool *small = pool_create(16, &counters, LIMIT_SAMPLE_MEMORY);
    struct redactor *starved = redactor_create((const char *[]){NULL}, small, &counters);

    assert_slice(redactor_apply(starved, REDACT_BODY, SLICE("a=1&token=b")), "REDACTED");
    assert_int_equal(counters_limit(&counters, "sample_memory"), 1);
    redactor_destroy(starved);
    pool_destroy(small);
}

static void check_statement(const char *protocol, const char *statement, const char *wanted)
{
    struct buffer output = {0};
    struct message request = {.body = slice_of(statement)};
    struct call call = {.protocol = protocol, .request = &request, .method = {statement, strcspn(statement, " ")}};

    assert_slice(protocol_named(protocol)->redact(&call, FROM_CLIENT, redactor, &output, pool), wanted);
    buffer_release(&output, pool);
}

static void database_requests(void **state)
{
    check_statement("postgresql", "SELECT \"it's\", t1.a /* ' */ WHERE b IN ('x''y', 'z\\', E'\\'', $q$'$q$, 1.5, $2)",
                    "SELECT \"it's\", t1.a /* ' */ WHERE b IN "
                    "('REDACTED', 'REDACTED', 'REDACTED', 'REDACTED', REDACTED, $2)");
    check_statement("mysql", "SET `a` = \"x\\\"y\", b = 0xAF, c = 'cut",
                    "SET `a` = 'REDACTED', b = REDACTED, c = 'REDACTED'");
    check_statement("redis", "AUTH kim hush", "REDACTED");
    check_statement("redis", "GET 7", "GET 7");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_in_any_spelling),
        cmocka_unit_test(uris_and_header_values),
        cmocka_unit_test(json_values_of_any_type),
        cmocka_unit_test(other_syntaxes),
        cmocka_unit_test(multipart_fields),
        cmocka_unit_test(no_cut_shows_a_secret),
        cmocka_unit_test(time_is_linear),
        cmocka_unit_test(json_in_strings_at_any_depth),
        cmocka_unit_test(nothing_shows_when_memory_runs_out),
        cmocka_unit_test(database_requests),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
