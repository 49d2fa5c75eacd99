#ifndef TALKMAP_PRIVILEGE_CAPABILITIES_H
#define TALKMAP_PRIVILEGE_CAPABILITIES_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/capability.h>

/* Sets of capabilities, which the kernel keeps for each thread. */

#define CAPABILITY(name) (UINT64_C(1) << CAP_##name)

uint64_t capabilities_held(void);
/* Those of `wanted` that are held, and for each that is not, a wider one that the kernel takes in its place. */
uint64_t capabilities_serving(uint64_t wanted);
/* Whether a capability, or a wider one, is held. */
bool capability_held(int capability);
/* Whether it may read the descriptors and mappings of other users' processes. */
bool capability_reads_other_users(void);

/* Gives up all others for good. */
bool capabilities_keep(uint64_t kept);

/* Whether `access` would allow `mode` with these alone. It also would for a path that does not exist. */
bool capabilities_reach(uint64_t capabilities, const char *path, int mode);

#endif
