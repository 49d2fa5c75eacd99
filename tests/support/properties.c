/* Generated conversations, as packets through the tracker, the flow and a parser. */
#include "support/properties.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/macros.h"
#include "flow/flow.h"
#include "graph/graph.h"
#include "support/tracking.h"
#include "support/unit.h"
#include "talkmap/time.h"

#define CALLS 12
#define DEFAULT_SEEDS 400
#define MAX_PACKETS 32768
#define HANDSHAKE_PACKETS 3

static const struct generator *subject;

struct sent_packet {
    struct packet packet;
    unsigned side;
    size_t step;
    size_t rank; /* packets are captured by rising rank */
    bool lost;
};

struct trial {
    const struct generator *generator;
    uint64_t number;
    uint64_t seed;
    size_t depth;
    struct script *script;
    struct talk talk;
    char streams[2][32 * KIB];
    uint32_t lengths[2];
    struct sent_packet packets[MAX_PACKETS];
    size_t packet_count;
    bool seen[CALLS];
    size_t seen_count;
};

#define require(trial, condition) check(trial, condition, #condition)

static void check(const struct trial *trial, bool holds, const char *text)
{
    if (!holds)
        fail_msg("%s, seed %lu, depth %zu: not %s", trial->generator->protocol, trial->number, trial->depth, text);
}

static void take_call(void *listener, const struct call_site *site, const struct call *call)
{
    struct trial *trial = listener;
    int index = trial->generator->find(trial->script, call);

    require(trial, call->answered);
    require(trial, index == CALL_UNIDENTIFIED || (index >= 0 && !trial->seen[index]));
    require(trial, !strcmp(call->protocol, trial->generator->protocol));
    if (index >= 0)
        trial->seen[index] = true;
    trial->seen_count++;
}

static struct packet *add_packet(struct trial *trial, unsigned side, size_t step, uint8_t flags)
{
    assert_true(trial->packet_count < MAX_PACKETS);
    struct sent_packet *sent = &trial->packets[trial->packet_count];

    *sent = (struct sent_packet){talk_make(&trial->talk, side, flags, ""), side, step, trial->packet_count++, false};
    return &sent->packet;
}

/* Sends `length` bytes from `back` bytes before the side's next one. */
static void add_data(struct trial *trial, unsigned side, size_t step, uint32_t back, uint32_t length)
{
    struct packet *packet = add_packet(trial, side, step, TCP_ACK);

    packet->sequence -= back;
    packet->length = length;
    packet->payload = (struct slice){trial->streams[side] + trial->lengths[side] - back, length};
    if (!back) {
        trial->talk.next[side] += length;
        trial->lengths[side] += length;
    }
}

static void add_step(struct trial *trial, size_t step, bool repeats)
{
    static const uint32_t LARGEST[] = {4, 30, 200, 100000, 100000};
    struct slice bytes = trial->script->steps[step].bytes;
    unsigned side = trial->script->steps[step].from == FROM_CLIENT ? CLIENT : SERVER;
    uint32_t largest = LARGEST[random_below(&trial->seed, ARRAY_LENGTH(LARGEST))];

    assert_true(trial->lengths[side] + bytes.length <= sizeof trial->streams[side]);
    memcpy(trial->streams[side] + trial->lengths[side], bytes.data, bytes.length);
    for (size_t start = 0, end; start < bytes.length; start = end) {
        end = start + 1 + random_below(&trial->seed, largest);
        while (!repeats && end < bytes.length && trial->generator->deceives(trial->script, step, end))
            end++;
        end = MIN(end, bytes.length);
        add_data(trial, side, step, 0, (uint32_t)(end - start));
        if (!random_below(&trial->seed, 4))
            add_packet(trial, !side, step, TCP_ACK);

        unsigned again = random_below(&trial->seed, 2);
        if (!repeats || !trial->lengths[again] || random_below(&trial->seed, 4))
            continue;
        uint32_t back = 1 + random_below(&trial->seed, MIN(trial->lengths[again], 400));
        add_data(trial, again, step, back, 1 + random_below(&trial->seed, back));
    }
}

static void send_conversation(struct trial *trial, bool repeats)
{
    size_t steps = trial->script->step_count;
    unsigned closer = random_below(&trial->seed, 2);

    for (unsigned side = 0; side < 2; side++) /* half of the streams wrap */
        trial->talk.next[side] = 0U - random_below(&trial->seed, random_below(&trial->seed, 2) ? 900 : UINT32_MAX);
    add_packet(trial, CLIENT, 0, TCP_SYN);
    add_packet(trial, SERVER, 0, TCP_SYN | TCP_ACK);
    add_packet(trial, CLIENT, 0, TCP_ACK);
    for (size_t step = 0; step < steps; step++)
        add_step(trial, step, repeats);
    add_packet(trial, closer, steps, TCP_FIN | TCP_ACK);
    add_packet(trial, !closer, steps, TCP_FIN | TCP_ACK);
    add_packet(trial, closer, steps, TCP_ACK);
}

