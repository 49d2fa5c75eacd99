#ifndef TALKMAP_PROC_SOCKETS_NETLINK_H
#define TALKMAP_PROC_SOCKETS_NETLINK_H

#include "proc/sockets/sockets.h"
#include "talkmap/slice.h"

#include <linux/netlink.h>

/* The little of netlink that sockets.c and nat.c need. */

/* Each is -1 where the kernel lacks or refuses it. */
struct sockets {
    int diag;
    int route;
    int conntrack;
    uint32_t sequence;
};

struct netlink_request {
    struct nlmsghdr header;
    char body[240];
};

void netlink_begin(struct netlink_request *request, uint16_t type, const void *fixed_part, size_t size);
/* Returns where the attribute begins. To nest, add one with no value, then its members, then call `netlink_close`. */
size_t netlink_add(struct netlink_request *request, uint16_t type, const void *value, size_t size);
void netlink_close(struct netlink_request *request, size_t attribute);

/* Gives the body of each answer to `take`. Returns 0 or an errno value. It never waits: the kernel answers at once. */
int netlink_ask(struct sockets *sockets, int descriptor, struct netlink_request *request,
                void (*take)(void *context, struct slice body), void *context);

/* The value of the first attribute of `type`; empty if there is none. */
struct slice netlink_attribute(struct slice attributes, uint16_t type);

/* The 4 or 16 bytes of an IP address, as the kernel takes them. */
struct slice netlink_ip(const struct address *address);

#endif
