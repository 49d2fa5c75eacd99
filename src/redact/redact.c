#include "redact/redact.h"

#include <stdlib.h>

#include "base/ascii.h"
#include "base/headers.h"
#include "base/macros.h"
#include "redact/escape.h"
#include "redact/prose.h"
#include "redact/shapes.h"
#include "redact/siblings.h"
#include "redact/userinfo.h"
#include "redact/wording.h"

#define MAX_BOUNDARY 72     /* with its two dashes */
#define SHORTEST_UNNAMED 12 /* a shorter text holds a secret only behind a key */

/* Text that is escaped inside other text is decoded, scanned one layer down, and encoded again only if it changed.
 * So a replacement can never break the syntax around it. */
struct layer {
    struct buffer decoded;
    struct buffer output;
    struct buffer marks; /* of the values whose names are their siblings */
};

struct redactor {
    struct secret_names *names;
    struct pool *pool;
    struct counters *counters;
    bool out_of_memory;
    struct layer layers[REDACT_MAX_DEPTH + 1];
};

struct scan {
    struct redactor *redactor;
    size_t depth;
    enum redact_kind kind;
    struct slice text;
    bool markup;
    size_t at;
    size_t copied; /* the text before this offset has been copied or replaced */
    bool changed;
    size_t decoded_until;    /* percent-encoded text before this offset has been looked into */
    size_t dsn_checked;      /* no password of a DSN begins before this offset */
    bool part_heads_unended; /* no blank line follows, so later multipart heads need not search for one */
    bool element_is_secret;  /* and its start tag is still open */
    struct slice element;    /* the name in the last start tag */
    struct slice boundary;   /* the last line that began with `--` */
    struct shapes shapes;
    struct prose prose;
};

static bool scan_text(struct redactor *redactor, size_t depth, enum redact_kind kind, struct slice text);

struct redactor *redactor_create(const char *const *added_names, struct pool *pool, struct counters *counters)
{
    struct redactor *redactor = malloc(sizeof *redactor);

    if (!redactor)
        return NULL;
    *redactor = (struct redactor){.names = secret_names_create(added_names), .pool = pool, .counters = counters};
    if (redactor->names)
        return redactor;
    free(redactor);
    return NULL;
}

void redactor_destroy(struct redactor *redactor)
{
    if (!redactor)
        return;
    for (size_t depth = 0; depth <= REDACT_MAX_DEPTH; depth++) {
        buffer_release(&redactor->layers[depth].decoded, redactor->pool);
        buffer_release(&redactor->layers[depth].output, redactor->pool);
        buffer_release(&redactor->layers[depth].marks, redactor->pool);
    }
    secret_names_destroy(redactor->names);
    free(redactor);
}

bool redactor_is_secret(const struct redactor *redactor, struct slice name)
{
    return secret_names_match(redactor->names, name);
}

static void emit(struct scan *scan, struct slice bytes)
{
    struct redactor *redactor = scan->redactor;

    if (!redactor->out_of_memory && !buffer_append(&redactor->layers[scan->depth].output, redactor->pool, bytes))
        redactor->out_of_memory = true;
}

/* Leaves `span` out. What is emitted next takes its place. */
static void drop(struct scan *scan, struct span span)
{
    emit(scan, ascii_between(scan->text, scan->copied, span.start));
    scan->copied = span.end;
    scan->changed = true;
}

static void replace(struct scan *scan, struct span span, struct slice quote)
{
    drop(scan, span);
    emit(scan, quote);
    emit(scan, REDACTED);
    emit(scan, quote);
}

/* Borrowed until the next call for this scan. */
static struct slice decode(struct scan *scan, struct slice text, enum escaping escaping)
{
    struct buffer *decoded = &scan->redactor->layers[scan->depth].decoded;

    if (escaping == ESCAPING_JSON && ascii_find(text, 0, "\\") == text.length)
        return text;
    decoded->length = 0;
    if (!escape_decode(escaping, text, decoded, scan->redactor->pool))
        scan->redactor->out_of_memory = true;
    return buffer_slice(decoded);
}

/* `inner` is what `span` decodes to. Returns whether it changed. */
static bool scan_inner(struct scan *scan, struct span span, struct slice inner, enum escaping escaping)
{
    struct redactor *redactor = scan->redactor;

    if (inner.length < SHORTEST_UNNAMED && ascii_find(inner, 0, ":=%<\\") == inner.length)
        return false;
    if (scan->depth == REDACT_MAX_DEPTH) {
        counters_hit_limit(redactor->counters, LIMIT_REDACTION_DEPTH, 1);
        replace(scan, span, SLICE(""));
        return true;
    }
    if (!scan_text(redactor, scan->depth + 1, scan->kind, inner))
        return false;
    drop(scan, span);
    struct layer *layer = &redactor->layers[scan->depth];
    if (!escape_encode(escaping, buffer_slice(&layer[1].output), &layer->output, redactor->pool))
        redactor->out_of_memory = true;
    return true;
}