static int compare_ranks(const void *left, const void *right)
{
    const struct sent_packet *one = left;
    const struct sent_packet *other = right;

    return (one->rank > other->rank) - (one->rank < other->rank);
}

/* Delays each packet from `first` on by up to `window` places. */
static void shuffle(struct trial *trial, size_t first, uint32_t window)
{
    for (size_t index = first; index < trial->packet_count; index++)
        trial->packets[index].rank = (index + random_below(&trial->seed, window)) * MAX_PACKETS + index;
    qsort(trial->packets + first, trial->packet_count - first, sizeof *trial->packets, compare_ranks);
}

static const struct edge_totals *capture(struct trial *trial)
{
    for (size_t index = 0; index < trial->packet_count; index++) {
        if (!trial->packets[index].lost)
            talk_show(&trial->talk, trial->packets[index].side, trial->packets[index].packet);
    }
    const struct snapshot *snapshot = tracking_finish(trial->talk.tracking);
    require(trial, snapshot->edge_count == 1 && snapshot->edges->port == 80);
    require(trial, snapshot->edges->totals.calls == trial->seen_count);
    return &snapshot->edges->totals;
}

static void require_bytes(const struct trial *trial, const struct edge_totals *totals)
{
    require(trial, totals->request_bytes == trial->lengths[CLIENT]);
    require(trial, totals->response_bytes == trial->lengths[SERVER]);
}

/* A client that waits for each answer has all its calls again from the step after this one. */
static void require_resumption(const struct trial *trial, size_t last_damaged)
{
    for (size_t index = 0; index < CALLS && trial->depth == 1; index++)
        require(trial, trial->seen[index] || trial->script->calls[index].request_step <= last_damaged);
}

static void try_disorder(struct trial *trial)
{
    static const uint32_t WINDOWS[] = {1, 3, 10, 100};
    const struct counters *counters = &trial->talk.tracking->counters;

    send_conversation(trial, true);
    for (size_t index = 0, count = trial->packet_count; index < count; index++) {
        if (random_below(&trial->seed, 8))
            continue;
        struct sent_packet *copy = &trial->packets[trial->packet_count++];
        *copy = trial->packets[index];
    }
    qsort(trial->packets, trial->packet_count, sizeof *trial->packets, compare_ranks);
    if (random_below(&trial->seed, 2) && trial->packets[1].side == SERVER) {
        struct sent_packet answer = trial->packets[1];
        trial->packets[1] = trial->packets[0];
        trial->packets[0] = answer;
    }
    /* Either half of the handshake comes first: with data before both, it is a start in mid-stream. */
    shuffle(trial, 1, WINDOWS[random_below(&trial->seed, ARRAY_LENGTH(WINDOWS))]);

    const struct edge_totals *totals = capture(trial);
    require(trial, trial->seen_count == CALLS);
    require_bytes(trial, totals);
    require(trial, totals->connections == 1 && !totals->open_connections);
    require(trial, !counters->gaps && !counters->limit_count);
}

/* The opening burst of a pipeline is spared: docs/protocols.md says why one must have been seen. */
static void try_loss(struct trial *trial)
{
    size_t first = (trial->depth > 1 ? trial->depth : 0) + random_below(&trial->seed, CALLS);
    size_t last = first + random_below(&trial->seed, 6);
    uint32_t sides = 1 + random_below(&trial->seed, 3);
    uint32_t one_in = 1 + random_below(&trial->seed, 3);
    bool data_lost = false;

    send_conversation(trial, false);
    for (size_t index = HANDSHAKE_PACKETS; index < trial->packet_count; index++) {
        struct sent_packet *sent = &trial->packets[index];

        sent->lost = sent->step >= first && sent->step <= last && (sides >> sent->side & 1) &&
                     !random_below(&trial->seed, one_in);
        data_lost |= sent->lost && sent->packet.length;
    }
    shuffle(trial, HANDSHAKE_PACKETS, 1 + 4 * random_below(&trial->seed, 2));
    require_bytes(trial, capture(trial));
    require(trial, (trial->talk.tracking->counters.gaps > 0) == data_lost);
    require_resumption(trial, last);
}

static void try_late_start(struct trial *trial)
{
    size_t step = random_below(&trial->seed, CALLS);
    size_t start = HANDSHAKE_PACKETS;

    send_conversation(trial, false);
    while (trial->packets[start].step < step)
        start++;
    while (trial->packets[start].step == step && random_below(&trial->seed, 3))
        start++;
    for (size_t index = 0; index < start; index++) {
        trial->packets[index].lost = true;
        trial->lengths[trial->packets[index].side] -= trial->packets[index].packet.length;
    }
    const struct edge_totals *totals = capture(trial);
    require_bytes(trial, totals);
    require(trial, !totals->connections && !trial->talk.tracking->counters.gaps);
    require_resumption(trial, step);
}

