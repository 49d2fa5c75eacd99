#ifndef TALKMAP_SYMBOLS_ELF_PROCESS_VERSION_H
#define TALKMAP_SYMBOLS_ELF_PROCESS_VERSION_H

#include <stdbool.h>
#include <stdint.h>

#define PROCESS_VERSION_SIZE 129

/* The build id of the executable that a process runs, in lower-case hex. Without one it is a hash of Go's own id, or
 * else of the file's size and some of its bytes. It costs a few small reads. False if the file can't be read. */
bool process_version(uint32_t pid, char version[PROCESS_VERSION_SIZE]);

#endif
