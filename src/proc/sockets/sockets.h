#ifndef TALKMAP_PROC_SOCKETS_SOCKETS_H
#define TALKMAP_PROC_SOCKETS_SOCKETS_H

#include "talkmap/address.h"

/* Asks the kernel about the sockets, routes and NAT of one network namespace, which it keeps alive.
 * A question that the kernel can't or won't answer has the answer "none". */
struct sockets;

enum socket_state {
    SOCKET_UNCONNECTED, /* a TCP listener, or a UDP socket that takes from anyone */
    SOCKET_OPENING,
    SOCKET_ESTABLISHED,
    SOCKET_CLOSING,
};

struct socket_facts {
    enum socket_state state;
    struct address local;
    struct address remote;
    uint32_t inode;         /* 0 if no process holds it: not yet accepted, or closed */
    uint32_t interface;     /* that it is bound to, or 0 */
    uint64_t round_trip_ns; /* these two only from `sockets_list_established` */
    uint64_t bytes;         /* received and acknowledged */
};

/* A conversation as one of its ends sees it. */
struct socket_tuple {
    enum transport transport;
    struct address local;
    struct address remote;
};

/* For a namespace's descriptor, or OWN_NETNS. NULL and errno if memory ran out or it can't be entered. */
struct sockets *sockets_open(int netns);
/* Accepts NULL. */
void sockets_close(struct sockets *sockets);

/* Finds the socket that would get the tuple's next packet if it came in on `interface`: the connected one, else a
 * listener at the exact address, else a wildcard one, even if `local` is not of this namespace.
 * A remote port of 0 finds only listeners. */
bool sockets_find(struct sockets *sockets, const struct socket_tuple *tuple, uint32_t interface,
                  struct socket_facts *facts);

/* Gives each established TCP socket to `take`, which must not use `sockets`. False if the kernel has no sock_diag. */
bool sockets_list_established(struct sockets *sockets, void (*take)(void *context, const struct socket_facts *facts),
                              void *context);
/* The same for each TCP listener. */
bool sockets_list_listening(struct sockets *sockets, void (*take)(void *context, const struct socket_facts *facts),
                            void *context);

struct route {
    bool local; /* the address is this namespace's own */
    uint32_t interface;
};
struct route sockets_route(struct sockets *sockets, const struct address *address);

/* Turns a tuple that packets show into the one that the socket at its `local` end has. False if this namespace's
 * NAT doesn't change it. It needs CAP_NET_ADMIN. */
bool sockets_undo_nat(struct sockets *sockets, struct socket_tuple *tuple);

#endif
