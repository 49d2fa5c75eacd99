#ifndef TALKMAP_PRIVILEGE_WORK_H
#define TALKMAP_PRIVILEGE_WORK_H

/* What a command does once it has started. That decides its capabilities, its system calls and its helper's errands. */
enum work {
    WORK_PROCESSES = 1 << 0, /* names running processes and finds their sockets */
    WORK_EBPF = 1 << 1,
    WORK_PCAP = 1 << 2,
    WORK_TLS = 1 << 3,
    WORK_PROFILES = 1 << 4,
    WORK_NETWORK = 1 << 5,
    WORK_FOREIGN_INPUT = 1 << 6,  /* reads a file that only a capability opens */
    WORK_FOREIGN_OUTPUT = 1 << 7, /* writes another user's file, or into their folder */
};

#endif
