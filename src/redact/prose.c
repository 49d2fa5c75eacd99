#include "redact/prose.h"

#include "base/ascii.h"
#include "base/macros.h"
#include "redact/wording.h"

#define MAX_LOOKAHEAD 96
#define MAX_DISTANCE 200 /* from a name to the value that a message quotes for it */
#define QUOTES "\"'`"

static const struct span NOTHING = {0, 0};

static bool is_word(struct slice word, const char *const *list)
{
    for (; *list; list++) {
        if ((ascii_at(word, 0) | 0x20) == **list && slice_equals_folded(word, slice_of(*list)))
            return true;
    }
    return false;
}

struct slice prose_name(struct slice text, struct span word)
{
    struct slice name = ascii_between(text, word.start, word.end);
    size_t start = word.start - 1;

    if (ascii_at(text, start) != ' ' || !is_word(name, (const char *const[]){"key", "code", "id", "number", NULL}))
        return name;
    while (start && ascii_is_alphanumeric(text.data[start - 1]))
        start--;
    return ascii_between(text, start, word.end);
}

static bool opens_quote(struct slice text, size_t at)
{
    return ascii_is_one_of(ascii_at(text, at + (ascii_at(text, at) == '\\')), QUOTES);
}

/* What is inside the quotes or brackets that open at `at`. Brackets within brackets or quotes don't end it. */
static struct span enclosed(struct slice text, size_t at)
{
    char opener = text.data[at];

    if (opener == '`')
        return (struct span){at + 1, ascii_find(text, at + 1, "`")};
    if (opener != '(' && opener != '[')
        return opener == '\\' && ascii_at(text, at + 1) == '`' ? NOTHING : value_span_string(text, at).span;
    size_t end = at + 1;
    for (size_t depth = 1; end < text.length; end++) {
        char byte = text.data[end];
        depth += byte == opener;
        depth -= byte == (opener == '(' ? ')' : ']') && depth;
        if (!depth && !ascii_is_alphanumeric(ascii_at(text, end + 1)))
            break;
    }
    return (struct span){at + 1, end};
}

/* The end of the last secret name within `range`, or 0. */
static size_t find_mention(const struct prose *prose, struct span range)
{
    struct slice text = slice_head(prose->text, range.end);
    size_t mention = 0;

    for (size_t at = range.start; at < text.length; at++) {
        size_t end = value_span_word_end(text, at);
        if (end > at && secret_names_match(prose->names, ascii_between(text, at, end)))
            mention = end;
        at = end;
    }
    return mention;
}

static bool follows_mention(struct prose *prose, size_t at)
{
    size_t earliest = at - MIN(at, MAX_DISTANCE);

    prose->mention = MAX(prose->mention, find_mention(prose, (struct span){MAX(prose->searched, earliest), at}));
    prose->searched = at;
    return prose->mention > earliest;
}

/* As in `Duplicate entry 'x' for key 'users.token'`. */
static bool precedes_mention(const struct prose *prose, size_t quote)
{
    struct slice ahead = slice_head(prose->text, quote + MAX_DISTANCE);
    size_t end = value_span_string(ahead, quote).next;

    if (!ascii_has_folded(ahead, end, SLICE(" for ")) && !ascii_has_folded(ahead, end, SLICE(" at ")))
        return false;
    return find_mention(prose, (struct span){end, ascii_find(slice_head(ahead, end + MAX_LOOKAHEAD), end, ";,\n")});
}

/* The name of `value="x"` is its sibling, and not whichever came last. */
static bool is_plain_key(struct slice text, struct span word)
{
    return ascii_has_folded(text, word.start, SLICE("value")) && ascii_is_one_of(ascii_at(text, word.end), ":=") &&
           !ascii_has_folded(text, word.start - strlen("rejected "), SLICE("rejected ")) &&
           !ascii_has_folded(text, word.start - strlen("invalid "), SLICE("invalid "));
}

/* After a word like `value`, and PostgreSQL's `Key (token)=(x)`. */
static struct span find_quoted_value(struct prose *prose, struct span word)
{
    static const char *const LEADS[] = {"value",      "input_value", "entry",    "got", "received",
                                        "parameters", "values",      "bindings", NULL};
    struct slice text = prose->text;
    struct slice lead = ascii_between(text, word.start, word.end);
    size_t at = ascii_skip(slice_head(text, word.end + 2), word.end, ":= )");
    bool number =
        ascii_is_digit(ascii_at(text, at)) && slice_equals(lead, SLICE("value")) && text.data[word.end] == ' ';

