#include <fcntl.h>
#include <pcap/dlt.h>
#include <stdio.h>
#include <unistd.h>

#include "capture/file/reader.h"
#include "capture/file/records.h"
#include "support/frames.h"
#include "support/unit.h"

#define TIME_NS UINT64_C(4000000000123456789) /* after 2038 */

static const struct file_style PCAP = {0};
static const struct file_style PCAPNG = {.pcapng = true};

static struct file_input *input;
static struct file_reader *reader;
static struct error error;
static struct frame frames[4];
static size_t count;

static void close_file(void)
{
    file_reader_destroy(reader);
    file_input_close(input);
    reader = NULL;
    input = NULL;
}

static int tear_down(void **state)
{
    close_file();
    frames_release();
    return 0;
}

static void open_file(const char *path)
{
    close_file();
    input = file_input_open(path, &error);
    assert_non_null(input);
    reader = file_reader_create(input, NULL);
    count = 0;
}

/* Counts the frames and keeps the first few. */
static enum file_state read_on(void)
{
    enum file_state state;

    while ((state = file_reader_load(reader, &error)) == FILE_READY) {
        for (struct frame frame; file_reader_next(reader, &frame); count++) {
            if (count >= ARRAY_LENGTH(frames))
                continue;
            frames[count] = frame;
            frames[count].bytes = frames_join(frame.bytes, SLICE(""));
        }
    }
    return state;
}

static enum file_state read_bytes(struct slice bytes)
{
    open_file(frames_save(bytes));
    return read_on();
}

static struct slice one_packet(struct file_style style, int link_type, struct slice frame)
{
    return frames_join(frames_file_header(style, link_type), frames_file_packet(style, 0, TIME_NS, frame));
}

static struct slice doubled(struct slice bytes, int times)
{
    while (times--)
        bytes = frames_join(bytes, bytes);
    return bytes;
}

static void every_format_gives_the_same_frames(void **state)
{
    for (int variant = 0; variant < 16; variant++) {
        struct file_style style = {.pcapng = variant & 1, .big_endian = variant & 2, .microseconds = variant & 4};
        struct slice file = frames_join(one_packet(style, DLT_EN10MB, frames_filler(200000)),
                                        doubled(frames_file_packet(style, 0, 0, SLICE("small")), 13));

        assert_int_equal(read_bytes(variant & 8 ? frames_gzip(file) : file), FILE_ENDED);
        assert_int_equal(count, 8193);
        assert_int_equal(frames[0].time_ns, TIME_NS - (style.microseconds ? 789 : 0));
        assert_int_equal(frames[0].link_type, DLT_EN10MB);
        assert_true(slice_equals(frames[0].bytes, frames_filler(200000)));
        assert_slice(frames[1].bytes, "small");
        assert_true(file_input_progress(input) > 0.999);
    }
}

static void interfaces_and_sections_may_differ(void **state)
{
    struct file_style short_snap = {.pcapng = true, .snap_length = 4};
    struct slice file = one_packet(short_snap, DLT_EN10MB, SLICE("first"));

    file = frames_join(file, frames_file_interface(PCAPNG, DLT_LINUX_SLL2));
    file = frames_join(file, frames_file_packet(PCAPNG, 1, 0, SLICE("second")));
    file = frames_join(file, one_packet((struct file_style){.pcapng = true, .big_endian = true}, DLT_PPP, SLICE("3")));
    file = frames_join(frames_gzip(file), frames_gzip(one_packet(PCAP, DLT_NULL, SLICE("fourth"))));
    assert_int_equal(read_bytes(file), FILE_ENDED);
    assert_int_equal(count, 4);
    assert_slice(frames[0].bytes, "firs");
    assert_int_equal(frames[0].length, 5);
    assert_slice(frames[1].bytes, "second");
    assert_int_equal(frames[1].link_type, DLT_LINUX_SLL2);
    assert_int_equal(frames[2].link_type, DLT_PPP);
    assert_slice(frames[3].bytes, "fourth");
}

static void a_wrong_snap_length_in_the_header_cuts_nothing(void **state)
{
    struct slice header = frames_file_header((struct file_style){.snap_length = 2}, DLT_EN10MB);

    assert_int_equal(read_bytes(frames_join(header, frames_file_packet(PCAP, 0, 0, SLICE("whole")))), FILE_ENDED);
    assert_slice(frames[0].bytes, "whole");
}

