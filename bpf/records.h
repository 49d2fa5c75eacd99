#ifndef TALKMAP_BPF_RECORDS_H
#define TALKMAP_BPF_RECORDS_H

/* All that the socket probes and user space share. Times are CLOCK_MONOTONIC. */

#include <linux/types.h>

#define SETTINGS_MAX_VALUES 16
#define SETTINGS_PORT_WORDS (65536 / 64)

/* Fixed before loading, so the verifier removes what is switched off. */
struct settings {
    __u64 cgroups[SETTINGS_MAX_VALUES];
    __u32 namespaces[SETTINGS_MAX_VALUES];
    __u32 pids[SETTINGS_MAX_VALUES];
    __u32 cgroup_count;
    __u32 namespace_count;
    __u32 pid_count;
    __u32 port_count;
    __u32 pid_namespace; /* talkmap's own */
    __u8 unix_sockets;
    __u8 unix_by_reader; /* before Linux 6.3: Unix traffic can be seen only as it is read */
    __u8 unix_payload;
    __u8 lengths_may_rest;            /* see lengths.h */
    __u8 traces;                      /* `linking` may be set */
    __u64 ports[SETTINGS_PORT_WORDS]; /* a bit for each */
};

/* What a conversation's sockets and user space tell each other, in a table indexed by a hash of its id. A field is set
 * when it holds the conversation's tag, so a collision can cause a needless copy but never a lost byte. */
struct slot {
    __u32 copied_by[2]; /* this side's socket copies what it sends, so the other need not copy what it receives */
    __u32 count_only;
    __u32 turns_only;
};

#define SLOT_COUNT 16384
#define PROCESS_SLOT_COUNT 4096
#define OVERFLOW_ENTRIES 65536
#define TLS_FILE_SLOTS 256
#define ROLE_SLOT_COUNT 65536
#define RING_SLOTS 65 /* the ring that all CPUs share at first, and then theirs */
#define LARGEST_RECORD 16384

/* For how many seconds the hooks in every send and read are asked for. */
#define LENGTHS_BRIEFLY 2
#define LENGTHS_FOR_LONG 60

enum lengths_state {
    LENGTHS_NEVER_RESTED,
    LENGTHS_RESTING,
    LENGTHS_BACK,
};

static inline __u64 mix_id(__u64 value)
{
    value *= 0x9e3779b97f4a7c15;
    return value ^ value >> 32;
}

static inline __u32 slot_index(__u64 conversation)
{
    return (__u32)(mix_id(conversation) >> 40) & (SLOT_COUNT - 1);
}

static inline __u32 slot_tag(__u64 conversation)
{
    return (__u32)mix_id(conversation) | 1;
}

/* Mapped into user space. */
struct shared {
    __u32 watching;   /* set by user space: count and copy packets */
    __u32 scanned;    /* set by user space: the sockets older than the run have been found */
    __u32 scan_inet;  /* set by user space: a scan covers more than Unix sockets */
    __u32 body_bytes; /* set by user space: how much of a large HTTP body to copy */
    __u32 linking;    /* set by user space: report activity */
    __u32 lengths;    /* set by user space: an `enum lengths_state` */
    __u32 cpu_rings;  /* set by user space: how many the CPUs are spread over; 0 while they share the first */
    __u32 wake_bytes; /* set by user space: a ring's fill at which the reader is woken */
    __u32 full_bytes; /* set by user space: the fill past which only process records are written */
    __u32 full;       /* a ring has reached that; cleared by user space as it reads */
    __u32 syns_were_dropped;
    __u32 tcp_states_spilled;
    __u32 padding[4]; /* each packet reads the cache line above, so what changes often is in the next */
    __u32 woken;      /* cleared by user space when it reads the rings */
    __u32 sent_segments;
    __u32 lengths_wanted; /* seconds; cleared by user space */
    __u32 unused;
    __u64 lost_records;   /* the ring was full */
    __u64 overflowed;     /* writes to the overflow table */
    __u64 lost_totals;    /* that was full too */
    __u64 lost_sockets;   /* the kernel had no memory for a socket's state */
    __u64 lost_plaintext; /* a TLS table had no room, or had forgotten an entry */
    struct slot slots[SLOT_COUNT];
    __u64 announced[PROCESS_SLOT_COUNT];  /* keys of the processes that user space has a record of */
    __u32 plaintext_unwanted[SLOT_COUNT]; /* set by user space, as a slot's fields are */
    __u64 tls_probed_ns[TLS_FILE_SLOTS];  /* set by user space: when each file got all its probes */
    __u8 roles[ROLE_SLOT_COUNT];          /* by the low bits of a pid: whether it has served, and then called */
};

