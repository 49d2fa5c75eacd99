/* Makes, emits and frees exchanges, and chooses between the two ways to pair. */
#include "base/macros.h"
#include "proto/common/pairing_internal.h"
#include "redact/redact.h"

bool pairing_start(struct pairing *pairing, const struct pairing_rules *rules, bool in_doubt)
{
    if (pairing->rules)
        return false;
    pairing->rules = rules;
    if (in_doubt)
        in_order_doubt(pairing);
    return true;
}

struct exchange *pairing_create(struct pairing *pairing, struct parse_context *context, const struct request *request)
{
    const struct pairing_rules *rules = pairing->rules;
    struct slice method = slice_head(request->method, EXCHANGE_MAX_METHOD);

    if (pairing->waiting.count >= rules->max_waiting) {
        counters_hit_limit(context->counters, rules->full, 1);
        return NULL;
    }
    char *block = pool_take(context->pool, rules->exchange_size + method.length + request->name.length);
    if (!block)
        return NULL;
    struct exchange *exchange = memset(block, 0, rules->exchange_size);

    exchange->start_ns = request->start_ns;
    exchange->last_ns = context->time_ns;
    exchange->id = request->id;
    exchange->patience_ms = request->patience_ms;
    exchange->text_offset = (uint8_t)rules->exchange_size;
    exchange->method_length = (uint8_t)method.length;
    exchange->name_length = (uint32_t)request->name.length;
    exchange->silent = request->silent;
    exchange->quiet = request->quiet;
    exchange->batched = request->batched;
    if (method.length)
        memcpy(block + rules->exchange_size, method.data, method.length);
    if (request->name.length)
        memcpy(block + rules->exchange_size + method.length, request->name.data, request->name.length);
    queue_push(&pairing->waiting, exchange);
    return exchange;
}

struct exchange *pairing_add(struct pairing *pairing, struct parse_context *context, const struct request *request)
{
    pairing->sending = (pairing->rules->by_id ? by_id_add : in_order_add)(pairing, context, request);
    return pairing->sending;
}

void pairing_add_one_way(const struct pairing *pairing, struct parse_context *context, const struct request *request)
{
    context->emit(context, &(struct call){.protocol = pairing->rules->protocol->name,
                                          .start_ns = request->start_ns,
                                          .end_ns = context->time_ns,
                                          .one_way = true,
                                          .is_message = pairing->rules->protocol->family == FAMILY_MESSAGING,
                                          .method = request->method,
                                          .endpoint = request->name});
}

/* Completes and emits a failure of which only the server's words are kept. */
static void emit_error(const struct pairing *pairing, struct parse_context *context, struct call call,
                       struct slice text)
{
    struct message request = {.headers = SLICE(""), .body = SLICE("")};
    struct message response = {
        .headers = SLICE(""), .body = slice_head(text, context->messages.response_body), .body_size = text.length};

    response.truncated = response.body.length < text.length;
    call.protocol = pairing->rules->protocol->name;
    call.method = call.endpoint;
    call.end_ns = context->time_ns;
    call.start_ns = MIN(call.start_ns, call.end_ns);
    call.answered = true;
    call.request = context->messages.keep ? &request : NULL;
    call.response = context->messages.keep ? &response : NULL;
    context->emit(context, &call);
}

void pairing_refuse_login(const struct pairing *pairing, struct parse_context *context, struct exchange *login,
                          struct slice status, struct slice message)
{
    /* A server quotes the user and the database, and a client may have put its token or whole DSN there. */
    struct redactor *redactor = redactor_create((const char *[]){NULL}, context->pool, context->counters);
    message = redactor ? redactor_apply(redactor, REDACT_BODY, message) : REDACTED;
    struct call call = {.start_ns = login ? login->start_ns : context->time_ns,
                        .refused_login = true,
                        .status = status,
                        .endpoint = LOGIN_NAME,
                        .login_error = message};

    if (login)
        login->silent = true;
    emit_error(pairing, context, call, message);
    redactor_destroy(redactor);
}

