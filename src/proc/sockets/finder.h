#ifndef TALKMAP_PROC_SOCKETS_FINDER_H
#define TALKMAP_PROC_SOCKETS_FINDER_H

#include "talkmap/conversation.h"

enum socket_role {
    ROLE_UNKNOWN,
    ROLE_CLIENT,
    ROLE_SERVER,
};

/* One end of a conversation, as its packets show it in one namespace. */
struct owner_query {
    uint32_t netns;
    uint32_t interface; /* 0 if unknown */
    enum transport transport;
    enum socket_role role;
    struct address local;
    struct address remote;
};

/* From the weakest evidence to the strongest. */
enum owner_match {
    OWNER_ABSENT,   /* the end is elsewhere, or its socket is gone */
    OWNER_DEFERRED, /* there was no time to look: ask again */
    OWNER_LISTENER, /* no process holds the socket, so its listener stands for it */
    OWNER_SOCKET,
};

/* What a process is proven to be within. */
enum scope_proof {
    PROOF_PID = 1,
    PROOF_CGROUP = 2,
};

struct owner {
    enum owner_match match;
    /* The address is the socket's own, which NAT may have changed. The process may be NULL whatever the match,
     * and is borrowed until the next query. */
    struct party party;
    struct address remote; /* as the socket has it, if `translated` */
    unsigned proofs;       /* of enum scope_proof */
    bool listens;      /* for ROLE_UNKNOWN: TCP has a listener at this address, or the UDP socket is not connected */
    bool provisional;  /* asking again soon may give a better answer */
    bool translated;   /* the socket has another tuple than its packets */
    uint64_t as_of_ns; /* when it was looked up, which is later than the packet that led to it */
};

/* An established TCP socket that is older than the watch. */
struct old_socket {
    uint32_t netns;
    uint32_t interface; /* that it is bound to, or 0 */
    struct address local;
    struct address remote;
    uint64_t round_trip_ns; /* 0 if unknown */
    uint64_t bytes;         /* received and acknowledged so far, both directions together */
};

/* Tells the packet tracker who owns a socket. */
struct owner_finder {
    struct owner (*find)(struct owner_finder *finder, const struct owner_query *query);
    /* True only if the TCP socket is known to be closed. */
    bool (*is_gone)(struct owner_finder *finder, const struct owner_query *query);
    /* Changes the addresses in `query` to those of the socket there, through the NAT of every watched namespace.
     * May be NULL. */
    void (*undo_nat)(struct owner_finder *finder, struct owner_query *query);
};

#endif