static void a_cut_file_gives_what_it_holds(void **state)
{
    for (int pcapng = 0; pcapng < 2; pcapng++) {
        struct file_style style = {.pcapng = pcapng};
        struct slice start = one_packet(style, DLT_EN10MB, SLICE("kept"));
        struct slice file = frames_join(start, frames_file_packet(style, 0, 0, SLICE("lost")));

        for (size_t length = start.length + 1; length < file.length; length++) {
            assert_int_equal(read_bytes(slice_head(file, length)), FILE_CUT);
            assert_int_equal(count, 1);
        }
        struct slice packed = frames_gzip(file);
        assert_int_equal(read_bytes(slice_head(packed, packed.length - 3)), FILE_CUT);
        assert_int_equal(count, 2);
    }
}

static void assert_refused(struct slice file, enum file_state state, size_t frames_before, const char *cause)
{
    assert_int_equal(read_bytes(file), state);
    assert_int_equal(count, frames_before);
    if (!strstr(error.text, cause))
        fail_msg("`%s` lacks `%s`", error.text, cause);
}

static void faults_are_named(void **state)
{
    struct slice good = one_packet(PCAPNG, DLT_EN10MB, SLICE("kept"));
    struct slice packed = frames_gzip(good);

    assert_refused(SLICE(""), FILE_EMPTY, 0, "empty");
    assert_refused(SLICE("GET / HTTP/1.1\r\n"), FILE_FAILED, 0, "not a pcap");
    assert_refused(SLICE("\x28\xb5\x2f\xfd and so on"), FILE_FAILED, 0, "zstd -dc");
    assert_refused(slice_head(good, 20), FILE_EMPTY, 0, "inside its header");
    assert_refused(frames_file_header(PCAP, DLT_USB_LINUX), FILE_DAMAGED, 0, "link type 189 (USB_LINUX)");
    assert_refused(frames_join(good, frames_file_packet(PCAPNG, 7, 0, SLICE("x"))), FILE_DAMAGED, 1, "interface 7");
    assert_refused(frames_join(slice_head(packed, packed.length - 8), SLICE("checksum")), FILE_DAMAGED, 1, "gzip");
    assert_refused(frames_join(good, frames_wrap(SLICE(""), "06000000 0c000000 00000000")), FILE_DAMAGED, 1, "length");
}

static void sizes_are_capped(void **state)
{
    struct slice good = one_packet(PCAPNG, DLT_EN10MB, SLICE("kept"));
    struct slice unknown_block =
        frames_join(frames_wrap(frames_filler(MIB - 12), "99000000 00001000"), frames_wrap(SLICE(""), "00001000"));

    assert_refused(frames_join(good, frames_filler(20)), FILE_DAMAGED, 1, "a record claims");
    assert_refused(frames_join(good, doubled(frames_file_interface(PCAPNG, 1), 16)), FILE_DAMAGED, 1, "interfaces");
    assert_refused(frames_join(frames_gzip(good), doubled(frames_gzip(unknown_block), 6)), FILE_DAMAGED, 1,
                   "no packet");
}

static void a_pipe_flows_as_it_comes_and_never_blocks(void **state)
{
    for (int variant = 0; variant < 4; variant++) {
        struct slice file = one_packet((struct file_style){.pcapng = variant & 1}, DLT_EN10MB, SLICE("live"));
        char path[32];
        int ends[2];

        file = variant & 2 ? frames_gzip(file) : file;
        assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
        snprintf(path, sizeof path, "/proc/self/fd/%d", ends[0]);
        open_file(path);
        for (size_t i = 0; i < file.length; i++) {
            assert_int_equal(write(ends[1], file.data + i, 1), 1);
            assert_int_equal(read_on(), FILE_WAITING);
        }
        assert_int_equal(count, 1);
        assert_true(file_input_progress(input) < 0);
        close(ends[0]);
        close(ends[1]);
        assert_int_equal(read_on(), FILE_ENDED);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(every_format_gives_the_same_frames, tear_down),
        cmocka_unit_test_teardown(interfaces_and_sections_may_differ, tear_down),
        cmocka_unit_test_teardown(a_wrong_snap_length_in_the_header_cuts_nothing, tear_down),
        cmocka_unit_test_teardown(a_cut_file_gives_what_it_holds, tear_down),
        cmocka_unit_test_teardown(faults_are_named, tear_down),
        cmocka_unit_test_teardown(sizes_are_capped, tear_down),
        cmocka_unit_test_teardown(a_pipe_flows_as_it_comes_and_never_blocks, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
