#include <pcap/dlt.h>
#include <stdlib.h>

#include "capture/packet/fragments.h"
#include "support/frames.h"
#include "support/unit.h"

static struct counters counters;
static struct packet_decoder *decoder;
static struct packet packet;
static uint64_t now_ns;

static int set_up(void **state)
{
    counters = (struct counters){0};
    now_ns = SECOND_NS;
    decoder = packet_decoder_create(&counters);
    return !decoder;
}

static int tear_down(void **state)
{
    packet_decoder_destroy(decoder);
    frames_release();
    return 0;
}

static bool decode_cut(int link_type, struct slice bytes, size_t captured)
{
    struct frame frame = {link_type, now_ns, frames_join(slice_head(bytes, captured), SLICE("")), bytes.length};
    return packet_decode(decoder, &frame, &packet);
}

static bool decode(int link_type, struct slice bytes)
{
    return decode_cut(link_type, bytes, bytes.length);
}

static struct slice segment(void)
{
    return frames_tcp(40000, 80, 0xfffffff0, TCP_ACK | TCP_FIN, SLICE("hello"));
}

static struct slice inner_frame(void)
{
    return frames_ethernet(0x0800, frames_ipv4(1, 2, 6, segment()));
}

/* The frame holds `segment()`, and no cut of it gives a wrong length. */
static void assert_segment(int link_type, struct slice bytes, const char *destination)
{
    char text[ADDRESS_TEXT_SIZE];

    assert_true(packet_link_type_is_known(link_type));
    for (size_t captured = 0; captured < bytes.length; captured++)
        if (decode_cut(link_type, bytes, captured) && packet.transport == TRANSPORT_TCP)
            assert_int_equal(packet.length, 5);
    assert_true(decode(link_type, bytes));
    assert_int_equal(packet.transport, TRANSPORT_TCP);
    assert_string_equal(address_format(&packet.destination, true, text), destination);
    assert_int_equal(packet.source.port, 40000);
    assert_int_equal(packet.sequence, 0xfffffff0);
    assert_int_equal(packet.acknowledgement, 1);
    assert_int_equal(packet.tcp_flags, TCP_ACK | TCP_FIN);
    assert_int_equal(packet.time_ns, now_ns);
    assert_slice(packet.payload, "hello");
}

#define MACS "020000000002 020000000001 "

static void link_layers_come_off(void **state)
{
    static const struct {
        int link_type;
        const char *header;
    } links[] = {
        {DLT_EN10MB, MACS "0800"},
        {DLT_EN10MB, MACS "8100 0005 0800"},
        {DLT_EN10MB, MACS "88a8 0005 8100 0006 0800"},
        {DLT_EN10MB, MACS "8847 00010040 00011140"},
        {DLT_EN10MB, MACS "8847 00011140 00000000" MACS "0800"},
        {DLT_EN10MB, MACS "8864 1100 0001 002f 0021"},
        {DLT_EN10MB, MACS "0035 aaaa03 000000 0800"},
        {DLT_LINUX_SLL, "0000 0001 0006 0200000000010000 8100 0005 0800"},
        {DLT_NULL, "02000000"},
        {DLT_LOOP, "00000002"},
        {DLT_RAW, ""},
        {DLT_NFLOG, "02000000 0500 0a00 00000000 3100 0900"},
        {DLT_NFLOG, "02000000 0008 0004 00000003 0031 0009"},
        {DLT_PPP, "ff03 0021"},
        {DLT_PPP, "21"},
        {DLT_C_HDLC, "0f00 0800"},
        {DLT_PPI, "0000 0800 01000000" MACS "0800"},
        {DLT_IEEE802_11_RADIO, "0000 0800 00000000 8801 0000" MACS "020000000003 0000 0000 aaaa03 000000 0800"},
    };
    struct slice padded = frames_join(frames_ipv4(1, 2, 6, segment()), SLICE("\0\0\0\0\0\0"));

    for (size_t i = 0; i < ARRAY_LENGTH(links); i++)
        assert_segment(links[i].link_type, frames_wrap(padded, "%s", links[i].header), "10.0.0.2:80");
    assert_false(packet_link_type_is_known(DLT_USB_LINUX));
}

