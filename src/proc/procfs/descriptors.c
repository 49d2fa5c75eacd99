#include "proc/procfs/descriptors.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/macros.h"

#define MAX_SOCKETS 256 /* that are checked for a port; a server opens its listeners first */

struct port_search {
    const struct scope *scope;
    uint32_t inodes[MAX_SOCKETS];
    size_t inode_count;
    bool found;
};

static uint32_t socket_at(int folder, const char *link)
{
    static const char prefix[] = "socket:[";
    char target[32];
    ssize_t length = readlinkat(folder, link, target, sizeof target - 1);

    if (length < (ssize_t)sizeof prefix || memcmp(target, prefix, sizeof prefix - 1) != 0)
        return 0;
    target[length] = '\0';
    return (uint32_t)strtoul(target + sizeof prefix - 1, NULL, 10);
}

uint32_t descriptor_socket(uint32_t pid, uint32_t descriptor)
{
    char link[32];

    snprintf(link, sizeof link, "/proc/%u/fd/%u", pid, descriptor);
    return socket_at(AT_FDCWD, link);
}

uint32_t descriptors_next_socket(struct procfs_listing *descriptors)
{
    uint32_t inode = 0;

    while (!inode && procfs_listing_next(descriptors))
        inode = socket_at(dirfd(descriptors->folder), descriptors->name);
    return inode;
}

/* A line reads `0: 0100007F:1F90 00000000:0000 0A ...`, and its tenth field is the inode. */
static bool search_line(void *taker, char *line)
{
    struct port_search *search = taker;
    char *fields[10];
    bool has_port = false;

    if (!procfs_split(line, fields, ARRAY_LENGTH(fields)))
        return true;
    for (size_t end = 1; end <= 2; end++) {
        const char *port = strchr(fields[end], ':');
        has_port |= port && scope_names_port(search->scope, (uint16_t)strtoul(port + 1, NULL, 16));
    }
    unsigned long inode = has_port ? strtoul(fields[9], NULL, 10) : 0;
    for (size_t index = 0; inode && index < search->inode_count; index++)
        search->found |= search->inodes[index] == inode;
    return !search->found;
}

bool descriptors_use_port(uint32_t pid, const struct scope *scope)
{
    static const char *const tables[] = {"net/tcp", "net/tcp6", "net/udp", "net/udp6"};
    struct port_search search = {.scope = scope};
    struct procfs_listing descriptors = procfs_listing_open(pid, "fd");

    for (uint32_t inode; search.inode_count < MAX_SOCKETS && (inode = descriptors_next_socket(&descriptors));)
        search.inodes[search.inode_count++] = inode;
    procfs_listing_close(&descriptors);
    for (size_t index = 0; search.inode_count && !search.found && index < ARRAY_LENGTH(tables); index++)
        procfs_read_lines(pid, tables[index], search_line, &search);
    return search.found;
}

size_t descriptors_raise_limit(size_t wanted)
{
    struct rlimit limit = {0};

    getrlimit(RLIMIT_NOFILE, &limit);
    struct rlimit raised = {MIN(limit.rlim_max, wanted), limit.rlim_max};
    if (raised.rlim_cur > limit.rlim_cur && !setrlimit(RLIMIT_NOFILE, &raised))
        limit = raised;
    return MIN(limit.rlim_cur, wanted);
}
