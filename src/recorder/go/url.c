#include "recorder/go/url.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

static const char *const PROFILE_NAMES[] = {"profile", "heap", "allocs", "block", "mutex", "goroutine", "threadcreate"};

/* False if it has no such part. */
static bool copy_part(CURLU *parsed, CURLUPart part, char text[PPROF_URL_MAX_LENGTH + 1])
{
    char *found = NULL;
    bool has = !curl_url_get(parsed, part, &found, CURLU_DEFAULT_PORT);

    snprintf(text, PPROF_URL_MAX_LENGTH + 1, "%s", has ? found : "");
    curl_free(found);
    return has;
}

static bool read_host(char *host, uint16_t port, struct pprof_url *url)
{
    bool bracketed = *host == '[';
    struct in6_addr ip;

    host[strcspn(host, "]")] = '\0';
    url->is_localhost = !strcasecmp(host, "localhost");
    if (inet_pton(bracketed ? AF_INET6 : AF_INET, url->is_localhost ? "127.0.0.1" : host + bracketed, &ip) != 1)
        return false;
    url->address = (bracketed ? address_from_ipv6 : address_from_ipv4)(&ip, port);
    return true;
}

static void read_path(char *path, struct pprof_url *url)
{
    char *last = strrchr(path, '/');

    for (size_t index = 0; last && index < ARRAY_LENGTH(PROFILE_NAMES); index++) {
        if (!strcmp(last + 1, PROFILE_NAMES[index]))
            last[1] = '\0';
    }
    if (last && !last[1])
        *last = '\0';
    snprintf(url->path, sizeof url->path, "%s%s", path, *path ? "/" : PPROF_USUAL_PATH);
}

static bool read_parts(CURLU *parsed, const char *text, struct pprof_url *url, struct error *error)
{
    char part[PPROF_URL_MAX_LENGTH + 1];

    if (strlen(text) > PPROF_URL_MAX_LENGTH || curl_url_set(parsed, CURLUPART_URL, text, CURLU_GUESS_SCHEME) ||
        !copy_part(parsed, CURLUPART_SCHEME, part) ||
        !((url->secure = !strcmp(part, "https")) || !strcmp(part, "http")))
        return error_set(error, "url must be like http://127.0.0.1:6060" PPROF_USUAL_PATH);
    if (copy_part(parsed, CURLUPART_USER, part) || copy_part(parsed, CURLUPART_QUERY, part) ||
        copy_part(parsed, CURLUPART_FRAGMENT, part))
        return error_set(error, "url must have no user, ? or #");
    copy_part(parsed, CURLUPART_PORT, part);
    uint16_t port = (uint16_t)strtoul(part, NULL, 10);
    if (!copy_part(parsed, CURLUPART_HOST, part) || !read_host(part, port, url))
        return error_set(error, "url's host must be localhost or an IP address, since talkmap asks only the process's "
                                "own sockets");
    copy_part(parsed, CURLUPART_PATH, part);
    read_path(part, url);
    return true;
}

bool pprof_url_parse(const char *text, struct pprof_url *url, struct error *error)
{
    CURLU *parsed = curl_url();
    bool read = parsed ? read_parts(parsed, text, url, error) : error_set(error, "out of memory");

    curl_url_cleanup(parsed);
    return read;
}
