#include "client/exporter.h"

#include <curl/curl.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/ascii.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/headers.h"
#include "base/list.h"
#include "base/log.h"
#include "base/thread.h"
#include "base/varint.h"
#include "output/trace/traces.h"

#define GATHER_NS SECOND_NS
#define FIRST_RETRY_NS SECOND_NS
#define LONGEST_RETRY_NS (30 * SECOND_NS)
#define GIVE_UP_NS (300 * SECOND_NS)
#define FAREWELL_NS (2 * SECOND_NS)
#define REQUEST_SECONDS 10L
#define MAX_ANSWER (64 * KIB)

struct batch {
    struct list link;
    struct encoding bytes;
    uint64_t traces;
    uint64_t due_ns; /* monotonic, as all times here */
};

struct exporter {
    pthread_t thread;
    bool has_thread;
    _Atomic uint64_t end_ns; /* 0 until it is told to end */

    pthread_mutex_t lock; /* never held across a request */
    pthread_cond_t changed;
    struct list batches;
    size_t queued_bytes; /* with the batch that is being sent */
    struct exporter_totals totals;

    /* The thread's own. */
    CURL *curl;
    struct curl_slist *headers;
    struct encoding answer;
    char fault[CURL_ERROR_SIZE];
    bool failing;
};

enum outcome {
    OUTCOME_TAKEN,
    OUTCOME_TRY_AGAIN,
    OUTCOME_REFUSED,
};

static size_t keep_answer(char *bytes, size_t size, size_t count, void *argument)
{
    struct encoding *answer = argument;

    (void)size; /* always 1 */
    if (answer->length + count <= MAX_ANSWER)
        encode_bytes(answer, (struct slice){bytes, count});
    return count;
}

static bool is_overdue(const struct exporter *exporter)
{
    return exporter->end_ns && clock_read_ns(CLOCK_MONOTONIC) >= exporter->end_ns;
}

static int check_overdue(void *exporter, curl_off_t to_get, curl_off_t got, curl_off_t to_send, curl_off_t sent)
{
    (void)to_get, (void)got, (void)to_send, (void)sent;
    return is_overdue(exporter);
}

static void log_change(struct exporter *exporter, CURLcode fault, long status, enum outcome outcome)
{
    const char *next = outcome == OUTCOME_REFUSED || exporter->end_ns ? "they are dropped" : "trying again";

    if (exporter->failing == (outcome != OUTCOME_TAKEN))
        return;
    exporter->failing = !exporter->failing;
    if (!exporter->failing)
        log_line("traces are being exported again");
    else if (fault)
        log_line("can't export traces: %s; %s", *exporter->fault ? exporter->fault : curl_easy_strerror(fault), next);
    else
        log_line("can't export traces: the collector answered with status %ld; %s", status, next);
}

static enum outcome post(struct exporter *exporter, const struct batch *batch)
{
    long status = 0;

    exporter->answer.length = 0;
    curl_easy_setopt(exporter->curl, CURLOPT_POSTFIELDS, batch->bytes.data);
    curl_easy_setopt(exporter->curl, CURLOPT_POSTFIELDSIZE, (long)batch->bytes.length);
    CURLcode fault = curl_easy_perform(exporter->curl);
    curl_easy_getinfo(exporter->curl, CURLINFO_RESPONSE_CODE, &status);
    bool is_passing = fault || status == 429 || status == 502 || status == 503 || status == 504;
    enum outcome outcome = is_passing ? OUTCOME_TRY_AGAIN : status / 100 == 2 ? OUTCOME_TAKEN : OUTCOME_REFUSED;
    log_change(exporter, fault, status, outcome);
    return outcome;
}

/* What the collector asked for, and at least from half of `backoff_ns` to all of it. */
static uint64_t choose_pause(const struct exporter *exporter, uint64_t backoff_ns, uint64_t now_ns)
{
    curl_off_t asked_s = 0;

    curl_easy_getinfo(exporter->curl, CURLINFO_RETRY_AFTER, &asked_s);
    uint64_t asked_ns = MIN((uint64_t)MAX(asked_s, 0), GIVE_UP_NS / SECOND_NS) * SECOND_NS;
    return MAX(asked_ns, backoff_ns - hash_word(0, now_ns) % (backoff_ns / 2));
}

