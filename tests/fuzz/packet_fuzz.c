/* The input is a run of frames for one decoder, so that fragments can meet. Each has four bytes before it: its link
 * type, its length, the bytes that a snap length took from it, and the seconds since the frame before. */
#include <pcap/dlt.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/macros.h"
#include "capture/packet/packet.h"
#include "talkmap/time.h"

static const int link_types[] = {DLT_RAW, DLT_EN10MB,    DLT_LINUX_SLL, DLT_LINUX_SLL2,       DLT_NULL, DLT_NFLOG,
                                 DLT_PPP, DLT_PPP_ETHER, DLT_C_HDLC,    DLT_IEEE802_11_RADIO, DLT_PPI,  DLT_PKTAP};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct counters counters = {0};
    struct packet_decoder *decoder = packet_decoder_create(&counters);
    struct frame frame = {0};
    struct packet packet;

    while (size > 4) {
        size_t length = MIN(data[1] + 1U, size - 4);
        /* A block of its own lets the sanitizer see a read past the frame. */
        char *bytes = memcpy(malloc(length), data + 4, length);

        frame.link_type = link_types[data[0] % ARRAY_LENGTH(link_types)];
        frame.bytes = (struct slice){bytes, length};
        frame.length = (uint32_t)length + data[2];
        frame.time_ns += data[3] * SECOND_NS;
        if (packet_decode(decoder, &frame, &packet)) {
            volatile uint64_t touched = hash_bytes(0, packet.payload.data, packet.payload.length);
            (void)touched;
            if (packet.payload.length > packet.length || packet.length > UINT16_MAX)
                abort();
        }
        free(bytes);
        data += 4 + length;
        size -= 4 + length;
    }
    packet_decoder_finish(decoder);
    packet_decoder_destroy(decoder);
    return 0;
}
