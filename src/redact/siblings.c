#include "redact/siblings.h"

#include "base/ascii.h"
#include "base/macros.h"
#include "redact/roles.h"
#include "redact/value_span.h"
#include "redact/wording.h"

#define MAX_NESTING 32 /* deeper brackets belong to the group around them */
#define MAX_QUOTING 3
#define MAX_WAITING 8 /* the latest values that wait for their name */
#define MAX_PEEK 128

struct walk {
    struct slice text; /* up to the end of the string that it is in */
    size_t at;
    const struct secret_names *names;
    struct buffer *marks;
    struct pool *pool;
    size_t whole_length;
    unsigned nesting;
    unsigned quoting;
    bool out_of_memory;
};

/* Keys that describe one thing: an object, a tag's attributes, or a stretch of a form, of YAML or of elements. */
struct record {
    uint64_t name_roles; /* a bit for each that came */
    size_t waiting[MAX_WAITING];
    size_t value_count;
    size_t code; /* the mark of a `code`, plus one */
    bool code_is_opaque;
    bool grant;
    bool oauth;
    bool secret;
    bool inherited; /* only the record around it is secret */
    bool named;     /* by more than a hint */
    bool value_first;
    bool may_be_payload; /* a value of it is an object or a list, or has a key like `data` */
};

struct group {
    char closer; /* NUL for a whole text or string */
    bool lists_names;
    bool may_be_pair;
    bool in_list;
    bool after_end_tag;
    size_t item_count;
    size_t item_start;
    struct slice item; /* the list's last, if it was a string; or the text of the last element */
    struct slice tag;  /* of that element */
    struct record record;
};

static void walk_group(struct walk *walk, struct group *group);

static bool has_any(struct slice text, const char *bytes)
{
    while (*bytes && !(text.length && memchr(text.data, *bytes, text.length)))
        bytes++;
    return *bytes;
}

/* Most texts get no mark, and so need no memory. */
static void mark(struct walk *walk, size_t at)
{
    struct buffer *marks = walk->marks;
    size_t size = walk->whole_length / 8 + 1;

    if (!marks->length) {
        walk->out_of_memory = walk->out_of_memory || !buffer_reserve(marks, walk->pool, size);
        if (walk->out_of_memory)
            return;
        memset(marks->data, 0, marks->length = size);
    }
    ((unsigned char *)marks->data)[at / 8] |= (unsigned char)(1U << at % 8);
}

static void mark_waiting(struct walk *walk, const struct record *record)
{
    for (size_t index = 0; index < MIN(record->value_count, MAX_WAITING); index++)
        mark(walk, record->waiting[index]);
}

/* Where nothing encloses a record, the next begins as the last one did. */
static void note_name(struct walk *walk, struct group *group, struct role role, bool secret)
{
    struct record *record = &group->record;

    if (!group->closer && record->value_count && record->name_roles >> role.index & 1)
        *record = (struct record){0};
    record->name_roles |= UINT64_C(1) << role.index;
    record->named |= role.kind == ROLE_NAME;
    record->secret |= secret;
    if (secret)
        mark_waiting(walk, record);
}

static void note_value(struct walk *walk, struct group *group, size_t place)
{
    struct record *record = &group->record;

    if (!group->closer && record->value_first && record->name_roles)
        *record = (struct record){0};
    record->value_first |= !record->name_roles;
    record->waiting[record->value_count++ % MAX_WAITING] = place;
    if (record->secret || (record->inherited && !record->named))
        mark(walk, place);
}

/* The start of the value at `at`, without its quotes. */
static struct slice peek(struct slice text, size_t at)
{
    text = slice_head(text, at + MAX_PEEK);
    at += ascii_at(text, at) == ':';
    if (ascii_is_one_of(ascii_at(text, at + (ascii_at(text, at) == '\\')), "\"'")) {
        struct span span = value_span_string(text, at).span;
        return ascii_between(text, span.start, span.end);
    }
    return ascii_between(text, at, ascii_find(text, at, "&,;)}<>\"'" ASCII_SPACES));
}

