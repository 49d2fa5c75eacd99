/* DNS has no magic number, so a message must make sense from its first byte to its last. */
#include "proto/dns/probe.h"

#include "proto/dns/wire.h"

#define SHORTEST_MESSAGE (DNS_HEADER_SIZE + 5)
/* Any text begins with a higher byte than the length of a message that opens a conversation. */
#define MAX_LENGTH_BYTE 0x1f
#define NETBIOS_LABEL 32

static bool is_known_opcode(unsigned opcode)
{
    return opcode == DNS_QUERY || opcode == DNS_STATUS || opcode == DNS_NOTIFY || opcode == DNS_UPDATE;
}

static bool has_sensible_question(const struct dns_message *message)
{
    unsigned class = message->class & DNS_CLASS_MASK;
    /* NetBIOS has the same layout, with types 32 and 33 and names of one length. */
    bool netbios = message->name.length && message->name.labels[0] == NETBIOS_LABEL &&
                   (message->type == 32 || message->type == 33);

    return message->type && !netbios && (class == DNS_CLASS_INTERNET || class == 3 || class == 4 || class == 255);
}

static enum probe_result judge(const struct dns_message *message, bool datagram)
{
    bool multicast = datagram && !message->id && !(message->flags & DNS_RECURSION_DESIRED);

    if (!is_known_opcode(message->opcode) || !has_sensible_question(message))
        return PROBE_NO;
    /* An announcement to a group would make the group its client. */
    if (message->flags & DNS_RESPONSE)
        return message->questions == 1 && !multicast ? PROBE_FROM_SERVER : PROBE_NO;
    if (message->flags & DNS_CODE_MASK)
        return PROBE_NO;
    bool plain = message->opcode != DNS_QUERY || (message->answers <= 1 && message->authorities <= 1);
    return multicast || (message->questions == 1 && plain) ? PROBE_FROM_CLIENT : PROBE_NO;
}

/* Judges as much of a length and a header as there is. */
static bool may_begin_stream(struct slice head)
{
    const uint8_t *bytes = (const uint8_t *)head.data;

    return (head.length < 1 || bytes[0] <= MAX_LENGTH_BYTE) &&
           (head.length < 2 || read_big_16(head.data) >= SHORTEST_MESSAGE) &&
           (head.length < 5 || is_known_opcode(bytes[4] >> 3 & 0xf)) && (head.length < 7 || bytes[6] == 0) &&
           (head.length < 8 || bytes[7] == 1);
}

static enum probe_result probe_stream(const struct probe_input *input)
{
    struct dns_message message;

    if (!may_begin_stream(input->head))
        return PROBE_NO;
    if (input->head.length < DNS_PREFIX_SIZE)
        return PROBE_MORE;
    size_t length = read_big_16(input->head.data);
    struct slice bytes = slice_head(slice_skip(input->head, DNS_PREFIX_SIZE), length);
    bool whole = bytes.length == length;

    if (!whole && input->head.length < PROBE_MAX_BYTES)
        return PROBE_MORE;
    if (!dns_read_message(&message, bytes) || (whole && !dns_is_whole(&message)))
        return PROBE_NO;
    return judge(&message, false);
}

enum probe_result dns_probe(const struct probe_input *input)
{
    struct dns_message message;

    if (input->transport != TRANSPORT_UDP)
        return probe_stream(input);
    return dns_read_message(&message, input->head) && dns_is_whole(&message) ? judge(&message, true) : PROBE_NO;
}
