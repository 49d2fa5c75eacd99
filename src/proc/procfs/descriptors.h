#ifndef TALKMAP_PROC_PROCFS_DESCRIPTORS_H
#define TALKMAP_PROC_PROCFS_DESCRIPTORS_H

#include "proc/procfs/procfs.h"
#include "talkmap/scope.h"

/* The sockets that a process has open. Each is known by its inode, which is never 0. */

/* 0 if the descriptor is not a socket's. */
uint32_t descriptor_socket(uint32_t pid, uint32_t descriptor);
/* Moves a listing of `fd` to its next socket, whose descriptor is then the listing's `number`. 0 at the end. */
uint32_t descriptors_next_socket(struct procfs_listing *descriptors);

/* Whether one of its TCP or UDP sockets has one of the scope's ports, at either end. It reads the socket tables of the
 * process's namespace, which takes milliseconds. */
bool descriptors_use_port(uint32_t pid, const struct scope *scope);

/* Raises this process's own soft limit to `wanted` as far as it may. Returns the limit, or `wanted` if that is less. */
size_t descriptors_raise_limit(size_t wanted);

#endif
