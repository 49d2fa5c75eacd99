#include <yaml.h>

#include "config/tree.h"

#define NO_BREAK_SPACE "\xc2\xa0"
#define STANDARD_TAGS "tag:yaml.org,2002:"

static bool is_null(const yaml_event_t *event, struct slice text)
{
    if (event->data.scalar.tag)
        return !strcmp((const char *)event->data.scalar.tag, YAML_NULL_TAG);
    return event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           (!text.length || slice_equals(text, SLICE("~")) || slice_equals_folded(text, SLICE("null")));
}

static bool add_scalar(struct builder *builder, const yaml_event_t *event, size_t line, struct error *error)
{
    struct slice text = {(const char *)event->data.scalar.value, event->data.scalar.length};
    const char *tag = (const char *)event->data.scalar.tag;
    yaml_scalar_style_t style = event->data.scalar.style;

    /* An unquoted `!/health` is a tag on an empty value, which would silently read as no value. */
    if (tag && !slice_starts_with(slice_of(tag), SLICE(STANDARD_TAGS)))
        return error_set(error, "%s:%zu: a value that starts with ! is a YAML tag; if it is text, quote it",
                         builder->config->name, line);
    /* The line break that ends a `|` or `>` block is never meant as part of a name or a pattern. */
    if (style == YAML_LITERAL_SCALAR_STYLE || style == YAML_FOLDED_SCALAR_STYLE) {
        while (text.length && text.data[text.length - 1] == '\n')
            text.length--;
    }
    return builder_add_scalar(builder, is_null(event, text) ? CONFIG_NULL : CONFIG_SCALAR, text,
                              (const char *)event->data.scalar.anchor, line, error);
}

static bool add_event(struct builder *builder, const yaml_event_t *event, struct error *error)
{
    size_t line = event->start_mark.line + 1;

    switch (event->type) {
    case YAML_SCALAR_EVENT:
        return add_scalar(builder, event, line, error);
    case YAML_ALIAS_EVENT:
        return builder_add_alias(builder, (const char *)event->data.alias.anchor, line, error);
    case YAML_SEQUENCE_START_EVENT:
        return builder_open(builder, CONFIG_LIST, (const char *)event->data.sequence_start.anchor, line, error);
    case YAML_MAPPING_START_EVENT:
        return builder_open(builder, CONFIG_MAPPING, (const char *)event->data.mapping_start.anchor, line, error);
    case YAML_SEQUENCE_END_EVENT:
    case YAML_MAPPING_END_EVENT:
        return builder_close(builder, error);
    default:
        return true;
    }
}

static const char *find_line(const char *text, size_t line)
{
    for (; line > 1 && strchr(text, '\n'); line--)
        text = strchr(text, '\n') + 1;
    return text;
}

static bool holds(struct slice bytes, const char *part)
{
    return memmem(bytes.data, bytes.length, part, strlen(part)) != NULL;
}

/* Hints for common mistakes that libyaml's messages don't explain. It reports some of them a line late. */
static const char *find_hint(const char *problem, const char *text, size_t line_number)
{
    const char *before = find_line(text, line_number - 1);
    const char *start = find_line(text, line_number);
    const struct slice line = {start, strcspn(start, "\n")};
    const struct slice both = {before, (size_t)(start - before) + line.length};

    if (memchr(start, '\t', strspn(start, " \t-")))
        return "; indent with spaces, not tabs";
    if (strstr(problem, "escape"))
        return "; put text with backslashes in single quotes";
    if (holds(line, "```"))
        return "; remove the Markdown fence";
    if (holds(both, NO_BREAK_SPACE))
        return "; a no-break space (U+00A0) on this line or the one before must be a plain space";
    if (slice_starts_with(slice_skip(both, strspn(before, " ")), SLICE("//")))
        return "; a comment starts with #, not //";
    if (holds(line, ": [") || holds(line, ": *"))
        return "; put text that starts with [ or * in single quotes";
    return "";
}

static void describe_fault(const yaml_parser_t *parser, const char *name, const char *text, struct error *error)
{
    const char *problem = parser->problem ? parser->problem : "out of memory";
    size_t line = parser->problem_mark.line + 1;

    /* For an encoding error libyaml gives a byte offset and no line. */
    for (size_t at = 0; parser->error == YAML_READER_ERROR && at < parser->problem_offset && text[at]; at++)
        line += text[at] == '\n';
    const char *hint = find_hint(problem, text, line);
    if (parser->context && parser->context_mark.line + 1 != line)
        error_set(error, "%s:%zu: bad YAML: %s %s that starts on line %zu%s", name, line, problem, parser->context,
                  parser->context_mark.line + 1, hint);
    else
        error_set(error, "%s:%zu: bad YAML: %s%s", name, line, problem, hint);
}

enum syntax_result syntax_read_yaml(struct builder *builder, const char *text, struct error *error)
{
    enum syntax_result result = SYNTAX_READ;
    yaml_parser_t parser;

    if (!yaml_parser_initialize(&parser)) {
        error_set(error, "out of memory");
        return SYNTAX_REFUSED;
    }
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, strlen(text));
    for (bool ended = false; !ended && result == SYNTAX_READ;) {
        yaml_event_t event;
        if (!yaml_parser_parse(&parser, &event)) {
            describe_fault(&parser, builder->config->name, text, error);
            result = SYNTAX_INVALID;
            break;
        }
        if (!add_event(builder, &event, error))
            result = SYNTAX_REFUSED;
        ended = event.type == YAML_STREAM_END_EVENT;
        yaml_event_delete(&event);
    }
    yaml_parser_delete(&parser);
    return result;
}
