#include "recorder/go/http.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/ascii.h"
#include "base/clock.h"
#include "base/macros.h"

struct transfer {
    struct http_get get;
    struct http_answer *answer;
    int socket;
    bool lent;
};

static size_t keep_body(char *bytes, size_t size, size_t count, void *argument)
{
    struct transfer *transfer = argument;
    struct encoding *body = &transfer->answer->body;

    (void)size; /* always 1 */
    if (count > transfer->get.most - body->length)
        return 0;
    encode_bytes(body, (struct slice){bytes, count});
    return body->failed ? 0 : count;
}

/* libcurl gets this one socket, so it can reach nothing else. */
static curl_socket_t lend_socket(void *argument, curlsocktype purpose, struct curl_sockaddr *address)
{
    struct transfer *transfer = argument;

    (void)purpose, (void)address;
    if (transfer->lent)
        return CURL_SOCKET_BAD;
    transfer->lent = true;
    return fcntl(transfer->socket, F_DUPFD_CLOEXEC, 0);
}

static int skip_connect(void *argument, curl_socket_t socket, curlsocktype purpose)
{
    (void)argument, (void)socket, (void)purpose;
    return CURL_SOCKOPT_ALREADY_CONNECTED;
}

/* No certificate is checked: the kernel has said who is at the other end. */
static bool set_options(CURL *curl, struct transfer *transfer)
{
    static struct curl_slist headers = {.data = (char *)"Connection: close"};

    return !(curl_easy_setopt(curl, CURLOPT_URL, transfer->get.url) || curl_easy_setopt(curl, CURLOPT_PROXY, "") ||
             curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L) ||
             curl_easy_setopt(curl, CURLOPT_USERAGENT, "talkmap/" TALKMAP_VERSION) ||
             curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) ||
             curl_easy_setopt(curl, CURLOPT_HTTPHEADER, &headers) ||
             curl_easy_setopt(curl, CURLOPT_SSL_VERIFYPEER, 0L) || curl_easy_setopt(curl, CURLOPT_SSL_VERIFYHOST, 0L) ||
             curl_easy_setopt(curl, CURLOPT_CAINFO, NULL) ||
             curl_easy_setopt(curl, CURLOPT_OPENSOCKETFUNCTION, lend_socket) ||
             curl_easy_setopt(curl, CURLOPT_OPENSOCKETDATA, transfer) ||
             curl_easy_setopt(curl, CURLOPT_SOCKOPTFUNCTION, skip_connect) ||
             curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_body) ||
             curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer));
}

static bool has_sent(CURL *curl)
{
    long bytes = 0;

    return !curl_easy_getinfo(curl, CURLINFO_REQUEST_SIZE, &bytes) && bytes > 0;
}

static CURLcode perform(CURLM *multi, CURL *curl, struct transfer *transfer)
{
    struct http_get *get = &transfer->get;
    int running = 0;

    while (!curl_multi_perform(multi, &running) && running) {
        struct curl_waitfd stop = {.fd = get->stop, .events = CURL_WAIT_POLLIN};
        uint64_t now_ns = clock_read_ns(CLOCK_MONOTONIC);
        if (now_ns >= get->deadline_ns)
            return CURLE_OPERATION_TIMEDOUT;
        if (get->enough_ns && now_ns >= get->enough_ns && has_sent(curl)) {
            shutdown(transfer->socket, SHUT_WR);
            get->enough_ns = 0;
        }
        uint64_t wait_ns = MIN(get->deadline_ns, get->enough_ns > now_ns ? get->enough_ns : UINT64_MAX) - now_ns;
        curl_multi_poll(multi, &stop, get->stop >= 0, (int)(MIN(wait_ns, SECOND_NS) / MILLISECOND_NS) + 1, NULL);
        if (stop.revents) {
            get->stop = -1;
            get->enough_ns = MIN(get->enough_ns, now_ns);
            get->deadline_ns = stop_deadline(get->deadline_ns);
        }
    }
    const CURLMsg *done = curl_multi_info_read(multi, &running);
    return done ? done->data.result : CURLE_OUT_OF_MEMORY;
}

bool http_get(int socket, const struct http_get *get, struct http_answer *answer, struct error *error)
{
    struct transfer transfer = {.get = *get, .answer = answer, .socket = socket};
    CURL *curl = curl_easy_init();
    CURLM *multi = curl_multi_init();
    CURLcode fault = CURLE_FAILED_INIT;
    struct curl_header *header;

    *answer = (struct http_answer){0};
    if (curl && multi && set_options(curl, &transfer) && !curl_multi_add_handle(multi, curl)) {
        fault = perform(multi, curl, &transfer);
        curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &answer->status);
        answer->is_pprof = !curl_easy_header(curl, "X-Go-Pprof", 0, CURLH_HEADER, -1, &header);
        curl_multi_remove_handle(multi, curl);
    }
    curl_easy_cleanup(curl);
    curl_multi_cleanup(multi);
    close(socket);
    answer->is_late = fault == CURLE_OPERATION_TIMEDOUT;
    if (answer->is_late)
        return error_set(error, "it did not answer in time");
    if (fault == CURLE_WRITE_ERROR)
        return error_set(error, "its answer is too large: the limit is %zu KiB", get->most / KIB);
    if (fault == CURLE_UNSUPPORTED_PROTOCOL || fault == CURLE_WEIRD_SERVER_REPLY)
        return error_set(error, "it does not speak HTTP/1");
    return !fault || error_set(error, "its answer is missing or broken (%s)", curl_easy_strerror(fault));
}

bool http_answer_has(const struct http_answer *answer, const char *text)
{
    return ascii_search(encoding_slice(&answer->body), 0, slice_of(text)) < answer->body.length;
}
