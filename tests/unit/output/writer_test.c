#include "support/unit.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include "output/file.h"
#include "output/writer.h"

#define RECORDS 20000
#define BATCH_BYTES 4096

/* A writer whose output is a pipe, and a reader of numbered records that starts when it is told to. */
struct line {
    char path[32];
    FILE *reading;
    struct output_file *file;
    struct writer *writer;
    pthread_t reader;
    unsigned received;
    unsigned broken;
};

static void open_line(struct line *line, bool lossless)
{
    struct error error;
    int ends[2];

    assert_int_equal(pipe(ends), 0);
    *line = (struct line){.reading = fdopen(ends[0], "r")};
    snprintf(line->path, sizeof line->path, "/dev/fd/%d", ends[1]);
    line->file = output_file_open(line->path, true, &error);
    assert_non_null(line->file);
    close(ends[1]);
    struct writer_options options = {output_file_begin(line->file, &error), BATCH_BYTES, lossless};
    line->writer = writer_create(&options, &error);
    assert_non_null(line->writer);
}

static void *read_records(void *argument)
{
    struct line *line = argument;
    char text[128];
    char wanted[128];

    while (fgets(text, sizeof text, line->reading)) {
        snprintf(wanted, sizeof wanted, "%099u\n", line->received++);
        line->broken += strcmp(text, wanted) != 0;
    }
    return NULL;
}

static unsigned offer_records(struct line *line)
{
    unsigned taken = 0;

    for (unsigned index = 0; index < RECORDS; index++) {
        FILE *record = writer_record(line->writer);
        if (record)
            fprintf(record, "%099u\n", taken++);
        if (index % 97 == 0)
            assert_true(writer_flush(line->writer));
    }
    return taken;
}

static void finish_line(struct line *line)
{
    struct error error;

    assert_true(writer_finish(line->writer, &error));
    assert_true(output_file_finish(line->file, &error));
    output_file_destroy(line->file);
    pthread_join(line->reader, NULL);
    fclose(line->reading);
    assert_int_equal(line->broken, 0);
}

static void a_stalled_reader_costs_whole_records_and_no_wait(void **state)
{
    struct line line;

    open_line(&line, false);
    int pipe_bytes = fcntl(fileno(line.reading), F_GETPIPE_SZ);
    unsigned taken = offer_records(&line);
    assert_in_range(taken * 100, BATCH_BYTES, pipe_bytes + 2 * (BATCH_BYTES + 100));
    pthread_create(&line.reader, NULL, read_records, &line);
    finish_line(&line);
    assert_int_equal(line.received, taken);
}

static void a_lossless_writer_waits_even_on_a_non_blocking_pipe(void **state)
{
    struct line line;

    open_line(&line, true);
    fcntl(output_file_descriptor(line.file), F_SETFL, O_NONBLOCK);
    fcntl(output_file_descriptor(line.file), F_SETPIPE_SZ, 4096);
    pthread_create(&line.reader, NULL, read_records, &line);
    assert_int_equal(offer_records(&line), RECORDS);
    finish_line(&line);
    assert_int_equal(line.received, RECORDS);
}

static void a_record_larger_than_a_batch_is_taken(void **state)
{
    struct error error;
    FILE *stream = tmpfile();
    struct writer *writer = writer_create(&(struct writer_options){stream, BATCH_BYTES, false}, &error);

    fprintf(writer_record(writer), "%*s", 10 * BATCH_BYTES, "");
    assert_true(writer_finish(writer, &error));
    assert_int_equal(ftell(stream), 10 * BATCH_BYTES);
    fclose(stream);
}

static void a_failed_write_shows_in_flush_and_keeps_its_cause(void **state)
{
    struct error error;
    struct output_file *file = output_file_open("/dev/full", true, &error);
    struct writer_options options = {output_file_begin(file, &error), BATCH_BYTES, true};
    struct writer *writer = writer_create(&options, &error);

    fputs("first\n", writer_record(writer));
    writer_flush(writer);
    fputs("second\n", writer_record(writer));
    assert_false(writer_flush(writer));
    assert_true(writer_finish(writer, &error));
    assert_false(output_file_finish(file, &error));
    assert_string_equal(error.text, "cannot write to /dev/full: No space left on device");
    output_file_destroy(file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stalled_reader_costs_whole_records_and_no_wait),
        cmocka_unit_test(a_lossless_writer_waits_even_on_a_non_blocking_pipe),
        cmocka_unit_test(a_record_larger_than_a_batch_is_taken),
        cmocka_unit_test(a_failed_write_shows_in_flush_and_keeps_its_cause),
    };

    /* A writer that waits where it must not would otherwise hang the run. */
    alarm(120);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