static void cooked_frames_tell_interface_and_direction(void **state)
{
    struct slice ip = frames_ipv6(1, 2, 6, segment());

    assert_segment(DLT_LINUX_SLL2, frames_wrap(ip, "86dd 0000 00000009 0001 04 06 %016x", 0), "[2001:db8::2]:80");
    assert_int_equal(packet.interface, 9);
    assert_true(packet.outgoing);
    assert_segment(DLT_LINUX_SLL, frames_wrap(ip, "0000 0001 0006 %016x 86dd", 0), "[2001:db8::2]:80");
    assert_int_equal(packet.interface, 0);
    assert_false(packet.outgoing);
}

static void options_and_extension_headers_are_skipped(void **state)
{
    assert_segment(DLT_RAW, frames_wrap(segment(), "4600 0031 0007 0000 4006 0000 0a000001 0a000002 01010100"),
                   "10.0.0.2:80");
    /* Hop-by-hop options, a fragment that is the whole datagram, and authentication. */
    struct slice chain = frames_wrap(segment(), "2c00 010400000000 3300 0000 00000001 0601 %020x", 0);
    assert_segment(DLT_RAW, frames_ipv6(1, 2, 0, chain), "[2001:db8::2]:80");
    struct slice routed = frames_wrap(segment(), "0602 0401 00000000 20010db8%024x", 9);
    assert_segment(DLT_RAW, frames_ipv6(1, 2, 43, routed), "[2001:db8::9]:80");
}

static void offloaded_segments_fill_the_frame(void **state)
{
    struct slice big = frames_tcp(1, 2, 3, TCP_ACK, frames_filler(100000));

    assert_true(decode_cut(DLT_RAW, frames_ipv4(1, 2, 6, big), 100));
    assert_int_equal(packet.length, 100000);
    assert_int_equal(packet.payload.length, 60);
    assert_true(decode(DLT_RAW, frames_ipv6(1, 2, 0, frames_wrap(big, "0600 c204 %08zx", big.length + 8))));
    assert_int_equal(packet.length, 100000);
    assert_int_equal(packet.payload.length, 100000);
}

static void broken_headers_give_nothing(void **state)
{
    assert_false(decode(DLT_RAW, frames_wrap(segment(), "4400 002d 0007 0000 4006 0000 0a000001 0a000002")));
    assert_false(decode(DLT_RAW, frames_wrap(segment(), "4500 0010 0007 0000 4006 0000 0a000001 0a000002")));
    assert_false(decode(DLT_RAW, frames_ipv4(1, 2, 6, frames_wrap(SLICE(""), "%024x f010 %012x", 0, 0))));
    assert_false(decode(DLT_RAW, frames_ipv4(1, 2, 17, frames_wrap(SLICE("x"), "0001 0002 0003 0000"))));
    assert_false(decode(DLT_RAW, frames_ipv4(1, 2, 1, segment())));
}

static struct slice over_udp(uint16_t port, struct slice payload)
{
    return frames_ipv4(8, 9, 17, frames_udp(50000, port, payload));
}

static void tunnels_come_off(void **state)
{
    static const char *const gre[] = {"0000 6558", "b000 6558 00000000 00000001 00000002", "0000 88be",
                                      "1000 88be 00000001 1000000000000000",
                                      "1000 22eb 00000001 2000000000000000 00000001 0000000000000000"};

    for (size_t i = 0; i < ARRAY_LENGTH(gre); i++)
        assert_segment(DLT_RAW, frames_ipv4(8, 9, 47, frames_wrap(inner_frame(), "%s", gre[i])), "10.0.0.2:80");
    assert_segment(DLT_RAW, frames_ipv6(8, 9, 4, frames_ipv4(1, 2, 6, segment())), "10.0.0.2:80");
    assert_int_equal(packet.network, 0);
    assert_segment(DLT_RAW, over_udp(4789, frames_wrap(inner_frame(), "08000000 00002a00")), "10.0.0.2:80");
    assert_int_equal(packet.network, 43);
    assert_segment(DLT_RAW, over_udp(8472, frames_wrap(inner_frame(), "88000001 00000000")), "10.0.0.2:80");
    assert_int_equal(packet.network, 1);
    assert_segment(DLT_RAW, over_udp(6081, frames_wrap(inner_frame(), "0100 6558 00000700 01020300")), "10.0.0.2:80");
    assert_int_equal(packet.network, 8);
    assert_false(decode(DLT_RAW, over_udp(4789, frames_wrap(frames_filler(28), "08000000 00002a00" MACS "0806"))));
}

