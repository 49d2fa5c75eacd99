#ifndef TALKMAP_RECORDER_COMMON_FOREIGN_MEMORY_H
#define TALKMAP_RECORDER_COMMON_FOREIGN_MEMORY_H

#include <stdint.h>
#include <sys/uio.h>

#include "talkmap/slice.h"

/* Copies another process's memory, up to the first page that is not mapped. An empty result leaves errno. */
static inline struct slice foreign_memory_read(uint32_t pid, uint64_t address, void *bytes, size_t size)
{
    struct iovec local = {bytes, size};
    struct iovec remote = {(void *)(uintptr_t)address, size}; // NOLINT(performance-no-int-to-ptr)
    ssize_t length = process_vm_readv((pid_t)pid, &local, 1, &remote, 1, 0);

    return (struct slice){bytes, length > 0 ? (size_t)length : 0};
}

#endif