static size_t run_trial(void **state, struct trial *trial, void (*property)(struct trial *))
{
    struct tracking *tracking = *state;

    tracker_destroy(tracking->tracker);
    flow_destroy(tracking->flow);
    graph_reset(tracking->graph);
    tracking->counters = (struct counters){0};
    tracking->flow = flow_create(&(struct flow_options){.graph = tracking->graph,
                                                        .counters = &tracking->counters,
                                                        .request_timeout_ns = 60 * SECOND_NS,
                                                        .on_call = take_call,
                                                        .listener = trial});
    trial->talk = talk_plain(tracking_start(state, (struct scope){0}, NULL), 40000);
    trial->seed = trial->number;
    trial->depth = trial->number % 2 ? 1 : 2 + trial->number / 2 % 4;
    trial->script = trial->generator->generate(trial->number, CALLS, trial->depth);
    trial->lengths[CLIENT] = trial->lengths[SERVER] = 0;
    trial->packet_count = trial->seen_count = 0;
    memset(trial->seen, 0, sizeof trial->seen);
    property(trial);
    script_free(trial->script);
    return trial->seen_count;
}

static void run_trials(void **state, void (*property)(struct trial *))
{
    struct trial *trial = malloc(sizeof *trial);
    uint64_t seeds = script_seed_count(DEFAULT_SEEDS);
    size_t calls = 0;

    assert_non_null(trial);
    trial->generator = subject;
    for (trial->number = 0; trial->number < seeds; trial->number++)
        calls += run_trial(state, trial, property);
    assert_true(calls > seeds * CALLS / 3);
    free(trial);
}

static void any_split_order_and_repetition_gives_the_same_figures(void **state)
{
    run_trials(state, try_disorder);
}

static void a_loss_is_reported_and_makes_no_wrong_pair(void **state)
{
    run_trials(state, try_loss);
}

static void a_start_in_mid_stream_makes_no_wrong_pair(void **state)
{
    run_trials(state, try_late_start);
}

int properties_run(const struct generator *generator)
{
    const struct CMUnitTest tests[] = {
        TRACKING_TEST(any_split_order_and_repetition_gives_the_same_figures),
        TRACKING_TEST(a_loss_is_reported_and_makes_no_wrong_pair),
        TRACKING_TEST(a_start_in_mid_stream_makes_no_wrong_pair),
    };

    subject = generator;
    return cmocka_run_group_tests(tests, NULL, NULL);
}

static void add_message(struct script *script, enum direction from, size_t index, message_maker *make)
{
    struct script_call *call = &script->calls[index];
    struct slice bytes = make(from, (int)index);
    char *copy = malloc(bytes.length);

    assert_non_null(copy);
    *(from == FROM_CLIENT ? &call->request_step : &call->response_step) = script->step_count;
    script->steps[script->step_count++] =
        (struct script_step){from, {memcpy(copy, bytes.data, bytes.length), bytes.length}, index};
}

struct script *script_of_pairs(uint64_t seed, size_t call_count, size_t depth, message_maker *make)
{
    struct script *script = calloc(1, sizeof *script);

    assert_non_null(script);
    for (size_t answered = 0; answered < call_count;) {
        size_t sent = script->call_count;

        if (sent < call_count && sent - answered < depth &&
            (sent < depth || sent == answered || random_below(&seed, 2)))
            add_message(script, FROM_CLIENT, script->call_count++, make);
        else
            add_message(script, FROM_SERVER, answered++, make);
    }
    return script;
}

int script_find_numbered(const struct call *call, int first_status)
{
    const char *digits = memrchr(call->endpoint.data, '_', call->endpoint.length);
    char text[16] = "";

    if (digits)
        snprintf(text, sizeof text, "%.*s", (int)(call->endpoint.data + call->endpoint.length - digits - 1),
                 digits + 1);
    int asked = *text ? (int)strtol(text, NULL, 10) : CALL_UNIDENTIFIED;
    snprintf(text, sizeof text, "%.*s", (int)call->status.length, call->status.data);
    int answered = strtol(text, NULL, 10) ? (int)strtol(text, NULL, 10) - first_status : CALL_UNIDENTIFIED;

    if (slice_equals(call->status, SLICE("OK")))
        return -1;
    if (asked == CALL_UNIDENTIFIED || answered == CALL_UNIDENTIFIED)
        return MAX(asked, answered);
    return asked == answered ? asked : -1;
}

bool script_deceives_by_nul(const struct script *script, size_t step, size_t offset)
{
    return !script->steps[step].bytes.data[offset];
}