static void gre_over_udp_and_vxlan_gpe_come_off(void **state)
{
    static const char *const headers[] = {"0c000001 00002a00", "0e000003 00002a00" MACS "0800",
                                          "08000000 00002a00" MACS "0800", "0c000005 00002a00 00011140",
                                          "0c000004 00002a00 0fc2 0201 00000aff"};
    struct slice ip = frames_ipv4(1, 2, 6, segment());

    for (size_t i = 0; i < ARRAY_LENGTH(headers); i++) {
        assert_segment(DLT_RAW, over_udp(4790, frames_wrap(ip, "%s", headers[i])), "10.0.0.2:80");
        assert_int_equal(packet.network, 43);
    }
    assert_segment(DLT_RAW, over_udp(4789, frames_wrap(frames_ipv6(1, 2, 6, segment()), "0c000002 00002a00")),
                   "[2001:db8::2]:80");
    assert_segment(DLT_RAW, over_udp(4754, frames_wrap(ip, "2000 0800 00000001")), "10.0.0.2:80");
    for (uint16_t port = 4754; port <= 4790; port += 36) {
        assert_true(decode(DLT_RAW, over_udp(port, frames_wrap(ip, "0c00007f 00002a00"))));
        assert_int_equal(packet.destination.port, port);
    }
}

static void icmp_errors_give_the_packet_that_they_quote(void **state)
{
    struct slice quote = slice_head(frames_ipv4(1, 2, 6, segment()), 28);
    struct slice quote_6 = frames_ipv6(1, 2, 17, frames_udp(40000, 53, SLICE("query")));
    char text[ADDRESS_TEXT_SIZE];

    assert_true(decode(DLT_RAW, frames_ipv4(9, 1, 1, frames_wrap(quote, "0301 0000 00000000"))));
    assert_true(packet.bounced);
    assert_string_equal(address_format(&packet.destination, true, text), "10.0.0.2:80");
    assert_int_equal(packet.sequence, 0xfffffff0);
    assert_true(decode(DLT_RAW, frames_ipv6(9, 1, 58, frames_wrap(quote_6, "0104 0000 00000000"))));
    assert_true(packet.bounced && packet.transport == TRANSPORT_UDP && !packet.length);
    assert_false(decode(DLT_RAW, frames_ipv4(9, 1, 1, frames_wrap(quote, "0304 0000 00000578"))));
    assert_false(decode(DLT_RAW, frames_ipv6(9, 1, 58, frames_wrap(quote_6, "0200 0000 00000578"))));
    assert_false(decode(DLT_RAW, frames_ipv4(9, 1, 1, frames_wrap(slice_head(quote, 27), "0301 0000 00000000"))));
    assert_true(decode(DLT_RAW, frames_ipv4(9, 1, 1, frames_wrap(frames_ipv4(1, 2, 6, segment()), "0b00 %012x", 0))));
    assert_int_equal(packet.tcp_flags, TCP_ACK | TCP_FIN);
    assert_true(decode(DLT_RAW, quote_6));
    assert_false(packet.bounced);
}

static void other_traffic_on_a_tunnel_port_stays_udp(void **state)
{
    static const char *const starts[] = {"", "08000000 00002a00", "08000000 00002a00" MACS "0800 4500 ffff"};

    for (size_t i = 0; i < ARRAY_LENGTH(starts); i++) {
        struct slice payload = frames_wrap(frames_filler(60), "%s", starts[i]);
        assert_true(decode(DLT_RAW, over_udp(4789, payload)));
        assert_int_equal(packet.transport, TRANSPORT_UDP);
        assert_int_equal(packet.destination.port, 4789);
        assert_int_equal(packet.network, 0);
        assert_true(slice_equals(packet.payload, payload));
    }
}