static void note_code(struct walk *walk, struct record *record, struct span key, struct slice value, char sign)
{
    bool in_query = sign == '=' && (!key.start || ascii_is_one_of(walk->text.data[key.start - 1], "?&#"));
    bool has_small = false;

    for (size_t at = 0; at < value.length; at++)
        has_small |= ascii_is_lower(value.data[at]);
    bool random = wording_is_random(value) && ascii_find(value, 0, " (") == value.length;
    record->code = key.end;
    record->code_is_opaque = random || (has_small && sign == '=' && wording_is_mixed(value));
    if (random && (in_query || value.length >= 12))
        mark(walk, key.end - 1);
}

static void walk_nested(struct walk *walk, const struct group *outer, struct group *inner)
{
    inner->record.inherited = outer->record.secret || (outer->record.inherited && !outer->record.named);
    walk->nesting++;
    walk_group(walk, inner);
    walk->nesting--;
}

/* Elsewhere than in a URL, a `key` names something. */
static bool is_api_key(struct slice text, struct span key, struct slice value)
{
    return ascii_is_one_of(ascii_at(text, key.start - 1), "?&/") && ascii_has_folded(text, key.start, SLICE("key=")) &&
           wording_is_random(value);
}

/* False if it is no key. */
static bool take_key(struct walk *walk, struct group *group, struct span key)
{
    struct separator separator = value_span_separator(walk->text, key.end);
    struct record *record = &group->record;

    if (!separator.sign || key.end == key.start)
        return false;
    struct role role = role_of(ascii_between(walk->text, key.start, key.end));
    size_t start = ascii_skip(walk->text, separator.end, separator.quote.length ? ASCII_SPACES : " \t");
    char first = ascii_at(walk->text, start);
    bool is_object = first == '{' || first == '[';

    walk->at = start;
    if ((role.kind == ROLE_NAME || role.kind == ROLE_HINT) && ascii_is_one_of(first, "[(") &&
        walk->nesting < MAX_NESTING) {
        struct group path = {.closer = first == '[' ? ']' : ')', .lists_names = true};
        walk->at++;
        walk_nested(walk, group, &path);
        note_name(walk, group, role, path.record.secret);
    } else if (role.kind == ROLE_NAME || role.kind == ROLE_HINT) {
        struct slice name = peek(walk->text, start);
        if (start + name.length + 1 >= walk->text.length) /* it may have been cut */
            role.kind = ROLE_HINT;
        if (is_api_key(walk->text, key, name))
            mark(walk, key.end - 1);
        note_name(walk, group, role, !is_object && secret_names_match(walk->names, name));
    } else if (role.kind == ROLE_VALUE || (role.kind == ROLE_SCALAR && !is_object)) {
        note_value(walk, group, key.end - 1);
        record->may_be_payload |= is_object || role.kind == ROLE_SCALAR;
    } else if (role.kind == ROLE_CODE && !is_object) {
        note_code(walk, record, key, peek(walk->text, start), separator.sign);
    }
    record->grant |= role.kind == ROLE_GRANT;
    record->oauth |= role.kind == ROLE_OAUTH;
    if (record->code && (record->grant || (record->oauth && record->code_is_opaque)))
        mark(walk, record->code - 1);
    return true;
}

static bool is_secret_name(const struct walk *walk, struct slice name)
{
    return name.length && name.length <= MAX_PEEK && ascii_find(name, 0, "=" ASCII_SPACES) == name.length &&
           secret_names_match(walk->names, name);
}

/* `["password", "email"]` may be a list of names. It is a pair if it stands alone or among others. */
static void take_item(struct walk *walk, struct group *group, size_t start, struct slice item)
{
    if (group->closer != ']' && group->closer != ')')
        return;
    char next = ascii_at(walk->text, ascii_skip(walk->text, walk->at, ASCII_SPACES));
    bool has_two = ++group->item_count == 2 && (!next || next == group->closer);
    bool is_pair = has_two && group->may_be_pair;

    if (group->lists_names)
        group->record.secret |= is_secret_name(walk, item);
    else if (group->in_list && (is_pair || ascii_at(group->item, 0) == '-' || !wording_is_plain(item)) &&
             ascii_at(item, 0) != '-' && is_secret_name(walk, group->item))
        mark(walk, start);
    else if (has_two && wording_is_random(group->item) && is_secret_name(walk, item))
        mark(walk, group->item_start);
    group->item = item;
    group->item_start = start;
    group->in_list = false;
}

