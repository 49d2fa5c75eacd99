#include "proto/common/endpoint.h"

#include "base/ascii.h"
#include "base/macros.h"
#include "redact/secret_names.h"
#include "redact/shapes.h"
#include "redact/wording.h"

#define ELLIPSIS SLICE("...")
#define MAX_EXTENSION 5

struct name {
    char *text;
    size_t length;
    bool cut;
};

/* What a path segment is made of. */
struct makeup {
    size_t digits;
    size_t letters;
    size_t capitals;
    size_t hex_letters;
    size_t digit_runs;
    size_t longest_digit_run;
    size_t longest_word; /* letters and digits with nothing between them */
    size_t case_changes; /* from a small letter to a capital */
    bool has_at_sign;
};

static bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

static bool is_letter(char byte)
{
    return (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z';
}

static void append(struct name *name, struct slice bytes)
{
    struct slice fitting = slice_head(bytes, ENDPOINT_MAX_LENGTH - name->length);

    if (fitting.length)
        memcpy(name->text + name->length, fitting.data, fitting.length);
    name->length += fitting.length;
    name->cut |= fitting.length < bytes.length;
}

static struct makeup measure(struct slice segment)
{
    struct makeup makeup = {0};
    size_t digit_run = 0;
    size_t word = 0;

    for (size_t at = 0; at < segment.length; at++) {
        char byte = segment.data[at];

        /* The digits of an escape are not the segment's own, and an escaped byte past ASCII is part of a word. */
        if (byte == '%' && at + 2 < segment.length) {
            makeup.has_at_sign |= at && segment.data[at + 1] == '4' && segment.data[at + 2] == '0';
            makeup.letters += segment.data[at + 1] >= '8';
            at += 2;
        }
        digit_run = is_digit(byte) ? digit_run + 1 : 0;
        word = is_digit(byte) || is_letter(byte) ? word + 1 : 0;
        makeup.digits += is_digit(byte);
        makeup.letters += is_letter(byte) || (byte & 0x80);
        makeup.capitals += byte >= 'A' && byte <= 'Z';
        makeup.hex_letters += is_letter(byte) && (byte | 0x20) <= 'f';
        makeup.digit_runs += digit_run == 1;
        makeup.longest_digit_run = MAX(makeup.longest_digit_run, digit_run);
        makeup.longest_word = MAX(makeup.longest_word, word);
        makeup.case_changes += word > 1 && byte >= 'A' && byte <= 'Z' && segment.data[at - 1] >= 'a';
        makeup.has_at_sign |= at && byte == '@';
    }
    return makeup;
}

/* `v2`, `v1.41`, `v1beta1`, `v20240101`. */
static bool is_version(struct slice segment)
{
    return segment.length >= 2 && segment.length <= 12 && segment.data[0] == 'v' && is_digit(segment.data[1]);
}

static bool is_id(struct slice segment)
{
    struct makeup makeup = measure(segment);
    bool hex = makeup.letters == makeup.hex_letters;

    if (makeup.has_at_sign)
        return true;
    if (is_version(segment))
        return false;
    if (makeup.digits && !makeup.letters) /* numbers, dates, addresses */
        return true;
    if (hex && (makeup.digits ? makeup.longest_word >= 7 || makeup.digits >= 6 : makeup.letters >= 16))
        return true;
    if (makeup.longest_digit_run >= 4) /* ORD-20931, timestamps */
        return true;
    /* Random tokens mix their kinds of character more often than names such as `oauth2` and `getUserById` do. */
    return (makeup.longest_word >= 8 && makeup.digit_runs >= 3) ||
           (makeup.longest_word >= 14 && makeup.digit_runs >= 2 && makeup.digits >= 4) ||
           (makeup.longest_word >= 14 && (makeup.case_changes + makeup.digit_runs) * 4 > segment.length);
}

static bool is_small(char byte)
{
    return byte >= 'a' && byte <= 'z';
}

/* Whether too little of it can be pronounced: `NffrFeUfNV2Hib`, but not `SemiBold` or `getUserByID`. Names seldom have
 * many capitals, or capitals and digits, so more is asked of those. */
static bool is_random(struct slice token)
{
    size_t in_words = 0;
    struct makeup makeup = measure(token);

    if (!makeup.digits && !makeup.capitals)
        return false;
    for (size_t at = 0; at < token.length;) {
        size_t start = at;
        size_t consonants = 0;
        bool has_vowel = false;

        if (!is_letter(token.data[at++]))
            continue;
        while (at < token.length && is_small(token.data[at]))
            at++;
        for (size_t letter = start; letter < at && consonants < 5; letter++) {
            consonants = strchr("aeiouy", token.data[letter] | 0x20) ? 0 : consonants + 1;
            has_vowel |= !consonants;
        }
        in_words += at - start >= 3 && has_vowel && consonants < 5 ? at - start : 0;
    }
    size_t percent = makeup.capitals && (makeup.digits || makeup.capitals > 4 + in_words / 8) ? 85 : 60;
    return in_words * 100 < token.length * percent;
}

/* A short word for its type, `_` and a random token: `cus_NffrFeUfNV2Hib`, `cs_test_a1YS1URlnyQCN5`. */
static bool is_typed_id(struct slice segment)
{
    const char *underscore = memrchr(segment.data, '_', segment.length);

    if (!underscore || !is_small(segment.data[0]))
        return false;
    struct slice token = slice_skip(segment, (size_t)(underscore - segment.data) + 1);
    return token.length >= 8 && measure(token).longest_word == token.length && is_random(token);
}

/* A file's name with a bundler's hash after a dot or hyphen: `index-BxK3_a9Z.js`, `main.3f2a9c1b.chunk.js`. */
static bool is_hashed_asset(struct slice stem)
{
    for (size_t at = 1; at < stem.length; at++) {
        if (stem.data[at - 1] != '.' && stem.data[at - 1] != '-')
            continue;
        struct slice rest = slice_skip(stem, at);
        const char *dot = memchr(rest.data, '.', rest.length);
        struct slice hash = slice_head(rest, dot ? (size_t)(dot - rest.data) : rest.length);
        struct makeup makeup = measure(hash);
        bool hex = makeup.letters == makeup.hex_letters && makeup.longest_word == hash.length;
        if (hex ? hash.length >= 8 || (hash.length >= 5 && makeup.digits) : hash.length == 8 && is_random(hash))
            return true;
    }
    return false;
}

/* Where `.json` or `:cancel` begins, else the segment's length. Either says what is asked for, so it is kept. */
static size_t suffix_start(struct slice segment)
{
    size_t at = segment.length;

    while (at && (is_letter(segment.data[at - 1]) || is_digit(segment.data[at - 1])))
        at--;
    if (at < 2 || at == segment.length || !is_letter(segment.data[at]))
        return segment.length;
    struct slice suffix = slice_skip(segment, at);
    if (segment.data[at - 1] == '.' && suffix.length <= MAX_EXTENSION && !measure(segment).has_at_sign)
        return at - 1;
    return segment.data[at - 1] == ':' && !measure(suffix).digits ? at - 1 : segment.length;
}

/* The length of the `=` or `:` at `at`, or of its escape or that of a space. `token:refresh` names an action. */
static size_t separator_length(struct slice segment, size_t at)
{
    char byte = segment.data[at];

    if (byte == '%')
        return ascii_is_one_of((char)ascii_hex(segment, at + 1, 2), "=: ") ? 3 : 0;
    return byte == '=' || (byte == ':' && !wording_is_plain(slice_skip(segment, at + 1)));
}

/* Settles the usual ones, such as `v2`, `app.css` and `getUserById`. */
static bool may_hold_secret(struct slice segment)
{
    for (size_t at = 0; segment.length > strlen("pw=") && at < segment.length; at++) {
        char byte = segment.data[at];
        if (at >= 15 || (!is_letter(byte) && byte != '-' && byte != '_' && byte != '.'))
            return true;
    }
    return false;
}

/* Where a secret begins in a segment that passes for no id, else its length. `previous` is the segment before. */
static size_t secret_start(struct slice segment, struct slice previous)
{
    struct slice shown = slice_head(segment, ENDPOINT_MAX_LENGTH);
    size_t key = 0;

    if (shapes_find(&(struct shapes){.text = segment}, (struct span){0, shown.length}).end)
        return 0;
    for (size_t at = 0; at < shown.length; at++) {
        if (is_letter(shown.data[at]))
            continue;
        size_t length = separator_length(shown, at);
        bool joins = ascii_is_one_of(shown.data[at], "_-.") && wording_is_random(slice_skip(shown, at + 1));
        if (length && wording_is_random(slice_skip(shown, at + length)))
            return at + length;
        if ((length || joins) && secret_names_match(NULL, ascii_between(shown, key, at)))
            return at + length + joins;
        key = length ? at + length : key;
    }
    return wording_is_random(shown) && secret_names_match(NULL, previous) ? 0 : segment.length;
}

static void append_segment(struct name *name, struct slice segment, struct slice previous)
{
    struct slice stem = slice_head(segment, suffix_start(segment));
    bool is_file = stem.length < segment.length && segment.data[stem.length] == '.';

    if (is_id(stem) || is_typed_id(stem) || (is_file && is_hashed_asset(stem))) {
        append(name, SLICE("{id}"));
        append(name, slice_skip(segment, stem.length));
        return;
    }
    size_t secret = may_hold_secret(segment) ? secret_start(segment, previous) : segment.length;
    append(name, slice_head(segment, secret));
    if (secret < segment.length)
        append(name, SLICE("{id}"));
}

static bool ends_path(char byte)
{
    return byte == '?' || byte == '#';
}

static void append_path(struct name *name, struct slice path)
{
    struct slice previous = SLICE("");

    for (size_t at = 0; !name->cut; at++) {
        size_t start = at;
        bool plain = true; /* the usual segment, a short word in small letters, is settled at once */

        for (; at < path.length && path.data[at] != '/' && path.data[at] != ';' && !ends_path(path.data[at]); at++)
            plain &= path.data[at] >= 'a';
        struct slice segment = slice_skip(slice_head(path, at), start);
        if (plain && segment.length < 16)
            append(name, segment);
        else
            append_segment(name, segment, previous);
        previous = segment;
        while (at < path.length && path.data[at] != '/' && !ends_path(path.data[at]))
            at++;
        if (at == path.length || path.data[at] != '/')
            return;
        append(name, SLICE("/"));
    }
}

/* Takes the scheme and the authority off `http://host/path`. */
static struct slice path_of(struct slice target)
{
    size_t at = 0;

    while (at < target.length && is_letter(target.data[at]))
        at++;
    if (!at || !slice_starts_with(slice_skip(target, at), SLICE("://")))
        return target;
    for (at += 3; at < target.length && !ends_path(target.data[at]); at++) {
        if (target.data[at] == '/')
            return slice_skip(target, at);
    }
    return SLICE("/");
}

struct slice endpoint_from_uri(struct slice method, struct slice target, char text[ENDPOINT_MAX_LENGTH])
{
    struct name name = {.text = text};

    append(&name, method);
    append(&name, SLICE(" "));
    if (slice_equals(method, SLICE("CONNECT")) && target.length && target.data[0] != '/') {
        const char *at_sign = memrchr(target.data, '@', target.length);
        append(&name, slice_skip(target, at_sign ? (size_t)(at_sign - target.data) + 1 : 0));
    } else {
        append_path(&name, path_of(target));
    }
    if (name.cut) {
        name.length -= ELLIPSIS.length;
        while (name.length && (text[name.length] & 0xc0) == 0x80) /* not inside a UTF-8 character */
            name.length--;
        append(&name, ELLIPSIS);
    }
    return (struct slice){text, name.length};
}

struct slice status_of_number(int code, char digits[3])
{
    digits[0] = (char)('0' + code / 100);
    digits[1] = (char)('0' + code / 10 % 10);
    digits[2] = (char)('0' + code % 10);
    return slice_skip((struct slice){digits, 3}, (size_t)(code < 100) + (code < 10));
}

struct slice endpoint_from_name(struct slice method, struct slice name, char text[ENDPOINT_MAX_LENGTH])
{
    method = slice_head(method, ENDPOINT_MAX_LENGTH / 2);
    char *end = mempcpy(text, method.data, method.length);
    struct slice fitting = slice_head(name, ENDPOINT_MAX_LENGTH - method.length - 1);

    if (name.length)
        end = mempcpy(mempcpy(end, " ", 1), fitting.data, fitting.length);
    if (fitting.length < name.length)
        memset(end - 3, '.', 3);
    return (struct slice){text, (size_t)(end - text)};
}
