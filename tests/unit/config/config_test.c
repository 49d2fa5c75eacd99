#include "support/unit.h"

#include <iconv.h>
#include <stdio.h>
#include <stdlib.h>

#include "config/config.h"
#include "talkmap/time.h"

static struct config *parse(struct slice text)
{
    struct error error;
    struct config *config = config_parse("f", text, &error);

    if (!config)
        fail_msg("%s", error.text);
    return config;
}

static void check_refused(struct slice text, const char *start)
{
    struct error error;

    assert_null(config_parse("f", text, &error));
    assert_slice(slice_head(slice_of(error.text), strlen(start)), start);
}

static const char *text_at(const struct config_node *mapping, const char *key)
{
    const char *text = "missing";
    struct error error;

    assert_true(config_get_text(config_find(mapping, key), 100, &text, &error));
    return text;
}

/* Each such document has `word` on its third line. */
static void check_word(struct slice text)
{
    struct config *config = parse(text);

    assert_string_equal(text_at(config_root(config), "word"), "/é😀");
    assert_int_equal(config_line(config_find(config_root(config), "word")), 3);
    config_destroy(config);
}

static void check_word_in(const char *encoding, char *text)
{
    iconv_t converter = iconv_open(encoding, "UTF-8");
    char bytes[512];
    char *out = bytes;
    size_t left = strlen(text);
    size_t room = sizeof bytes;

    assert_int_equal(iconv(converter, &text, &left, &out, &room), 0);
    iconv_close(converter);
    check_word((struct slice){bytes, sizeof bytes - room});
}

static void every_encoding_and_line_ending_reads_the_same(void **state)
{
    static const char *const encodings[] = {"UTF-8", "UTF-16LE", "UTF-16BE", "UTF-32LE", "UTF-32BE"};
    static const char *const documents[] = {
        "# é\n\t\nword: /é😀\n",
        "a: 1\r\n\t# note\r\nword: '/é😀'\r\n\x1a",
        "---\ra: 1\rword: |\r  /é😀\r---\r",
        "\t{\r\n\t\"a\":\t[1e3, null, {}],\r\n\t\"word\"\n:\"\\/\\u00e9\\ud83d\\ude00\"}\t",
        "{\n\"a\\\"\": 1,\n\"word\": \"/é😀\",\n}",
    };
    char text[128];

    for (size_t index = 0; index < ARRAY_LENGTH(documents) * 2; index++) {
        snprintf(text, sizeof text, "%s%s", index % 2 ? "\xef\xbb\xbf" : "", documents[index / 2]);
        for (size_t encoding = 0; encoding < ARRAY_LENGTH(encodings); encoding++)
            check_word_in(encodings[encoding], text);
    }
}

static void a_bad_document_gets_its_line_and_cause(void **state)
{
    static const char *const cases[][2] = {
        {"", "f: is empty"},
        {"# nothing\n---\n", "f: is empty"},
        {"a: 1\nb: 2\na: 3\n", "f:3: duplicate key 'a', first given on line 1"},
        {"{\"a\": null,\n\"\\u0061\": 2}", "f:2: duplicate key 'a', first given on line 1"},
        {"a: 1\n---\nb: 2\n", "f:3: a second document"},
        {"a:\n\tb: 1\n", "f:2: bad YAML: found character that cannot start any token; indent with spaces"},
        {"a: \"\\d\"\n", "f:1: bad YAML: found unknown escape character; put text with backslashes in single"},
        {"a: 1\nb: \x7f\n", "f:2: bad YAML: control characters"},
        {"{\"a\": 1\n\"b\": 2}", "f:2: bad JSON: '}' expected"},
        {"a: 1\nb: caf\xe9\n", "f:2: not valid UTF-8"},
        {"\x1f\x8b", "f:1: not JSON or YAML text"},
        {"{\"a\": \"x\\u0000y\"}", "f:1: text must not hold a NUL"},
        {"a: !/health\n", "f:1: a value that starts with ! is a YAML tag"},
        {"a: &loop [*loop]\n", "f:1: the alias *loop has no complete anchor"},
        {"```yaml\na: 1\n```\n", "f:1: bad YAML: found character that cannot start any token; remove the Markdown"},
        {"a:\xc2\xa0x\nb: 1\n", "f:2: bad YAML: mapping values are not allowed in this context; a no-break space"},
        {"// note\n{\"a\": 1}", "f:2: bad YAML: mapping values are not allowed in this context; a comment starts"},
        {"[1]: 2\n", "f:1: a key must be text"},
        {"<<: 1\n", "f:1: << takes a mapping"},
    };

    for (size_t index = 0; index < ARRAY_LENGTH(cases); index++)
        check_refused(slice_of(cases[index][0]), cases[index][1]);
    check_refused(SLICE("a\0:\0 \0\x00\xd8x\0"), "f:1: not valid UTF-16");
    check_refused(SLICE("a\0:\0 "), "f:1: not valid UTF-16");
}

