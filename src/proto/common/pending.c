#include "proto/common/pending.h"

#include "base/macros.h"
#include "talkmap/time.h"

static uint8_t copy_text(char *place, struct slice text, size_t cap)
{
    text = slice_head(text, cap);
    if (text.length)
        memcpy(place, text.data, text.length);
    return (uint8_t)text.length;
}

struct pending_call *pending_add(struct pending_queue *queue, struct parse_context *context, uint64_t start_ns,
                                 struct slice method, struct slice endpoint)
{
    if (queue->count == PENDING_MAX_CALLS) {
        counters_hit_limit(context->counters, LIMIT_PENDING_CALLS, 1);
        return NULL;
    }
    size_t text_size = MIN(method.length, PENDING_MAX_METHOD) + MIN(endpoint.length, ENDPOINT_MAX_LENGTH);
    struct pending_call *call = pool_take(context->pool, sizeof *call + text_size);

    if (!call)
        return NULL;
    *call = (struct pending_call){.start_ns = start_ns, .silent = !endpoint.length};
    call->method_length = copy_text(call->text, method, PENDING_MAX_METHOD);
    call->endpoint_length = copy_text(call->text + call->method_length, endpoint, ENDPOINT_MAX_LENGTH);
    call->keeps = context->messages.keep && !call->silent;
    if (call->keeps) {
        kept_message_begin(&call->request, context->pool, (struct slice){0}, context->messages.request_body, 0);
        kept_message_begin(&call->response, context->pool, (struct slice){0}, context->messages.response_body, 0);
    }
    *(queue->first ? &queue->last->next : &queue->first) = call;
    queue->last = call;
    queue->count++;
    return call;
}

void pending_respond(struct pending_call *call, const struct parse_context *context, struct slice status, bool error)
{
    call->end_ns = MAX(context->time_ns, 1);
    call->error = error;
    call->status_length = copy_text(call->status, status, PENDING_MAX_STATUS);
}

static void emit(const struct pending_call *pending, struct parse_context *context, const char *protocol)
{
    struct message request;
    struct message response;
    struct call call = {
        .protocol = protocol,
        .end_ns = pending->end_ns ? pending->end_ns : context->time_ns,
        .answered = pending->end_ns != 0,
        .error = pending->error,
        .status = {pending->status, pending->status_length},
        .method = {pending->text, pending->method_length},
        .endpoint = {pending->text + pending->method_length, pending->endpoint_length},
    };

    call.start_ns = MIN(pending->start_ns, call.end_ns);
    if (pending->keeps && context->messages.keep) {
        request = kept_message_view(&pending->request);
        response = kept_message_view(&pending->response);
        call.request = &request;
        call.response = call.answered ? &response : NULL;
    }
    context->emit(context, &call);
}

static void release_messages(struct pending_call *call, struct pool *pool)
{
    if (!call->keeps)
        return;
    kept_message_release(&call->request, pool);
    kept_message_release(&call->response, pool);
    call->request = call->response = (struct kept_message){0};
    call->keeps = false;
}

void pending_drop(struct pending_queue *queue, struct parse_context *context, struct pending_call *call)
{
    struct pending_call *before = NULL;

    for (struct pending_call *other = queue->first; other != call; other = other->next)
        before = other;
    *(before ? &before->next : &queue->first) = call->next;
    if (queue->last == call)
        queue->last = before;
    queue->count--;
    release_messages(call, context->pool);
    pool_give(context->pool, call, sizeof *call + call->method_length + call->endpoint_length);
}

void pending_finish(struct pending_queue *queue, struct parse_context *context, const char *protocol,
                    struct pending_call *call)
{
    if (!call->silent)
        emit(call, context, protocol);
    pending_drop(queue, context, call);
}

uint32_t pending_abandon(struct pending_queue *queue, struct parse_context *context, const char *protocol)
{
    uint32_t unpaired = 0;

    for (const struct pending_call *call = queue->first; call; call = call->next)
        unpaired += !call->silent && !call->end_ns;
    counters_hit_limit(context->counters, LIMIT_UNPAIRED_CALLS, unpaired);
    pending_close(queue, context, protocol, CLOSE_RUN_OVER);
    return unpaired;
}

void pending_expire(struct pending_queue *queue, struct parse_context *context, const char *protocol)
{
    for (struct pending_call *call = queue->first;
         call && time_between(call->start_ns, context->time_ns) >= context->request_timeout_ns; call = call->next) {
        if (call->silent || call->end_ns)
            continue;
        emit(call, context, protocol);
        release_messages(call, context->pool);
        call->silent = true;
    }
}

void pending_close(struct pending_queue *queue, struct parse_context *context, const char *protocol,
                   enum close_reason reason)
{
    while (queue->first) {
        queue->first->silent |= reason == CLOSE_RUN_OVER && !queue->first->end_ns;
        pending_finish(queue, context, protocol, queue->first);
    }
}