enum record_kind {
    RECORD_DATA,
    RECORD_EARLY_DATA, /* sent before its connection had a socket; `conversation` is its first sequence number */
    RECORD_SOCKET,
    RECORD_LISTENER,
    RECORD_UNIX_SOCKET,
    RECORD_UNIX_TOTAL,
    RECORD_DATAGRAM,
    RECORD_PROCESS,
    RECORD_UNIX_BACKLOG, /* an empty socket record, from a sweep: a listener has a backlog */
    /* A data record with no bytes: the plaintext's offsets restart at 0. Unless `whole_since_ns` is 0, none was missed
     * since then. */
    RECORD_PLAINTEXT_START,
    RECORD_PLAINTEXT,    /* a data record, from a TLS library */
    RECORD_REFUSED_DATA, /* a data record with no place in its stream: a Unix socket's peer had closed */
    RECORD_ACTIVITY,
};

/* Every record begins so. */
struct record_head {
    __u8 kind;
    __u8 unused[7];
    __u64 time_ns;
};

static inline __u64 record_time(const void *record)
{
    __u64 time_ns;

    __builtin_memcpy(&time_ns, (const char *)record + __builtin_offsetof(struct record_head, time_ns), sizeof time_ns);
    return time_ns;
}

enum data_flag {
    DATA_SIDE = 1, /* of the sender */
    DATA_ORDERED = 2,
    DATA_FIN = 4,
    DATA_SKIPPED = 8,
    DATA_ACK = 16,
};

/* A stretch of a stream. `captured` bytes follow. */
struct data_record {
    __u8 kind;
    __u8 flags;
    __u16 captured;
    __u32 length;
    __u64 time_ns;
    __u64 conversation;
    union {
        struct {
            __u32 sequence;
            __u32 acknowledgement;
        };
        __u64 whole_since_ns;
    };
};

enum activity_flag {
    ACTIVITY_SIDE = 1,
    ACTIVITY_AS_SERVER = 2,
    ACTIVITY_WROTE = 4,
    ACTIVITY_BLOCKS = 8,
    ACTIVITY_POLLED = 16,
    ACTIVITY_DATAGRAM = 32, /* `conversation` is a datagram's `flow` */
    ACTIVITY_CONNECT = 64,  /* it has no conversation yet */
    ACTIVITY_FAILED = 128,  /* that connect has, which shows on any thread */
};

/* A thread has used a socket. */
struct activity_record {
    __u8 kind;
    __u8 flags;
    __u16 unused;
    __u32 thread;
    __u64 time_ns;
    __u32 visible_thread; /* on a server's socket: its number in talkmap's pid namespace, or 0 */
    __u32 padding;
    __u64 conversation;
    __u64 goroutine;    /* 0 outside Go */
    __u64 connected_ns; /* of a connect, and of a client's first write: when it began to connect */
};

struct owner {
    __u64 key; /* names one process from one exec to the next; 0 if unknown */
    __u32 pid;
    __u32 uid;
    char command[16]; /* names it if its process record is lost */
};

/* IPv4 is mapped into IPv6. Ports are in host order. */
struct endpoints {
    __u32 local_ip[4];
    __u32 remote_ip[4];
    __u16 local_port;
    __u16 remote_port;
    __u32 netns;
};

enum socket_flag {
    SOCKET_SIDE = 1,
    SOCKET_SERVER = 2,
    SOCKET_FRESH = 4,      /* established during the run */
    SOCKET_FROM_START = 8, /* watched from its first byte */
    SOCKET_PAIRED = 16,    /* its peer is watched too */
    SOCKET_OUTSIDE = 32,   /* out of scope, and reported only to name the other end of one that is in */
    SOCKET_REPORTED = 64,  /* no record will come for any byte within its totals */
    SOCKET_ENDING = 128,   /* one end has hung up */
    SOCKET_CLOSED = 256,
    SOCKET_FAILED = 512,   /* closed before it was established */
    SOCKET_SCANNED = 1024, /* found in a process's files, with no state of its own in the kernel yet */
    SOCKET_SLOW = 2048,    /* its SYN had to be repeated */
    SOCKET_STALLED = 4096, /* still repeating its SYN; the record stands alone, as that of a failure does */
    SOCKET_RESET = 8192,   /* by this end, unless the next is set */
    SOCKET_PEER_LEFT = 16384,
};

