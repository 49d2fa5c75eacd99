/* The linker on its own, with threads that a test makes up. tests/cli/test_trace.py has what packets alone show. */
#include "trace/linker.h"
#include <stdio.h>
#include <stdlib.h>

#include "base/macros.h"
#include "proto/http1/http1.h"
#include "support/scene.h"
#include "support/unit.h"

#define LINES 4

struct world {
    struct counters counters;
    struct linker *linker;
    struct process client, middle, backend;
    struct conversation in, out;
    struct line *ins[LINES];
    struct line *outs[LINES];
    uint64_t now_ns;
    size_t span_count;
    size_t truncated_count;
    char trees[512]; /* as `in0(out0 out1~) `, where ~ is an inference */
};

static struct sample redact(void *listener, const struct call *call)
{
    return (struct sample){.start_ns = call->start_ns, .answered = true, .endpoint = call->endpoint};
}

static void note_trace(void *listener, struct trace *trace)
{
    struct world *world = listener;

    world->span_count += trace->span_count;
    world->truncated_count += trace->truncated;
    for (size_t index = 0; index < trace->span_count; index++) {
        const struct trace_span *span = &trace->spans[index];
        size_t used = strlen(world->trees);
        snprintf(world->trees + used, sizeof world->trees - used, "%s%.*s%s%s",
                 index == 1 ? "("
                 : used     ? " "
                            : "",
                 (int)span->sample.endpoint.length, span->sample.endpoint.data, span->certain ? "" : "~",
                 index && index + 1 == trace->span_count ? ")" : "");
    }
}

static int open_world(void **state)
{
    struct world *world = *state = calloc(1, sizeof *world);

    assert_non_null(world);
    world->linker = linker_create(&(struct linker_options){.counters = &world->counters,
                                                           .request_timeout_ns = 60 * SECOND_NS,
                                                           .redact = redact,
                                                           .on_trace = note_trace,
                                                           .listener = world});
    linker_expect_activity(world->linker);
    world->client = scene_process("client", 1);
    world->middle = scene_process("middle", 2);
    world->backend = scene_process("backend", 3);
    world->in = scene_between(&world->client, &world->middle, 80);
    world->out = scene_between(&world->middle, &world->backend, 90);
    world->now_ns = SECOND_NS;
    for (size_t index = 0; index < LINES; index++) {
        world->ins[index] = line_open(world->linker, &world->in);
        world->outs[index] = line_open(world->linker, &world->out);
    }
    return 0;
}

static int close_world(void **state)
{
    struct world *world = *state;

    for (size_t index = 0; index < LINES; index++) {
        line_close(world->ins[index]);
        line_close(world->outs[index]);
    }
    linker_destroy(world->linker);
    free(world);
    return 0;
}

static struct activity at_next_moment(struct world *world, struct activity activity, bool wrote)
{
    activity.time_ns = world->now_ns += 10 * MICROSECOND_NS;
    activity.wrote = wrote;
    return activity;
}

/* Each of these two returns the call's start. */
static uint64_t read_request(struct world *world, size_t line, struct activity worker)
{
    worker = at_next_moment(world, worker, false);
    line_add_bytes(world->ins[line], &HTTP1_PROTOCOL, true, worker.time_ns);
    line_add_activity(world->ins[line], false, &worker);
    return worker.time_ns;
}

static uint64_t send_call(struct world *world, size_t line, struct activity worker)
{
    worker = at_next_moment(world, worker, true);
    line_add_activity(world->outs[line], true, &worker);
    line_add_bytes(world->outs[line], &HTTP1_PROTOCOL, true, worker.time_ns);
    return worker.time_ns;
}

static void end(struct world *world, bool is_request, size_t line, uint64_t start_ns, struct activity worker)
{
    struct line *on = is_request ? world->ins[line] : world->outs[line];
    struct call_site site = {.conversation = is_request ? &world->in : &world->out, .edge_id = "e", .target_name = "n"};
    char name[16];

    worker = at_next_moment(world, worker, is_request);
    snprintf(name, sizeof name, "%s%zu", is_request ? "in" : "out", line);
    if (is_request)
        line_add_activity(on, false, &worker);
    line_add_bytes(on, &HTTP1_PROTOCOL, false, worker.time_ns);
    linker_select(world->linker, 1, NULL);
    line_add_call(world->linker, on, NULL, &site,
                  &(struct call){.start_ns = start_ns,
                                 .end_ns = worker.time_ns,
                                 .answered = true,
                                 .endpoint = slice_of(name),
                                 .uri = SLICE("")});
    if (!is_request)
        line_add_activity(on, true, &worker);
}

static const char *trees(struct world *world)
{
    linker_flush(world->linker);
    return world->trees;
}

/* Both requests are read before either calls, and the first calls last. */
static const char *cross(struct world *world, struct activity first, struct activity second)
{
    uint64_t requests[] = {read_request(world, 0, first), 0};

    requests[1] = read_request(world, 1, second);
    end(world, false, 1, send_call(world, 1, second), second);
    end(world, true, 1, requests[1], second);
    end(world, false, 0, send_call(world, 0, first), first);
    end(world, true, 0, requests[0], first);
    return trees(world);
}

