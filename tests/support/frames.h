#ifndef TALKMAP_TESTS_FRAMES_H
#define TALKMAP_TESTS_FRAMES_H

#include <stdint.h>

#include "talkmap/slice.h"

/* Builds frames from the inside out, and capture files from frames. Checksums are zero. Every result lasts until the
 * program ends or `frames_release` is called. */
void frames_release(void);

struct slice frames_join(struct slice first, struct slice second);
/* Puts the bytes that `hex` spells before `inner`. It is a printf format, and spaces in it are ignored. */
struct slice frames_wrap(struct slice inner, const char *hex, ...) __attribute__((format(printf, 2, 3)));
struct slice frames_filler(size_t length);

struct slice frames_tcp(uint16_t from, uint16_t to, uint32_t sequence, uint8_t flags, struct slice payload);
struct slice frames_udp(uint16_t from, uint16_t to, struct slice payload);
/* Hosts are 10.0.0.N and 2001:db8::N. A payload too long for the length field gives it 0. */
struct slice frames_ipv4(uint8_t from, uint8_t to, uint8_t protocol, struct slice payload);
struct slice frames_ipv6(uint8_t from, uint8_t to, uint8_t protocol, struct slice payload);
/* A raw IP packet from host 1 to host 2 with up to `length` bytes of the UDP `datagram`. */
struct slice frames_fragment(int version, uint16_t id, struct slice datagram, size_t offset, size_t length);
struct slice frames_ethernet(uint16_t type, struct slice payload);

/* The parts of a capture file, to be joined. A packet keeps at most `snap_length` bytes. */
struct file_style {
    bool pcapng;
    bool big_endian;
    bool microseconds;
    uint32_t snap_length; /* 0 for none */
};
/* With pcapng, `link_type` is that of interface 0. */
struct slice frames_file_header(struct file_style style, int link_type);
struct slice frames_file_interface(struct file_style style, int link_type);
struct slice frames_file_packet(struct file_style style, uint32_t interface, uint64_t time_ns, struct slice frame);
struct slice frames_gzip(struct slice bytes);
/* The path of a file in memory that holds `bytes`. */
const char *frames_save(struct slice bytes);

#endif
