#include "proto/dns/queries.h"

#include "base/hash.h"
#include "base/macros.h"
#include "proto/dns/dns.h"
#include "proto/dns/hosts.h"
#include "proto/dns/text.h"

#define SOA_NUMBERS 20

static void release(struct pairing *pairing, struct parse_context *context, struct exchange *exchange)
{
    struct dns_transfer *transfer = &CONTAINER_OF(pairing, struct dns_queries, pairing)->transfer;

    (void)context;
    if (transfer->call == exchange)
        transfer->call = NULL;
}

const struct pairing_rules DNS_RULES = {
    .protocol = &DNS_PROTOCOL,
    .exchange_size = sizeof(struct exchange),
    .max_waiting = PAIRING_MAX_CALLS,
    .full = LIMIT_PENDING_CALLS,
    .unpaired = LIMIT_UNPAIRED_CALLS,
    .by_id = true,
    .release = release,
};

struct question {
    uint32_t hash; /* an exchange's tag */
    struct slice endpoint;
};

static struct question question_of(const struct dns_message *message, char text[ENDPOINT_MAX_LENGTH])
{
    uint64_t kind = message->type | (uint64_t)(message->class & DNS_CLASS_MASK) << 16;

    return (struct question){(uint32_t)hash_bytes(kind, message->name.labels, message->name.length),
                             dns_endpoint(message, text)};
}

static bool asks(const struct exchange *exchange, const void *clue)
{
    const struct question *question = clue;

    return exchange->tag == question->hash && slice_equals(exchange_name(exchange), question->endpoint);
}

/* A parser sees no addresses, but multicast DNS and LLMNR ask without recursion, for `.local` or a lone label. */
static bool looks_multicast(const struct dns_message *query, enum transport transport)
{
    struct slice last = {0};
    size_t labels = 0;

    if (transport != TRANSPORT_UDP || query->flags & DNS_RECURSION_DESIRED || query->opcode != DNS_QUERY)
        return false;
    for (size_t at = 0; at < query->name.length; labels++)
        last = dns_next_label(&query->name, &at);
    return !query->id || query->class & ~DNS_CLASS_MASK || labels == 1 || slice_equals(last, SLICE("local"));
}

void dns_take_query(struct dns_queries *queries, struct parse_context *context, const struct dns_message *query,
                    uint64_t start_ns)
{
    char word[DNS_WORD_SIZE];
    char text[ENDPOINT_MAX_LENGTH];
    struct question question = question_of(query, text);
    /* Silence is normal in multicast, where any answer belongs to another conversation. */
    struct request request = {.start_ns = start_ns,
                              .method = dns_method(query, word),
                              .name = question.endpoint,
                              .id = query->id,
                              .quiet = looks_multicast(query, context->transport)};

    if (context->transport == TRANSPORT_UDP && pairing_find(&queries->pairing, query->id, asks, &question))
        return; /* a retry: its caller has been waiting since the first */
    struct exchange *call = pairing_add(&queries->pairing, context, &request);
    if (!call)
        return;
    call->tag = question.hash;
    exchange_begin_message(call, context, FROM_CLIENT, (struct slice){0}, 0);
    exchange_begin_message(call, context, FROM_SERVER, (struct slice){0}, 0);
    if (call->kept)
        dns_write_query(&call->kept[FROM_CLIENT], context->pool, query);
    kept_message_end(exchange_message(call, FROM_CLIENT));
}

/* Returns whether more responses follow. In an incremental transfer the last change names the serial once more. */
static bool follow_transfer(struct dns_transfer *transfer, const struct dns_message *response)
{
    struct dns_record record;
    size_t at = response->records_at;

    for (size_t left = response->answers; left && dns_read_record(response, &at, &record); left--) {
        bool mark = record.type == DNS_SOA && record.data.length > SOA_NUMBERS;
        uint32_t serial = mark ? read_big_32(record.data.data + record.data.length - SOA_NUMBERS) : 0;

        if (!transfer->records) {
            transfer->serial = serial;
            transfer->marks_due = mark;
        } else if (mark && serial == transfer->serial) {
            transfer->marks_due--;
        } else if (mark && transfer->records == 1) {
            transfer->marks_due++;
        }
        transfer->records = MIN(transfer->records + 1, 2);
        if (!transfer->marks_due)
            break;
    }
    if (response->type == DNS_IXFR && transfer->records == 1) /* the asker is up to date */
        transfer->marks_due = 0;
    return transfer->marks_due;
}

static bool goes_on(struct dns_transfer *transfer, const struct parse_context *context, const struct exchange *call,
                    const struct dns_message *response)
{
    if (!call->answered) {
        if (context->transport == TRANSPORT_UDP || (response->type != DNS_AXFR && response->type != DNS_IXFR) ||
            transfer->call)
            return false;
        *transfer = (struct dns_transfer){.call = call};
    }
    return follow_transfer(transfer, response);
}

void dns_take_response(struct dns_queries *queries, struct parse_context *context, const struct dns_message *response,
                       uint64_t end_ns)
{
    char word[DNS_WORD_SIZE];
    char text[ENDPOINT_MAX_LENGTH];
    struct question question = question_of(response, text);
    /* A refusal, or a later part of a transfer, may leave the question out. */
    struct exchange *call = pairing_find(&queries->pairing, response->id, response->questions ? asks : NULL, &question);

    if (!call)
        return;
    unsigned code = dns_response_code(response);
    struct slice status = dns_code_name(code, word);
    bool more = code == DNS_NOERROR && goes_on(&queries->transfer, context, call, response);
    struct kept_message *kept = exchange_message(call, FROM_SERVER);

    if (kept) {
        if (!call->answered)
            kept_message_append(kept, context->pool, status);
        if (response->flags & DNS_TRUNCATED)
            kept_message_append(kept, context->pool, SLICE(" (truncated)"));
        dns_write_records(kept, context->pool, response);
    }
    exchange_answer(call, context);
    if (queries->closing)
        exchange_cut(call, context);
    call->last_ns = end_ns;
    exchange_set_status(call, status, code != DNS_NOERROR && code != DNS_NXDOMAIN);
    if (code == DNS_NOERROR && response->opcode == DNS_QUERY && response->answers && response->type != DNS_AXFR &&
        response->type != DNS_IXFR)
        dns_name_hosts(context, response);
    if (more)
        return;
    kept_message_end(kept);
    pairing_finish(&queries->pairing, context, call, CLOSE_ENDED);
}
