#include "capture/file/records.h"

#include <byteswap.h>
#include <pcap/pcap.h>

#include "capture/packet/packet.h"

#define PCAP_HEADER_LENGTH 24
#define MAGIC_MICROSECONDS 0xa1b2c3d4
#define MAGIC_NANOSECONDS 0xa1b23c4d
#define MAGIC_PATCHED 0xa1b2cd34 /* an old variant with eight more bytes in each record */
#define MAGIC_BYTE_ORDER 0x1a2b3c4d
#define SECRETS_OF_TLS 0x544c534b
#define SECRETS_AT 16
/* Enough to tell any record's kind and length. */
#define RECORD_START 12

enum block_type {
    BLOCK_INTERFACE = 1,
    BLOCK_OLD_PACKET = 2,
    BLOCK_SIMPLE_PACKET = 3,
    BLOCK_PACKET = 6,
    BLOCK_SECRETS = 10,
    BLOCK_SECTION = 0x0a0d0d0a,
};

static uint32_t load_32(const uint8_t *at, bool swapped)
{
    uint32_t value;
    memcpy(&value, at, sizeof value);
    return swapped ? bswap_32(value) : value;
}

static uint16_t load_16(const uint8_t *at, bool swapped)
{
    uint16_t value;
    memcpy(&value, at, sizeof value);
    return swapped ? bswap_16(value) : value;
}

static bool is_pcap_magic(uint32_t magic)
{
    return magic == MAGIC_MICROSECONDS || magic == MAGIC_NANOSECONDS || magic == MAGIC_PATCHED;
}

/* The length of the header that `bytes` begin in this byte order, or 0. The version tells one from a timestamp. */
static size_t header_length(const uint8_t *bytes, bool swapped)
{
    uint32_t magic = load_32(bytes, swapped);

    if (magic == BLOCK_SECTION && load_32(bytes + 8, swapped) == MAGIC_BYTE_ORDER)
        return MAX(load_32(bytes + 4, swapped), RECORD_START);
    if (is_pcap_magic(magic) && load_16(bytes + 4, swapped) == 2 && load_16(bytes + 6, swapped) <= 4)
        return PCAP_HEADER_LENGTH;
    return 0;
}

static enum file_state refuse_format(const uint8_t *bytes, struct error *error)
{
    static const struct {
        const char *magic;
        const char *tool;
    } packings[] = {{"\x28\xb5\x2f\xfd", "zstd"}, {"\xfd\x37zX", "xz"}, {"BZh", "bzip2"}, {"\x04\x22\x4d\x18", "lz4"}};

    error_set(error, "not a pcap or pcapng capture");
    for (size_t i = 0; i < ARRAY_LENGTH(packings); i++)
        if (!memcmp(bytes, packings[i].magic, strlen(packings[i].magic)))
            error_set(error, "%s: it is compressed with %s; pipe `%s -dc` into `-r -`", error->text, packings[i].tool,
                      packings[i].tool);
    return FILE_FAILED;
}

bool file_records_refuse_link_type(int link_type, struct error *error)
{
    const char *name = pcap_datalink_val_to_name(link_type);
    return error_set(error, "link type %d (%s) is not supported", link_type, name ? name : "unknown");
}

bool file_records_start(struct file_records *records, uint8_t *header, struct error *error)
{
    records->swapped = !header_length(header, false);
    records->interface_count = 0;

    uint32_t magic = load_32(header, records->swapped);
    records->format = magic == BLOCK_SECTION ? FORMAT_PCAPNG : FORMAT_PCAP;
    if (records->format == FORMAT_PCAPNG)
        return true;

    records->header_length = magic == MAGIC_PATCHED ? 24 : 16;
    records->link_types[0] = (uint16_t)load_32(header + 20, records->swapped);
    /* libpcap would cut packets to the snap length that the header states, and some writers state a wrong one. */
    memset(header + 16, 0, 4);
    return packet_link_type_is_known(records->link_types[0]) ||
           file_records_refuse_link_type(records->link_types[0], error);
}

static bool take_interface(struct file_records *records, uint8_t *block, struct error *error)
{
    if (records->interface_count == FILE_MAX_INTERFACES)
        return error_set(error, "more than %d interfaces", FILE_MAX_INTERFACES);
    if (!records->interface_count)
        records->snap_length = load_32(block + 12, records->swapped);
    records->link_types[records->interface_count++] = load_16(block + 8, records->swapped);
    memset(block + 8, 0, 8); /* link type 0, and no snap length */
    return true;
}

/* A simple packet's captured length follows from the snap length, which libpcap is not told. */
static void cut_simple_packet(const struct file_records *records, uint8_t *block)
{
    if (records->snap_length && load_32(block + 8, records->swapped) > records->snap_length) {
        uint32_t length = records->swapped ? bswap_32(records->snap_length) : records->snap_length;
        memcpy(block + 8, &length, sizeof length);
    }
}

static bool take_block(struct file_records *records, uint8_t *block, struct file_record *record, struct error *error)
{
    uint32_t type = load_32(block, records->swapped);
    uint32_t interface = 0;

    if (record->length < (type == BLOCK_INTERFACE ? 20 : RECORD_START) || record->length % 4)
        return error_set(error, "a block claims %zu bytes", record->length);
    record->kind = RECORD_OTHER;
    if (type == BLOCK_INTERFACE)
        return take_interface(records, block, error);
    if (type == BLOCK_SECRETS && record->length > SECRETS_AT &&
        load_32(block + 8, records->swapped) == SECRETS_OF_TLS) {
        record->kind = RECORD_SECRETS;
        record->secrets = (struct slice){(const char *)block + SECRETS_AT,
                                         MIN(load_32(block + 12, records->swapped), record->length - SECRETS_AT)};
    }
    if (type == BLOCK_PACKET)
        interface = load_32(block + 8, records->swapped);
    else if (type == BLOCK_OLD_PACKET)
        interface = load_16(block + 8, records->swapped);
    else if (type == BLOCK_SIMPLE_PACKET)
        cut_simple_packet(records, block);
    else
        return true;

    if (interface >= records->interface_count)
        return error_set(error, "a packet is from interface %u, which is not described", interface);
    record->kind = RECORD_PACKET;
    record->link_type = records->link_types[interface];
    return true;
}

enum file_state file_records_next(struct file_records *records, uint8_t *bytes, size_t length,
                                  struct file_record *record, struct error *error)
{
    if (length < RECORD_START)
        return FILE_WAITING;

    size_t header = header_length(bytes, false) + header_length(bytes, true);
    *record = (struct file_record){
        .kind = header ? RECORD_HEADER : RECORD_PACKET, .length = header, .link_type = records->link_types[0]};
    if (!header && records->format == FORMAT_UNKNOWN)
        return refuse_format(bytes, error);
    if (!header && records->format == FORMAT_PCAP)
        record->length = (size_t)records->header_length + load_32(bytes + 8, records->swapped);
    else if (!header)
        record->length = load_32(bytes + 4, records->swapped);

    if (record->length > FILE_MAX_RECORD) {
        error_set(error, "a record claims %zu bytes", record->length);
        return FILE_DAMAGED;
    }
    if (record->length > length)
        return FILE_WAITING;
    if (header || records->format == FORMAT_PCAP)
        return FILE_READY;
    return take_block(records, bytes, record, error) ? FILE_READY : FILE_DAMAGED;
}
