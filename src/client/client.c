#include "client/client.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <limits.h>

#include "base/array.h"
#include "config/tokens.h"
#include "talkmap/address.h"

#define DEFAULT_PORT "7117"
#define CONNECT_SECONDS 10L
#define SILENT_SECONDS 120L

struct client {
    struct client_options options;
    CURL *curl;
    char *url; /* with no slash at its end */
    bool local;
    char token_path[PATH_MAX];
    char fault[CURL_ERROR_SIZE];
    long status;
    char *answer;
    size_t length;
    size_t capacity;
};

static size_t keep_answer(char *bytes, size_t size, size_t count, void *argument)
{
    struct client *client = argument;

    (void)size; /* always 1 */
    if (!count || count > CLIENT_MAX_ANSWER - client->length ||
        !array_reserve(&client->answer, &client->capacity, client->length + count, 1))
        return 0;
    memcpy(client->answer + client->length, bytes, count);
    client->length += count;
    return count;
}

static int check_cancelled(void *argument, curl_off_t to_get, curl_off_t got, curl_off_t to_send, curl_off_t sent)
{
    const struct client_options *options = argument;

    (void)to_get, (void)got, (void)to_send, (void)sent;
    return options->is_cancelled && options->is_cancelled(options->listener);
}

static bool is_loopback(const char *host)
{
    bool bracketed = *host == '[';
    char text[ADDRESS_TEXT_SIZE];
    struct in6_addr ip;

    snprintf(text, sizeof text, "%.*s", (int)strcspn(host + bracketed, "]"), host + bracketed);
    if (inet_pton(bracketed ? AF_INET6 : AF_INET, text, &ip) != 1)
        return !strcasecmp(host, "localhost");
    struct address address = (bracketed ? address_from_ipv6 : address_from_ipv4)(&ip, 0);
    return address_is_loopback(&address) || address_is_wildcard(&address);
}

static bool has_part(CURLU *url, CURLUPart part, const char *wanted)
{
    char *text = NULL;
    bool found = !curl_url_get(url, part, &text, 0) && (!wanted || !strcmp(text, wanted));

    curl_free(text);
    return found;
}

static bool read_url(struct client *client, CURLU *url, struct error *error)
{
    const char *text = client->options.url;
    bool bare = !strstr(text, "://");
    CURLUcode fault = curl_url_set(url, CURLUPART_URL, text, CURLU_GUESS_SCHEME);
    char *host = NULL;

    if (!fault && bare)
        fault = curl_url_set(url, CURLUPART_SCHEME, "http", 0);
    if (!fault && bare && !has_part(url, CURLUPART_PORT, NULL))
        fault = curl_url_set(url, CURLUPART_PORT, DEFAULT_PORT, 0);
    bool secure = !fault && has_part(url, CURLUPART_SCHEME, "https");
    if (fault || !(secure || has_part(url, CURLUPART_SCHEME, "http")))
        return error_set(error, "--daemon needs a URL such as http://127.0.0.1:" DEFAULT_PORT ", or one with https");
    if (has_part(url, CURLUPART_USER, NULL) || has_part(url, CURLUPART_QUERY, NULL) ||
        has_part(url, CURLUPART_FRAGMENT, NULL))
        return error_set(error, "--daemon takes a URL with no user, ? or #; the token comes from --token-file");
    if (client->options.ca_file && !secure)
        return error_set(error, "--ca-file needs a --daemon whose URL begins with https://");
    if (curl_url_get(url, CURLUPART_URL, &client->url, 0) || curl_url_get(url, CURLUPART_HOST, &host, 0))
        return error_set(error, "out of memory");
    client->local = is_loopback(host);
    curl_free(host);
    for (size_t length = strlen(client->url); client->url[length - 1] == '/';)
        client->url[--length] = '\0';
    return true;
}

/* libcurl follows no redirect unless it is told to, but takes a proxy from the environment unless it is told not to. */
static bool set_options(struct client *client, struct error *error)
{
    CURL *curl = client->curl;
    const char *ca_file = client->options.ca_file;
    bool failed =
        curl_easy_setopt(curl, CURLOPT_PROXY, "") || curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L) ||
        curl_easy_setopt(curl, CURLOPT_USERAGENT, "talkmap/" TALKMAP_VERSION) ||
        curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER) ||
        curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS) ||
        curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L) ||
        curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, SILENT_SECONDS) ||
        curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, client->fault) ||
        curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_answer) ||
        curl_easy_setopt(curl, CURLOPT_WRITEDATA, client) ||
        curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, check_cancelled) ||
        curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &client->options) ||
        curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L) ||
        (ca_file && (curl_easy_setopt(curl, CURLOPT_CAINFO, ca_file) || curl_easy_setopt(curl, CURLOPT_CAPATH, NULL)));

    return !failed || error_set(error, "this libcurl lacks an option that talkmap needs");
}

struct client *client_create(const struct client_options *options, struct error *error)
{
    struct client *client = calloc(1, sizeof *client);

