#include "capture/pcap/handle.h"

#include <errno.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include <linux/filter.h>
#include <linux/if_packet.h>
#include <pcap/pcap.h>

#include "base/macros.h"
#include "talkmap/time.h"

#define SNAP_BYTES (256 * KIB) /* libpcap's most, and its block size; offloaded segments reach 64 KiB and more */
#define LEAST_BUFFER_BYTES (2 * SNAP_BYTES)
#define PRIVILEGES                                                                                                     \
    "it needs root or CAP_NET_RAW; CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH to name other users' processes; "            \
    "CAP_SYS_ADMIN to enter other namespaces; CAP_NET_ADMIN to follow NAT"

struct handle {
    pcap_t *pcap;
    struct packet_decoder *decoder;
    struct counters *counters;
    int link_type;
    uint32_t interface;
    uint64_t tick_ns; /* the unit of a timestamp's fraction */
    /* Frames so far; both wrap. */
    uint32_t captured;
    uint32_t read;
    void (*take)(void *context, const struct packet *packet);
    void *context;
};

bool handle_is_permitted(struct error *error)
{
    /* With protocol 0, a packet socket receives nothing. */
    int descriptor = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);

    if (descriptor < 0)
        return error_set(error, "cannot open a packet socket: %m%s",
                         errno == EPERM || errno == EACCES ? " (" PRIVILEGES ")" : "");
    close(descriptor);
    return true;
}

/* Loopback shows each packet going out and coming in. libpcap skips the first, but only after the kernel has copied
 * it. Both options only save work, so their failure doesn't matter. */
static void spare_loopback_copies(const struct handle *handle, bool only_loopback)
{
    struct sock_filter steps[] = {
        {BPF_LD | BPF_W | BPF_ABS, 0, 0, (uint32_t)(SKF_AD_OFF + SKF_AD_PKTTYPE)},
        {BPF_JMP | BPF_JEQ | BPF_K, 0, 3, PACKET_OUTGOING},
        {BPF_LD | BPF_W | BPF_ABS, 0, 0, (uint32_t)(SKF_AD_OFF + SKF_AD_HATYPE)},
        {BPF_JMP | BPF_JEQ | BPF_K, 0, 1, ARPHRD_LOOPBACK},
        {BPF_RET | BPF_K, 0, 0, 0},
        {BPF_RET | BPF_K, 0, 0, SNAP_BYTES},
    };
    struct sock_fprog program = {ARRAY_LENGTH(steps), steps};
    int yes = 1;

    (void)setsockopt(pcap_fileno(handle->pcap), SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program);
    if (only_loopback)
        (void)setsockopt(pcap_fileno(handle->pcap), SOL_PACKET, PACKET_IGNORE_OUTGOING, &yes, sizeof yes);
}

static bool activate(struct handle *handle, const char *name, size_t buffer_bytes, struct error *error)
{
    char text[PCAP_ERRBUF_SIZE] = "";
    pcap_t *pcap = handle->pcap = pcap_create(name, text);

    if (!pcap)
        return error_set(error, "cannot capture on %s: %s", name, text);
    pcap_set_snaplen(pcap, SNAP_BYTES);
    pcap_set_promisc(pcap, 0);
    pcap_set_timeout(pcap, HANDLE_BATCH_MS);
    pcap_set_buffer_size(pcap, (int)MAX(buffer_bytes, LEAST_BUFFER_BYTES));
    handle->tick_ns = pcap_set_tstamp_precision(pcap, PCAP_TSTAMP_PRECISION_NANO) ? MICROSECOND_NS : 1;
    int status = pcap_activate(pcap);
    if (status < 0)
        return error_set(error, "cannot capture on %s: %s", name,
                         *pcap_geterr(pcap) ? pcap_geterr(pcap) : pcap_statustostr(status));
    if (pcap_setnonblock(pcap, 1, text))
        return error_set(error, "cannot capture on %s: %s", name, text);
    /* Only this header tells interfaces apart. Without it, copies are known by their IP ids. */
    if (pcap_datalink(pcap) == DLT_LINUX_SLL)
        (void)pcap_set_datalink(pcap, DLT_LINUX_SLL2);
    handle->link_type = pcap_datalink(pcap);
    return packet_link_type_is_known(handle->link_type) ||
           error_set(error, "cannot capture on %s: its link type, %s, is not supported", name,
                     pcap_datalink_val_to_description_or_dlt(handle->link_type));
}

struct handle *handle_open(const char *interface, size_t buffer_bytes, struct counters *counters, struct error *error)
{
    struct handle *handle = calloc(1, sizeof *handle);

    if (!handle || !(handle->decoder = packet_decoder_create(counters))) {
        error_set(error, "out of memory");
        goto failed;
    }
    handle->counters = counters;
    handle->interface = interface ? if_nametoindex(interface) : 0;
    if (!activate(handle, interface ? interface : "any", buffer_bytes, error))
        goto failed;
    spare_loopback_copies(handle, handle->interface && handle->interface == if_nametoindex("lo"));
    return handle;
failed:
    handle_close(handle);
    return NULL;
}

void handle_close(struct handle *handle)
{
    if (!handle)
        return;
    if (handle->pcap)
        pcap_close(handle->pcap);
    packet_decoder_destroy(handle->decoder);
    free(handle);
}

int handle_descriptor(const struct handle *handle)
{
    return pcap_get_selectable_fd(handle->pcap);
}

uint32_t handle_interface(const struct handle *handle)
{
    return handle->interface;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libpcap gives the type */
static void take_frame(u_char *user, const struct pcap_pkthdr *header, const u_char *bytes)
{
    struct handle *handle = (void *)user;
    struct frame frame = {
        .link_type = handle->link_type,
        .time_ns = (uint64_t)header->ts.tv_sec * SECOND_NS + (uint64_t)header->ts.tv_usec * handle->tick_ns,
        .bytes = {(const char *)bytes, header->caplen},
        .length = header->len,
    };
    struct packet packet;

    handle->read++;
    if (!packet_decode(handle->decoder, &frame, &packet))
        return;
    if (handle->interface)
        packet.interface = handle->interface;
    handle->take(handle->context, &packet);
}

int handle_read(struct handle *handle, int limit, void (*take)(void *context, const struct packet *packet),
                void *context, struct error *error)
{
    handle->take = take;
    handle->context = context;
    int count = pcap_dispatch(handle->pcap, limit, take_frame, (u_char *)handle);
    if (count >= 0)
        return count;
    error_set(error, "%s", pcap_geterr(handle->pcap));
    return -1;
}

void handle_read_stats(struct handle *handle)
{
    struct tpacket_stats_v3 since_last = {0};
    socklen_t size = sizeof since_last;

    /* pcap_stats would also read files in /sys, of the wrong namespace at that. */
    if (getsockopt(pcap_fileno(handle->pcap), SOL_PACKET, PACKET_STATISTICS, &since_last, &size))
        return;
    handle->counters->lost_events += since_last.tp_drops;
    handle->captured += since_last.tp_packets - since_last.tp_drops;
}

bool handle_is_behind(const struct handle *handle)
{
    return (int32_t)(handle->captured - handle->read) > 0;
}

void handle_stop_waiting(struct handle *handle)
{
    handle->read = handle->captured;
}

void handle_finish(struct handle *handle)
{
    packet_decoder_finish(handle->decoder);
}
