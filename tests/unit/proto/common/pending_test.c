#include "proto/common/pending.h"

#include "base/macros.h"
#include "support/parser.h"
#include "support/unit.h"

static void close_queue(void *state, struct parse_context *context, enum close_reason reason)
{
    pending_close(state, context, "test", reason);
}

static void expire_queue(void *state, struct parse_context *context)
{
    pending_expire(state, context, "test");
}

static const struct protocol QUEUE = {
    .name = "test", .state_size = sizeof(struct pending_queue), .expire = expire_queue, .close = close_queue};

static struct pending_call *add(struct parser *parser, const char *endpoint)
{
    return pending_add(parser->state, &parser->context, parser->context.time_ns, SLICE("M"), slice_of(endpoint));
}

static void answer(struct parser *parser, struct pending_call *call)
{
    pending_respond(call, &parser->context, SLICE("OK"), false);
    pending_finish(parser->state, &parser->context, "test", call);
}

static void calls_leave_from_any_place(void **state)
{
    struct parser *parser = parser_open(&QUEUE);
    struct pending_call *calls[] = {add(parser, "a"), add(parser, "b"), add(parser, ""), add(parser, "d")};

    kept_message_append(&calls[3]->request, parser->context.pool, SLICE("text"));
    answer(parser, calls[3]);
    add(parser, "e");
    answer(parser, calls[2]);
    pending_drop(parser->state, &parser->context, calls[0]);
    parser_close(parser, CLOSE_ENDED);
    assert_string_equal(parser_summary(parser), "d OK, b unanswered, e unanswered");
    assert_slice(parser_call(parser, 0)->request->body, "text");
    parser_free(parser);
}

static void a_call_that_timed_out_takes_its_late_response(void **state)
{
    struct parser *parser = parser_open(&QUEUE);
    struct pending_call *late = add(parser, "late");

    pending_respond(add(parser, "begun"), &parser->context, SLICE("ERR"), true);
    parser_wait(parser, 59 * SECOND_NS);
    add(parser, "young");
    parser_wait(parser, SECOND_NS);
    parser_wait(parser, SECOND_NS);
    answer(parser, late);
    parser_close(parser, CLOSE_RUN_OVER);
    assert_string_equal(parser_summary(parser), "late unanswered, begun ERR");
    parser_free(parser);
}

static void a_loss_counts_what_had_no_response(void **state)
{
    struct parser *parser = parser_open(&QUEUE);

    pending_respond(add(parser, "begun"), &parser->context, SLICE("OK"), false);
    add(parser, "");
    add(parser, "waiting");
    assert_int_equal(pending_abandon(parser->state, &parser->context, "test"), 1);
    assert_int_equal(counters_limit(&parser->counters, "unpaired_calls"), 1);
    parser_close(parser, CLOSE_ENDED);
    assert_string_equal(parser_summary(parser), "begun OK");
    parser_free(parser);
}

static void the_queue_and_its_texts_have_caps(void **state)
{
    struct parser *parser = parser_open(&QUEUE);
    char text[300] = {0};

    memset(text, 'x', sizeof text - 1);
    for (size_t index = 0; index < PENDING_MAX_CALLS; index++)
        assert_non_null(add(parser, text));
    assert_null(add(parser, "more"));
    assert_int_equal(counters_limit(&parser->counters, "pending_calls"), 1);
    parser_close(parser, CLOSE_ENDED);
    assert_int_equal(parser_call(parser, 0)->endpoint.length, ENDPOINT_MAX_LENGTH);
    parser_free(parser);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calls_leave_from_any_place),
        cmocka_unit_test(a_call_that_timed_out_takes_its_late_response),
        cmocka_unit_test(a_loss_counts_what_had_no_response),
        cmocka_unit_test(the_queue_and_its_texts_have_caps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
