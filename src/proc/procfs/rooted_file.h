#ifndef TALKMAP_PROC_PROCFS_ROOTED_FILE_H
#define TALKMAP_PROC_PROCFS_ROOTED_FILE_H

#include <sys/stat.h>

#include "proc/procfs/maps.h"

/* Opens the files of another process, whose paths are untrusted. A file is first located, as an O_PATH descriptor,
 * which can't wake a device or a FIFO. Only a regular file with content is then opened. All give -1 on failure. */

/* Stands for talkmap's own root folder. */
#define OWN_ROOT (-1)

/* A descriptor of a process's root folder. OWN_ROOT if that is the same as talkmap's, or can't be reached. */
int process_root_open(uint32_t pid);

/* Opens a path for reading as if the folder `root` were `/`: no link and no `..` leads out of it. */
int rooted_file_open(int root, const char *path, struct stat *status);
/* The same, but it only locates, and accepts a folder. */
int rooted_path_locate(int root, const char *path);
int executable_open(uint32_t pid, struct stat *status);

/* Opens the file of a mapping, to read its symbols. `root` is the process's, and outlasts it. */
int mapped_file_open(uint32_t pid, int root, const struct code_mapping *mapping, struct stat *status);
/* Locates the file of a mapping, to probe it. While the process lives, it finds even one that is deleted or lies in
 * another mount namespace. A failure leaves errno, which is ENODEV for a file that is not regular. */
int mapped_file_locate(uint32_t pid, const struct code_mapping *mapping, struct stat *status);
/* Opens for reading what was located, and leaves `located` open. A failure leaves errno in the same way. */
int located_file_open(int located, struct stat *status);

#endif
