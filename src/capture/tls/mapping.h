#ifndef TALKMAP_CAPTURE_TLS_MAPPING_H
#define TALKMAP_CAPTURE_TLS_MAPPING_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

/* A file's code in a process's memory. */
struct mapping {
    uint32_t pid;
    uint64_t start;
    uint64_t end;
    dev_t device;
    uint64_t inode;
    const char *path; /* as it was called then; untrusted */
};

typedef void mapping_taker(void *taker, const struct mapping *mapping);

/* Gives each executable mapping of a file. A failure leaves errno. */
bool mappings_list(uint32_t pid, mapping_taker *take, void *taker);

/* An O_PATH descriptor of the mapped file, if it is a regular one; else -1 and errno. It finds a file that has been
 * deleted, or lies in another mount namespace, while the process lives. */
int mapping_locate(const struct mapping *mapping, struct stat *status);
/* Opens for reading what `mapping_locate` found. */
int mapping_open(int located);

#endif
