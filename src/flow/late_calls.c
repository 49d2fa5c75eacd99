/* A caller that gave up and one that has only finished sending both send a FIN. They differ in what they do with the
 * response: a closed socket answers it with a reset. So a call that was answered after the FIN is held until then. */
#include "base/macros.h"
#include "flow/connection.h"

#define MAX_LATE_BYTES MIB

struct late_call {
    struct late_call *next;
    size_t size;
    size_t all_sizes;  /* with those of the earlier ones */
    uint64_t since_ns; /* of the earliest */
    unsigned caller;   /* a side */
    bool tls;
    struct call call;
    struct message request;
    struct message response;
    char bytes[];
};

/* A copy that borrows nothing. NULL if the pool refuses. */
static struct late_call *copy_call(struct pool *pool, const struct call *call)
{
    struct late_call late = {.size = sizeof late, .call = *call};
    struct slice *slices[] = {&late.call.status,    &late.call.grpc_status, &late.call.method,
                              &late.call.uri,       &late.call.version,     &late.call.endpoint,
                              &late.call.statement, &late.call.login_error, &late.request.headers,
                              &late.request.body,   &late.response.headers, &late.response.body,
                              &late.request.notes,  &late.response.notes};

    late.request = call->request ? *call->request : late.request;
    late.response = call->response ? *call->response : late.response;
    for (size_t index = 0; index < ARRAY_LENGTH(slices); index++)
        late.size += slices[index]->length;
    struct late_call *copy = pool_take(pool, late.size);
    if (!copy)
        return NULL;

    char *end = copy->bytes;
    for (size_t index = 0; index < ARRAY_LENGTH(slices); index++) {
        if (slices[index]->length)
            slices[index]->data = memcpy(end, slices[index]->data, slices[index]->length);
        end += slices[index]->length;
    }
    late.call.request = call->request ? &copy->request : NULL;
    late.call.response = call->response ? &copy->response : NULL;
    *copy = late;
    return copy;
}

static void count(struct connection *connection, struct call call, unsigned caller, bool tls)
{
    call.abandoned |= call.after_hang_up && connection->reset_by == caller &&
                      !connection_is_half_closed(connection, caller) && !call.refused_login;
    if (call.abandoned)
        call.error = call.aborted = false;
    if (call.abandoned || !call.only_if_abandoned)
        connection_count_call(connection, &call, tls);
}

void late_calls_take(struct connection *connection, const struct call *call)
{
    unsigned caller = connection->parsing.client_side;
    bool tls = connection->outer != NULL;

    if (connection->discarded)
        return;
    connection = connection_outermost(connection);
    if (!call->after_hang_up && !call->abandoned) {
        connection_count_call(connection, call, tls);
        return;
    }
    if (connection->late_calls && connection->late_calls->all_sizes > MAX_LATE_BYTES) {
        if (late_calls_are_undecided(connection))
            counters_hit_limit(connection->flow->options.counters, LIMIT_LATE_CALLS, 1);
        late_calls_release(connection, UINT64_MAX);
    }
    struct late_call *earlier = connection->late_calls;
    struct late_call *late =
        call->abandoned || connection->over ? NULL : copy_call(connection->flow->parser_pool, call);
    if (!late) {
        count(connection, *call, caller, tls);
        return;
    }
    late->next = earlier;
    late->all_sizes = late->size + (earlier ? earlier->all_sizes : 0);
    late->since_ns = earlier ? earlier->since_ns : call->end_ns;
    late->caller = caller;
    late->tls = tls;
    connection->late_calls = late;
    connection_touch(connection, 0);
}

void late_calls_release(struct connection *connection, uint64_t before_ns)
{
    struct late_call *oldest = NULL;

    if (!connection->late_calls || connection->late_calls->since_ns >= before_ns)
        return;
    for (struct late_call *late; (late = connection->late_calls); oldest = late) {
        connection->late_calls = late->next;
        late->next = oldest;
    }
    for (struct late_call *late; (late = oldest);) {
        oldest = late->next;
        count(connection, late->call, late->caller, late->tls);
        pool_give(connection->flow->parser_pool, late, late->size);
    }
}

bool late_calls_are_undecided(const struct connection *connection)
{
    if (!connection->late_calls)
        return false;
    const struct stream *responses = &connection->streams[!connection->late_calls->caller];
    return responses->acknowledged < responses->end;
}
