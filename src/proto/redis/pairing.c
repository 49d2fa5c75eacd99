#include "proto/redis/pairing.h"

#include "base/macros.h"
#include "talkmap/time.h"

#define PROTOCOL_NAME "redis"

/* How much ends a doubt. */
#define CONFIRMING_CALLS 32
#define CONFIRMING_PIPELINED_CALLS 256
#define CONFIRMING_NS SECOND_NS

static struct redis_run *run_at(const struct redis_pairing *pairing, size_t index)
{
    return (struct redis_run *)(void *)pairing->runs.data + index;
}

static size_t runs_end(const struct redis_pairing *pairing)
{
    return pairing->runs.length / sizeof(struct redis_run);
}

static void clear_run(struct redis_run *run, struct pool *pool)
{
    if (run->detail) {
        kept_message_release(&run->detail->request, pool);
        pool_give(pool, run->detail, sizeof *run->detail);
    }
    run->detail = NULL;
    run->command = NULL;
}

static bool append_run(struct redis_pairing *pairing, struct pool *pool, struct redis_run run)
{
    size_t live = runs_end(pairing) - pairing->first;

    if (live >= REDIS_MAX_RUNS)
        return false;
    if (pairing->first > live) {
        memmove(pairing->runs.data, run_at(pairing, pairing->first), live * sizeof run);
        pairing->runs.length = live * sizeof run;
        pairing->first = 0;
    }
    return buffer_append(&pairing->runs, pool, (struct slice){(const char *)&run, sizeof run});
}

static bool record(struct redis_pairing *pairing, struct pool *pool, struct redis_run run, struct redis_detail *detail)
{
    if (pairing->unrecorded && !append_run(pairing, pool, (struct redis_run){.count = pairing->unrecorded}))
        return false;
    pairing->unrecorded = 0;

    if (!detail && runs_end(pairing) > pairing->first) {
        struct redis_run *last = run_at(pairing, runs_end(pairing) - 1);

        if (!last->detail && last->command == run.command && last->start_ns == run.start_ns) {
            last->count++;
            return true;
        }
    }
    if (detail) {
        run.detail = pool_take(pool, sizeof *detail);
        if (!run.detail)
            return false;
        *run.detail = *detail;
        detail->request = (struct kept_message){0};
    }
    if (append_run(pairing, pool, run))
        return true;
    clear_run(&run, pool);
    return false;
}

static void confirm(struct redis_pairing *pairing, struct parse_context *context)
{
    pending_close(&pairing->held, context, PROTOCOL_NAME, CLOSE_RUN_OVER);
    pairing->in_doubt = false;
}

void redis_pairing_add(struct redis_pairing *pairing, struct parse_context *context, uint64_t start_ns,
                       const struct redis_command *command, struct redis_detail *detail)
{
    /* A client that has always waited for its reply has had this one too, within the gap. */
    if (pairing->replies_missed && pairing->waiting && !pairing->pipelines) {
        redis_pairing_lose(pairing, context);
        pairing->replies_missed = false;
    }
    /* A client that speaks again just when every known command has its reply was not waiting for more. */
    if (!pairing->waiting &&
        pairing->held.count >= (pairing->pipelines ? CONFIRMING_PIPELINED_CALLS : CONFIRMING_CALLS))
        confirm(pairing, context);
    pairing->pipelines |= pairing->waiting++ > 0;
    if (record(pairing, context->pool, (struct redis_run){start_ns, command, NULL, 1}, detail))
        return;
    pairing->unrecorded++;
    counters_hit_limit(context->counters, LIMIT_PENDING_CALLS, 1);
}

static struct call describe(const struct redis_run *run, bool name_refused)
{
    struct slice method = slice_of(run->command->name);
    struct slice endpoint = method;

    if (run->detail && run->detail->endpoint_length && !name_refused)
        endpoint = (struct slice){run->detail->endpoint, run->detail->endpoint_length};
    if (!endpoint.length)
        endpoint = UNKNOWN_NAME;
    return (struct call){.protocol = PROTOCOL_NAME,
                         .start_ns = run->start_ns,
                         .method = method.length ? method : endpoint,
                         .endpoint = endpoint};
}

/* `answer` is NULL if there was none. */
static void emit(struct parse_context *context, const struct redis_run *run, const struct redis_answer *answer)
{
    struct call call = describe(run, answer && answer->name_refused);
    struct message request;
    struct message response;

    call.end_ns = answer ? answer->end_ns : context->time_ns;
    call.start_ns = MIN(call.start_ns, call.end_ns);
    if (answer) {
        call.answered = true;
        call.status = answer->status;
        call.error = answer->error;
    }
    if (context->messages.keep) {
        request = run->detail && run->detail->keeps
                      ? kept_message_view(&run->detail->request)
                      : (struct message){.body = call.endpoint, .body_size = call.endpoint.length, .truncated = true};
        response = answer && answer->text ? kept_message_view(answer->text) : (struct message){.truncated = true};
        call.request = &request;
        call.response = answer ? &response : NULL;
    }
    context->emit(context, &call);
}

