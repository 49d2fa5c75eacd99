#include "recorder/go/endpoint.h"

#include <netinet/in.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/ascii.h"
#include "base/clock.h"
#include "base/macros.h"
#include "base/text.h"

#define MAX_TRIED 8
#define SEARCH_NS (6 * SECOND_NS)
#define TRY_NS (2 * SECOND_NS)
#define ACCEPT_NS (20 * SECOND_NS)
#define GREETING_MS 50 /* a server that speaks first, as gRPC's and MySQL's do, is sent nothing */
#define MAX_INDEX_BYTES (64 * KIB)
#define USUAL_PORT 6060
#define REMEMBERED 1024

enum verdict {
    VERDICT_UNKNOWN,
    VERDICT_PPROF,
    VERDICT_PPROF_IN_TLS,
    VERDICT_NEEDS_TLS,
    VERDICT_OTHER_HTTP,
    VERDICT_SILENT, /* it may only have been busy, so it gets one more chance */
    VERDICT_NOT_HTTP,
};

/* Ports whose usual protocol is not HTTP. Only `url` leads to them. */
static const uint16_t OTHER_PORTS[] = {21,   22,   23,   25,   53,   110,  143,  179,   389,   465,  514,
                                       587,  636,  853,  993,  995,  1080, 1433, 1883,  3306,  4222, 5432,
                                       5672, 6379, 7946, 8883, 9042, 9092, 9418, 11211, 27017, 50051};

/* What each listener turned out to be, beside its inode, so that a daemon doesn't try it at every task. */
static _Atomic uint64_t verdicts[REMEMBERED];

static enum verdict recall(const struct listener *listener)
{
    uint64_t entry = verdicts[listener->inode % REMEMBERED];

    return entry >> 32 == listener->inode ? (enum verdict)(uint32_t)entry : VERDICT_UNKNOWN;
}

static void remember(const struct listener *listener, enum verdict verdict)
{
    verdicts[listener->inode % REMEMBERED] = (uint64_t)listener->inode << 32 | verdict;
}

/* 0 if it is not to be tried. */
static int likelihood(const struct listener *listener)
{
    enum verdict verdict = recall(listener);

    for (size_t index = 0; index < ARRAY_LENGTH(OTHER_PORTS); index++) {
        if (listener->address.port == OTHER_PORTS[index])
            return 0;
    }
    if (verdict == VERDICT_PPROF || verdict == VERDICT_PPROF_IN_TLS)
        return 5;
    if (verdict != VERDICT_UNKNOWN)
        return verdict != VERDICT_NOT_HTTP;
    if (listener->address.port / 10 == USUAL_PORT / 10 || listener->address.port % 1000 == USUAL_PORT % 1000)
        return 4;
    return !listener->is_wildcard && address_is_loopback(&listener->address) ? 3 : 2;
}

static int compare_listeners(const void *one, const void *other)
{
    const struct listener *first = one;
    const struct listener *second = other;
    int order = likelihood(second) - likelihood(first);

    return order ? order : COMPARE(first->address.port, second->address.port);
}

static void aim(struct endpoint *endpoint, bool secure, const char *path)
{
    char text[ADDRESS_TEXT_SIZE];

    snprintf(endpoint->base, sizeof endpoint->base, "%s://%s%s", secure ? "https" : "http",
             address_format(&endpoint->listener.address, true, text), path);
}

/* Asks for the index, which costs the process next to nothing. `why` tells of any other verdict than VERDICT_PPROF. */
static enum verdict try_index(const struct endpoint *endpoint, uint64_t deadline_ns, struct error *why)
{
    const struct http_get get = {
        .url = endpoint->base, .most = MAX_INDEX_BYTES, .deadline_ns = deadline_ns, .stop = -1};
    struct pollfd greeting = {listeners_connect(&endpoint->listeners, &endpoint->listener, deadline_ns, -1, why),
                              POLLIN, 0};
    struct http_answer answer;
    enum verdict verdict = VERDICT_OTHER_HTTP;

    if (greeting.fd < 0)
        return VERDICT_UNKNOWN;
    if (recall(&endpoint->listener) == VERDICT_UNKNOWN && poll(&greeting, 1, GREETING_MS) > 0) {
        close(greeting.fd);
        error_set(why, "it does not speak HTTP/1");
        return VERDICT_NOT_HTTP;
    }
    if (!http_get(greeting.fd, &get, &answer, why))
        verdict = answer.status ? VERDICT_OTHER_HTTP : answer.is_late ? VERDICT_SILENT : VERDICT_NOT_HTTP;
    else if (answer.status == 200 && http_answer_has(&answer, "Types of profiles available"))
        verdict = VERDICT_PPROF;
    else if (answer.status == 400 && http_answer_has(&answer, "HTTP request to an HTTPS server"))
        verdict = VERDICT_NEEDS_TLS;
    if (answer.status)
        error_set(why, answer.status == 200 ? "status %ld, but another page" : "status %ld", answer.status);
    free(answer.body.data);
    return verdict;
}

