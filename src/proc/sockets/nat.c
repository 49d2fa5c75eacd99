/* What conntrack knows of a translated conversation. */
#include <arpa/inet.h>
#include <errno.h>
#include <unistd.h>

#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_conntrack.h>

#include "base/bytes.h"
#include "proc/sockets/netlink.h"

/* The two directions of a conversation, each as its sender's socket has it. */
struct translation {
    struct socket_tuple caller;
    struct socket_tuple callee;
};

static struct address read_address(struct slice tuple, uint16_t ipv4_type, uint16_t ipv6_type, uint16_t port_type)
{
    struct slice ips = netlink_attribute(tuple, CTA_TUPLE_IP);
    struct slice ipv4 = netlink_attribute(ips, ipv4_type);
    struct slice ipv6 = netlink_attribute(ips, ipv6_type);
    struct slice port_bytes = netlink_attribute(netlink_attribute(tuple, CTA_TUPLE_PROTO), port_type);
    uint16_t port = port_bytes.length == sizeof port ? read_big_16(port_bytes.data) : 0;

    if (ipv4.length == sizeof(struct in_addr))
        return address_from_ipv4(ipv4.data, port);
    return address_from_ipv6(ipv6.length == sizeof(struct in6_addr) ? (const void *)ipv6.data : &in6addr_any, port);
}

static void read_tuple(struct slice attribute, struct socket_tuple *tuple)
{
    tuple->local = read_address(attribute, CTA_IP_V4_SRC, CTA_IP_V6_SRC, CTA_PROTO_SRC_PORT);
    tuple->remote = read_address(attribute, CTA_IP_V4_DST, CTA_IP_V6_DST, CTA_PROTO_DST_PORT);
}

static void read_translation(void *context, struct slice body)
{
    struct translation *translation = context;
    struct slice attributes = slice_skip(body, sizeof(struct nfgenmsg));

    read_tuple(netlink_attribute(attributes, CTA_TUPLE_ORIG), &translation->caller);
    read_tuple(netlink_attribute(attributes, CTA_TUPLE_REPLY), &translation->callee);
}

/* Finds the conversation of which either direction goes from `tuple->local` to `tuple->remote`. */
static bool ask(struct sockets *sockets, const struct socket_tuple *tuple, struct translation *translation)
{
    bool ipv4 = address_is_ipv4(&tuple->local);
    struct nfgenmsg question = {.nfgen_family = ipv4 ? AF_INET : AF_INET6, .version = NFNETLINK_V0};
    struct slice source = netlink_ip(&tuple->local);
    struct slice destination = netlink_ip(&tuple->remote);
    uint16_t ports[] = {htons(tuple->local.port), htons(tuple->remote.port)};
    uint8_t protocol = tuple->transport == TRANSPORT_TCP ? IPPROTO_TCP : IPPROTO_UDP;
    struct netlink_request request;

    netlink_begin(&request, NFNL_SUBSYS_CTNETLINK << 8 | IPCTNL_MSG_CT_GET, &question, sizeof question);
    size_t whole = netlink_add(&request, CTA_TUPLE_ORIG, NULL, 0);
    size_t part = netlink_add(&request, CTA_TUPLE_IP, NULL, 0);
    netlink_add(&request, ipv4 ? CTA_IP_V4_SRC : CTA_IP_V6_SRC, source.data, source.length);
    netlink_add(&request, ipv4 ? CTA_IP_V4_DST : CTA_IP_V6_DST, destination.data, destination.length);
    netlink_close(&request, part);
    part = netlink_add(&request, CTA_TUPLE_PROTO, NULL, 0);
    netlink_add(&request, CTA_PROTO_NUM, &protocol, sizeof protocol);
    netlink_add(&request, CTA_PROTO_SRC_PORT, &ports[0], sizeof ports[0]);
    netlink_add(&request, CTA_PROTO_DST_PORT, &ports[1], sizeof ports[1]);
    netlink_close(&request, part);
    netlink_close(&request, whole);

    *translation = (struct translation){*tuple, *tuple};
    int code = netlink_ask(sockets, sockets->conntrack, &request, read_translation, translation);
    if (code == EPERM || code == EINVAL) { /* no privilege, or no module: neither will change */
        close(sockets->conntrack);
        sockets->conntrack = -1;
    }
    return !code;
}

static bool same_tuple(const struct socket_tuple *one, const struct socket_tuple *other)
{
    return !memcmp(&one->local, &other->local, sizeof one->local) &&
           !memcmp(&one->remote, &other->remote, sizeof one->remote);
}

bool sockets_undo_nat(struct sockets *sockets, struct socket_tuple *tuple)
{
    struct socket_tuple reverse = {tuple->transport, tuple->remote, tuple->local};
    struct translation translation;

    /* Conntrack holds both directions as their senders' sockets have them. The one that is not the peer's is ours. */
    if (sockets->conntrack < 0 || !ask(sockets, &reverse, &translation))
        return false;
    const struct socket_tuple *own =
        same_tuple(&translation.caller, &reverse) ? &translation.callee : &translation.caller;
    if (same_tuple(own, tuple))
        return false;
    *tuple = *own;
    return true;
}