static void take_string(struct walk *walk, struct group *group)
{
    size_t start = walk->at;
    struct value_span string = value_span_string(walk->text, start);
    struct slice content = ascii_between(walk->text, string.span.start, string.span.end);
    struct slice text = walk->text;

    if (walk->quoting < MAX_QUOTING && has_any(content, "=\"'")) {
        walk->text = slice_head(text, string.span.end);
        walk->at = string.span.start;
        walk->quoting++;
        walk_group(walk, &(struct group){0});
        walk->quoting--;
        walk->text = text;
    }
    walk->at = string.next;
    if (!take_key(walk, group, string.span))
        take_item(walk, group, start, content);
}

/* Brackets belong to it only as in `fields[0][name]`. */
static size_t find_word_end(struct slice text, size_t at)
{
    for (bool open = false; value_span_is_key_byte(ascii_at(text, at)); at++) {
        char byte = text.data[at];
        if ((byte == ']' && !open) || (byte == '[' && (open || !value_span_is_key_byte(ascii_at(text, at + 1)))))
            break;
        open = byte == '[' || (open && byte != ']');
    }
    return at;
}

static void take_word(struct walk *walk, struct group *group)
{
    struct span span = {walk->at, find_word_end(walk->text, walk->at)};
    struct slice word = ascii_between(walk->text, span.start, span.end);
    char before = ascii_at(walk->text, span.start - 1);

    walk->at = span.end;
    if (take_key(walk, group, span))
        return;
    /* An item of YAML begins, or a part of a multipart body. */
    if (!group->closer && word.data[0] == '-' && (word.length == 1 || before == '\n'))
        group->record = (struct record){0};
    group->record.oauth |=
        before == '/' && (ascii_has_folded(word, 0, SLICE("callback")) || ascii_has_folded(word, 0, SLICE("oauth")));
    if (ascii_is_digit(word.data[0]) && group->in_list) {
        take_item(walk, group, span.start, word);
    } else if (word.length > 1 && group->closer) { /* Python writes `b'bytes'` */
        group->item.length = 0;
        group->record.secret |= group->lists_names && is_secret_name(walk, word);
    }
}

static bool is_tag(struct slice tag, const char *const *list)
{
    while (*list && !slice_equals_folded(tag, slice_of(*list)))
        list++;
    return *list;
}

/* As in a property list or a table: `<key>token</key><string>x</string>`. */
static bool is_named_by_last_element(const struct walk *walk, const struct group *group, struct slice tag)
{
    return is_tag(tag, (const char *const[]){"string", "data", "integer", "td", "dd", NULL}) &&
           is_tag(group->tag, (const char *const[]){"key", "string", "td", "th", "dt", NULL}) &&
           is_secret_name(walk, group->item);
}

/* Without its namespace. */
static struct slice take_tag_name(struct walk *walk)
{
    size_t start = walk->at;

    walk->at = value_span_word_end(walk->text, start);
    if (ascii_at(walk->text, walk->at) == ':') {
        start = walk->at + 1;
        walk->at = value_span_word_end(walk->text, start);
    }
    return ascii_between(walk->text, start, walk->at);
}

static void take_end_tag(struct walk *walk, struct group *group)
{
    bool ends_parent = role_of(take_tag_name(walk)).kind != ROLE_VALUE && group->after_end_tag;

    if (ends_parent) {
        group->record = (struct record){0};
        group->item.length = 0;
    }
    group->after_end_tag = true;
}

