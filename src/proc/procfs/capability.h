#ifndef TALKMAP_PROC_PROCFS_CAPABILITY_H
#define TALKMAP_PROC_PROCFS_CAPABILITY_H

#include <linux/capability.h>
#include <stdbool.h>

/* Whether the calling thread holds a capability, or a wider one that the kernel takes in its place. If the kernel
 * won't say, the answer is true, and the privileged call itself gives the error. */
bool capability_held(int capability);

/* Whether it may read the descriptors and mappings of other users' processes. */
bool capability_reads_other_users(void);

#endif
