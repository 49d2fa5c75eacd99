#include <fcntl.h>
#include <pcap/dlt.h>
#include <stdio.h>
#include <unistd.h>

#include "capture/source.h"
#include "flow/flow.h"
#include "graph/graph.h"
#include "support/frames.h"
#include "support/unit.h"
#include "talkmap/snapshot.h"
#include "talkmap/time.h"

static const struct file_style PCAPNG = {.pcapng = true};

static struct counters counters;
static struct graph *graph;
static struct flow *flow;
static struct source *source;
static struct error error;

static int set_up(void **state)
{
    counters = (struct counters){0};
    graph = graph_create(&(struct graph_options){.counters = &counters});
    flow = flow_create(&(struct flow_options){.graph = graph, .counters = &counters, .request_timeout_ns = SECOND_NS});
    return !flow;
}

static int tear_down(void **state)
{
    if (source)
        source->destroy(source);
    flow_destroy(flow);
    graph_destroy(graph);
    frames_release();
    return 0;
}

static void open_source(const char *path)
{
    source =
        file_source_open(&(struct source_options){.flow = flow, .counters = &counters, .files = {&path, 1}}, &error);
}

static enum source_state read_all(struct slice file)
{
    enum source_state state;

    open_source(frames_save(file));
    assert_non_null(source);
    while ((state = source->read(source, &error)) == SOURCE_BUSY)
        continue;
    return state;
}

/* Two datagrams of 100 bytes, at 5 s and 7 s. */
static struct slice capture(struct file_style style, int link_type)
{
    struct slice frame = frames_ipv4(1, 2, 17, frames_udp(50000, 9000, frames_filler(100)));
    struct slice file = frames_file_header(style, link_type);

    file = frames_join(file, frames_file_packet(style, 0, 5 * SECOND_NS, frame));
    return frames_join(file, frames_file_packet(style, 0, 7 * SECOND_NS, frame));
}

/* `limit` is the only one that was hit, if any was. */
static void assert_result(uint64_t bytes, const char *limit, uint64_t count)
{
    assert_true(source->finish(source, &error));
    flow_settle(flow);

    struct snapshot *snapshot = graph_snapshot(graph, source->backend, source->start_ns, source->now_ns);
    assert_int_equal(snapshot->edge_count ? snapshot->edges[0].totals.request_bytes : 0, bytes);
    snapshot_destroy(snapshot);
    assert_int_equal(counters.limit_count, limit != NULL);
    if (limit)
        assert_int_equal(counters_limit(&counters, limit), count);
}

static void the_window_runs_from_the_first_packet_to_the_last(void **state)
{
    assert_int_equal(read_all(capture(PCAPNG, DLT_IPV4)), SOURCE_ENDED);
    assert_result(200, NULL, 0);
    assert_int_equal(source->start_ns, 5 * SECOND_NS);
    assert_int_equal(source->now_ns, 7 * SECOND_NS);
    assert_string_equal(counters.unseen[0], "processes");
    assert_string_equal(counters.unseen[1], "unix");
}

static void a_short_snap_length_is_counted_and_bytes_stay_exact(void **state)
{
    assert_int_equal(read_all(capture((struct file_style){.snap_length = 40}, DLT_IPV4)), SOURCE_ENDED);
    assert_result(200, "snap_length", 2);
}

static void a_cut_is_counted(void **state)
{
    struct slice file = capture(PCAPNG, DLT_IPV4);
    assert_int_equal(read_all(slice_head(file, file.length - 9)), SOURCE_ENDED);
    assert_result(100, "file_truncated", 1);
}

static void damage_is_counted(void **state)
{
    assert_int_equal(read_all(frames_join(capture(PCAPNG, DLT_IPV4), frames_filler(50))), SOURCE_ENDED);
    assert_result(200, "file_damaged", 1);
}

static void packets_of_an_unknown_interface_are_counted(void **state)
{
    assert_int_equal(read_all(frames_join(capture(PCAPNG, DLT_USB_LINUX), capture(PCAPNG, DLT_IPV4))), SOURCE_ENDED);
    assert_result(200, "unknown_link_type", 2);
}

static void errors_give_the_name_and_the_cause(void **state)
{
    open_source("/");
    assert_null(source);
    assert_string_equal(error.text, "cannot read /: it is a directory, not a capture file");
    open_source("/no/such.pcap");
    assert_string_equal(error.text, "cannot read /no/such.pcap: No such file or directory");
    open_source("/dev/null");
    assert_string_equal(error.text, "cannot read /dev/null: it is empty, not a capture");
    assert_int_equal(read_all(capture(PCAPNG, DLT_USB_LINUX)), SOURCE_FAILED);
    assert_non_null(strstr(error.text, "link type 189"));
}

static void an_interrupted_file_is_counted(void **state)
{
    open_source(frames_save(capture(PCAPNG, DLT_IPV4)));
    assert_result(0, "file_unread", 1);
}

static void finishing_takes_in_what_a_pipe_holds(void **state)
{
    struct slice file = capture(PCAPNG, DLT_IPV4);
    int ends[2];

    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    assert_int_equal(dup2(ends[0], STDIN_FILENO), STDIN_FILENO);
    open_source("-");
    assert_int_equal(source->read(source, &error), SOURCE_IDLE);
    assert_int_equal(write(ends[1], file.data, file.length), file.length);
    assert_result(200, NULL, 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_window_runs_from_the_first_packet_to_the_last),
        TEST(a_short_snap_length_is_counted_and_bytes_stay_exact),
        TEST(a_cut_is_counted),
        TEST(damage_is_counted),
        TEST(packets_of_an_unknown_interface_are_counted),
        TEST(errors_give_the_name_and_the_cause),
        TEST(an_interrupted_file_is_counted),
        TEST(finishing_takes_in_what_a_pipe_holds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
