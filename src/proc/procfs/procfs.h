#ifndef TALKMAP_PROC_PROCFS_PROCFS_H
#define TALKMAP_PROC_PROCFS_PROCFS_H

#include <dirent.h>
#include <stdint.h>

#include "talkmap/slice.h"

/* Access to /proc. Only this folder builds its paths, and the other files here parse what it holds.
 * A `pid` picks the folder: a process's or thread's id, or one of these two. A `name` is a path below that. */
#define PROCFS_SELF (-1)    /* /proc/thread-self */
#define PROCFS_MACHINE (-2) /* /proc itself */

#define PROCFS_KERNEL_SYMBOLS "/proc/kallsyms"

/* For calls that take nothing but a path. */
struct procfs_path {
    char text[96];
};
struct procfs_path procfs_path(int64_t pid, const char *name);
/* Leads to the file that this process has open as `descriptor`, even if that was deleted. */
struct procfs_path procfs_descriptor_path(int descriptor);

/* A descriptor, or -1 and errno. */
int procfs_open(int64_t pid, const char *name, int flags);
/* The same for the two things that take CAP_SYS_ADMIN: see `errand_open_in_proc`. */
int procfs_open_guarded(uint32_t pid, const char *folder, const char *name);

/* As much of a file as fits in `text`, with a NUL after it. Empty if the process is gone or /proc refuses. */
struct slice procfs_read(int64_t pid, const char *name, char *text, size_t size);
struct slice procfs_read_thread(uint32_t pid, uint32_t tid, const char *name, char *text, size_t size);
/* The same for a descriptor or -1, which it closes. */
struct slice procfs_read_opened(int descriptor, char *text, size_t size);
/* The same for the target of a link, such as `exe`. */
struct slice procfs_read_link(int64_t pid, const char *name, char *text, size_t size);

/* Of what a link such as `ns/net` leads to. 0 and errno if the process is gone or /proc refuses. */
uint64_t procfs_inode(int64_t pid, const char *name);

/* Passes each line to `take`, without its newline, until that returns false. False and errno if it can't be opened. */
bool procfs_read_lines(int64_t pid, const char *name, bool (*take)(void *taker, char *line), void *taker);
/* Splits a line in place into its first `count` fields. False if it has fewer. */
bool procfs_split(char *line, char **fields, size_t count);

/* Walks the numbered entries of a folder, such as `task` or `fd`. One that can't be opened has none. */
struct procfs_listing {
    DIR *folder;
    const char *name; /* of the current entry */
    uint32_t number;
};
struct procfs_listing procfs_listing_open(int64_t pid, const char *name);
bool procfs_listing_next(struct procfs_listing *listing);
void procfs_listing_close(struct procfs_listing *listing);

/* Lists up to `size` processes in rising order, and returns how many. */
size_t procfs_list_processes(uint32_t *pids, size_t size);
#define MAX_LISTED_PROCESSES 131072

/* False if /proc is missing, or shows the pids of another namespace than this process's. */
bool procfs_is_ours(void);

#endif
