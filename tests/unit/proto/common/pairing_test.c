/* The engine alone. Each parser's loss and property tests try it further. */
#include "proto/common/pairing.h"

#include "support/parser.h"
#include "support/unit.h"

#define CAP 4

static void close_pairing(void *state, struct parse_context *context, enum close_reason reason)
{
    pairing_close(state, context, reason);
}

static void expire_pairing(void *state, struct parse_context *context)
{
    pairing_expire(state, context, false);
}

static const struct protocol PROTOCOL = {
    .name = "test", .state_size = sizeof(struct pairing), .expire = expire_pairing, .close = close_pairing};

#define RULES                                                                                                          \
    .protocol = &PROTOCOL, .exchange_size = sizeof(struct exchange), .max_waiting = CAP, .full = LIMIT_PENDING_CALLS,  \
    .unpaired = LIMIT_UNPAIRED_CALLS
static const struct pairing_rules IN_ORDER = {RULES};
static const struct pairing_rules BY_ID = {RULES, .by_id = true};

static struct parser *open_with(const struct pairing_rules *rules, bool in_doubt)
{
    struct parser *parser = parser_open(&PROTOCOL);

    assert_true(pairing_start(parser->state, rules, in_doubt));
    assert_false(pairing_start(parser->state, rules, !in_doubt));
    return parser;
}

static struct exchange *add_as(struct parser *parser, const char *name, struct request request)
{
    request.start_ns = parser->context.time_ns;
    request.name = slice_of(name);
    return pairing_add(parser->state, &parser->context, &request);
}

static struct exchange *add(struct parser *parser, const char *name)
{
    return add_as(parser, name, (struct request){0});
}

static void begin(struct parser *parser, const char *status)
{
    struct exchange *exchange =
        pairing_begin_response(parser->state, &parser->context, pairing_find_cause(parser->state, &parser->context));

    if (exchange)
        exchange_set_status(exchange, slice_of(status), false);
}

static void answer(struct parser *parser, const char *status)
{
    begin(parser, status);
    pairing_end_response(parser->state, &parser->context);
}

static bool is_named(const struct exchange *exchange, const void *name)
{
    return slice_equals(exchange_name(exchange), slice_of(name));
}

static void finish(struct parser *parser, enum close_reason reason, const char *calls, uint64_t unpaired)
{
    parser_close(parser, reason);
    assert_string_equal(parser_summary(parser), calls);
    assert_int_equal(counters_limit(&parser->counters, "unpaired_calls"), unpaired);
    parser_free(parser);
}

static void calls_leave_from_any_place_by_id(void **state)
{
    struct parser *parser = open_with(&BY_ID, false);
    struct exchange *a = add_as(parser, "a", (struct request){.id = UINT32_MAX});
    struct exchange *b = add_as(parser, "b", (struct request){.id = 7});
    struct exchange *c = add_as(parser, "c", (struct request){.id = 7});

    add_as(parser, "d", (struct request){.id = 0});
    assert_null(add(parser, "past the cap"));
    assert_int_equal(counters_limit(&parser->counters, "pending_calls"), 1);
    assert_ptr_equal(pairing_find(parser->state, UINT32_MAX, NULL, NULL), a);
    assert_ptr_equal(pairing_find(parser->state, 7, NULL, NULL), b);
    assert_ptr_equal(pairing_find(parser->state, 7, is_named, "c"), c);
    assert_null(pairing_find(parser->state, 8, NULL, NULL));

    exchange_begin_message(c, &parser->context, FROM_CLIENT, SLICE(""), 0);
    kept_message_append(exchange_message(c, FROM_CLIENT), parser->context.pool, SLICE("text"));
    c->answered = true;
    exchange_set_status(c, SLICE("a status that is longer than its cap"), false);
    pairing_finish(parser->state, &parser->context, c, CLOSE_ENDED);
    assert_slice(parser_call(parser, 0)->request->body, "text");
    finish(parser, CLOSE_ENDED, "c a status that is longer , a unanswered, b unanswered, d unanswered", 0);
}

static void by_id_a_loss_makes_nothing_unanswered(void **state)
{
    struct parser *parser = open_with(&BY_ID, false);

    add(parser, "before");
    pairing_doubt_waiting(parser->state);
    add(parser, "after");
    parser_wait(parser, 60 * SECOND_NS);
    finish(parser, CLOSE_RUN_OVER, "after unanswered", 1);
}

