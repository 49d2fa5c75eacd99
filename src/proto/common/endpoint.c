#include "proto/common/endpoint.h"

#include "base/macros.h"

#define ELLIPSIS SLICE("...")
#define MAX_EXTENSION 5

struct name {
    char *text;
    size_t length;
    bool cut;
};

/* What a path segment is made of. */
struct census {
    size_t digits;
    size_t letters;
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

static struct census take_census(struct slice segment)
{
    struct census census = {0};
    size_t digit_run = 0;
    size_t word = 0;

    for (size_t at = 0; at < segment.length; at++) {
        char byte = segment.data[at];

        /* The digits of an escape are not the segment's own, and an escaped byte past ASCII is part of a word. */
        if (byte == '%' && at + 2 < segment.length) {
            census.has_at_sign |= at && segment.data[at + 1] == '4' && segment.data[at + 2] == '0';
            census.letters += segment.data[at + 1] >= '8';
            at += 2;
        }
        digit_run = is_digit(byte) ? digit_run + 1 : 0;
        word = is_digit(byte) || is_letter(byte) ? word + 1 : 0;
        census.digits += is_digit(byte);
        census.letters += is_letter(byte) || (byte & 0x80);
        census.hex_letters += is_letter(byte) && (byte | 0x20) <= 'f';
        census.digit_runs += digit_run == 1;
        census.longest_digit_run = MAX(census.longest_digit_run, digit_run);
        census.longest_word = MAX(census.longest_word, word);
        census.case_changes += word > 1 && byte >= 'A' && byte <= 'Z' && segment.data[at - 1] >= 'a';
        census.has_at_sign |= at && byte == '@';
    }
    return census;
}

/* `v2`, `v1.41`, `v1beta1`, `v20240101`. */
static bool is_version(struct slice segment)
{
    return segment.length >= 2 && segment.length <= 12 && segment.data[0] == 'v' && is_digit(segment.data[1]);
}

static bool is_id(struct slice segment)
{
    struct census census = take_census(segment);
    bool hex = census.letters == census.hex_letters;

    if (census.has_at_sign)
        return true;
    if (is_version(segment))
        return false;
    if (census.digits && !census.letters) /* numbers, dates, addresses */
        return true;
    if (hex && (census.digits ? census.longest_word >= 7 || census.digits >= 6 : census.letters >= 16))
        return true;
    if (census.longest_digit_run >= 4) /* ORD-20931, timestamps */
        return true;
    /* Random tokens mix their kinds of character more often than names such as `oauth2` and `getUserById` do. */
    return (census.longest_word >= 8 && census.digit_runs >= 3) ||
           (census.longest_word >= 14 && census.digit_runs >= 2 && census.digits >= 4) ||
           (census.longest_word >= 14 && (census.case_changes + census.digit_runs) * 4 > segment.length);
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
    if (segment.data[at - 1] == '.' && suffix.length <= MAX_EXTENSION && !take_census(segment).has_at_sign)
        return at - 1;
    return segment.data[at - 1] == ':' && !take_census(suffix).digits ? at - 1 : segment.length;
}

static void append_segment(struct name *name, struct slice segment)
{
    size_t stem = suffix_start(segment);

    if (is_id(slice_head(segment, stem))) {
        append(name, SLICE("{id}"));
        segment = slice_skip(segment, stem);
    }
    append(name, segment);
}

static bool ends_path(char byte)
{
    return byte == '?' || byte == '#';
}

static void append_path(struct name *name, struct slice path)
{
    for (size_t at = 0; !name->cut; at++) {
        size_t start = at;
        bool plain = true; /* the usual segment, a short word in small letters, is settled at once */

        for (; at < path.length && path.data[at] != '/' && path.data[at] != ';' && !ends_path(path.data[at]); at++)
            plain &= path.data[at] >= 'a';
        struct slice segment = slice_skip(slice_head(path, at), start);
        if (plain && segment.length < 16)
            append(name, segment);
        else
            append_segment(name, segment);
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
