#include "redact/wording.h"

#include "base/ascii.h"

#define MAX_WORD 16

/* Each word has a space on both sides. */
static const char FAULTS[] =
    " blank cannot common denied empty expired failed failure few incorrect invalid least long malformed mismatch"
    " missing must needs not refused rejected required revoked short should similar t timed timeout unauthorized"
    " unavailable unknown unsupported weak ";
static const char OTHER_WORDS[] =
    " a access account address after again against allowed already an and api are as at auth authentication"
    " authorization base64 be bearer because been before between but by can card character characters chars check"
    " code confirm confirmation connect connection contain contains context could credential credentials current"
    " dial did didn digit digits do does doesn don email ensure enter entirely equal error errordetail errors exist"
    " expected field fields for format found from get has have header http in include input is isn it key length"
    " letter letters log login longer lowercase match max maximum may message min minimum more most msg new no null"
    " number numeric oauth2 of old on one only or out password passwords please post prefix provided reached read"
    " received request rpc s scheme secret server service session sha256 sha512 shorter signature size small special"
    " string supplied symbol taken than that the this to token tokens too try two type unable undefined unexpected"
    " uppercase upstream used user username valid validation value verification verify was were when while with your ";

static bool is_listed(const char *list, struct slice word)
{
    char wanted[MAX_WORD + 3] = " ";

    if (!word.length || word.length > MAX_WORD)
        return false;
    for (size_t at = 0; at < word.length; at++) {
        if (!ascii_is_alphanumeric(word.data[at]))
            return false;
        wanted[at + 1] = (char)(word.data[at] | 0x20);
    }
    wanted[word.length + 1] = ' ';
    return strstr(list, wanted);
}

bool wording_is_common(struct slice word)
{
    return is_listed(FAULTS, word) || is_listed(OTHER_WORDS, word);
}

/* Takes the next run of letters and digits off `text`; it is empty at the end. */
static struct slice take_run(struct slice *text)
{
    size_t start = 0;

    while (start < text->length && !ascii_is_alphanumeric(text->data[start]))
        start++;
    size_t end = start;
    while (end < text->length && ascii_is_alphanumeric(text->data[end]))
        end++;
    struct slice run = ascii_between(*text, start, end);
    *text = slice_skip(*text, end);
    return run;
}

bool wording_is_complaint(struct slice text)
{
    struct slice rest = text;
    bool has_fault = false;

    for (struct slice word; (word = take_run(&rest)).length;) {
        size_t most_digits = slice_starts_with(rest, SLICE(" char")) ? 3 : 2;

        if (is_listed(FAULTS, word))
            has_fault = true;
        else if (!is_listed(OTHER_WORDS, word) &&
                 (word.length > most_digits || ascii_skip(word, 0, ASCII_DIGITS) < word.length))
            return false;
    }
    for (size_t at = 0; has_fault && at < text.length; at++)
        has_fault =
            ascii_is_alphanumeric(text.data[at]) || ascii_is_one_of(text.data[at], "[]{}()\"'\\.,:=_-" ASCII_SPACES);
    return has_fault && (memchr(text.data, ' ', text.length) || ascii_search(text, 0, SLICE("equired")) < text.length);
}

bool wording_is_plain(struct slice text)
{
    for (size_t at = 0; at < text.length; at++) {
        char byte = text.data[at];
        if (byte == '\\' && ascii_at(text, at + 1) == 'u' && ascii_hex(text, at + 2, 4) >= 0x80)
            at += strlen("uXXXX");
        else if (!ascii_is_lower(byte) && !ascii_is_upper(byte) && !(byte & 0x80) && !ascii_is_one_of(byte, "_-.,' "))
            return false;
    }
    return !wording_is_random(text);
}

static size_t count_digits(struct slice run)
{
    size_t digits = 0;

    for (size_t at = 0; at < run.length; at++)
        digits += ascii_is_digit(run.data[at]);
    return digits;
}

bool wording_is_mixed(struct slice text)
{
    for (struct slice run; (run = take_run(&text)).length;) {
        size_t digits = count_digits(run);
        if (run.length >= 6 && digits && digits < run.length && !wording_is_common(run))
            return true;
    }
    return false;
}

/* A piece is a number, a run of capitals, or a word with at most one capital in front. Names have long ones. */
static bool is_random_run(struct slice run)
{
    size_t pieces = 1;
    size_t digits = count_digits(run);

    for (size_t at = 1; at < run.length; at++) {
        char byte = run.data[at];
        char previous = run.data[at - 1];
        pieces +=
            ascii_is_digit(byte) != ascii_is_digit(previous) || (ascii_is_upper(byte) && ascii_is_lower(previous));
    }
    if (run.length >= 16 && digits < run.length && ascii_skip(run, 0, ASCII_DIGITS "abcdefABCDEF") == run.length)
        return true;
    if (!digits)
        return run.length >= 16 && pieces * 3 >= run.length;
    return pieces >= 5 && pieces * (run.length >= 20 ? 5 : 3) >= run.length;
}

bool wording_is_random(struct slice text)
{
    for (struct slice run; text.length >= 8 && (run = take_run(&text)).length;) {
        if (run.length >= 8 && is_random_run(run))
            return true;
    }
    return false;
}