static void a_call_that_timed_out_takes_its_late_response(void **state)
{
    struct parser *parser = open_with(&IN_ORDER, false);

    add(parser, "late");
    parser_wait(parser, 59 * SECOND_NS);
    add(parser, "begun");
    add(parser, "young");
    parser_wait(parser, SECOND_NS);
    parser_wait(parser, SECOND_NS);
    answer(parser, "OK");
    begin(parser, "ERR");
    finish(parser, CLOSE_RUN_OVER, "late unanswered, begun ERR", 0);
}

static void a_loss_counts_what_had_no_response(void **state)
{
    struct parser *parser = open_with(&IN_ORDER, false);

    add(parser, "begun");
    add_as(parser, "no call", (struct request){.silent = true});
    add(parser, "waiting");
    begin(parser, "OK");
    pairing_lose_responses(parser->state, &parser->context, LOSS_GAP, false);
    finish(parser, CLOSE_ENDED, "begun OK", 1);
}

static void requests_past_the_cap_keep_their_places(void **state)
{
    struct parser *parser = open_with(&IN_ORDER, false);

    for (int count = 0; count < CAP + 2; count++)
        assert_int_equal(add(parser, "a") != NULL, count < CAP);
    answer(parser, "1");
    add(parser, "b");
    for (int count = 1; count < CAP + 2; count++)
        answer(parser, count < CAP ? "2" : "unrecorded");
    answer(parser, "3");
    assert_int_equal(counters_limit(&parser->counters, "pending_calls"), 2);
    finish(parser, CLOSE_ENDED, "a 1, a 2, a 2, a 2, b 3", 0);
}

static void repeats_take_no_room_and_count_singly(void **state)
{
    struct parser *parser = open_with(&IN_ORDER, false);

    add(parser, "a");
    size_t used = pool_used(parser->context.pool);
    assert_true(pairing_repeat(parser->state) && pairing_repeat(parser->state));
    assert_int_equal(pool_used(parser->context.pool), used);
    answer(parser, "OK");
    finish(parser, CLOSE_ENDED, "a OK, a unanswered, a unanswered", 0);
}

static void quiet_requests_with_no_answer_are_one_way(void **state)
{
    struct parser *parser = open_with(&IN_ORDER, false);
    struct request quiet = {.quiet = true, .batched = true};

    for (const char *name = "abcde"; *name; name++)
        assert_non_null(add_as(parser, (char[]){*name, '\0'}, quiet));
    assert_string_equal(parser_summary(parser), "a one-way");
    pairing_skip_quiet(parser->state, &parser->context, is_named, "c");
    answer(parser, "HIT");
    parser_wait(parser, 60 * SECOND_NS);
    assert_int_equal(pool_used(parser->context.pool), 0);
    add_as(parser, "f", quiet);
    pairing_add_one_way(parser->state, &parser->context, &(struct request){.name = SLICE("g")});
    finish(parser, CLOSE_RUN_OVER, "a one-way, b one-way, c HIT, d one-way, e one-way, g one-way, f one-way", 0);
}

static void a_doubt_outlasts_a_batch(void **state)
{
    struct parser *parser = open_with(&IN_ORDER, true);
    struct request batched = {.batched = true};

    add_as(parser, "a", batched);
    for (int count = 0; count < 100; count++) {
        add_as(parser, "a", batched);
        answer(parser, "OK");
    }
    answer(parser, "OK");
    answer(parser, "a surplus");
    finish(parser, CLOSE_ENDED, "", 101);
}

/* Responses that are owed can only delay those of the requests that wait. */
static void a_hung_server_shows_on_a_pipeline_that_was_joined_late(void **state)
{
    struct parser *parser = open_with(&IN_ORDER, true);

    add(parser, "a");
    add(parser, "b");
    add(parser, "c");
    answer(parser, "OK");
    parser_wait(parser, 60 * SECOND_NS);
    finish(parser, CLOSE_RUN_OVER, "b unanswered, c unanswered", 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calls_leave_from_any_place_by_id),
        cmocka_unit_test(by_id_a_loss_makes_nothing_unanswered),
        cmocka_unit_test(a_call_that_timed_out_takes_its_late_response),
        cmocka_unit_test(a_loss_counts_what_had_no_response),
        cmocka_unit_test(requests_past_the_cap_keep_their_places),
        cmocka_unit_test(repeats_take_no_room_and_count_singly),
        cmocka_unit_test(quiet_requests_with_no_answer_are_one_way),
        cmocka_unit_test(a_doubt_outlasts_a_batch),
        cmocka_unit_test(a_hung_server_shows_on_a_pipeline_that_was_joined_late),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
