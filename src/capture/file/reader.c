#include "capture/file/reader.h"

#include <pcap/pcap.h>
#include <stdio_ext.h>
#include <stdlib.h>

#include "capture/file/records.h"
#include "flow/flow.h"
#include "talkmap/time.h"

#define BATCH_FRAMES 2048

struct file_reader {
    struct file_input *input;
    struct flow *flow;
    struct file_records records;
    pcap_t *pcap; /* for the current section, from its first packet on */
    bool refused; /* by libpcap, for the cause in `refusal` */
    struct error refusal;

    size_t whole; /* bytes at the front of the input that are whole records */
    size_t count;
    size_t taken;
    uint16_t link_types[BATCH_FRAMES];
};

struct file_reader *file_reader_create(struct file_input *input, struct flow *flow)
{
    struct file_reader *reader = calloc(1, sizeof *reader);
    if (reader) {
        reader->input = input;
        reader->flow = flow;
    }
    return reader;
}

static void close_section(struct file_reader *reader)
{
    if (reader->pcap)
        pcap_close(reader->pcap);
    reader->pcap = NULL;
}

void file_reader_destroy(struct file_reader *reader)
{
    if (reader)
        close_section(reader);
    free(reader);
}

/* libpcap is asked only for packets that are whole, so it never meets the end of what this gives. */
static ssize_t give_records(void *cookie, char *into, size_t room)
{
    struct file_reader *reader = cookie;
    size_t held;
    size_t length = MIN(room, reader->whole);

    memcpy(into, file_input_bytes(reader->input, &held), length);
    file_input_consume(reader->input, length);
    reader->whole -= length;
    return (ssize_t)length;
}

static enum file_state open_section(struct file_reader *reader, struct error *error)
{
    char cause[PCAP_ERRBUF_SIZE];
    FILE *stream = fopencookie(reader, "r", (cookie_io_functions_t){.read = give_records});

    if (!stream) {
        error_set(error, "%m");
        return FILE_FAILED;
    }
    __fsetlocking(stream, FSETLOCKING_BYCALLER);
    reader->pcap = pcap_fopen_offline_with_tstamp_precision(stream, PCAP_TSTAMP_PRECISION_NANO, cause);
    if (reader->pcap)
        return FILE_READY;
    fclose(stream);
    reader->count = 0;
    error_set(error, "%s", cause);
    return FILE_DAMAGED;
}

/* Marks whole records until the batch is full. What stops it is met again by the next call. */
static enum file_state gather(struct file_reader *reader, struct error *error)
{
    size_t held;
    uint8_t *bytes = file_input_bytes(reader->input, &held);
    struct file_record record;

    while (reader->count < BATCH_FRAMES) {
        enum file_state state =
            file_records_next(&reader->records, bytes + reader->whole, held - reader->whole, &record, error);
        if (state != FILE_READY)
            return reader->count ? FILE_READY : state;
        if (record.kind == RECORD_HEADER) {
            if (reader->count)
                break;
            close_section(reader);
            file_input_consume(reader->input, reader->whole);
            reader->whole = 0;
            bytes = file_input_bytes(reader->input, &held);
            if (!file_records_start(&reader->records, bytes, error))
                return FILE_DAMAGED;
        } else if (record.kind == RECORD_PACKET) {
            reader->link_types[reader->count++] = (uint16_t)record.link_type;
        } else if (record.kind == RECORD_SECRETS && reader->flow) {
            flow_add_secrets(reader->flow, record.secrets);
        }
        reader->whole += record.length;
    }
    return FILE_READY;
}

static enum file_state judge_end(struct file_reader *reader, enum file_state state, struct error *error)
{
    size_t held;

    file_input_bytes(reader->input, &held);
    if (reader->records.format != FORMAT_UNKNOWN)
        return held > reader->whole ? FILE_CUT : state;
    if (held || state == FILE_CUT)
        error_set(error, "not a pcap or pcapng capture, or cut off inside its header");
    else
        error_set(error, "it is empty, not a capture");
    return FILE_EMPTY;
}

enum file_state file_reader_load(struct file_reader *reader, struct error *error)
{
    if (reader->refused) {
        *error = reader->refusal;
        return FILE_DAMAGED;
    }
    if (reader->taken < reader->count)
        return FILE_READY;
    reader->taken = reader->count = 0;

    enum file_state state = gather(reader, error);
    if (state == FILE_WAITING) {
        state = file_input_fill(reader->input, error);
        if (state == FILE_ENDED || state == FILE_CUT)
            return judge_end(reader, state, error);
        if (state != FILE_READY)
            return state;
        state = gather(reader, error);
    }
    if (state == FILE_READY && !reader->pcap)
        return open_section(reader, error);
    return state == FILE_WAITING ? FILE_READY : state;
}

bool file_reader_next(struct file_reader *reader, struct frame *frame)
{
    struct pcap_pkthdr *header;
    const u_char *bytes;

    if (reader->taken == reader->count)
        return false;
    if (pcap_next_ex(reader->pcap, &header, &bytes) != 1) {
        reader->refused = true;
        reader->count = reader->taken;
        return error_set(&reader->refusal, "%s", pcap_geterr(reader->pcap));
    }
    /* The format's seconds are unsigned, but libpcap extends their sign from 2038 on. */
    frame->time_ns = (uint32_t)header->ts.tv_sec * SECOND_NS + (uint32_t)header->ts.tv_usec;
    frame->link_type = reader->link_types[reader->taken++];
    frame->bytes = (struct slice){(const char *)bytes, header->caplen};
    frame->length = header->len;
    return true;
}
