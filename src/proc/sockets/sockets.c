/* Sockets through sock_diag, and routes. */
#include <arpa/inet.h>
#include <stdlib.h>
#include <unistd.h>

#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>

#include "base/macros.h"
#include "privilege/errands.h"
#include "proc/procfs/namespaces.h"
#include "proc/procfs/stat.h"
#include "proc/sockets/netlink.h"
#include "talkmap/time.h"

/* The kernel's numbers. libc has them in a header that clashes with the kernel's own. */
enum kernel_state {
    KERNEL_ESTABLISHED = 1,
    KERNEL_SYN_SENT = 2,
    KERNEL_SYN_RECEIVED = 3,
    KERNEL_CLOSED = 7,
    KERNEL_CLOSE_WAIT = 8,
    KERNEL_LISTEN = 10,
};

struct sockets *sockets_open(int netns)
{
    struct sockets *sockets = malloc(sizeof *sockets);
    int route = sockets ? errand_open_socket(netns, AF_NETLINK, NETLINK_ROUTE) : -1;
    long entries;

    if (!sockets || (route < 0 && netns != OWN_NETNS)) {
        free(sockets);
        return NULL;
    }
    /* Asking would load the conntrack module on a machine that has no use for it. */
    bool has_conntrack = sysctl_read("net/netfilter/nf_conntrack_count", &entries);
    *sockets =
        (struct sockets){.diag = errand_open_socket(netns, AF_NETLINK, NETLINK_SOCK_DIAG),
                         .route = route,
                         .conntrack = has_conntrack ? errand_open_socket(netns, AF_NETLINK, NETLINK_NETFILTER) : -1};
    return sockets;
}

void sockets_close(struct sockets *sockets)
{
    if (!sockets)
        return;
    const int descriptors[] = {sockets->diag, sockets->route, sockets->conntrack};
    for (size_t index = 0; index < ARRAY_LENGTH(descriptors); index++) {
        if (descriptors[index] >= 0)
            close(descriptors[index]);
    }
    free(sockets);
}

static enum socket_state state_of(const struct inet_diag_msg *message)
{
    switch (message->idiag_state) {
    case KERNEL_LISTEN:
        return SOCKET_UNCONNECTED;
    case KERNEL_CLOSED: /* an unconnected UDP socket, or a TCP one that is just going */
        return message->id.idiag_dport ? SOCKET_CLOSING : SOCKET_UNCONNECTED;
    case KERNEL_SYN_SENT:
    case KERNEL_SYN_RECEIVED:
        return SOCKET_OPENING;
    case KERNEL_ESTABLISHED:
    case KERNEL_CLOSE_WAIT:
        return SOCKET_ESTABLISHED;
    default:
        return SOCKET_CLOSING;
    }
}

static void read_facts(void *context, struct slice body)
{
    struct inet_diag_msg message = {0};
    struct tcp_info info = {0};
    struct slice extra = netlink_attribute(slice_skip(body, sizeof message), INET_DIAG_INFO);

    memcpy(&message, body.data, MIN(body.length, sizeof message));
    memcpy(&info, extra.data, MIN(extra.length, sizeof info));
    struct address (*address_from)(const void *, uint16_t) =
        message.idiag_family == AF_INET ? address_from_ipv4 : address_from_ipv6;
    *(struct socket_facts *)context =
        (struct socket_facts){.state = state_of(&message),
                              .local = address_from(message.id.idiag_src, ntohs(message.id.idiag_sport)),
                              .remote = address_from(message.id.idiag_dst, ntohs(message.id.idiag_dport)),
                              .inode = message.idiag_inode,
                              .interface = message.id.idiag_if,
                              .round_trip_ns = info.tcpi_rtt * MICROSECOND_NS,
                              .bytes = info.tcpi_bytes_acked + info.tcpi_bytes_received};
}

static uint8_t family_of(const struct address *address)
{
    return address_is_ipv4(address) ? AF_INET : AF_INET6;
}

