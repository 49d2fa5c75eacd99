#ifndef TALKMAP_CAPTURE_FILE_RECORDS_H
#define TALKMAP_CAPTURE_FILE_RECORDS_H

#include "capture/file/input.h"
#include "talkmap/slice.h"

#define FILE_MAX_INTERFACES 65536
#define FILE_MAX_RECORD (16 * MIB)

/* Finds where the records of a pcap or pcapng file end, ahead of libpcap, for two reasons. libpcap waits for the rest
 * of a record, so it is given only whole ones. And it refuses a pcapng file whose interfaces differ, so their link
 * types are noted here and it is shown the same one for all. Starts zeroed. */
struct file_records {
    enum {
        FORMAT_UNKNOWN,
        FORMAT_PCAP,
        FORMAT_PCAPNG
    } format;
    bool swapped;
    uint32_t header_length; /* pcap: of a packet's record */
    uint32_t snap_length;   /* pcapng: of the first interface */
    uint32_t interface_count;
    uint16_t link_types[FILE_MAX_INTERFACES];
};

struct file_record {
    /* A header starts a file or a section; one file may be several joined end to end. */
    enum {
        RECORD_HEADER,
        RECORD_PACKET,
        RECORD_SECRETS,
        RECORD_OTHER
    } kind;
    size_t length;
    int link_type;        /* of a packet */
    struct slice secrets; /* lines of a TLS key log */
};

/* Looks at the record that begins `bytes`, and may rewrite it. FILE_WAITING if it is not whole. A header is only
 * recognised: `file_records_start` takes it in, once the records before it have been read. */
enum file_state file_records_next(struct file_records *records, uint8_t *bytes, size_t length,
                                  struct file_record *record, struct error *error);
bool file_records_start(struct file_records *records, uint8_t *header, struct error *error);

/* Says that this link type can't be decoded. Returns false. */
bool file_records_refuse_link_type(int link_type, struct error *error);

#endif
