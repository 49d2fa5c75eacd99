#ifndef TALKMAP_BASE_MACROS_H
#define TALKMAP_BASE_MACROS_H

#include <stddef.h>
#include <sys/param.h> /* MIN and MAX */

#define ARRAY_LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define COMPARE(one, other) (((one) > (other)) - ((one) < (other))) /* -1, 0 or 1, for qsort */
#define CONTAINER_OF(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

#endif
