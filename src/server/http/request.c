#include "server/http/request.h"

#include <stdarg.h>
#include <stdlib.h>

#include "base/ascii.h"
#include "base/clock.h"
#include "base/timestamp.h"
#include "config/suggest.h"
#include "store/store.h"

#define LIST_SIZE 128
#define DEFAULT_WINDOW_NS (300 * SECOND_NS)
#define LONGEST_LAG_NS (2 * SECOND_NS)

bool request_fail(struct request *request, unsigned status, const char *format, ...)
{
    struct error cause;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(cause.text, sizeof cause.text, format, arguments);
    va_end(arguments);
    request->error = cause;
    request->status = status;
    return false;
}

bool request_succeeded(struct request *request, enum answer answer)
{
    request->status = answer;
    return answer == ANSWER_DONE;
}

bool request_fail_backend(struct request *request)
{
    return request_succeeded(request, ANSWER_FAILED);
}

bool request_fail_memory(struct request *request)
{
    request_set_header(request, MHD_HTTP_HEADER_RETRY_AFTER, "2");
    return request_fail(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                        "the API has no memory left for this request: try again, or ask for less");
}

void request_set_header(struct request *request, const char *name, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(request->header_value, sizeof request->header_value, format, arguments);
    va_end(arguments);
    request->header_name = name;
}

/* The place of `name`, or of the closing NULL. */
static size_t find_name(const char *const *names, const char *name)
{
    size_t index = 0;

    while (names[index] && strcmp(names[index], name) != 0)
        index++;
    return index;
}

static const char *join(const char *const *names, char text[LIST_SIZE])
{
    size_t length = 0;

    for (size_t index = 0; names[index] && length < LIST_SIZE; index++) {
        const char *joint = names[index + 1] ? ", " : " or ";
        length += (size_t)snprintf(text + length, LIST_SIZE - length, "%s%s", index ? joint : "", names[index]);
    }
    return length ? text : "none";
}

static bool fail_unknown_parameter(struct request *request, const char *name)
{
    const char *near = suggest_nearest(name, request->names);
    char list[LIST_SIZE];

    if (near)
        return request_fail(request, MHD_HTTP_BAD_REQUEST, "unknown parameter '%.64s': did you mean '%s'?", name, near);
    return request_fail(request, MHD_HTTP_BAD_REQUEST, "unknown parameter '%.64s': this route takes %s", name,
                        join(request->names, list));
}

bool request_add_parameter(struct request *request, const char *name, const char *value)
{
    size_t index = find_name(request->names, name);

    if (!request->names[index])
        return fail_unknown_parameter(request, name);
    if (request->values[index])
        return request_fail(request, MHD_HTTP_BAD_REQUEST, "the parameter '%s' is given twice", name);
    request->values[index] = value;
    return true;
}

const char *request_parameter(const struct request *request, const char *name)
{
    size_t index = find_name(request->names, name);
    const char *value = request->names[index] ? request->values[index] : NULL;

    return value && *value ? value : NULL;
}

/* Steps are in event time, which doesn't follow when the clock is set. In a capture file, now is its end. */
static uint64_t read_now(const struct server_backend *backend)
{
    if (backend->file_end_ns)
        return backend->file_end_ns;
    uint64_t now_ns = clock_read_ns(CLOCK_REALTIME);
    uint64_t latest_ns = store_status(backend->store).latest_ns;

    return latest_ns && (latest_ns > now_ns || now_ns - latest_ns > LONGEST_LAG_NS) ? latest_ns : now_ns;
}

static bool get_time(struct request *request, const char *name, uint64_t now_ns, uint64_t *time_ns)
{
    const char *text = request_parameter(request, name);

    return !text || timestamp_parse_relative(text, now_ns, time_ns) ||
           request_fail(request, MHD_HTTP_BAD_REQUEST,
                        "'%s' must be an RFC 3339 time such as 2026-12-25T10:00:00Z, epoch milliseconds, now, or a "
                        "time ago such as -1h, not '%.64s'",
                        name, text);
}

static bool get_times(struct request *request, const char *from, const char *to, uint64_t now_ns, uint64_t *from_ns,
                      uint64_t *to_ns)
{
    if (!get_time(request, from, now_ns, from_ns) || !get_time(request, to, now_ns, to_ns))
        return false;
    if (request_parameter(request, from) && request_parameter(request, to) && *from_ns > *to_ns)
        return request_fail(request, MHD_HTTP_BAD_REQUEST, "'%s' is after '%s'", from, to);
    return true;
}

bool request_get_times(struct request *request, const char *from, const char *to, uint64_t *from_ns, uint64_t *to_ns)
{
    return get_times(request, from, to, read_now(request->backend), from_ns, to_ns);
}

uint64_t request_parse_count(const char *text)
{
    return text[strspn(text, ASCII_DIGITS)] ? 0 : MIN(strtoull(text, NULL, 10), (uint64_t)INT64_MAX);
}

bool request_get_choice(struct request *request, const char *name, const char *const *choices, const char **value)
{
    const char *text = request_parameter(request, name);
    char list[LIST_SIZE];

    if (!text)
        return true;
    *value = choices[find_name(choices, text)];
    return *value ||
           request_fail(request, MHD_HTTP_BAD_REQUEST, "'%s' must be %s, not '%.64s'", name, join(choices, list), text);
}

bool request_get_dry_run(struct request *request, bool *dry_run)
{
    static const char *const answers[] = {"true", "false", NULL};
    const char *answer = NULL;

    if (!request_get_choice(request, "dry_run", answers, &answer))
        return false;
    /* Other empty parameters count as missing, but ignoring this one would make a change that the client did not
     * want. */
    if (!answer && request->values[find_name(request->names, "dry_run")])
        return request_fail(request, MHD_HTTP_BAD_REQUEST, "'dry_run' must be true or false");
    *dry_run = answer == answers[0];
    return true;
}

void request_default_window(const struct request *request, uint64_t *from_ns, uint64_t *to_ns)
{
    const struct server_backend *backend = request->backend;
    uint64_t now_ns = read_now(backend);

    *to_ns = backend->file_end_ns ? now_ns : now_ns - now_ns % SECOND_NS;
    *from_ns = backend->file_end_ns ? backend->file_start_ns : time_between(DEFAULT_WINDOW_NS, *to_ns);
}

bool request_get_window(struct request *request, uint64_t *from_ns, uint64_t *to_ns)
{
    request_default_window(request, from_ns, to_ns);
    uint64_t length_ns = time_between(*from_ns, *to_ns);

    if (!request_parameter(request, "from") && !request_parameter(request, "to"))
        return store_skip_unwatched(request->backend->store, from_ns, *to_ns, &request->error) ||
               request_fail_backend(request);
    /* Counted from a whole second, `from=-10m&to=-5m` is five minutes and not a second more. */
    if (!get_times(request, "from", "to", *to_ns, from_ns, to_ns))
        return false;
    if (!request_parameter(request, "from"))
        *from_ns = MIN(*from_ns, time_between(length_ns, *to_ns));
    *to_ns = MAX(*to_ns, *from_ns);
    return true;
}