static void blocking_threads_are_proof(void **state)
{
    assert_string_equal(
        cross(*state, (struct activity){.thread = 1, .blocks = true}, (struct activity){.thread = 2, .blocks = true}),
        "in1(out1) in0(out0)");
}

static void goroutines_on_one_thread_are_proof(void **state)
{
    assert_string_equal(cross(*state, (struct activity){.thread = 1, .goroutine = 7, .polled = true},
                              (struct activity){.thread = 1, .goroutine = 8, .polled = true}),
                        "in1(out1) in0(out0)");
}

static void an_event_loop_is_an_inference_and_a_finished_request_gets_no_call(void **state)
{
    const struct activity loop = {.thread = 1, .polled = true};

    assert_string_equal(cross(*state, loop, loop), "in1(out1~) out0 in0");
}

static void a_blocking_thread_that_holds_two_requests_proves_nothing(void **state)
{
    const struct activity thread = {.thread = 1, .blocks = true};

    assert_string_equal(cross(*state, thread, thread), "in1(out1~) out0 in0");
}

static void a_pool_thread_is_known_by_the_request_that_it_answers(void **state)
{
    const struct activity reader = {.thread = 1, .polled = true};
    const struct activity workers[] = {
        {.thread = 2, .blocks = true}, {.thread = 3, .blocks = true}, {.thread = 4, .blocks = true}};
    uint64_t first_ns = read_request(*state, 0, reader);
    uint64_t second_ns = read_request(*state, 1, reader);

    for (size_t line = 0; line < ARRAY_LENGTH(workers); line++)
        end(*state, false, line, send_call(*state, line, workers[line]), workers[line]);
    end(*state, true, 0, first_ns, workers[0]);
    end(*state, true, 1, second_ns, workers[1]);
    assert_string_equal(trees(*state), "in0(out0~) in1(out1~) out2");
}

static void a_goroutine_that_read_only_the_start_of_a_request_proves_nothing(void **state)
{
    const struct activity first = {.thread = 1, .goroutine = 7, .polled = true};
    const struct activity handler = {.thread = 2, .goroutine = 8, .polled = true};
    uint64_t request_ns = read_request(*state, 0, first);

    end(*state, false, 0, send_call(*state, 0, first), first);
    read_request(*state, 0, handler);
    end(*state, false, 1, send_call(*state, 1, first), first);
    end(*state, false, 2, send_call(*state, 2, handler), handler);
    end(*state, true, 0, request_ns, handler);
    assert_string_equal(trees(*state), "in0(out0~ out1~ out2)");
}

static void a_trace_waits_for_a_call_that_outlasts_its_request(void **state)
{
    const struct activity thread = {.thread = 1, .blocks = true};
    uint64_t request_ns = read_request(*state, 0, thread);
    uint64_t call_ns = send_call(*state, 0, thread);

    end(*state, true, 0, request_ns, thread);
    end(*state, false, 0, call_ns, thread);
    assert_string_equal(trees(*state), "in0(out0)");
}

static void open_traces_have_a_cap_on_memory_and_lose_no_call(void **state)
{
    struct world *world = *state;
    const struct activity thread = {.thread = 1, .blocks = true};
    uint64_t request_ns = read_request(world, 0, thread);

    for (size_t count = 0; count < 50000; count++)
        end(world, false, 0, send_call(world, 0, thread), thread);
    assert_true(counters_limit(&world->counters, "trace_memory") > 0);
    end(world, true, 0, request_ns, thread);
    trees(world);
    assert_int_equal(world->span_count, 50001);
    assert_true(world->truncated_count > 0);
}

static void requests_of_a_connection_and_threads_have_caps(void **state)
{
    struct world *world = *state;

    for (uint64_t thread = 1; thread <= 300; thread++)
        read_request(world, 0, (struct activity){.thread = thread});
    assert_int_equal(counters_limit(&world->counters, "trace_requests"), 300 - 256);
    for (uint64_t thread = 301; thread <= 300 + 16384; thread++)
        read_request(world, 1, (struct activity){.thread = thread});
    assert_int_equal(counters_limit(&world->counters, "trace_threads"), 256);
}

#define WORLD_TEST(test) cmocka_unit_test_setup_teardown(test, open_world, close_world)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(blocking_threads_are_proof),
        WORLD_TEST(goroutines_on_one_thread_are_proof),
        WORLD_TEST(an_event_loop_is_an_inference_and_a_finished_request_gets_no_call),
        WORLD_TEST(a_blocking_thread_that_holds_two_requests_proves_nothing),
        WORLD_TEST(a_pool_thread_is_known_by_the_request_that_it_answers),
        WORLD_TEST(a_goroutine_that_read_only_the_start_of_a_request_proves_nothing),
        WORLD_TEST(a_trace_waits_for_a_call_that_outlasts_its_request),
        WORLD_TEST(open_traces_have_a_cap_on_memory_and_lose_no_call),
        WORLD_TEST(requests_of_a_connection_and_threads_have_caps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