void pairing_fail_idle(const struct pairing *pairing, struct parse_context *context, struct slice status,
                       struct slice text)
{
    struct call call = {.start_ns = context->time_ns, .error = true, .status = status, .endpoint = SLICE("IDLE")};

    emit_error(pairing, context, call, text);
}

void pairing_emit(const struct pairing *pairing, struct parse_context *context, struct exchange *exchange)
{
    if (exchange->silent)
        return;
    struct call_storage storage;
    struct call call = {
        .protocol = pairing->rules->protocol->name,
        .end_ns = exchange->answered || exchange->quiet || exchange->abandoned ? exchange->last_ns : context->time_ns,
        .answered = exchange->answered,
        .one_way = exchange->quiet && !exchange->answered,
        .error = exchange->error || exchange->aborted,
        .aborted = exchange->aborted,
        .abandoned = exchange->abandoned && exchange->answered,
        .after_hang_up = exchange->after_hang_up && !exchange->quiet,
        .only_if_abandoned = exchange->only_if_abandoned,
        .status = exchange_status(exchange),
        .method = exchange_method(exchange),
        .endpoint = exchange_name(exchange),
    };

    call.start_ns = MIN(exchange->start_ns, call.end_ns);
    if (context->messages.keep) {
        storage.request = kept_message_view(exchange_message(exchange, FROM_CLIENT));
        storage.response = kept_message_view(exchange_message(exchange, FROM_SERVER));
        call.request = &storage.request;
        call.response = call.answered ? &storage.response : NULL;
    }
    if (pairing->rules->describe)
        pairing->rules->describe(exchange, context, &call, &storage);
    for (uint64_t count = 0; count <= exchange->repeats; count++)
        context->emit(context, &call);
    exchange->overdue = !call.answered;
    exchange->silent = true;
    exchange_release_messages(exchange, context->pool);
}

void pairing_destroy(struct pairing *pairing, struct parse_context *context, struct exchange *exchange)
{
    if (pairing->sending == exchange)
        pairing->sending = NULL;
    if (pairing->rules->release)
        pairing->rules->release(pairing, context, exchange);
    exchange_release_messages(exchange, context->pool);
    pool_give(context->pool, exchange, exchange_size(exchange));
}

void pairing_drop(struct pairing *pairing, struct parse_context *context, struct exchange *exchange)
{
    if (!exchange->silent)
        counters_hit_limit(context->counters, pairing->rules->unpaired, (uint64_t)exchange->repeats + 1);
    pairing_destroy(pairing, context, exchange);
}

static bool is_waiting(const struct exchange *exchange, const struct parse_context *context)
{
    bool wanted = exchange->overdue ? !context->client_hung_up : !exchange->silent;

    return wanted && !exchange->answered && !exchange->quiet && !exchange->unsure && !exchange->abandoned &&
           exchange_has_waited(exchange, context, WAITING_NS);
}

static void count_waiting(const struct pairing *pairing, struct parse_context *context, bool response_begun)
{
    const struct exchange *exchange = pairing->waiting.first;

    context->has_requests = exchange != NULL;
    /* Their responses may be among those that were missed. */
    if (pairing->responses_missed && pairing_pipelines(pairing))
        return;
    for (exchange = exchange && response_begun ? exchange->next : exchange; exchange; exchange = exchange->next)
        context->waiting += is_waiting(exchange, context) ? exchange->repeats + 1 : 0;
}

void pairing_expire(struct pairing *pairing, struct parse_context *context, bool response_begun)
{
    if (!pairing->rules)
        return;
    if (pairing->rules->by_id)
        by_id_expire(pairing, context);
    else
        in_order_expire(pairing, context, response_begun);
    count_waiting(pairing, context, response_begun);
}

void pairing_close(struct pairing *pairing, struct parse_context *context, enum close_reason reason)
{
    if (pairing->rules)
        (pairing->rules->by_id ? by_id_close : in_order_close)(pairing, context, reason);
}
