#include "server/exchange.h"

#include <malloc.h>
#include <stdlib.h>

#include "server/http/payload.h"
#include "server/http/spool.h"
#include "server/routes/routes.h"

#define JSON_TYPE "application/json"
#define CLOSED_POLICY "default-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
/* A query with an answer this large has left free memory behind that is worth giving back. */
#define TRIM_SIZE (256 * KIB)

enum stage {
    STAGE_HEAD,
    STAGE_BODY,
    STAGE_ANSWER,
};

struct exchange {
    struct service *service;
    struct MHD_Connection *connection;
    struct client *client;
    struct list job;
    enum stage stage;
    bool has_nul;
    bool failed;
    const struct route *route;
    size_t received;
    struct payload body;
    struct spool answer;
    struct request request;
};

void exchange_note_connection(void *context, struct MHD_Connection *connection, void **client,
                              enum MHD_ConnectionNotificationCode code)
{
    struct service *service = context;

    if (code == MHD_CONNECTION_NOTIFY_STARTED)
        *client = connections_admit(service->connections,
                                    MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd);
    else
        connections_leave(service->connections, *client);
}

void *exchange_begin(void *context, const char *target, struct MHD_Connection *connection)
{
    struct service *service = context;
    struct client *client = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    struct exchange *exchange = client ? malloc(sizeof *exchange) : NULL;

    if (!exchange)
        return NULL;
    *exchange = (struct exchange){
        .service = service,
        .connection = connection,
        .client = client,
        .has_nul = target && strstr(target, "%00"), /* once decoded, it would hide what follows it */
        .body = {.connections = service->connections, .client = client},
        .answer = {.connections = service->connections, .client = client},
        .request = {.backend = &service->backend,
                    .connections = service->connections,
                    .status = MHD_HTTP_OK,
                    .content_type = JSON_TYPE,
                    .policy = CLOSED_POLICY},
    };
    connections_enter(service->connections, client, CLIENT_READING);
    return exchange;
}

void exchange_end(void *context, struct MHD_Connection *connection, void **state, enum MHD_RequestTerminationCode code)
{
    struct service *service = context;
    struct exchange *exchange = *state;

    (void)connection;
    (void)code;
    if (!exchange)
        return;
    payload_release(&exchange->body);
    spool_release(&exchange->answer);
    connections_enter(service->connections, exchange->client, CLIENT_IDLE);
    free(exchange);
    *state = NULL;
}

static enum MHD_Result take_parameter(void *context, enum MHD_ValueKind kind, const char *name, const char *value)
{
    struct exchange *exchange = context;

    (void)kind;
    exchange->failed = (*name || value) && !request_add_parameter(&exchange->request, name, value ? value : "");
    return exchange->failed ? MHD_NO : MHD_YES;
}

static bool refuse_size(struct exchange *exchange)
{
    connections_count(exchange->service->connections, LIMIT_API_BODY_SIZE);
    return request_fail(&exchange->request, MHD_HTTP_CONTENT_TOO_LARGE, "the body is larger than %zu bytes",
                        EXCHANGE_MAX_BODY);
}

static const char *find_header(const struct exchange *exchange, const char *name)
{
    return MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name);
}

static uint64_t declared_length(const struct exchange *exchange)
{
    const char *length = find_header(exchange, MHD_HTTP_HEADER_CONTENT_LENGTH);
    return length ? strtoull(length, NULL, 10) : 0;
}

static bool take_head(struct exchange *exchange, const char *method, const char *path)
{
    struct request *request = &exchange->request;

    request->role =
        tokens_authenticate(&exchange->service->tokens, find_header(exchange, MHD_HTTP_HEADER_AUTHORIZATION));
    exchange->route = routes_select(request, method, path, exchange->service->public_metrics);
    if (!exchange->route)
        return false;
    if (exchange->has_nul)
        return request_fail(request, MHD_HTTP_BAD_REQUEST, "the address holds a NUL");
    if (declared_length(exchange) > EXCHANGE_MAX_BODY)
        return refuse_size(exchange);
    if (!(exchange->route->flags & ROUTE_ANY_QUERY))
        MHD_get_connection_values(exchange->connection, MHD_GET_ARGUMENT_KIND, take_parameter, exchange);
    return !exchange->failed;
}

static bool take_body(struct exchange *exchange, struct slice bytes)
{
    exchange->received += bytes.length;
    if (exchange->received > EXCHANGE_MAX_BODY)
        return refuse_size(exchange);
    return !(exchange->route->flags & ROUTE_BODY) || payload_append(&exchange->body, bytes) ||
           request_fail_memory(&exchange->request);
}

