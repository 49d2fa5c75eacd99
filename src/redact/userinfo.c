#include "redact/userinfo.h"

#include "base/ascii.h"
#include "redact/wording.h"

#define URL_ENDS "\"<>" ASCII_SPACES

static bool has_web_scheme(struct slice text, size_t slashes)
{
    return (slashes >= 5 && ascii_has_folded(text, slashes - 5, SLICE("http:"))) ||
           (slashes >= 6 && ascii_has_folded(text, slashes - 6, SLICE("https:")));
}

/* Whether what follows a colon is a port, or the place of one in a template. */
static bool is_port(struct slice text, size_t at)
{
    size_t end = ascii_skip(text, at, ASCII_DIGITS);

    return end > at ? end - at <= 5 && !ascii_is_alphanumeric(ascii_at(text, end))
                    : ascii_has_folded(text, at, SLICE("${")) || ascii_at(text, at) == '{';
}

/* People leave `/`, `?`, `#` and `@` in a password unescaped, so it reaches to the last `@` before the query. With no
 * `@` and no path, the URL was cut, by its end or by a space: then it gives that place. Else 0. */
static size_t find_last_sign(struct slice text, size_t at)
{
    size_t sign = 0;
    bool in_query = false;
    bool in_path = false;

    for (; at < text.length && !ascii_is_one_of(text.data[at], URL_ENDS); at++) {
        char byte = text.data[at];
        if ((byte == ':' && ascii_has_folded(text, at, SLICE("://"))) || (in_query && byte == '='))
            return sign;
        sign = byte == '@' ? at : sign;
        in_query = byte != '@' && (in_query || (sign && byte == '?'));
        in_path |= byte == '/';
    }
    return sign || in_path ? sign : at;
}

struct span userinfo_in_url(struct slice text, size_t slashes)
{
    size_t start = slashes + 2;
    struct slice authority = slice_head(text, ascii_find(text, start, "/?#" URL_ENDS));
    const char *last = memrchr(text.data + start, '@', authority.length - start);
    struct span strict = {start, last ? (size_t)(last - text.data) : start};
    size_t colon = ascii_find(authority, start, ":@[");
    bool web = has_web_scheme(text, slashes);

    if (ascii_at(authority, colon) != ':' || (web && last && ascii_at(text, authority.length) != '#'))
        return strict;
    bool port = !last && is_port(text, colon + 1);
    if (port && (web || ascii_at(text, authority.length) != '#'))
        return strict;
    size_t sign = find_last_sign(text, colon);
    if (sign && ascii_at(text, sign) != '@')
        return port ? strict : (struct span){colon + 1, sign};
    return sign ? (struct span){start, sign} : strict;
}

/* An address for mail has no port or path. */
static bool is_server(struct slice text, size_t at)
{
    size_t end = at;

    if (ascii_has_folded(text, at, SLICE("tcp(")) || ascii_has_folded(text, at, SLICE("unix(")) ||
        ascii_is_one_of(ascii_at(text, at), "/("))
        return true;
    while (ascii_is_alphanumeric(ascii_at(text, end)) || ascii_is_one_of(ascii_at(text, end), "._-"))
        end++;
    if (ascii_at(text, end) == ':')
        return ascii_is_digit(ascii_at(text, end + 2)) && is_port(text, end + 1);
    return ascii_at(text, end) == '/' && ascii_is_lower(text.data[at]);
}

struct span userinfo_in_dsn(struct slice text, size_t earliest, size_t sign)
{
    struct slice before = slice_head(text, sign);
    size_t start = sign;

    while (start > earliest && !ascii_is_one_of(text.data[start - 1], "'`" URL_ENDS))
        start--;
    size_t colon = ascii_find(before, start, ":");
    if (colon == sign || ascii_search(before, start, SLICE("://")) < sign)
        return (struct span){sign, sign};
    bool is_dsn = is_server(text, sign + 1) || wording_is_random(slice_skip(before, colon));
    return (struct span){is_dsn ? colon + 1 : sign, sign};
}