    if (!client)
        return error_null(error, "out of memory");
    client->options = *options;
    client->curl = curl_easy_init();
    CURLU *url = curl_url();
    bool ready = client->curl && url ? read_url(client, url, error) && set_options(client, error)
                                     : error_set(error, "cannot set up libcurl");
    curl_url_cleanup(url);
    if (ready)
        return client;
    client_destroy(client);
    return NULL;
}

void client_destroy(struct client *client)
{
    if (!client)
        return;
    curl_easy_cleanup(client->curl);
    curl_free(client->url);
    free(client->answer);
    free(client);
}

bool client_is_local(const struct client *client)
{
    return client->local;
}

const char *client_url(const struct client *client)
{
    return client->url;
}

long client_status(const struct client *client)
{
    return client->status;
}

const char *client_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));

    return text ? text : "";
}

bool client_use_token(struct client *client, const char *path, struct error *error)
{
    char token[TOKEN_MAX_LENGTH + 1];

    snprintf(client->token_path, sizeof client->token_path, "%s", path);
    return token_read(path, token, error) &&
           (!curl_easy_setopt(client->curl, CURLOPT_XOAUTH2_BEARER, token) || error_set(error, "out of memory"));
}

static bool explain_fault(const struct client *client, CURLcode fault, struct error *error)
{
    const char *cause = *client->fault ? client->fault : curl_easy_strerror(fault);
    bool plain = !strncmp(client->url, "http:", strlen("http:"));

    if (fault == CURLE_COULDNT_CONNECT)
        return error_set(error,
                         "no daemon answers at %s; start one with `sudo systemctl start talkmap` or "
                         "`sudo talkmap serve --5xx`, or name another with --daemon",
                         client->url);
    if (fault == CURLE_PEER_FAILED_VERIFICATION)
        return error_set(error, "cannot trust %s: %s; name its certificate or its CA with --ca-file", client->url,
                         cause);
    if (fault == CURLE_SSL_CACERT_BADFILE && client->options.ca_file)
        return error_set(error, "cannot read a PEM certificate from %s", client->options.ca_file);
    if (fault == CURLE_WRITE_ERROR)
        return error_set(error, "the answer of %s needs too much memory (the limit is %zu MiB)", client->url,
                         CLIENT_MAX_ANSWER / MIB);
    bool may_be_tls =
        plain && (fault == CURLE_GOT_NOTHING || fault == CURLE_RECV_ERROR || fault == CURLE_UNSUPPORTED_PROTOCOL);
    return error_set(error, "cannot ask the daemon at %s: %s%s", client->url, cause,
                     may_be_tls ? "; if it has --tls-cert, give --daemon a URL with https://" : "");
}

static json_t *parse_answer(const struct client *client)
{
    return json_loadb(client->length ? client->answer : "", client->length, JSON_ALLOW_NUL, NULL);
}

static bool explain_status(const struct client *client, struct error *error)
{
    json_t *answer = parse_answer(client);
    const char *message = client_text(answer, "error");

    if (client->status >= 300 && client->status < 400)
        error_set(error, "%s redirects, and the token is not sent on; give --daemon the daemon's own URL", client->url);
    else if (client->status == 401)
        error_set(error,
                  "the daemon at %s refused the token in %s; give --token-file one from that daemon's --data folder",
                  client->url, client->token_path);
    else if (client->status == 403 && *message)
        error_set(error, "the token in %s may not do this: %s; give --token-file another", client->token_path, message);
    else if (*message)
        error_set(error, "%s", message);
    else
        error_set(error, "%s answered with status %ld, and not as a talkmap daemon does; check --daemon", client->url,
                  client->status);
    json_decref(answer);
    return false;
}

bool client_fetch(struct client *client, const char *path, const char *body, struct slice *answer, struct error *error)
{
    static struct curl_slist json_type = {.data = (char *)"Content-Type: application/json"};
    CURL *curl = client->curl;
    char *url = NULL;

    client->length = 0;
    client->status = 0;
    if (asprintf(&url, "%s%s", client->url, path) < 0)
        return error_set(error, "out of memory");
    CURLcode fault = curl_easy_setopt(curl, CURLOPT_URL, url);
    free(url);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, body ? &json_type : NULL);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body);
    curl_easy_setopt(curl, CURLOPT_POST, (long)(body != NULL));
    fault = fault ? fault : curl_easy_perform(curl);
    if (fault)
        return explain_fault(client, fault, error);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &client->status);
    *answer = (struct slice){client->length ? client->answer : "", client->length};
    return client->status / 100 == 2 || explain_status(client, error);
}

json_t *client_fetch_json(struct client *client, const char *path, const char *body, struct error *error)
{
    struct slice text;

    if (!client_fetch(client, path, body, &text, error))
        return NULL;
    json_t *answer = parse_answer(client);
    if (json_is_object(answer))
        return answer;
    json_decref(answer);
    return error_null(error, "%s answered with no JSON object, as a talkmap daemon does; check --daemon", client->url);
}
