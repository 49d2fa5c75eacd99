#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "base/units.h"
#include "config/suggest.h"
#include "config/tree.h"

#define WORD_SIZE 64

const struct config_node *config_find(const struct config_node *mapping, const char *key)
{
    const struct config_node *node = tree_find(mapping, key);

    return node && node->kind != CONFIG_NULL ? node : NULL;
}

const struct config_node *config_first(const struct config_node *parent)
{
    return parent ? parent->first : NULL;
}

const struct config_node *config_next(const struct config_node *node)
{
    return node->next;
}

size_t config_count(const struct config_node *parent)
{
    return parent ? parent->count : 0;
}

const char *config_key(const struct config_node *node)
{
    return node->key;
}

size_t config_line(const struct config_node *node)
{
    return node->line;
}

bool config_fail(const struct config_node *node, struct error *error, const char *format, ...)
{
    char cause[sizeof error->text];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    return error_set(error, "%s:%zu: %s", node->config->name, node->line, cause);
}

/* Says `KEY must WANTED, not VALUE`. */
static bool refuse(const struct config_node *node, const char *wanted, struct error *error)
{
    static const char *const kinds[] = {
        [CONFIG_NULL] = "empty", [CONFIG_LIST] = "a list", [CONFIG_MAPPING] = "a mapping"};
    const char *entry = node->label && !node->key ? "an entry of " : "";
    char label[CONFIG_SHOWN_SIZE];
    char shown[CONFIG_SHOWN_SIZE];

    text_printable(slice_of(node->label ? node->label : "the document"), label, sizeof label);
    if (node->kind != CONFIG_SCALAR)
        return config_fail(node, error, "%s%s must be %s, not %s", entry, label, wanted, kinds[node->kind]);
    return config_fail(node, error, "%s%s must be %s, not '%s'", entry, label, wanted,
                       text_printable(slice_of(node->text), shown, sizeof shown));
}

static bool refuse_key(const struct config_node *node, const char *const *keys, struct error *error)
{
    const char *nearest = suggest_nearest(node->key, keys);
    char shown[CONFIG_SHOWN_SIZE];

    config_fail(node, error, "unknown key '%s'", text_printable(slice_of(node->key), shown, sizeof shown));
    if (strchr(node->key, ':'))
        return error_set(error, "%s; put a space after the colon", error->text);
    if (nearest)
        return error_set(error, "%s; did you mean '%s'?", error->text, nearest);
    for (size_t index = 0; keys[index]; index++)
        error_set(error, "%s%s%s", error->text, index ? ", " : "; the keys here are ", keys[index]);
    return false;
}

static bool is_among(const char *word, const char *const *words, int (*compare)(const char *, const char *))
{
    while (*words && compare(word, *words) != 0)
        words++;
    return *words != NULL;
}

bool config_expect_mapping(const struct config_node *node, const char *const *keys, struct error *error)
{
    if (node && node->kind != CONFIG_MAPPING) {
        char wanted[2 * WORD_SIZE];
        snprintf(wanted, sizeof wanted, "a mapping with keys such as '%s'", keys[0]);
        return refuse(node, wanted, error);
    }
    for (const struct config_node *entry = config_first(node); entry; entry = entry->next) {
        if (!is_among(entry->key, keys, strcmp))
            return refuse_key(entry, keys, error);
    }
    return true;
}

/* Wrong indentation puts a valid key one level off. Suggesting a similar name would mislead there. */
bool config_expect_place(const struct config_node *mapping, const char *const *keys, const char *place,
                         struct error *error)
{
    for (; *keys; keys++) {
        const struct config_node *node = config_find(mapping, *keys);
        if (node)
            return config_fail(node, error, "unknown key '%s' here; it belongs %s", *keys, place);
    }
    return true;
}

bool config_expect_list(const struct config_node *node, struct error *error)
{
    return !node || node->kind == CONFIG_LIST || refuse(node, "a list", error);
}

