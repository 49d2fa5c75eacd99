#ifndef TALKMAP_PROC_PROCFS_ROOTED_FILE_H
#define TALKMAP_PROC_PROCFS_ROOTED_FILE_H

#include <sys/stat.h>

/* Stands for talkmap's own root folder. */
#define OWN_ROOT (-1)

/* Opens an untrusted path for reading, as if the folder `root` were `/`: no link and no `..` leads out of it.
 * It opens nothing but a regular file with content, and returns -1 otherwise. */
int rooted_file_open(int root, const char *path, struct stat *status);
/* The same for one of /proc's links to a file, such as /proc/PID/exe. */
int linked_file_open(const char *link, struct stat *status);

#endif