static bool is_marked(const struct scan *scan, size_t at)
{
    return siblings_is_marked(&scan->redactor->layers[scan->depth].marks, at);
}

/* What a server says of a secret field often stands where its value would. */
static bool is_readable(const struct scan *scan, struct span value)
{
    struct slice text = ascii_between(scan->text, value.start, value.end);

    return wording_is_complaint(text) || slice_equals(text, SLICE("undefined")) || slice_equals(text, SLICE("{id}"));
}

/* MySQL's `(using password: YES)`. */
static bool tells_only_use(struct slice text, struct span key)
{
    return ascii_has_folded(text, key.start - strlen("using "), SLICE("using password: YES)")) ||
           ascii_has_folded(text, key.start - strlen("using "), SLICE("using password: NO)"));
}

/* As in `cannot refresh token: dial tcp: connection refused`. A password may be made of such words. */
static bool gives_cause(const struct scan *scan, struct span key, struct separator separator)
{
    struct slice text = scan->text;
    struct slice name = ascii_between(text, key.start, key.end);
    size_t end = value_span_word_end(text, separator.end + 1);
    struct slice first = ascii_between(text, separator.end + 1, end);

    return ascii_has_folded(text, key.end, SLICE(": ")) && ascii_at(text, key.start - 1) == ' ' &&
           ascii_is_lower(ascii_at(text, key.start - 2)) && ascii_at(text, end) == ' ' && wording_is_common(first) &&
           wording_is_common(name) && !ascii_has_folded(name, 0, SLICE("pass")) &&
           !redactor_is_secret(scan->redactor, first);
}

/* `auth:8080` or `/token:refresh`. */
static bool is_host_or_action(const struct scan *scan, struct separator separator)
{
    if (separator.sign != ':' || separator.quote.length || scan->kind != REDACT_FIELD)
        return false;
    struct slice next = ascii_between(scan->text, separator.end, value_span_word_end(scan->text, separator.end));
    return ascii_at(scan->text, separator.end) != ' ' && !wording_is_mixed(next) && !wording_is_random(next);
}

/* If the word at `key`, which spells `name`, is a secret key: replaces its value, moves on and returns true. */
static bool scan_pair(struct scan *scan, struct span key, struct slice name)
{
    struct separator separator = value_span_separator(scan->text, key.end);

    if (!separator.sign || is_host_or_action(scan, separator))
        return false;
    if (!(is_marked(scan, key.end - 1) || redactor_is_secret(scan->redactor, name)))
        return false;
    if (tells_only_use(scan->text, key) || gives_cause(scan, key, separator))
        return false;
    struct value_span value = value_span_find(scan->text, key.start, separator, scan->markup);
    if (!value.quoted && !separator.quote.length) {
        /* A private key or a card number goes on where a value would end. */
        struct span shape = shapes_find(&scan->shapes, (struct span){value.span.start, value.span.start + 1});
        value.next = value.span.end = MAX(value.span.end, shape.end);
    }
    if ((value.quoted || value.span.end > value.span.start) && !is_readable(scan, value.span))
        replace(scan, value.span, value.quoted ? SLICE("") : separator.quote);
    scan->at = value.next;
    return true;
}

/* At a string that follows its name in a list. */
static void scan_secret_item(struct scan *scan)
{
    struct value_span string = value_span_string(scan->text, scan->at);

    if (!is_readable(scan, string.span))
        replace(scan, string.span, SLICE(""));
    scan->at = string.next;
}

static void scan_json_string(struct scan *scan)
{
    struct value_span string = value_span_string(scan->text, scan->at);
    struct slice content = decode(scan, ascii_between(scan->text, string.span.start, string.span.end), ESCAPING_JSON);

    scan_inner(scan, string.span, content, ESCAPING_JSON);
    if (!scan_pair(scan, string.span, content))
        scan->at = string.next;
}

/* The offset after the number, `true`, `false` or `null` at `at`; `at` if there is none. */
static size_t skip_json_literal(struct slice text, size_t at)
{
    size_t end = ascii_skip(text, at, ASCII_DIGITS "+-.Eaeflnrstu");
    struct slice word = ascii_between(text, at, end);
    bool literal = ascii_skip(word, 0, ASCII_DIGITS "+-.Ee") == word.length || slice_equals(word, SLICE("true")) ||
                   slice_equals(word, SLICE("false")) || slice_equals(word, SLICE("null"));

    return literal && (end == text.length || ascii_is_one_of(text.data[end], ",]}" ASCII_SPACES)) ? end : at;
}