bool config_get_text(const struct config_node *node, size_t longest, const char **text, struct error *error)
{
    char wanted[WORD_SIZE];

    if (!node)
        return true;
    if (node->kind != CONFIG_SCALAR)
        return refuse(node, "text (quote text that starts with [ or {)", error);
    if (strnlen(node->text, longest + 1) > longest) {
        snprintf(wanted, sizeof wanted, "text of at most %zu bytes", longest);
        return refuse(node, wanted, error);
    }
    *text = node->text;
    return true;
}

/* A scalar without the spaces around it and the `_` that YAML allows between digits. Empty for anything that can't
 * be a number or a truth value. */
static const char *word_of(const struct config_node *node, char word[WORD_SIZE])
{
    size_t length = 0;

    if (node->kind != CONFIG_SCALAR || strnlen(node->text, WORD_SIZE) == WORD_SIZE)
        return "";
    for (const char *at = node->text + strspn(node->text, " \t"); *at; at++) {
        if (*at != '_' || !length || word[length - 1] < '0' || word[length - 1] > '9')
            word[length++] = *at;
    }
    while (length && (word[length - 1] == ' ' || word[length - 1] == '\t'))
        length--;
    word[length] = '\0';
    return word;
}

static bool parse_number(const char *word, double *number)
{
    char *end = NULL;

    *number = strtod(word, &end);
    return end != word && !*end && isfinite(*number);
}

bool config_get_boolean(const struct config_node *node, bool *value, struct error *error)
{
    static const char *const truths[] = {"true", "yes", "on", "y", "1", NULL};
    static const char *const falsehoods[] = {"false", "no", "off", "n", "0", NULL};
    char room[WORD_SIZE];

    if (!node)
        return true;
    const char *word = word_of(node, room);
    *value = is_among(word, truths, strcasecmp);
    return *value || is_among(word, falsehoods, strcasecmp) || refuse(node, "true or false", error);
}

bool config_get_integer(const struct config_node *node, int64_t least, int64_t most, int64_t *value,
                        struct error *error)
{
    char room[WORD_SIZE];
    char wanted[2 * WORD_SIZE];
    double number = 0;

    if (!node)
        return true;
    if (!parse_number(word_of(node, room), &number) || number != floor(number) || number < (double)least ||
        number > (double)most) {
        snprintf(wanted, sizeof wanted, "a whole number from %lld to %lld", (long long)least, (long long)most);
        return refuse(node, wanted, error);
    }
    *value = (int64_t)number;
    return true;
}

bool config_get_size(const struct config_node *node, size_t most, size_t *bytes, struct error *error)
{
    char room[WORD_SIZE];
    char wanted[2 * WORD_SIZE];
    double number = 0;
    uint64_t size = 0;

    if (!node)
        return true;
    const char *word = word_of(node, room);
    if (!parse_number(word, &number))
        number = units_parse_size(word, &size) ? (double)size : 0;
    if (number != floor(number) || number < 1 || number > (double)most) {
        snprintf(wanted, sizeof wanted, "a size greater than 0 and at most %zu bytes, such as 4096 or 64KiB", most);
        return refuse(node, wanted, error);
    }
    *bytes = (size_t)number;
    return true;
}

bool config_get_duration(const struct config_node *node, uint64_t bare_unit_ns, uint64_t *duration_ns,
                         struct error *error)
{
    char room[WORD_SIZE];
    double number = 0;

    if (!node)
        return true;
    const char *word = word_of(node, room);
    if (strtod(word, NULL) < 0)
        return refuse(node, "zero or more (a duration can't be negative)", error);
    /* JSON writers give 1e3, which a duration on the command line may not be. */
    if (parse_number(word, &number))
        snprintf(room, sizeof room, "%.9f", fabs(number));
    return units_parse_duration(word, bare_unit_ns, duration_ns) ||
           refuse(node, "a duration such as 250ms, 1.5s or 10m", error);
}