static void a_path_that_is_no_document_is_named(void **state)
{
    struct error error;

    assert_null(config_load("/no/such.yaml", &error));
    assert_string_equal(error.text, "/no/such.yaml: No such file or directory");
    assert_null(config_load("/", &error));
    assert_string_equal(error.text, "/: is a directory, not a file");
    assert_null(config_load("/dev/zero", &error));
    assert_non_null(strstr(error.text, "/dev/zero: too large"));
}

static void size_and_depth_are_bounded(void **state)
{
    char *text = malloc(CONFIG_MAX_SIZE + 1);
    const size_t depth = CONFIG_MAX_DEPTH;

    memset(text, ' ', CONFIG_MAX_SIZE + 1);
    memset(text, '[', depth);
    memset(text + depth, ']', depth);
    config_destroy(parse((struct slice){text, CONFIG_MAX_SIZE}));
    check_refused((struct slice){text, CONFIG_MAX_SIZE + 1}, "f: too large");
    text[depth] = '[';
    memset(text + depth + 1, ']', depth + 1);
    check_refused((struct slice){text, CONFIG_MAX_SIZE}, "f:1: nested deeper than 32 levels");
    memset(text, '[', CONFIG_MAX_SIZE);
    check_refused((struct slice){text, CONFIG_MAX_SIZE}, "f:1: nested deeper than 32 levels");
    memset(text, 'k', CONFIG_MAX_KEY_LENGTH + 1);
    text[CONFIG_MAX_KEY_LENGTH + 1] = ':';
    check_refused((struct slice){text, CONFIG_MAX_KEY_LENGTH + 2}, "f:1: a key is longer than 256 bytes");
    free(text);
}

/* Each line after the first is `form` with its number in place of `@` and the number before in place of `^`. */
static void check_generated(const char *first, const char *form, int count, const char *start)
{
    char *text = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length);

    fputs(first, stream);
    for (int number = 1; number <= count; number++) {
        for (const char *at = form; *at; at++) {
            if (*at == '@' || *at == '^')
                fprintf(stream, "%d", number - (*at == '^'));
            else
                fputc(*at, stream);
        }
    }
    fclose(stream);
    check_refused((struct slice){text, length}, start);
    free(text);
}

static void aliases_and_keys_are_bounded(void **state)
{
    check_generated("- &a0 x\n", "- &a@ [*a^, *a^, *a^, *a^, *a^, *a^, *a^, *a^, *a^, *a^]\n", 20,
                    "f:6: more than 100000 values");
    check_generated("- &a0 x\n", "- &a@ [*a^]\n", 40, "f:33: nested deeper than 32 levels");
    check_generated("", "- &a@ x\n", CONFIG_MAX_ANCHORS + 1, "f:1025: more than 1024 anchors");
    check_generated("", "k@: x\n", CONFIG_MAX_KEYS + 1, "f:257: more than 256 keys");
}