static void scan_json_literal(struct scan *scan, struct span literal)
{
    size_t card_end = shapes_find(&scan->shapes, (struct span){literal.start, literal.start + 1}).end;

    scan->at = MAX(literal.end, card_end);
    if (card_end || is_marked(scan, literal.start))
        replace(scan, (struct span){literal.start, scan->at}, SLICE("\""));
}

/* Goes on for as long as the tokens are JSON's. It needs no grammar, so a cut or a fault costs nothing. */
static void scan_json(struct scan *scan)
{
    while (scan->at < scan->text.length) {
        char byte = scan->text.data[scan->at];
        if (byte == '"' && is_marked(scan, scan->at)) {
            scan_secret_item(scan);
        } else if (byte == '"') {
            scan_json_string(scan);
        } else if (ascii_is_one_of(byte, "{}[],:" ASCII_SPACES)) {
            scan->at++;
        } else {
            size_t end = skip_json_literal(scan->text, scan->at);
            if (end == scan->at)
                return;
            scan_json_literal(scan, (struct span){scan->at, end});
        }
    }
}

/* A query value can hold a whole URL or document. */
static bool scan_percent_encoded(struct scan *scan, struct span word)
{
    if (word.start < scan->decoded_until || ascii_find(slice_head(scan->text, word.end), word.start, "%") == word.end)
        return false;
    while (ascii_is_one_of(ascii_at(scan->text, word.end), "/!'()*~$"))
        word.end = value_span_word_end(scan->text, word.end + 1);
    scan->decoded_until = word.end;

    struct slice encoded = ascii_between(scan->text, word.start, word.end);
    struct slice inner = decode(scan, encoded, ESCAPING_PERCENT);
    if (inner.length == encoded.length || !scan_inner(scan, word, inner, ESCAPING_PERCENT))
        return false;
    scan->at = word.end;
    return true;
}

/* At a `Content-Disposition` line. The boundary comes from the body, since the Content-Type may be wrong. */
static bool scan_part(struct scan *scan)
{
    struct slice text = scan->text;
    size_t end = ascii_find(text, scan->at, "\n");
    struct slice name = headers_parameter(ascii_between(text, scan->at, end), SLICE("name"));

    if (scan->part_heads_unended || !redactor_is_secret(scan->redactor, name))
        return false;
    while (end < text.length && !ascii_is_one_of(ascii_at(text, end + 1), "\r\n"))
        end = ascii_find(text, end + 1, "\n");
    size_t start = ascii_find(text, end + 1, "\n") + 1;
    if (start >= text.length) {
        scan->part_heads_unended = true;
        return false;
    }
    end = scan->boundary.length ? ascii_search(text, start, scan->boundary) : text.length;
    while (end < text.length && text.data[end - 1] != '\n')
        end = ascii_search(text, ascii_find(text, end, "\n"), scan->boundary);
    scan->at = end;
    if (end < text.length) {
        end -= end > start && text.data[end - 1] == '\n';
        end -= end > start && text.data[end - 1] == '\r';
    }
    replace(scan, (struct span){start, end}, SLICE(""));
    return true;
}

/* Returns whether any began in `word`. */
static bool scan_shapes(struct scan *scan, struct span word)
{
    size_t start = word.start;

    for (struct span shape; (shape = shapes_find(&scan->shapes, word)).end; word.start = shape.end)
        replace(scan, shape, SLICE(""));
    scan->at = MAX(word.start, word.end);
    return word.start > start;
}

static void scan_prose(struct scan *scan, struct span word)
{
    struct span secret = is_marked(scan, word.start) && ascii_is_digit(scan->text.data[word.start])
                             ? word
                             : prose_find(&scan->prose, word);

    if (secret.end <= secret.start)
        return;
    secret.end = MAX(secret.end, shapes_find(&scan->shapes, (struct span){secret.start, secret.start + 1}).end);
    if (!is_readable(scan, secret))
        replace(scan, secret, SLICE(""));
    scan->at = secret.end;
}

static void scan_word(struct scan *scan)
{
    struct span word = {scan->at, value_span_word_end(scan->text, scan->at)};
    struct slice name = ascii_between(scan->text, word.start, word.end);

    if (!word.start || scan->text.data[word.start - 1] == '\n') {
        if (slice_starts_with(name, SLICE("--"))) {
            struct slice line = ascii_between(scan->text, word.start, word.start + MAX_BOUNDARY);
            scan->boundary = slice_head(line, ascii_find(line, 0, "\r\n"));
        } else if (slice_equals_folded(name, SLICE("content-disposition")) && scan_part(scan)) {
            return;
        }
    }
    if (!scan_pair(scan, word, prose_name(scan->text, word)) && !scan_percent_encoded(scan, word) &&
        !scan_shapes(scan, word))
        scan_prose(scan, word);
}