    if (!(number || ascii_is_one_of(ascii_at(text, at), "([\\" QUOTES)) || at == word.end ||
        (text.data[at] == '\\' && !opens_quote(text, at)) ||
        !(ascii_has_folded(text, word.end, SLICE(")=(")) || is_word(lead, LEADS)))
        return NOTHING;
    if (is_plain_key(text, word))
        return NOTHING;
    if (!follows_mention(prose, word.end) && !(ascii_is_one_of(text.data[at], "\"'") && precedes_mention(prose, at)))
        return NOTHING;
    /* A statement's parameters may follow its placeholders. */
    if (!slice_equals_folded(lead, SLICE("values")))
        prose->mention = 0;
    struct span value = number ? (struct span){at, value_span_word_end(text, at)} : enclosed(text, at);
    prose->searched = MAX(prose->searched, value.end);
    return value;
}

/* As in `session_x` and `/reset-token/x`. */
static struct span find_in_path(const struct prose *prose, struct span word)
{
    struct slice text = prose->text;
    size_t tail = word.end;

    while (tail > word.start && ascii_is_alphanumeric(text.data[tail - 1]))
        tail--;
    if (tail > word.start && wording_is_random(ascii_between(text, tail, word.end)) &&
        secret_names_match(prose->names, ascii_between(text, word.start, tail)))
        return (struct span){tail, word.end};
    if (ascii_at(text, word.end) != '/')
        return NOTHING;
    struct span segment = {word.end + 1, value_span_word_end(text, word.end + 1)};
    return wording_is_random(ascii_between(text, segment.start, segment.end)) &&
                   secret_names_match(prose->names, ascii_between(text, word.start, word.end))
               ? segment
               : NOTHING;
}

static struct span bare_value(struct slice text, size_t at)
{
    size_t end = ascii_find(text, at, "<\\" QUOTES ASCII_SPACES);

    while (end > at && ascii_is_one_of(text.data[end - 1], ".,;:)]}"))
        end--;
    return (struct span){at, end};
}

/* Where the value of a name that ends with `word` would begin, or 0. */
static size_t skip_to_value(struct slice ahead, struct span word)
{
    static const char *const FILLERS[] = {"is",      "was",     "provided", "supplied", "by",
                                          "expired", "invalid", "rejected", "revoked",  NULL};
    size_t at = word.end;

    if (ascii_is_one_of(ascii_at(ahead, word.start - 1), QUOTES) && opens_quote(ahead, at))
        at += ahead.data[at] == '\\' ? 2 : 1;
    if (ascii_at(ahead, at++) != ' ')
        return 0;
    size_t end = value_span_word_end(ahead, at);
    if (is_word(ascii_between(ahead, at, end), FILLERS))
        at = ascii_skip(ahead, end, ": ");
    return at + (ascii_at(ahead, at) == '(' && opens_quote(ahead, at + 1));
}

static struct span find_after_name(const struct prose *prose, struct span word)
{
    struct slice text = prose->text;
    struct slice ahead = slice_head(text, word.end + MAX_LOOKAHEAD);
    size_t at = skip_to_value(ahead, word);

    if (!at || at >= ahead.length)
        return NOTHING;
    struct slice name = prose_name(text, word);
    bool option = ascii_at(name, 0) == '-' && text.data[at] != '-';
    bool quoted = opens_quote(ahead, at);
    struct span seen = quoted ? enclosed(ahead, at) : (struct span){at, value_span_word_end(ahead, at)};
    struct slice value = ascii_between(text, seen.start, seen.end);
    bool secret;

    if (slice_equals(name, SLICE("-u")) || slice_equals(name, SLICE("--user")))
        secret = ascii_at(ahead, ascii_find(ahead, at, ": ")) == ':';
    else if (quoted && is_word(name, (const char *const[]){"password", "passphrase", "identified", NULL}))
        secret = value.length;
    else if (quoted)
        secret = (option || (value.length >= 4 && !wording_is_plain(value))) && secret_names_match(prose->names, name);
    else
        secret = (option ? !wording_is_common(value) : wording_is_mixed(value) || wording_is_random(value)) &&
                 secret_names_match(prose->names, name);
    if (!secret)
        return NOTHING;
    return quoted ? enclosed(text, at) : bare_value(text, at);
}

struct span prose_find(struct prose *prose, struct span word)
{
    struct span found = find_in_path(prose, word);

    if (found.end <= found.start)
        found = find_quoted_value(prose, word);
    if (found.end <= found.start)
        found = find_after_name(prose, word);
    return found;
}