/* Runs `handler` with a new, empty answer. */
static bool write_answer(struct exchange *exchange, request_handler *handler)
{
    struct request *request = &exchange->request;

    spool_release(&exchange->answer);
    request->body = payload_slice(&exchange->body);
    request->answer = (struct json_writer){.stream = spool_open(&exchange->answer)};
    if (!request->answer.stream)
        return request_fail_memory(request);
    bool handled = handler(request);
    if (request->answer.after_value)
        fputc('\n', request->answer.stream);
    fclose(request->answer.stream);
    return handled && (!exchange->answer.failed || request_fail_memory(request));
}

static bool write_error(struct request *request)
{
    request->content_type = JSON_TYPE;
    json_write_open(&request->answer, NULL, '{');
    json_write_string(&request->answer, "error", request->error.text);
    json_write_close(&request->answer, '}');
    return true;
}

static bool add_headers(struct MHD_Response *response, const struct request *request)
{
    const char *const headers[][2] = {
        {MHD_HTTP_HEADER_CONTENT_TYPE, request->content_type},
        {MHD_HTTP_HEADER_CACHE_CONTROL, "no-store"},
        {"X-Content-Type-Options", "nosniff"},
        {"Content-Security-Policy", request->policy},
        {"Referrer-Policy", "no-referrer"},
        {request->header_name, request->header_value},
    };

    for (size_t index = 0; index < ARRAY_LENGTH(headers); index++) {
        if (headers[index][0] && !MHD_add_response_header(response, headers[index][0], headers[index][1]))
            return false;
    }
    return true;
}

static ssize_t give_part(void *spool, uint64_t position, char *part, size_t room)
{
    size_t length = spool_take_part(spool, part, room);

    (void)position;
    return length ? (ssize_t)length : MHD_CONTENT_READER_END_WITH_ERROR;
}

static struct MHD_Response *create_response(struct spool *spool)
{
    if (spool->length < SPOOL_PART_SIZE)
        return MHD_create_response_from_buffer(spool->length, spool->tail, MHD_RESPMEM_PERSISTENT);
    return MHD_create_response_from_callback(spool->length, SPOOL_PART_SIZE, give_part, spool, NULL);
}

static enum MHD_Result send_answer(struct exchange *exchange)
{
    if (exchange->failed && !write_answer(exchange, write_error))
        return MHD_NO;
    struct MHD_Response *response = create_response(&exchange->answer);
    if (!response)
        return MHD_NO;
    connections_enter(exchange->service->connections, exchange->client, CLIENT_SENDING);
    bool queued = add_headers(response, &exchange->request) &&
                  MHD_queue_response(exchange->connection, exchange->request.status, response);
    MHD_destroy_response(response);
    return queued ? MHD_YES : MHD_NO;
}

static bool refuse_stopping(struct exchange *exchange)
{
    return request_fail(&exchange->request, MHD_HTTP_SERVICE_UNAVAILABLE, "the daemon is stopping");
}

void exchange_work(struct list *job, bool cancelled)
{
    struct exchange *exchange = CONTAINER_OF(job, struct exchange, job);

    exchange->failed = !(cancelled ? refuse_stopping(exchange) : write_answer(exchange, exchange->route->handler));
    bool large = exchange->answer.length + exchange->body.length >= TRIM_SIZE;
    MHD_resume_connection(exchange->connection); /* from here on the exchange may be gone */
    if (large)
        malloc_trim(0);
}

static void suspend(struct list *job)
{
    MHD_suspend_connection(CONTAINER_OF(job, struct exchange, job)->connection);
}

static enum MHD_Result dispatch(struct exchange *exchange)
{
    connections_enter(exchange->service->connections, exchange->client, CLIENT_WORKING);
    if (exchange->route->flags & ROUTE_QUICK)
        exchange->failed = !write_answer(exchange, exchange->route->handler);
    else if (workers_submit(exchange->service->workers, &exchange->job, suspend))
        return MHD_YES;
    else
        exchange->failed = !refuse_stopping(exchange);
    return send_answer(exchange);
}

enum MHD_Result exchange_continue(void *context, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *bytes, size_t *length,
                                  void **state)
{
    struct exchange *exchange = *state;

    (void)context;
    (void)connection;
    (void)version;
    if (!exchange)
        return MHD_NO;
    if (exchange->stage == STAGE_HEAD) {
        exchange->stage = STAGE_BODY;
        exchange->failed = !take_head(exchange, method, path);
        /* Answering before the body is read saves reading it, but closes the connection. */
        bool has_body = declared_length(exchange) || find_header(exchange, MHD_HTTP_HEADER_TRANSFER_ENCODING);
        return exchange->failed && has_body ? send_answer(exchange) : MHD_YES;
    }
    if (*length) {
        /* libmicrohttpd takes no answer in the middle of a body, so the rest of a refused one is dropped. */
        exchange->failed = exchange->failed || !take_body(exchange, (struct slice){bytes, *length});
        *length = 0;
        return MHD_YES;
    }
    if (exchange->stage == STAGE_ANSWER || exchange->failed)
        return send_answer(exchange);
    exchange->stage = STAGE_ANSWER;
    return dispatch(exchange);
}