/* At `<`. The attributes are then scanned like any other pairs. */
static void scan_tag_start(struct scan *scan)
{
    size_t start = ++scan->at;
    size_t end = value_span_word_end(scan->text, start);

    if (ascii_at(scan->text, end) == ':')
        end = value_span_word_end(scan->text, end + 1);
    struct slice name = ascii_between(scan->text, start, end);
    scan->element = name;
    scan->element_is_secret = name.length && ascii_is_one_of(ascii_at(scan->text, end), ">/" ASCII_SPACES) &&
                              redactor_is_secret(scan->redactor, name);
    if (scan->element_is_secret)
        scan->at = end;
}

/* At `>`. The content of an element that is never closed reaches to the end. */
static void scan_tag_end(struct scan *scan)
{
    struct slice text = scan->text;
    struct slice element = scan->element;
    bool secret = scan->element_is_secret || is_marked(scan, scan->at);
    size_t start = ++scan->at;

    scan->element_is_secret = false;
    if (!secret || !element.length || text.data[start - 2] == '/')
        return;
    size_t end = ascii_search(text, start, SLICE("</"));
    while (end < text.length && !(ascii_has_folded(text, end + 2, element) &&
                                  ascii_is_one_of(ascii_at(text, end + 2 + element.length), ">" ASCII_SPACES)))
        end = ascii_search(text, end + 2, SLICE("</"));
    if (end > start && !is_readable(scan, (struct span){start, end}))
        replace(scan, (struct span){start, end}, SLICE(""));
    scan->at = end;
}

/* At the `//` of a URL. */
static void scan_authority(struct scan *scan)
{
    struct span userinfo = userinfo_in_url(scan->text, scan->at);
    size_t start = scan->at + 2;

    if (userinfo.end > userinfo.start) {
        replace(scan, userinfo, SLICE(""));
        start = userinfo.end + (ascii_at(scan->text, userinfo.end) == '@');
    }
    size_t host_end = value_span_word_end(scan->text, start);
    scan->at = ascii_at(scan->text, host_end) == ':' ? host_end : start;
}

/* At `@`. */
static void scan_dsn(struct scan *scan)
{
    struct span password = userinfo_in_dsn(scan->text, MAX(scan->copied, scan->dsn_checked), scan->at);

    if (password.end > password.start)
        replace(scan, password, SLICE(""));
    scan->dsn_checked = scan->at++;
}

/* Returns whether anything was replaced; if so, the layer's output is the new text. */
static bool scan_text(struct redactor *redactor, size_t depth, enum redact_kind kind, struct slice text)
{
    size_t first = ascii_skip(text, 0, ASCII_SPACES);
    struct scan scan = {
        .redactor = redactor,
        .depth = depth,
        .kind = kind,
        .text = text,
        .markup = ascii_at(text, first) == '<',
        .shapes = {.text = text},
        .prose = {.text = text, .names = redactor->names},
    };

    redactor->layers[depth].output.length = 0;
    if (!siblings_mark(text, redactor->names, &redactor->layers[depth].marks, redactor->pool))
        redactor->out_of_memory = true;
    while (scan.at < text.length) {
        char byte = text.data[scan.at];
        if (byte == '{' || byte == '[' || (byte == '"' && scan.at == first))
            scan_json(&scan);
        else if (value_span_is_key_byte(byte))
            scan_word(&scan);
        else if (is_marked(&scan, scan.at) && ascii_is_one_of(byte, "\"'\\"))
            scan_secret_item(&scan);
        else if (byte == '@')
            scan_dsn(&scan);
        else if (byte == '<')
            scan_tag_start(&scan);
        else if (byte == '>')
            scan_tag_end(&scan);
        else if (byte == '/' && ascii_at(text, scan.at + 1) == '/' && (!scan.at || text.data[scan.at - 1] == ':'))
            scan_authority(&scan);
        else
            scan.at++;
    }
    if (scan.changed)
        emit(&scan, slice_skip(text, scan.copied));
    return scan.changed;
}

struct slice redactor_apply(struct redactor *redactor, enum redact_kind kind, struct slice text)
{
    redactor->out_of_memory = false;
    bool changed = scan_text(redactor, 0, kind, text);

    if (redactor->out_of_memory)
        return REDACTED;
    return changed ? buffer_slice(&redactor->layers[0].output) : text;
}
