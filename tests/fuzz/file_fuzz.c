/* The input is a capture file. Its first byte chooses a valid header to stand before the rest, or none. */
#include <pcap/dlt.h>
#include <stdlib.h>

#include "base/hash.h"
#include "capture/file/reader.h"
#include "support/frames.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;

    struct file_style style = {.pcapng = data[0] & 1, .big_endian = data[0] & 2, .snap_length = data[0] & 4};
    struct slice header = data[0] & 8 ? SLICE("") : frames_file_header(style, DLT_EN10MB);
    struct slice file = frames_join(header, (struct slice){(const char *)data + 1, size - 1});
    struct error error;
    struct file_input *input = file_input_open(frames_save(file), &error);
    struct file_reader *reader = file_reader_create(input, NULL);
    struct frame frame;

    if (!input || !reader)
        abort();
    while (file_reader_load(reader, &error) == FILE_READY) {
        while (file_reader_next(reader, &frame)) {
            volatile uint64_t touched = hash_bytes(0, frame.bytes.data, frame.bytes.length);
            (void)touched;
        }
    }
    file_reader_destroy(reader);
    file_input_close(input);
    frames_release();
    return 0;
}
