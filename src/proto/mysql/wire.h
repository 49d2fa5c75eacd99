#ifndef TALKMAP_PROTO_MYSQL_WIRE_H
#define TALKMAP_PROTO_MYSQL_WIRE_H

#include <stdint.h>

#include "talkmap/slice.h"

/* The protocol's numbers, and how its integers are written. */

/* Three bytes of length and a sequence number, which each command starts again from 0. */
#define MYSQL_HEADER_SIZE 4
/* A packet of this length is continued by the next. */
#define MYSQL_FULL_PACKET 0xffffffU

enum mysql_command_code {
    COM_QUIT = 0x01,
    COM_INIT_DB = 0x02,
    COM_QUERY = 0x03,
    COM_FIELD_LIST = 0x04,
    COM_CREATE_DB = 0x05,
    COM_DROP_DB = 0x06,
    COM_REFRESH = 0x07,
    COM_SHUTDOWN = 0x08,
    COM_STATISTICS = 0x09,
    COM_PROCESS_INFO = 0x0a,
    COM_PROCESS_KILL = 0x0c,
    COM_DEBUG = 0x0d,
    COM_PING = 0x0e,
    COM_CHANGE_USER = 0x11,
    COM_BINLOG_DUMP = 0x12,
    COM_REGISTER_SLAVE = 0x15,
    COM_STMT_PREPARE = 0x16,
    COM_STMT_EXECUTE = 0x17,
    COM_STMT_SEND_LONG_DATA = 0x18,
    COM_STMT_CLOSE = 0x19,
    COM_STMT_RESET = 0x1a,
    COM_SET_OPTION = 0x1b,
    COM_STMT_FETCH = 0x1c,
    COM_BINLOG_DUMP_GTID = 0x1e,
    COM_RESET_CONNECTION = 0x1f,
    COM_CLONE = 0x20,
    COM_STMT_BULK_EXECUTE = 0xfa,
};

/* The first byte of a server's packet. */
enum mysql_marker {
    MYSQL_OK = 0x00,
    MYSQL_GREETING = 0x0a,
    MYSQL_LOCAL_INFILE = 0xfb,
    MYSQL_EOF = 0xfe,
    MYSQL_ERROR = 0xff,
};

#define MYSQL_CAN_COMPRESS 0x20U
#define MYSQL_CAN_PROTOCOL_41 0x200U
#define MYSQL_CAN_TLS 0x800U
#define MYSQL_CAN_OMIT_EOF 0x1000000U
#define MYSQL_CAN_ZSTD 0x4000000U

#define MYSQL_STATUS_MORE_RESULTS 0x08U
#define MYSQL_STATUS_CURSOR_EXISTS 0x40U

/* An OK packet is never shorter, and an EOF packet always is. That tells the two apart without the handshake. */
#define MYSQL_MIN_OK_LENGTH 7
/* A login up to the user's name, which is all of a request for TLS. */
#define MYSQL_LOGIN_FIXED_LENGTH 32
/* MariaDB's id for the statement that was prepared last. */
#define MYSQL_LATEST_STATEMENT 0xffffffffU

struct mysql_packet {
    struct slice head; /* the beginning of the payload */
    uint32_t length;   /* of the payload, without the packets that continue it */
    uint8_t sequence;
};

/* -1 past the end. */
static inline int mysql_byte_at(struct slice bytes, size_t at)
{
    return at < bytes.length ? (uint8_t)bytes.data[at] : -1;
}

/* Bytes past the end read as 0. */
static inline uint32_t mysql_integer_at(struct slice bytes, size_t at, size_t size)
{
    uint32_t value = 0;

    for (size_t index = 0; index < size && at + index < bytes.length; index++)
        value |= (uint32_t)(uint8_t)bytes.data[at + index] << 8 * index;
    return value;
}

/* The packet whose header begins `bytes`, with as much of its payload as they hold. */
static inline struct mysql_packet mysql_packet_at(struct slice bytes)
{
    uint32_t length = mysql_integer_at(bytes, 0, 3);

    return (struct mysql_packet){.head = slice_head(slice_skip(bytes, MYSQL_HEADER_SIZE), length),
                                 .length = length,
                                 .sequence = (uint8_t)mysql_integer_at(bytes, 3, 1)};
}

static inline bool mysql_take_bytes(struct slice *bytes, uint64_t count)
{
    if (count > bytes->length)
        return false;
    *bytes = slice_skip(*bytes, count);
    return true;
}

/* Takes a length-encoded integer off `bytes`. False if none is there. */
static inline bool mysql_take_number(struct slice *bytes, uint64_t *value)
{
    int first = mysql_byte_at(*bytes, 0);
    size_t size = first == 0xfc ? 2 : first == 0xfd ? 3 : first == 0xfe ? 8 : 0;

    if (first < 0 || first == 0xfb || first == 0xff)
        return false;
    *value = size ? mysql_integer_at(*bytes, 1, size == 8 ? 4 : size) : (uint64_t)first;
    if (size == 8)
        *value |= (uint64_t)mysql_integer_at(*bytes, 5, 4) << 32;
    return mysql_take_bytes(bytes, 1 + size);
}

#endif