static void move_message(struct kept_message *to, struct kept_message *from, struct pool *pool)
{
    kept_message_release(to, pool);
    *to = *from;
    *from = (struct kept_message){0};
}

static void hold(struct redis_pairing *pairing, struct parse_context *context, const struct redis_run *run,
                 const struct redis_answer *answer)
{
    struct call call = describe(run, answer->name_refused);

    if (pairing->held.count == PENDING_MAX_CALLS) {
        pending_drop(&pairing->held, context, pairing->held.first);
        counters_hit_limit(context->counters, LIMIT_UNPAIRED_CALLS, 1);
    }
    struct pending_call *held = pending_add(&pairing->held, context, call.start_ns, call.method, call.endpoint);
    if (!held)
        return;
    pending_respond(held, context, answer->status, answer->error);
    if (held->keeps && run->detail)
        move_message(&held->request, &run->detail->request, context->pool);
    if (held->keeps && answer->text)
        move_message(&held->response, answer->text, context->pool);
}

void redis_pairing_answer(struct redis_pairing *pairing, struct parse_context *context,
                          const struct redis_answer *answer)
{
    pairing->replies_missed = false;
    if (pairing->waiting-- == pairing->unrecorded) {
        pairing->unrecorded--;
        return;
    }
    struct redis_run *run = run_at(pairing, pairing->first);

    if (run->command && pairing->in_doubt)
        hold(pairing, context, run, answer);
    else if (run->command)
        emit(context, run, answer);
    if (--run->count)
        return;
    clear_run(run, context->pool);
    if (++pairing->first == runs_end(pairing))
        pairing->first = pairing->runs.length = 0;
}

void redis_pairing_refute(struct redis_pairing *pairing, struct parse_context *context)
{
    counters_hit_limit(context->counters, LIMIT_UNPAIRED_CALLS, pairing->held.count);
    while (pairing->held.first)
        pending_drop(&pairing->held, context, pairing->held.first);
    pairing->in_doubt = true;
}

/* Returns how many commands were waiting to become calls. */
static uint64_t empty_queue(struct redis_pairing *pairing, struct pool *pool)
{
    uint64_t commands = 0;

    for (size_t index = pairing->first; index < runs_end(pairing); index++) {
        struct redis_run *run = run_at(pairing, index);

        commands += run->command ? run->count : 0;
        clear_run(run, pool);
    }
    buffer_release(&pairing->runs, pool);
    pairing->first = pairing->waiting = pairing->unrecorded = 0;
    return commands;
}

void redis_pairing_lose(struct redis_pairing *pairing, struct parse_context *context)
{
    redis_pairing_refute(pairing, context);
    counters_hit_limit(context->counters, LIMIT_UNPAIRED_CALLS, empty_queue(pairing, context->pool));
}

static bool is_believable(const struct redis_pairing *pairing)
{
    return !pairing->pipelines || !pairing->waiting;
}

void redis_pairing_release(struct redis_pairing *pairing, struct parse_context *context)
{
    if (is_believable(pairing))
        pending_close(&pairing->held, context, PROTOCOL_NAME, CLOSE_RUN_OVER);
}

/* Emits the run's commands as unanswered, and leaves their places for late replies. */
static void give_up(struct parse_context *context, struct redis_run *run)
{
    for (uint64_t count = run->command ? run->count : 0; count; count--)
        emit(context, run, NULL);
    clear_run(run, context->pool);
}

void redis_pairing_expire(struct redis_pairing *pairing, struct parse_context *context, bool reply_begun)
{
    const struct pending_call *witness = pairing->pipelines ? pairing->held.last : pairing->held.first;

    if (witness && is_believable(pairing) && time_between(witness->end_ns, context->time_ns) >= CONFIRMING_NS)
        confirm(pairing, context);
    /* A queue that never empties may hold a command whose reply was lost, and only a fresh start is rid of that. */
    if (pairing->held.count == PENDING_MAX_CALLS && !is_believable(pairing))
        redis_pairing_lose(pairing, context);
    for (size_t index = pairing->first + reply_begun; index < runs_end(pairing); index++) {
        struct redis_run *run = run_at(pairing, index);

        if (time_between(run->start_ns, context->time_ns) < context->request_timeout_ns)
            break;
        if (pairing->held.count && !is_believable(pairing)) {
            redis_pairing_lose(pairing, context);
            break;
        }
        give_up(context, run);
    }
    if (!pairing->waiting)
        empty_queue(pairing, context->pool);
}

void redis_pairing_close(struct redis_pairing *pairing, struct parse_context *context, enum close_reason reason)
{
    redis_pairing_release(pairing, context);
    if (pairing->held.count)
        redis_pairing_lose(pairing, context);
    for (size_t index = pairing->first; reason == CLOSE_ENDED && index < runs_end(pairing); index++) {
        struct redis_run *run = run_at(pairing, index);

        if (run->command && !(run->command->traits & REDIS_ENDS_SERVER))
            give_up(context, run);
    }
    empty_queue(pairing, context->pool);
}
