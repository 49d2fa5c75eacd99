#include "base/macros.h"
#include "proto/http1/http1.h"
#include "support/parser.h"
#include "support/parser_conversation.h"
#include "support/unit.h"

#define CALLS 16
#define DEFAULT_SEEDS 1500

/* A place in a script: a byte of a step. */
struct place {
    size_t step;
    size_t offset;
};

/* What is missed of one direction or of both, from `start` up to `end`. */
struct outage {
    struct place start;
    struct place end;
    bool hits[2];
    bool is_join; /* nothing tells the parser how much it missed */
};

static void feed_in_pieces(struct parser *parser, enum direction from, struct slice bytes, uint64_t *seed)
{
    static const uint32_t LARGEST[] = {1, 7, 100, 100000, 100000};
    uint32_t largest = LARGEST[random_below(seed, ARRAY_LENGTH(LARGEST))];

    while (bytes.length) {
        struct slice piece = slice_head(bytes, 1 + random_below(seed, largest));

        parser->context.time_ns += MICROSECOND_NS;
        parser_feed(parser, from, piece);
        bytes = slice_skip(bytes, piece.length);
    }
}

/* Feeds the steps from `first` that go the same way as one stretch, and returns the step after them. */
static size_t feed_turn(struct parser *parser, const struct script *script, size_t first, uint64_t *seed)
{
    static char joined[64 * KIB];
    size_t length = 0;
    size_t step = first;

    for (; step < script->step_count && script->steps[step].from == script->steps[first].from; step++) {
        memcpy(joined + length, script->steps[step].bytes.data, script->steps[step].bytes.length);
        length += script->steps[step].bytes.length;
    }
    feed_in_pieces(parser, script->steps[first].from, (struct slice){joined, length}, seed);
    return step;
}

static void any_split_gives_the_same_calls(void **state)
{
    for (uint64_t number = 0; number < script_seed_count(DEFAULT_SEEDS) / 4; number++) {
        uint64_t seed = number;
        struct script *script = script_generate(number, CALLS, 1 + number % 5);
        struct parser *parser = parser_open(&HTTP1_PROTOCOL);

        for (size_t step = 0; step < script->step_count;)
            step = feed_turn(parser, script, step, &seed);
        assert_int_equal(parser->call_count, CALLS);
        for (size_t index = 0; index < CALLS; index++) {
            const struct call *call = parser_call(parser, index);

            assert_int_equal(script_find(script, call), index);
            assert_true(slice_equals(call->request->body, script->calls[index].request_body));
            assert_true(slice_equals(call->response->body, script->calls[index].response_body));
            assert_false(call->request->truncated || call->response->truncated);
        }
        assert_int_equal(parser->counters.limit_count, 0);
        parser_free(parser);
        script_free(script);
    }
}

static size_t random_offset(const struct script *script, size_t step, uint64_t *seed)
{
    return random_below(seed, 3) ? random_below(seed, (uint32_t)script->steps[step].bytes.length) : 0;
}

static struct outage random_outage(const struct script *script, size_t first_step, bool is_join, uint64_t *seed)
{
    struct outage outage = {.is_join = is_join};
    uint32_t directions = is_join ? 3 : 1 + random_below(seed, 3);

    outage.hits[FROM_CLIENT] = directions & 1;
    outage.hits[FROM_SERVER] = directions & 2;
    outage.start.step = first_step + random_below(seed, CALLS);
    outage.start.offset = random_offset(script, outage.start.step, seed);
    outage.end.step = outage.start.step + random_below(seed, 6);
    outage.end.offset = random_offset(script, outage.end.step, seed);
    if (outage.end.step == outage.start.step)
        outage.end.offset = MAX(outage.end.offset, outage.start.offset + 1);
    while (script_deceives(script, outage.end.step, outage.end.offset))
        outage.end.offset++;
    if (is_join)
        outage.start = (struct place){0};
    return outage;
}

static void report_gaps(struct parser *parser, uint64_t missed[2], uint64_t *seed)
{
    uint32_t first = random_below(seed, 2);

    for (uint32_t turn = 0; turn < 2; turn++) {
        enum direction from = first ^ turn;

        if (missed[from])
            parser_gap(parser, from, missed[from]);
        missed[from] = 0;
    }
}

static void play(struct parser *parser, const struct script *script, const struct outage *outage, uint64_t *seed)
{
    uint64_t missed[2] = {0};

    parser->context.joined_late = outage->is_join;
    for (size_t step = 0; step < script->step_count; step++) {
        enum direction from = script->steps[step].from;
        struct slice bytes = script->steps[step].bytes;

        if (outage->hits[from] && step >= outage->start.step && step <= outage->end.step) {
            size_t start = step == outage->start.step ? outage->start.offset : 0;
            size_t end = step == outage->end.step ? outage->end.offset : bytes.length;

            feed_in_pieces(parser, from, slice_head(bytes, start), seed);
            missed[from] += outage->is_join ? 0 : end - start;
            bytes = slice_skip(bytes, end);
        }
        if (bytes.length)
            report_gaps(parser, missed, seed);
        feed_in_pieces(parser, from, bytes, seed);
    }
    parser_close(parser, CLOSE_ENDED);
}

static void check_outages(size_t depth, bool is_join)
{
    size_t counted = 0;

    for (uint64_t number = 0; number < script_seed_count(DEFAULT_SEEDS); number++) {
        uint64_t seed = number;
        struct script *script = script_generate(number, CALLS, depth);
        struct outage outage = random_outage(script, depth > 1 ? depth : 0, is_join, &seed);
        struct parser *parser = parser_open(&HTTP1_PROTOCOL);
        bool seen[CALLS] = {0};

        play(parser, script, &outage, &seed);
        for (size_t index = 0; index < parser->call_count; index++) {
            int found = script_find(script, parser_call(parser, index));

            if (found < 0 || seen[found])
                fail_msg("seed %lu: wrong call %zu in: %s", number, index, parser_summary(parser));
            else
                seen[found] = true;
        }
        for (size_t index = 0; index < CALLS; index++) {
            const struct script_call *call = &script->calls[index];
            bool after =
                call->request_step > outage.end.step || (call->request_step == outage.end.step && !outage.end.offset);

            if (!seen[index] && (call->response_step < outage.start.step || (after && depth == 1)))
                fail_msg("seed %lu: call %zu is not in: %s", number, index, parser_summary(parser));
            counted += seen[index] && after;
        }
        parser_free(parser);
        script_free(script);
    }
    assert_true(counted > script_seed_count(DEFAULT_SEEDS));
}

static void a_waiting_client_loses_only_the_calls_in_a_gap(void **state)
{
    check_outages(1, false);
}

static void a_waiting_client_has_every_call_after_a_join(void **state)
{
    check_outages(1, true);
}

static void a_gap_in_a_pipeline_makes_no_wrong_pair(void **state)
{
    check_outages(2, false);
    check_outages(5, false);
}

static void joining_a_pipeline_makes_no_wrong_pair(void **state)
{
    check_outages(2, true);
    check_outages(5, true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_split_gives_the_same_calls),
        cmocka_unit_test(a_waiting_client_loses_only_the_calls_in_a_gap),
        cmocka_unit_test(a_waiting_client_has_every_call_after_a_join),
        cmocka_unit_test(a_gap_in_a_pipeline_makes_no_wrong_pair),
        cmocka_unit_test(joining_a_pipeline_makes_no_wrong_pair),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