/* All that is known of a socket. It may be sent again, and replaces any earlier one that was lost. */
struct socket_record {
    __u8 kind;
    __u8 unused;
    __u16 flags;
    __u32 retransmits;
    __u64 time_ns;
    __u64 conversation;
    __u64 sent; /* bytes since watching began */
    __u64 received;
    __u32 first_sent; /* sequence numbers at which it began */
    __u32 first_received;
    struct owner owner;
    struct endpoints endpoints;
    __u32 round_trip_us;
    union {
        __u32 connect_us; /* of a TCP socket; 0 if unknown */
        __u32 peer_pid;   /* of a Unix socket: who connected or listened at the other end */
    };
};

#define UNIX_PATH_SIZE 112

struct unix_record {
    struct socket_record socket;
    char path[UNIX_PATH_SIZE]; /* an abstract one starts with a NUL */
};

struct unix_total_record {
    __u8 kind;
    __u8 flags; /* DATA_SIDE */
    __u8 unused[6];
    __u64 time_ns;
    __u64 conversation;
    __u64 total;
};

/* How long a datagram may be under way between two local sockets: it waits while a neighbour is looked up. */
#define DATAGRAM_DELIVERY_NS 5000000000ULL

enum datagram_flag {
    DATAGRAM_SENT = 1,
    DATAGRAM_CONNECTED = 2,
    DATAGRAM_OUTSIDE = 4, /* no datagram: it describes the peer of `flow`, which --pid or --port leaves out */
    DATAGRAM_LATE = 8,    /* from the overflow table, and so out of order */
    DATAGRAM_LOOPED = 16, /* a multicast or broadcast from this namespace, which arrives before it is seen to leave */
};

/* `captured` bytes follow. In the overflow table it stands for several datagrams. */
struct datagram_record {
    __u8 kind;
    __u8 flags;
    __u16 captured;
    __u32 fingerprint; /* of what NAT leaves alone: joins sender and receiver */
    __u64 time_ns;
    __u64 flow; /* the socket and its remote address */
    __u64 length;
    struct owner owner;
    struct endpoints endpoints;
};

/* What the ring had no room for and must not be lost. */
union overflow_record {
    __u8 kind;
    struct socket_record socket;
    struct unix_record unix_socket;
    struct datagram_record datagram;
};

#define PROCESS_ARGUMENTS_SIZE 1024
#define PROCESS_NAME_SIZE 72
#define PROCESS_PATH_SIZE 182
#define PROCESS_SERVICE_SIZE 152
#define PROCESS_ATTRIBUTES_SIZE 512
#define PROCESS_CGROUP_LEVELS 8
#define PROCESS_CGROUP_NAME_SIZE 104

/* The last parts of a path, the innermost first, each ended by a NUL. */
struct path_record {
    __u16 length;
    char parts[PROCESS_PATH_SIZE + PROCESS_NAME_SIZE];
};

struct process_record {
    __u8 kind;
    __u8 cgroup_levels;
    __u16 arguments_length;
    __u32 parent_pid; /* this and its key are set only for a forked child whose arguments could not be read */
    __u64 time_ns;
    __u64 parent_key;
    struct owner owner;
    char service_name[PROCESS_SERVICE_SIZE]; /* these two are `NAME=value`, or empty */
    char resource_attributes[PROCESS_ATTRIBUTES_SIZE];
    struct path_record executable;
    struct path_record folder;
    char hostname[PROCESS_NAME_SIZE];
    char cgroup[PROCESS_CGROUP_LEVELS][PROCESS_CGROUP_NAME_SIZE]; /* the innermost first */
    char arguments[PROCESS_ARGUMENTS_SIZE];
};

#define HAS_HEAD(type) (__builtin_offsetof(struct type, time_ns) == __builtin_offsetof(struct record_head, time_ns))
_Static_assert(HAS_HEAD(data_record) && HAS_HEAD(activity_record) && HAS_HEAD(socket_record) &&
                   HAS_HEAD(unix_total_record) && HAS_HEAD(datagram_record) && HAS_HEAD(process_record),
               "the rings are merged by time");

#endif
