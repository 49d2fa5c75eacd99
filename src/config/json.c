/* libyaml misreads some JSON (surrogate pairs, tabs, a key and its colon on two lines) and jansson keeps no lines.
 * So jansson checks the text and decodes its strings, and a walk over the checked text finds the lines. */
#include <jansson.h>

#include "base/text.h"
#include "config/tree.h"

#define FLAGS (JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL)

static size_t token_length(const char *token)
{
    size_t length = 1;

    if (*token != '"')
        return MAX(strcspn(token, "{}[],: \t\n"), 1);
    while (token[length] != '"')
        length += token[length] == '\\' ? 2 : 1;
    return length + 1;
}

static bool add_string(struct builder *builder, struct slice token, size_t line, struct error *error)
{
    json_t *string = json_loadb(token.data, token.length, FLAGS, NULL);

    if (!string)
        return error_set(error, "out of memory");
    struct slice text = {json_string_value(string), json_string_length(string)};
    bool added = builder_add_scalar(builder, CONFIG_SCALAR, text, NULL, line, error);
    json_decref(string);
    return added;
}

static bool add_token(struct builder *builder, struct slice token, size_t line, struct error *error)
{
    char first = token.data[0];

    if (strchr(",: \t\n", first))
        return true;
    if (first == '{' || first == '[')
        return builder_open(builder, first == '{' ? CONFIG_MAPPING : CONFIG_LIST, NULL, line, error);
    if (first == '}' || first == ']')
        return builder_close(builder, error);
    if (first == '"')
        return add_string(builder, token, line, error);
    return builder_add_scalar(builder, first == 'n' ? CONFIG_NULL : CONFIG_SCALAR, token, NULL, line, error);
}

enum syntax_result syntax_read_json(struct builder *builder, const char *text, struct error *error)
{
    json_error_t fault;
    json_t *checked = json_loads(text, FLAGS, &fault);

    if (!checked) {
        char shown[sizeof fault.text];
        error_set(error, "%s:%d: bad JSON: %s", builder->config->name, MAX(fault.line, 1),
                  text_printable(slice_of(fault.text), shown, sizeof shown));
        return SYNTAX_INVALID;
    }
    json_decref(checked);
    for (size_t line = 1; *text;) {
        struct slice token = {text, token_length(text)};
        if (!add_token(builder, token, line, error))
            return SYNTAX_REFUSED;
        line += *text == '\n';
        text += token.length;
    }
    return SYNTAX_READ;
}