/* Has the lock, but for the time of each request. */
static void deliver(struct exporter *exporter, const struct batch *batch)
{
    uint64_t give_up_ns = clock_read_ns(CLOCK_MONOTONIC) + GIVE_UP_NS;
    enum outcome outcome = OUTCOME_TRY_AGAIN;

    for (uint64_t backoff_ns = FIRST_RETRY_NS; !is_overdue(exporter);
         backoff_ns = MIN(2 * backoff_ns, LONGEST_RETRY_NS)) {
        pthread_mutex_unlock(&exporter->lock);
        outcome = post(exporter, batch);
        uint64_t now_ns = clock_read_ns(CLOCK_MONOTONIC);
        uint64_t next_ns = now_ns + choose_pause(exporter, backoff_ns, now_ns);
        pthread_mutex_lock(&exporter->lock);
        if (outcome != OUTCOME_TRY_AGAIN || exporter->end_ns || now_ns >= give_up_ns)
            break;
        exporter->totals.retries++;
        while (!exporter->end_ns && thread_wait_until(&exporter->changed, &exporter->lock, next_ns))
            continue;
    }
    *(outcome == OUTCOME_TAKEN ? &exporter->totals.exported : &exporter->totals.failed) += batch->traces;
    if (outcome == OUTCOME_TAKEN)
        exporter->totals.rejected_spans += otlp_read_rejected(encoding_slice(&exporter->answer));
}

/* Needs the lock. NULL once it is to end, and all is sent. */
static struct batch *await_batch(struct exporter *exporter)
{
    while (list_is_empty(&exporter->batches) && !exporter->end_ns)
        pthread_cond_wait(&exporter->changed, &exporter->lock);
    if (list_is_empty(&exporter->batches))
        return NULL;
    struct batch *batch = CONTAINER_OF(exporter->batches.next, struct batch, link);
    while (batch->link.next == &exporter->batches && !exporter->end_ns &&
           thread_wait_until(&exporter->changed, &exporter->lock, batch->due_ns))
        continue;
    list_remove(&batch->link);
    return batch;
}

static void *run(void *argument)
{
    struct exporter *exporter = argument;

    pthread_mutex_lock(&exporter->lock);
    for (struct batch *batch; (batch = await_batch(exporter)); free(batch)) {
        deliver(exporter, batch);
        exporter->queued_bytes -= batch->bytes.length;
        free(batch->bytes.data);
    }
    pthread_mutex_unlock(&exporter->lock);
    return NULL;
}

/* Needs the lock. NULL if memory ran out. */
static struct batch *batch_with_room(struct exporter *exporter, size_t length)
{
    struct batch *batch = CONTAINER_OF(exporter->batches.previous, struct batch, link);

    if (!list_is_empty(&exporter->batches) && !batch->bytes.failed &&
        batch->bytes.length + length <= EXPORTER_BATCH_BYTES)
        return batch;
    if (!(batch = calloc(1, sizeof *batch)))
        return NULL;
    batch->due_ns = clock_read_ns(CLOCK_MONOTONIC) + GATHER_NS;
    list_init(&batch->link);
    list_move_to_end(&exporter->batches, &batch->link);
    pthread_cond_signal(&exporter->changed);
    return batch;
}

bool exporter_add(struct exporter *exporter, struct slice trace)
{
    pthread_mutex_lock(&exporter->lock);
    bool has_room = exporter->queued_bytes + trace.length <= EXPORTER_QUEUE_BYTES;
    struct batch *batch = has_room ? batch_with_room(exporter, trace.length) : NULL;
    if (batch)
        encode_bytes(&batch->bytes, trace);
    bool added = batch && !batch->bytes.failed;
    if (added) {
        batch->traces++;
        exporter->queued_bytes += trace.length;
    }
    exporter->totals.dropped += !added;
    pthread_mutex_unlock(&exporter->lock);
    return added;
}

struct exporter_totals exporter_totals(struct exporter *exporter)
{
    if (!exporter)
        return (struct exporter_totals){0};
    pthread_mutex_lock(&exporter->lock);
    struct exporter_totals totals = exporter->totals;
    pthread_mutex_unlock(&exporter->lock);
    return totals;
}

static bool add_header(struct exporter *exporter, const char *line, struct error *error)
{
    struct curl_slist *longer = curl_slist_append(exporter->headers, line);

    exporter->headers = longer ? longer : exporter->headers;
    return longer || error_set(error, "out of memory");
}

