#ifndef TALKMAP_PROC_PROCFS_THREAD_H
#define TALKMAP_PROC_PROCFS_THREAD_H

#include <stdint.h>

#include "talkmap/slice.h"

/* Where a blocked thread waits. */

/* From its `syscall` file. */
struct thread_call {
    char line[256]; /* empty if /proc refuses; it changes if the thread moves */
    bool running;
    uint64_t sp;
    uint64_t pc; /* 0 if unknown */
};
void thread_read_call(uint32_t pid, uint32_t tid, struct thread_call *call);

/* The functions on its kernel stack, a line for each, the innermost first. Without CAP_SYS_ADMIN it gives just one. */
struct slice thread_read_kernel_stack(uint32_t pid, uint32_t tid, char *text, size_t size);

#endif