static void tunnel_depth_is_bounded(void **state)
{
    struct slice bytes = frames_ipv4(1, 2, 6, segment());

    for (int i = 0; i < 20; i++)
        bytes = frames_ipv4(8, 9, 4, bytes);
    assert_false(decode(DLT_RAW, bytes));
    assert_int_equal(counters_limit(&counters, "tunnel_depth"), 1);
}

static void fragments_join_in_any_order_with_repeats(void **state)
{
    uint64_t seed = 1;

    for (uint16_t id = 0; id < 200; id++) {
        struct slice payload = frames_filler(1500 + random_below(&seed, 90));
        struct slice datagram = frames_udp(53, 54, payload);
        int version = id % 2 ? 4 : 6;

        for (unsigned missing = 0xf; missing;) {
            uint32_t part = random_below(&seed, 4);
            missing &= ~(1U << part);
            assert_int_equal(decode(DLT_RAW, frames_fragment(version, id, datagram, part * 400, 400)), !missing);
        }
        assert_true(slice_equals(packet.payload, payload));
        assert_false(decode(DLT_RAW, frames_fragment(version, id, datagram, 0, 400)));
    }
    packet_decoder_finish(decoder);
    assert_int_equal(counters.limit_count, 0);
}

static void overlapping_and_cut_fragments_keep_their_length(void **state)
{
    struct slice datagram = frames_udp(53, 54, frames_filler(992));

    assert_false(decode_cut(DLT_RAW, frames_fragment(4, 1, datagram, 400, 600), 100));
    assert_true(decode_cut(DLT_RAW, frames_fragment(4, 1, datagram, 0, 800), 100));
    assert_int_equal(packet.length, 992);
    assert_true(slice_equals(packet.payload, frames_filler(72)));
}

static void fragments_time_out(void **state)
{
    struct slice datagram = frames_udp(53, 54, frames_filler(100));

    assert_false(decode(DLT_RAW, frames_fragment(4, 1, datagram, 0, 64)));
    now_ns += FRAGMENTS_TIMEOUT_NS + 1;
    assert_false(decode(DLT_RAW, frames_fragment(4, 1, datagram, 64, 64)));
    assert_int_equal(counters_limit(&counters, "fragment_timeout"), 1);
    packet_decoder_finish(decoder);
    assert_int_equal(counters_limit(&counters, "fragment_timeout"), 2);
}

static void fragment_floods_are_capped(void **state)
{
    struct slice datagram = frames_udp(53, 54, frames_filler(60000));
    uint16_t id = 0;

    while (id < FRAGMENTS_MAX_DATAGRAMS + 5)
        assert_false(decode(DLT_RAW, frames_fragment(4, id++, datagram, 0, 8)));
    assert_int_equal(counters_limit(&counters, "fragment_datagrams"), 5);
    for (int i = 0; i < 400; i++)
        assert_false(decode(DLT_RAW, frames_fragment(4, ++id, datagram, 60000, 8)));
    assert_true(counters_limit(&counters, "fragment_memory") > 0);
    assert_true(decode(DLT_RAW, frames_fragment(4, id, datagram, 0, 60000)));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(link_layers_come_off),
        TEST(cooked_frames_tell_interface_and_direction),
        TEST(options_and_extension_headers_are_skipped),
        TEST(offloaded_segments_fill_the_frame),
        TEST(broken_headers_give_nothing),
        TEST(tunnels_come_off),
        TEST(gre_over_udp_and_vxlan_gpe_come_off),
        TEST(icmp_errors_give_the_packet_that_they_quote),
        TEST(other_traffic_on_a_tunnel_port_stays_udp),
        TEST(tunnel_depth_is_bounded),
        TEST(fragments_join_in_any_order_with_repeats),
        TEST(overlapping_and_cut_fragments_keep_their_length),
        TEST(fragments_time_out),
        TEST(fragment_floods_are_capped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