bool sockets_find(struct sockets *sockets, const struct socket_tuple *tuple, uint32_t interface,
                  struct socket_facts *facts)
{
    bool tcp = tuple->transport == TRANSPORT_TCP;
    /* The kernel reads a UDP question the other way round. */
    const struct address *source = tcp ? &tuple->local : &tuple->remote;
    const struct address *destination = tcp ? &tuple->remote : &tuple->local;
    struct inet_diag_req_v2 question = {.sdiag_family = family_of(&tuple->local),
                                        .sdiag_protocol = tcp ? IPPROTO_TCP : IPPROTO_UDP,
                                        .idiag_states = UINT32_MAX,
                                        .id = {.idiag_sport = htons(source->port),
                                               .idiag_dport = htons(destination->port),
                                               .idiag_if = interface,
                                               .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}};
    struct netlink_request request;

    memcpy(question.id.idiag_src, netlink_ip(source).data, netlink_ip(source).length);
    memcpy(question.id.idiag_dst, netlink_ip(destination).data, netlink_ip(destination).length);
    netlink_begin(&request, SOCK_DIAG_BY_FAMILY, &question, sizeof question);
    *facts = (struct socket_facts){0};
    return !netlink_ask(sockets, sockets->diag, &request, read_facts, facts);
}

struct listing {
    void (*take)(void *context, const struct socket_facts *facts);
    void *context;
};

static void list_one(void *context, struct slice body)
{
    const struct listing *listing = context;
    struct socket_facts facts;

    read_facts(&facts, body);
    listing->take(listing->context, &facts);
}

static bool list_in_state(struct sockets *sockets, enum kernel_state state, struct listing listing)
{
    static const uint8_t families[] = {AF_INET, AF_INET6};
    bool listed = false;

    for (size_t index = 0; index < ARRAY_LENGTH(families); index++) {
        struct inet_diag_req_v2 question = {.sdiag_family = families[index],
                                            .sdiag_protocol = IPPROTO_TCP,
                                            .idiag_ext = 1 << (INET_DIAG_INFO - 1),
                                            .idiag_states = 1U << state};
        struct netlink_request request;

        netlink_begin(&request, SOCK_DIAG_BY_FAMILY, &question, sizeof question);
        request.header.nlmsg_flags |= NLM_F_DUMP;
        listed |= !netlink_ask(sockets, sockets->diag, &request, list_one, &listing);
    }
    return listed;
}

bool sockets_list_established(struct sockets *sockets, void (*take)(void *context, const struct socket_facts *facts),
                              void *context)
{
    return list_in_state(sockets, KERNEL_ESTABLISHED, (struct listing){take, context});
}

bool sockets_list_listening(struct sockets *sockets, void (*take)(void *context, const struct socket_facts *facts),
                            void *context)
{
    return list_in_state(sockets, KERNEL_LISTEN, (struct listing){take, context});
}

static void read_route(void *context, struct slice body)
{
    struct route *route = context;
    struct rtmsg message = {0};
    struct slice interface = netlink_attribute(slice_skip(body, sizeof message), RTA_OIF);

    memcpy(&message, body.data, MIN(body.length, sizeof message));
    memcpy(&route->interface, interface.data, MIN(interface.length, sizeof route->interface));
    route->local = message.rtm_type == RTN_LOCAL;
}

struct route sockets_route(struct sockets *sockets, const struct address *address)
{
    struct slice ip = netlink_ip(address);
    struct rtmsg question = {.rtm_family = family_of(address), .rtm_dst_len = (uint8_t)(8 * ip.length)};
    struct netlink_request request;
    struct route route = {0};

    netlink_begin(&request, RTM_GETROUTE, &question, sizeof question);
    netlink_add(&request, RTA_DST, ip.data, ip.length);
    netlink_ask(sockets, sockets->route, &request, read_route, &route);
    return route;
}
