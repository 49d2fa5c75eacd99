#ifndef TALKMAP_PROC_PROCFS_MAPS_H
#define TALKMAP_PROC_PROCFS_MAPS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Executable memory, as PERF_RECORD_MMAP2 and /proc/PID/maps describe it. */
struct code_mapping {
    uint64_t start;
    uint64_t length;
    uint64_t offset;
    dev_t device;
    uint64_t inode;   /* 0 if there is no file */
    const char *path; /* or `[vdso]`, `//anon` and the like; untrusted */
};

typedef void mapping_taker(void *taker, const struct code_mapping *mapping);

/* Lends `take` each executable mapping of a process. A failure leaves errno. */
bool maps_read(uint32_t pid, mapping_taker *take, void *taker);

enum page_state {
    PAGE_UNKNOWN, /* the process has gone, or /proc refuses */
    PAGE_ABSENT,
    PAGE_FILE,   /* or shared memory */
    PAGE_COMMON, /* the zero page, or one that a fork shares */
    PAGE_PRIVATE,
};

/* What lies at an address. `pagemap` is a descriptor of the process's file of that name, or -1. */
enum page_state page_state_read(int pagemap, uint64_t address);

#endif