static bool try_listener(struct endpoint *endpoint, uint64_t deadline_ns, struct error *why)
{
    enum verdict known = recall(&endpoint->listener);
    bool secure = known == VERDICT_NEEDS_TLS || known == VERDICT_PPROF_IN_TLS;

    aim(endpoint, secure, PPROF_USUAL_PATH);
    enum verdict verdict = try_index(endpoint, deadline_ns, why);
    if (verdict == VERDICT_NEEDS_TLS && !secure) {
        remember(&endpoint->listener, known = verdict);
        aim(endpoint, secure = true, PPROF_USUAL_PATH);
        verdict = try_index(endpoint, deadline_ns, why);
    }
    if (verdict == VERDICT_PPROF)
        remember(&endpoint->listener, secure ? VERDICT_PPROF_IN_TLS : verdict);
    else if (verdict != VERDICT_UNKNOWN && known == VERDICT_UNKNOWN)
        remember(&endpoint->listener, verdict);
    else if (verdict != VERDICT_UNKNOWN && known == VERDICT_SILENT)
        remember(&endpoint->listener, verdict == VERDICT_SILENT ? VERDICT_NOT_HTTP : verdict);
    return verdict == VERDICT_PPROF;
}

static bool search(struct endpoint *endpoint, struct error *error)
{
    struct listeners *listeners = &endpoint->listeners;
    uint64_t deadline_ns = clock_read_ns(CLOCK_MONOTONIC) + SEARCH_NS;
    struct error findings = {""};
    struct error why;
    size_t index = 0;

    qsort(listeners->items, listeners->count, sizeof *listeners->items, compare_listeners);
    for (; index < MIN(listeners->count, MAX_TRIED) && clock_read_ns(CLOCK_MONOTONIC) < deadline_ns; index++) {
        bool is_last = index + 1 == listeners->count;
        uint64_t turn_ns = is_last ? deadline_ns : MIN(deadline_ns, clock_read_ns(CLOCK_MONOTONIC) + TRY_NS);
        endpoint->listener = listeners->items[index];
        if (!likelihood(&endpoint->listener))
            error_set(&why, "not asked, as it is unlikely to speak HTTP");
        else if (try_listener(endpoint, turn_ns, &why))
            return true;
        error_set(&findings, "%s%sport %u: %s", findings.text, index ? "; " : "", endpoint->listener.address.port,
                  why.text);
    }
    if (index < listeners->count)
        error_set(&findings, "%s; %zu more were not asked", findings.text, listeners->count - index);
    return error_set(error,
                     "pid %u has net/http/pprof, but no pprof endpoint was found (%.600s); add " ENDPOINT_LINE
                     " to it, or give the endpoint's url",
                     listeners->pid, index ? findings.text : "it listens on no TCP port");
}

static bool follow_url(struct endpoint *endpoint, const char *text, struct error *error)
{
    struct pprof_url url;

    if (!pprof_url_parse(text, &url, error))
        return false;
    const struct address six = address_from_ipv6(&in6addr_loopback, url.address.port);
    if (!listeners_find(&endpoint->listeners, &url.address, &endpoint->listener, error) &&
        !(url.is_localhost && listeners_find(&endpoint->listeners, &six, &endpoint->listener, &(struct error){""})))
        return false;
    aim(endpoint, url.secure, url.path);
    return !endpoint->listener.shared ||
           error_set(error,
                     "pid %u shares port %u with another process, and talkmap asks only the process's own sockets",
                     endpoint->listeners.pid, url.address.port);
}

bool endpoint_open(struct endpoint *endpoint, uint32_t pid, const char *url, struct error *error)
{
    return listeners_read(&endpoint->listeners, pid, error) &&
           (url ? follow_url(endpoint, url, error) : search(endpoint, error));
}

void endpoint_close(struct endpoint *endpoint)
{
    listeners_release(&endpoint->listeners);
}

/* Only pprof's own errors are quoted: any other page may hold what is not for those who read tasks. */
static bool check_status(const struct http_answer *answer, struct error *error)
{
    struct slice body = encoding_slice(&answer->body);
    char quoted[200];

    if (answer->status == 200)
        return true;
    text_printable(slice_head(body, answer->is_pprof ? ascii_find(body, 0, "\n") : 0), quoted, sizeof quoted);
    return error_set(error, "it answered with status %ld%s%s", answer->status, *quoted ? ": " : "",
                     answer->status / 100 == 3 ? ", and no redirect is followed" : quoted);
}

bool endpoint_get(const struct endpoint *endpoint, struct http_get get, struct http_answer *answer, struct error *error)
{
    char url[sizeof endpoint->base + 64];
    uint64_t accept_ns = MIN(get.deadline_ns, clock_read_ns(CLOCK_MONOTONIC) + ACCEPT_NS);
    int socket = listeners_connect(&endpoint->listeners, &endpoint->listener, accept_ns, get.stop, error);

    *answer = (struct http_answer){0};
    snprintf(url, sizeof url, "%s%s", endpoint->base, get.url);
    get.url = url;
    return (socket >= 0 && http_get(socket, &get, answer, error) && check_status(answer, error)) ||
           error_set(error, "pid %u gave no profile at %s: %s", endpoint->listeners.pid, url, error->text);
}
