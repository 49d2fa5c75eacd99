#include "proto/dns/pairing.h"

#include "base/macros.h"
#include "proto/dns/hosts.h"
#include "proto/dns/text.h"
#include "talkmap/time.h"

#define PROTOCOL_NAME "dns"
#define SOA_NUMBERS 20

/* A call's tag: the id, a hash of the question, and two flags. */
#define TAG_ID 0x0000ffffU
#define TAG_QUESTION 0x3fff0000U
#define TAG_MULTICAST 0x40000000U /* silence is normal, and any answer belongs to another conversation */
#define TAG_MAYBE_ANSWERED 0x80000000U

static uint32_t tag_of(const struct dns_message *message)
{
    uint32_t hash = 2166136261U ^ message->type ^ (uint32_t)(message->class & DNS_CLASS_MASK) << 16;

    for (size_t index = 0; index < message->name.length; index++)
        hash = (hash ^ (uint8_t)message->name.labels[index]) * 16777619U;
    return (hash * 2654435761U >> 2 & TAG_QUESTION) | message->id;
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

/* `endpoint`, unless it is empty, guards against two questions with one hash. */
static struct pending_call *find(const struct dns_pairing *pairing, uint32_t tag, uint32_t mask, struct slice endpoint)
{
    for (struct pending_call *call = pairing->queries.first; call; call = call->next) {
        if (!((call->tag ^ tag) & mask) &&
            (!endpoint.length ||
             slice_equals(endpoint, (struct slice){call->text + call->method_length, call->endpoint_length})))
            return call;
    }
    return NULL;
}

void dns_pairing_ask(struct dns_pairing *pairing, struct parse_context *context, const struct dns_message *query,
                     uint64_t start_ns)
{
    char word[DNS_WORD_SIZE];
    char text[ENDPOINT_MAX_LENGTH];
    struct slice endpoint = dns_endpoint(query, text);
    uint32_t tag = tag_of(query);

    if (context->transport == TRANSPORT_UDP && find(pairing, tag, TAG_ID | TAG_QUESTION, endpoint))
        return; /* a retry: its caller has been waiting since the first */
    struct pending_call *call = pending_add(&pairing->queries, context, start_ns, dns_method(query, word), endpoint);
    if (!call)
        return;
    call->tag = tag | (looks_multicast(query, context->transport) ? TAG_MULTICAST : 0);
    if (call->keeps)
        dns_write_query(&call->request, context->pool, query);
    kept_message_end(&call->request);
}

/* Returns whether more responses follow. In an incremental transfer the last change names the serial once more. */
static bool follow_transfer(struct dns_transfer *transfer, const struct dns_message *response)
{
    struct dns_record record;
    size_t at = response->records_at;

    for (size_t left = response->answers; left && dns_read_record(response, &at, &record); left--) {
        bool mark = record.type == DNS_SOA && record.data.length > SOA_NUMBERS;
        uint32_t serial = mark ? dns_long_number(record.data.data + record.data.length - SOA_NUMBERS) : 0;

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

static bool goes_on(struct dns_pairing *pairing, const struct parse_context *context, const struct pending_call *call,
                    const struct dns_message *response)
{
    bool transfer = context->transport != TRANSPORT_UDP && (response->type == DNS_AXFR || response->type == DNS_IXFR);

    if (!call->end_ns && (!transfer || pairing->transfer.marks_due))
        return false;
    if (!call->end_ns)
        pairing->transfer = (struct dns_transfer){.tag = call->tag};
    return follow_transfer(&pairing->transfer, response);
}

static void finish(struct dns_pairing *pairing, struct parse_context *context, struct pending_call *call)
{
    if (call->tag == pairing->transfer.tag)
        pairing->transfer.marks_due = 0;
    pending_finish(&pairing->queries, context, PROTOCOL_NAME, call);
}

void dns_pairing_answer(struct dns_pairing *pairing, struct parse_context *context, const struct dns_message *response,
                        uint64_t end_ns)
{
    char word[DNS_WORD_SIZE];
    char text[ENDPOINT_MAX_LENGTH];
    /* A refusal, or a later part of a transfer, may leave the question out. */
    struct pending_call *call =
        response->questions ? find(pairing, tag_of(response), TAG_ID | TAG_QUESTION, dns_endpoint(response, text))
                            : find(pairing, response->id, TAG_ID, (struct slice){0});
    if (!call)
        return;
    unsigned code = dns_response_code(response);
    struct slice status = dns_code_name(code, word);
    bool more = code == DNS_NOERROR && goes_on(pairing, context, call, response);

    if (call->keeps) {
        if (!call->end_ns)
            kept_message_append(&call->response, context->pool, status);
        if (response->flags & DNS_TRUNCATED)
            kept_message_append(&call->response, context->pool, SLICE(" (truncated)"));
        dns_write_records(&call->response, context->pool, response);
    }
    pending_respond(call, context, status, code != DNS_NOERROR && code != DNS_NXDOMAIN);
    call->end_ns = MAX(end_ns, 1);
    if (code == DNS_NOERROR && response->opcode == DNS_QUERY && response->answers && response->type != DNS_AXFR &&
        response->type != DNS_IXFR)
        dns_name_hosts(context, response);
    if (more)
        return;
    kept_message_end(&call->response);
    finish(pairing, context, call);
}

void dns_pairing_lose_responses(struct dns_pairing *pairing)
{
    for (struct pending_call *call = pairing->queries.first; call; call = call->next)
        call->tag |= call->end_ns ? 0 : TAG_MAYBE_ANSWERED;
}

static void give_up(struct dns_pairing *pairing, struct parse_context *context, struct pending_call *call)
{
    if (!call->end_ns) {
        call->silent |= (call->tag & (TAG_MULTICAST | TAG_MAYBE_ANSWERED)) != 0;
        counters_hit_limit(context->counters, LIMIT_UNPAIRED_CALLS, (call->tag & TAG_MAYBE_ANSWERED) != 0);
    }
    finish(pairing, context, call);
}

void dns_pairing_expire(struct dns_pairing *pairing, struct parse_context *context)
{
    for (struct pending_call *call = pairing->queries.first, *next; call; call = next) {
        next = call->next;
        if (time_between(MAX(call->start_ns, call->end_ns), context->time_ns) >= context->request_timeout_ns)
            give_up(pairing, context, call);
    }
}

void dns_pairing_close(struct dns_pairing *pairing, struct parse_context *context, enum close_reason reason)
{
    while (pairing->queries.first) {
        struct pending_call *call = pairing->queries.first;

        call->silent = reason == CLOSE_RUN_OVER && !call->end_ns;
        give_up(pairing, context, call);
    }
}
