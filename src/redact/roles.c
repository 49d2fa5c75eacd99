#include "redact/roles.h"

#include "base/ascii.h"
#include "base/macros.h"

#define KEY(literal, kind)                                                                                             \
    {                                                                                                                  \
        {literal, sizeof(literal) - 1}, kind                                                                           \
    }

static const struct {
    struct slice word;
    enum role_kind kind;
} KEYS[] = {
    KEY("name", ROLE_NAME),       KEY("key", ROLE_NAME),       KEY("field", ROLE_NAME),
    KEY("param", ROLE_NAME),      KEY("parameter", ROLE_NAME), KEY("property", ROLE_NAME),
    KEY("attribute", ROLE_NAME),  KEY("attr", ROLE_NAME),      KEY("header", ROLE_NAME),
    KEY("setting", ROLE_NAME),    KEY("option", ROLE_NAME),    KEY("variable", ROLE_NAME),
    KEY("column", ROLE_NAME),     KEY("loc", ROLE_NAME),       KEY("path", ROLE_NAME),
    KEY("pointer", ROLE_NAME),    KEY("k", ROLE_NAME),         KEY("type", ROLE_HINT),
    KEY("kind", ROLE_HINT),       KEY("label", ROLE_HINT),     KEY("id", ROLE_HINT),
    KEY("value", ROLE_VALUE),     KEY("values", ROLE_VALUE),   KEY("val", ROLE_VALUE),
    KEY("v", ROLE_VALUE),         KEY("input", ROLE_VALUE),    KEY("data", ROLE_SCALAR),
    KEY("content", ROLE_SCALAR),  KEY("text", ROLE_SCALAR),    KEY("received", ROLE_SCALAR),
    KEY("actual", ROLE_SCALAR),   KEY("given", ROLE_SCALAR),   KEY("provided", ROLE_SCALAR),
    KEY("rejected", ROLE_SCALAR), KEY("default", ROLE_SCALAR), KEY("old", ROLE_SCALAR),
    KEY("new", ROLE_SCALAR),      KEY("state", ROLE_OAUTH),    KEY("verifier", ROLE_OAUTH),
};

static bool is_either(struct slice key, struct slice snake, struct slice camel)
{
    return slice_equals_folded(key, snake) || slice_equals_folded(key, camel);
}

static struct slice last_word(struct slice key)
{
    size_t end = key.length;

    if (ascii_has_folded(key, end - 3, SLICE("%5d")))
        end -= 3;
    while (end && (key.data[end - 1] == ']' || ascii_is_digit(key.data[end - 1])))
        end--;
    size_t start = end;
    while (start && ascii_is_lower(key.data[start - 1]))
        start--;
    bool capitals = start == end;
    while (start && ascii_is_upper(key.data[start - 1]) && (capitals || !ascii_is_upper(key.data[start])))
        start--;
    return ascii_between(key, start + (ascii_at(key, start - 2) == '%'), end);
}

struct role role_of(struct slice key)
{
    struct slice word = last_word(key);

    if (slice_equals_folded(key, SLICE("code")))
        return (struct role){ROLE_CODE, 0};
    if (is_either(key, SLICE("grant_type"), SLICE("granttype")))
        return (struct role){ROLE_GRANT, 0};
    if (is_either(key, SLICE("redirect_uri"), SLICE("redirecturi")) ||
        is_either(key, SLICE("client_id"), SLICE("clientid")))
        return (struct role){ROLE_OAUTH, 0};
    for (unsigned index = 0; word.length && index < ARRAY_LENGTH(KEYS); index++) {
        if (KEYS[index].word.length == word.length && slice_equals_folded(word, KEYS[index].word))
            return (struct role){KEYS[index].kind, index};
    }
    return (struct role){ROLE_NONE, 0};
}