static void take_start_tag(struct walk *walk, struct group *group)
{
    static const char *const NO_VALUE_INSIDE[] = {"input", "meta",  "link",    "img",   "a",     "form", "button",
                                                  "label", "error", "message", "fault", "title", NULL};
    struct slice tag = take_tag_name(walk);
    struct role role = role_of(tag);

    if (!ascii_is_one_of(ascii_at(walk->text, walk->at), ">/" ASCII_SPACES))
        return;
    struct group attributes = {.closer = '>', .record.secret = secret_names_match(walk->names, tag)};
    walk_nested(walk, group, &attributes);
    size_t end = walk->at - 1;
    if (walk->text.data[end] != '>' || walk->text.data[end - 1] == '/')
        return;
    size_t next_tag = ascii_find(slice_head(walk->text, end + MAX_PEEK), end, "<");
    struct slice content = ascii_between(walk->text, walk->at, next_tag);
    bool has_children =
        ascii_at(walk->text, next_tag) == '<' && ascii_is_alphanumeric(ascii_at(walk->text, next_tag + 1));
    const struct record *own = &attributes.record;

    if ((own->secret && !own->value_count && (own->named || !has_children) && !is_tag(tag, NO_VALUE_INSIDE)) ||
        is_named_by_last_element(walk, group, tag))
        mark(walk, end);
    if ((role.kind == ROLE_NAME || role.kind == ROLE_HINT) && !has_children)
        note_name(walk, group, role, secret_names_match(walk->names, content));
    else if ((role.kind == ROLE_VALUE || (role.kind == ROLE_SCALAR && !has_children)) && !is_tag(tag, NO_VALUE_INSIDE))
        note_value(walk, group, end);
    group->tag = tag;
    group->item = content;
    group->after_end_tag = false;
}

/* `before` is the last byte that was no white space. An apostrophe within a sentence opens nothing. */
static bool opens_string(struct slice text, size_t at, char before)
{
    bool is_prefix = ascii_is_one_of(before, "bu") && !ascii_is_alphanumeric(ascii_at(text, at - 2));

    return ascii_is_one_of(ascii_at(text, at + (text.data[at] == '\\')), "\"'") &&
           (!before || is_prefix || ascii_is_one_of(before, "{[(,:=>"));
}

static void take_bracket(struct walk *walk, struct group *group, char opener, char before)
{
    struct group inner = {.closer = (char)(opener == '(' ? ')' : opener + 2),
                          .may_be_pair = !before || ascii_is_one_of(before, "[(,")};

    walk_nested(walk, group, &inner);
    group->item.length = 0;
}

static void walk_group(struct walk *walk, struct group *group)
{
    char before = group->closer ? '[' : '\0';

    while (walk->at < walk->text.length) {
        char byte = walk->text.data[walk->at];
        char next = ascii_at(walk->text, walk->at + 1);
        bool may_nest = walk->nesting < MAX_NESTING;

        if (byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t') {
            walk->at++;
            continue;
        }
        if (byte != '[' && byte != ']' && value_span_is_key_byte(byte)) {
            take_word(walk, group);
        } else if (opens_string(walk->text, walk->at, before)) {
            take_string(walk, group);
        } else if (byte == '<' && next == '/' && group->closer) {
            return;
        } else {
            walk->at++;
            if (byte && byte == group->closer)
                return;
            group->in_list |= byte == ',';
            if (may_nest && ascii_is_one_of(byte, "{[(") && group->closer != '>') {
                take_bracket(walk, group, byte, before);
            } else if (byte == '<' && next == '/') {
                walk->at++;
                take_end_tag(walk, group);
            } else if (byte == '<' && may_nest && ascii_is_alphanumeric(next)) {
                take_start_tag(walk, group);
            }
        }
        size_t last = walk->at - 1;
        while (last && ascii_is_one_of(walk->text.data[last], ASCII_SPACES))
            last--;
        before = walk->text.data[last];
    }
    /* The text was cut, and the name may have been in the rest. */
    if (ascii_is_one_of(group->closer, "}>") && !group->record.named && !group->record.may_be_payload)
        mark_waiting(walk, &group->record);
}

bool siblings_mark(struct slice text, const struct secret_names *names, struct buffer *marks, struct pool *pool)
{
    struct walk walk = {.text = text, .names = names, .marks = marks, .pool = pool, .whole_length = text.length};

    marks->length = 0;
    if (has_any(text, ":=<[("))
        walk_group(&walk, &(struct group){0});
    return !walk.out_of_memory;
}