static bool add_users_header(struct exporter *exporter, struct slice pair, size_t number, struct error *error)
{
    bool valid = ascii_find(pair, 0, "=") < pair.length;
    struct slice name = headers_next_item(&pair, '=');
    struct slice encoded = headers_next_item(&pair, ',');
    int length = 0;
    char *value = curl_easy_unescape(exporter->curl, encoded.length ? encoded.data : "", (int)encoded.length, &length);
    char *line = NULL;

    valid = valid && name.length && value && strcspn(value, "\r\n") == (size_t)length;
    for (size_t at = 0; at < name.length; at++)
        valid = valid && (ascii_is_alphanumeric(name.data[at]) || ascii_is_one_of(name.data[at], "-_."));
    if (valid && asprintf(&line, "%.*s: %s", (int)name.length, name.data, value) < 0)
        line = NULL;
    valid =
        line ? add_header(exporter, line, error)
             : error_set(error, "the OTLP headers must be like name=value,name=value, and number %zu is not", number);
    curl_free(value);
    free(line);
    return valid;
}

static bool read_headers(struct exporter *exporter, const char *text, struct error *error)
{
    bool valid =
        add_header(exporter, "Content-Type: application/x-protobuf", error) && add_header(exporter, "Expect:", error);
    struct slice rest = slice_of(text ? text : "");

    for (size_t number = 1; valid && rest.length; number++) {
        struct slice pair = headers_next_item(&rest, ',');
        valid = !pair.length || add_users_header(exporter, pair, number, error);
    }
    return valid;
}

static bool read_url(struct exporter *exporter, const struct exporter_options *options, struct error *error)
{
    size_t length = strlen(options->url);
    CURLU *parsed = curl_url();
    char *url = NULL;

    while (!options->url_is_whole && length && options->url[length - 1] == '/')
        length--;
    if (asprintf(&url, "%.*s%s", (int)length, options->url, options->url_is_whole ? "" : "/v1/traces") < 0)
        url = NULL;
    bool valid = url && parsed &&
                 (!strncmp(url, "http://", strlen("http://")) || !strncmp(url, "https://", strlen("https://"))) &&
                 strlen("https://") <= length && (options->url_is_whole || !strpbrk(url, "?#")) &&
                 !curl_url_set(parsed, CURLUPART_URL, url, 0) && !curl_easy_setopt(exporter->curl, CURLOPT_URL, url);
    curl_url_cleanup(parsed);
    free(url);
    return valid || error_set(error, "the OTLP endpoint must be a URL such as http://127.0.0.1:4318, with no ? or #");
}

static bool set_options(struct exporter *exporter, const char *ca_file, struct error *error)
{
    CURL *curl = exporter->curl;
    bool failed = curl_easy_setopt(curl, CURLOPT_PROXY, "") || curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L) ||
                  curl_easy_setopt(curl, CURLOPT_USERAGENT, EXPORTER_AGENT) ||
                  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, exporter->headers) ||
                  curl_easy_setopt(curl, CURLOPT_TIMEOUT, REQUEST_SECONDS) ||
                  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, exporter->fault) ||
                  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_answer) ||
                  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &exporter->answer) ||
                  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, check_overdue) ||
                  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, exporter) ||
                  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L) ||
                  (ca_file && curl_easy_setopt(curl, CURLOPT_CAINFO, ca_file));

    return !failed || error_set(error, "this libcurl lacks an option that talkmap needs");
}

struct exporter *exporter_create(const struct exporter_options *options, struct error *error)
{
    struct exporter *exporter = malloc(sizeof *exporter);

    if (!exporter)
        return error_null(error, "out of memory");
    *exporter = (struct exporter){
        .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER, .curl = curl_easy_init()};
    list_init(&exporter->batches);
    exporter->has_thread = (exporter->curl || error_set(error, "cannot set up libcurl")) &&
                           read_url(exporter, options, error) && read_headers(exporter, options->headers, error) &&
                           set_options(exporter, options->ca_file, error) &&
                           thread_start(&exporter->thread, "exporter's", run, exporter, error);
    if (exporter->has_thread)
        return exporter;
    exporter_destroy(exporter);
    return NULL;
}

void exporter_destroy(struct exporter *exporter)
{
    if (!exporter)
        return;
    if (exporter->has_thread) {
        pthread_mutex_lock(&exporter->lock);
        exporter->end_ns = clock_read_ns(CLOCK_MONOTONIC) + FAREWELL_NS;
        pthread_cond_signal(&exporter->changed);
        pthread_mutex_unlock(&exporter->lock);
        pthread_join(exporter->thread, NULL);
    }
    curl_easy_cleanup(exporter->curl);
    curl_slist_free_all(exporter->headers);
    free(exporter->answer.data);
    free(exporter);
}