static void a_merge_adds_only_missing_keys(void **state)
{
    struct config *config = parse(SLICE("a: &a {x: 1, y: 1}\nb: &b {x: 2, z: 2}\nc: {<<: [*a, *b], y: 3}\nd: *a\n"));
    const struct config_node *merged = config_find(config_root(config), "c");

    assert_int_equal(config_count(merged), 3);
    assert_string_equal(text_at(merged, "x"), "1");
    assert_string_equal(text_at(merged, "y"), "3");
    assert_string_equal(text_at(merged, "z"), "2");
    assert_string_equal(text_at(config_find(config_root(config), "d"), "z"), "missing");
    config_destroy(config);
}

enum getter {
    BOOLEAN,
    INTEGER,
    SIZE,
    DURATION
};
#define REFUSED (-1)
#define UNTOUCHED 7

static int64_t get(enum getter getter, const struct config_node *node)
{
    struct error error;
    bool truth = false;
    int64_t integer = UNTOUCHED;
    size_t size = UNTOUCHED;
    uint64_t duration_ns = UNTOUCHED;

    if (getter == BOOLEAN)
        return config_get_boolean(node, &truth, &error) ? truth : REFUSED;
    if (getter == INTEGER)
        return config_get_integer(node, 1, 5000, &integer, &error) ? integer : REFUSED;
    if (getter == SIZE)
        return config_get_size(node, MIB, &size, &error) ? (int64_t)size : REFUSED;
    return config_get_duration(node, MILLISECOND_NS, &duration_ns, &error) ? (int64_t)duration_ns : REFUSED;
}

static void values_are_read_however_they_are_spelled(void **state)
{
    static const struct {
        enum getter getter;
        const char *text;
        int64_t wanted;
    } cases[] = {
        {BOOLEAN, "True", 1},
        {BOOLEAN, "yes", 1},
        {BOOLEAN, "\"true\"", 1},
        {BOOLEAN, "OFF", 0},
        {BOOLEAN, "'False '", 0},
        {BOOLEAN, "maybe", REFUSED},
        {BOOLEAN, "[true]", REFUSED},
        {INTEGER, "'20'", 20},
        {INTEGER, "20.0", 20},
        {INTEGER, "1_000", 1000},
        {INTEGER, "1e3", 1000},
        {INTEGER, "~", UNTOUCHED},
        {INTEGER, "", UNTOUCHED},
        {INTEGER, "20.5", REFUSED},
        {INTEGER, "0", REFUSED},
        {INTEGER, "5001", REFUSED},
        {INTEGER, "nan", REFUSED},
        {INTEGER, "'null'", REFUSED},
        {SIZE, "\"2048\"", 2048},
        {SIZE, "4 KiB", 4096},
        {SIZE, "1MB", MIB},
        {SIZE, "1048577", REFUSED},
        {SIZE, "0", REFUSED},
        {SIZE, "-1", REFUSED},
        {SIZE, "1.5", REFUSED},
        {SIZE, "1,024", REFUSED},
        {DURATION, "250", 250000000},
        {DURATION, "'250ms'", 250000000},
        {DURATION, "1.5s", 1500000000},
        {DURATION, "2.5e2", 250000000},
        {DURATION, "0", 0},
        {DURATION, "-1s", REFUSED},
        {DURATION, "1e300", REFUSED},
        {DURATION, "1e40", REFUSED},
        {DURATION, "soon", REFUSED},
        {DURATION, "''", REFUSED},
    };
    char text[64];

    for (size_t index = 0; index < ARRAY_LENGTH(cases); index++) {
        snprintf(text, sizeof text, "key: %s", cases[index].text);
        struct config *config = parse(slice_of(text));
        int64_t value = get(cases[index].getter, config_find(config_root(config), "key"));
        if (value != cases[index].wanted)
            fail_msg("%s gave %lld", text, (long long)value);
        config_destroy(config);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_encoding_and_line_ending_reads_the_same),
        cmocka_unit_test(a_bad_document_gets_its_line_and_cause),
        cmocka_unit_test(a_path_that_is_no_document_is_named),
        cmocka_unit_test(size_and_depth_are_bounded),
        cmocka_unit_test(aliases_and_keys_are_bounded),
        cmocka_unit_test(a_merge_adds_only_missing_keys),
        cmocka_unit_test(values_are_read_however_they_are_spelled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
