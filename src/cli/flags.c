#include "cli/flags.h"

#include <stdlib.h>
#include <string.h>

#include "base/units.h"
#include "config/suggest.h"

#define HELP_COLUMN 30
#define MAX_CHOICES 16

/* A command's flags from all its groups, and the state of parsing them. */
struct parser {
    const struct flag *flags[FLAGS_MAX_PER_COMMAND];
    void *targets[FLAGS_MAX_PER_COMMAND];
    bool given[FLAGS_MAX_PER_COMMAND];
    size_t count;
    char *const *next;
};

static bool collect_flags(struct parser *parser, const struct flag_group *groups, char *settings, struct error *error)
{
    for (const struct flag_group *group = groups; group && group->flags; group++) {
        for (const struct flag *flag = group->flags; flag->name; flag++) {
            if (parser->count == FLAGS_MAX_PER_COMMAND)
                return error_set(error, "this command declares more than %d flags", FLAGS_MAX_PER_COMMAND);
            parser->flags[parser->count] = flag;
            parser->targets[parser->count++] = settings + group->offset + flag->offset;
        }
    }
    return true;
}

static char *join_choices(const struct flag *flag, const char *separator, char *text, size_t size)
{
    size_t length = 0;

    text[0] = '\0';
    for (size_t index = 0; flag->choice(index) && length < size; index++)
        length += (size_t)snprintf(text + length, size - length, "%s%s", index ? separator : "", flag->choice(index));
    return text;
}

static bool take_choice(const struct flag *flag, size_t *target, const char *text, struct error *error)
{
    const char *names[MAX_CHOICES + 1] = {0};
    char all[256];

    for (size_t index = 0; index < MAX_CHOICES && flag->choice(index); index++) {
        names[index] = flag->choice(index);
        if (!strcmp(names[index], text)) {
            *target = index;
            return true;
        }
    }
    const char *nearest = suggest_nearest(text, names);
    error_set(error, "not one of %s", join_choices(flag, ", ", all, sizeof all));
    return nearest ? error_set(error, "%s; did you mean %s?", error->text, nearest) : false;
}

static bool refuse_unknown(const struct parser *parser, const char *word, struct error *error)
{
    const char *names[FLAGS_MAX_PER_COMMAND + 2] = {0};
    char typed[80];

    snprintf(typed, sizeof typed, "%.*s", (int)strcspn(word, "="), word);
    for (size_t index = 0; index < parser->count; index++)
        names[index] = parser->flags[index]->name;
    names[parser->count] = "--help";
    const char *nearest = suggest_nearest(typed, names);
    if (nearest)
        return error_set(error, "unknown flag %s; did you mean %s?", typed, nearest);
    return error_set(error, "unknown flag %s; --help lists the flags", typed);
}

/* How much of `word` names `flag`, or 0. */
static size_t match_flag(const struct flag *flag, const char *word)
{
    size_t length = strcspn(word, "=");

    if (length == strlen(flag->name) && !strncmp(word, flag->name, length))
        return length;
    return flag->letter && word[1] == flag->letter ? 2 : 0;
}

/* `-request-timeout` is a long flag that lacks a dash, not `-r equest-timeout`. */
static bool lacks_a_dash(const struct parser *parser, const char *word)
{
    size_t length = strcspn(word, "=");

    for (size_t index = 0; index < parser->count; index++) {
        const char *name = parser->flags[index]->name + 1;
        if (length == strlen(name) && !strncmp(word, name, length))
            return true;
    }
    return false;
}

static bool is_plain_word(const char *word)
{
    return word[0] != '-' || !word[1];
}

/* `word` begins with the flag's name, which is `length` long. */
static bool take_flag(struct parser *parser, size_t index, const char *word, int length, struct error *error)
{
    const struct flag *flag = parser->flags[index];
    void *target = parser->targets[index];
    const char *text = word[length] ? word + length + (word[length] == '=') : NULL;

    if (flag->once && parser->given[index])
        return error_set(error, "%.*s can be given only once", length, word);
    parser->given[index] = true;
    if (!flag->take && !flag->choice) {
        *(bool *)target = true;
        return !text || error_set(error, "%.*s takes no value", length, word);
    }
    /* A forgotten value must not swallow the next flag, which may be the scope. */
    if (!text && *parser->next && strncmp(*parser->next, "--", 2) != 0)
        text = *parser->next++;
    if (!text || !*text)
        return error_set(error, "%.*s needs a value", length, word);
    while (flag->take ? flag->take(target, text, error) : take_choice(flag, target, text, error)) {
        if (!flag->many || !*parser->next || !is_plain_word(*parser->next))
            return true;
        text = *parser->next++;
    }
    return error_set(error, "%.*s %.200s: %s", length, word, text, error->text);
}

