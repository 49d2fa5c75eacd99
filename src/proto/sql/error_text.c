#include "proto/sql/error_text.h"

#include "base/ascii.h"
#include "redact/redact.h"

/* Servers escape nothing in the values that they quote, so a value is taken to reach the last quote of its message. */

/* What is quoted after these words is a name. Anything else that is quoted may be a value. */
static const char *const BEFORE_NAMES[] = {
    "relation", "column",    "constraint", "table",  "index",     "schema",    "database",  "sequence", "view",
    "function", "procedure", "trigger",    "policy", "type",      "extension", "role",      "portal",   "cursor",
    "key",      "field",     "statement",  "in",     "savepoint", "reference", "parameter", NULL,
};

/* A number after these is a place or an id. */
static const char *const BEFORE_PLACES[] = {"row", "line", "process", "transaction", "position", "character", NULL};

/* MySQL goes on like this behind a value, with a name. */
static const char *const AFTER_VALUES[] = {"' for key '", "' for column '", NULL};

/* The quotation marks of translated messages. Their words are not known, so they hide the rest of the message. */
static const char *const FOREIGN_QUOTES[] = {"«", "»", "„", "“", "「", NULL};

struct message_text {
    struct slice text;
    bool cut;
    bool lists_values; /* a DETAIL, other than `Key (names)=(values)` */
    enum sql_dialect dialect;
};

/* The bytes up to `start` are shown, those from there to `end` hidden, and a closing mark at `end` shown. */
struct step {
    size_t start;
    size_t end;
    bool closed;
};

static bool is_word_byte(char byte)
{
    return ascii_is_alphanumeric(byte) || byte == '_';
}

/* Whether a word of `words` and a space come just before `at`. */
static bool follows_word(struct slice text, size_t at, const char *const *words)
{
    if (!at || text.data[at - 1] != ' ')
        return false;
    size_t start = at - 1;

    while (start && is_word_byte(text.data[start - 1]))
        start--;
    while (*words && !slice_equals_folded(ascii_between(text, start, at - 1), slice_of(*words)))
        words++;
    return *words != NULL;
}

/* Hides what follows `at`, up to the last `closer`. */
static struct step hide_until_last(const struct message_text *message, size_t at, char closer)
{
    struct slice value = slice_skip(message->text, at + 1);
    const char *last = message->cut ? NULL : memrchr(value.data, closer, value.length);

    return (struct step){at + 1, last ? (size_t)(last - message->text.data) : message->text.length, true};
}

static struct step read_quoted(const struct message_text *message, size_t at)
{
    struct slice text = message->text;
    char quote = text.data[at];
    size_t end = ascii_find(text, at + 1, (char[]){quote, '\0'});
    size_t word_end = at + 1;

    while (ascii_is_upper(ascii_at(text, word_end)) || ascii_is_lower(ascii_at(text, word_end)))
        word_end++;
    /* PostgreSQL's syntax errors quote one token, and a word or a sign is no literal. */
    bool token = message->dialect == SQL_POSTGRESQL && end + 1 == text.length && !message->cut &&
                 (word_end == end || (end == at + 2 && ascii_is_one_of(text.data[at + 1], "(),;=*"))) &&
                 follows_word(text, at, (const char *const[]){"near", NULL});
    /* A JSON key is data. */
    bool name = follows_word(text, at, BEFORE_NAMES) &&
                (message->dialect == SQL_MYSQL || !follows_word(text, at, (const char *const[]){"key", "in", NULL}));
    if (end < text.length && (token || name))
        return (struct step){end + 1, end + 1, false};

    struct step step = hide_until_last(message, at, quote);
    for (const char *const *after = AFTER_VALUES; *after && !message->cut; after++) {
        struct slice wanted = slice_of(*after);
        for (size_t found = at; (found = ascii_search(text, found + 1, wanted)) < text.length;)
            step.end = found;
    }
    return step;
}

/* Hides a number that begins at `at`, unless it is a place, a placeholder or the size in `varchar(8)`. */
static struct step read_number(struct slice text, size_t at)
{
    size_t end = at;

    while (is_word_byte(ascii_at(text, end)) ||
           (ascii_is_one_of(ascii_at(text, end), ".,") && ascii_is_digit(ascii_at(text, end + 1))))
        end++;
    bool size = at >= 2 && text.data[at - 1] == '(' && ascii_is_lower(text.data[at - 2]);
    bool shown = size || (at && text.data[at - 1] == '$') || follows_word(text, at, BEFORE_PLACES);
    return (struct step){shown ? end : at, end, false};
}

static struct step read_step(const struct message_text *message, size_t at)
{
    struct slice text = message->text;
    char byte = text.data[at];
    char before = ascii_at(text, at - 1);
    size_t end = at + 1;

    if (ascii_is_digit(byte))
        return read_number(text, at);
    if (byte == '"' || (byte == '\'' && !(is_word_byte(before) && ascii_has_folded(text, at, SLICE("'t ")))))
        return read_quoted(message, at);
    if (byte == '(' && (before == '=' || (before == ' ' && message->lists_values)))
        return hide_until_last(message, at, ')');
    for (const char *const *quote = FOREIGN_QUOTES; *quote && byte & 0x80; quote++) {
        if (slice_starts_with(slice_skip(text, at), slice_of(*quote)))
            return (struct step){at + strlen(*quote), text.length, false};
    }
    while (is_word_byte(byte) && is_word_byte(ascii_at(text, end)))
        end++;
    return (struct step){end, end, false};
}

static bool redact_message(const struct message_text *message, struct buffer *output, struct pool *pool)
{
    struct slice text = message->text;
    size_t at = ascii_search(text, 0, SLICE(": "));
    bool room = buffer_append(output, pool, slice_head(text, at));

    while (at < text.length && room) {
        struct step step = read_step(message, at);
        size_t next = step.end + step.closed;

        room = buffer_append(output, pool, ascii_between(text, at, step.start)) &&
               (step.start == step.end || buffer_append(output, pool, REDACTED)) &&
               buffer_append(output, pool, ascii_between(text, step.end, next));
        at = next;
    }
    return room;
}

struct slice error_text_redact(struct slice text, bool cut, enum sql_dialect dialect, struct buffer *output,
                               struct pool *pool)
{
    output->length = 0;
    while (text.length) {
        struct slice line = slice_head(text, dialect == SQL_MYSQL ? text.length : ascii_find(text, 0, "\n"));
        bool last = line.length == text.length;
        struct message_text message = {
            .text = line,
            .cut = cut && last,
            .lists_values = slice_starts_with(line, SLICE("DETAIL")) && !slice_starts_with(line, SLICE("DETAIL: Key ")),
            .dialect = dialect,
        };

        if (!redact_message(&message, output, pool) || (!last && !buffer_append(output, pool, SLICE("\n"))))
            return REDACTED;
        text = slice_skip(text, line.length + 1);
    }
    return buffer_slice(output);
}
