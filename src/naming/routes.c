/* A route is a path whose segments are literal, `{name}` for any one, or at the end `{name...}` for all that remain. */
#include "base/ascii.h"
#include "naming/rules.h"

#define REST SLICE("...}")

/* Takes `/segment` from the front. */
static struct slice take_segment(struct slice *path)
{
    struct slice rest = slice_skip(*path, 1);
    struct slice segment = slice_head(rest, ascii_find(rest, 0, "/"));

    *path = slice_skip(rest, segment.length);
    return segment;
}

static bool is_variable(struct slice segment)
{
    return segment.length > 2 && segment.data[0] == '{' && ascii_find(segment, 1, "{}") == segment.length - 1 &&
           segment.data[segment.length - 1] == '}';
}

static bool takes_rest(struct slice segment)
{
    return segment.length > REST.length && slice_equals(slice_skip(segment, segment.length - REST.length), REST);
}

const char *route_parse(struct route *route, const char *text)
{
    size_t method_length = strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    bool has_method = method_length && method_length < sizeof route->method && text[method_length] == ' ';
    const char *path = has_method ? text + method_length + strspn(text + method_length, " ") : text;

    if (*path != '/')
        return "must begin with /, or with a method and a space, as in GET /users/{login}";
    if (strpbrk(path, "?# \t\n"))
        return "is a path alone, with no query or space";
    for (struct slice rest = slice_of(path); rest.length;) {
        struct slice segment = take_segment(&rest);
        if (!is_variable(segment) && ascii_find(segment, 0, "{}*") < segment.length)
            return "takes whole segments as {name}, and the rest of a path as {name...}";
        if (takes_rest(segment) && rest.length)
            return "can have {name...} only at its end";
    }
    snprintf(route->method, sizeof route->method, "%.*s", has_method ? (int)method_length : 0, text);
    snprintf(route->path, sizeof route->path, "%s", path);
    return NULL;
}

bool route_fits(const struct route *route, struct slice method, struct slice path)
{
    struct slice wanted = slice_of(route->path);

    if (*route->method && !slice_equals(method, slice_of(route->method)))
        return false;
    /* A last slash makes no difference. */
    while (wanted.length > 1 && path.length) {
        struct slice pattern = take_segment(&wanted);
        struct slice segment = take_segment(&path);
        if (takes_rest(pattern))
            return true;
        if (is_variable(pattern) ? !segment.length : !slice_equals(pattern, segment))
            return false;
    }
    return wanted.length <= 1 && path.length <= 1;
}

struct slice path_of_uri(struct slice uri)
{
    uri = slice_head(uri, ascii_find(uri, 0, "?#"));
    size_t slash = ascii_find(uri, 0, "/");

    if (slash && slice_starts_with(slice_skip(uri, slash - 1), SLICE("://")))
        slash = ascii_find(uri, slash + 2, "/");
    return slice_skip(uri, slash);
}