static bool parse_flag(struct parser *parser, const char *word, struct error *error)
{
    if (lacks_a_dash(parser, word))
        return refuse_unknown(parser, word, error);
    for (size_t index = 0; index < parser->count; index++) {
        size_t length = match_flag(parser->flags[index], word);
        if (length)
            return take_flag(parser, index, word, (int)length, error);
    }
    return refuse_unknown(parser, word, error);
}

bool flags_parse(const struct flag_group *groups, char *const *arguments, void *settings, struct operands *operands,
                 struct error *error)
{
    struct parser parser = {.next = arguments};
    bool flags_over = false;

    *operands = (struct operands){0};
    if (!collect_flags(&parser, groups, settings, error))
        return false;
    while (*parser.next) {
        const char *word = *parser.next++;
        if (flags_over || is_plain_word(word)) {
            if (operands->count == FLAGS_MAX_OPERANDS)
                return error_set(error, "too many arguments, beginning with %s", operands->values[0]);
            operands->values[operands->count++] = word;
        } else if (!strcmp(word, "--")) {
            flags_over = true;
        } else if (!parse_flag(&parser, word, error)) {
            return false;
        }
    }
    for (size_t index = 0, count = 0; index < parser.count; index++) {
        if (parser.given[index])
            operands->given[count++] = parser.flags[index];
    }
    return true;
}

const char *flags_find_given(const struct operands *operands, const struct flag *table, const char *except)
{
    for (const struct flag *const *given = operands->given; *given; given++) {
        for (const struct flag *flag = table; flag->name; flag++) {
            if (flag == *given && !(except && !strcmp(flag->name, except)))
                return flag->name;
        }
    }
    return NULL;
}

bool flags_ask_for_help(char *const *arguments)
{
    for (; *arguments && strcmp(*arguments, "--") != 0; arguments++) {
        if (!strcmp(*arguments, "-h") || !strcmp(*arguments, "--help"))
            return true;
    }
    return false;
}

static void write_flag_help(FILE *stream, const struct flag *flag)
{
    char choices[256];
    const char *value = flag->choice ? join_choices(flag, "|", choices, sizeof choices) : flag->value;
    int width = flag->letter ? fprintf(stream, "  -%c, ", flag->letter) : fprintf(stream, "      ");

    width += fprintf(stream, "%s%s%s", flag->name, value ? " " : "", value ? value : "");
    if (width > HELP_COLUMN - 2) {
        fputc('\n', stream);
        width = 0;
    }
    fprintf(stream, "%*s%s\n", HELP_COLUMN - width, "", flag->help);
}

void flags_write_help(FILE *stream, const struct flag_group *groups)
{
    for (const struct flag_group *group = groups; group && group->flags; group++) {
        if (group->title)
            fprintf(stream, "\n%s:\n", group->title);
        for (const struct flag *flag = group->flags; flag->name; flag++)
            write_flag_help(stream, flag);
    }
}

bool flag_take_text(void *target, const char *text, struct error *error)
{
    (void)error;
    *(const char **)target = text;
    return true;
}

bool flag_take_duration(void *target, const char *text, struct error *error)
{
    uint64_t *duration_ns = target;

    if (!units_parse_duration(text, 0, duration_ns))
        return error_set(error, "not a duration; give a number and a unit (ms, s, m, h or d), such as 10s or 1h30m");
    return *duration_ns || error_set(error, "must be longer than 0");
}

bool flag_parse_number(const char *text, uint32_t most, uint32_t *number, struct error *error)
{
    unsigned long long value = strtoull(text, NULL, 10);

    if (text[strspn(text, "0123456789")] || !value || value > most)
        return error_set(error, "not a whole number from 1 to %u", most);
    *number = (uint32_t)value;
    return true;
}
