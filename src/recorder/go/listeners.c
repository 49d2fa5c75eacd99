#include "recorder/go/listeners.h"

#include <errno.h>
#include <netinet/in.h>
#include <poll.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/descriptor.h"
#include "base/macros.h"
#include "privilege/errands.h"
#include "proc/procfs/descriptors.h"
#include "proc/procfs/namespaces.h"
#include "proc/sockets/own.h"
#include "recorder/go/stop.h"

#define MAX_NAMESPACE_LISTENERS 65536
/* The search for other holders may stop early, since each connection is checked again once it is accepted. */
#define HOLDER_SEARCH_NS SECOND_NS

struct candidate {
    uint64_t inode;
    struct address address;
    bool own;
};

/* All listeners of the namespace, by inode. */
struct candidates {
    struct candidate *items;
    size_t count;
    size_t capacity;
};

union socket_address {
    struct sockaddr any;
    struct sockaddr_in four;
    struct sockaddr_in6 six;
};

static void add_candidate(void *context, const struct socket_facts *facts)
{
    struct candidates *all = context;

    if (all->count < MAX_NAMESPACE_LISTENERS &&
        array_reserve(&all->items, &all->capacity, all->count + 1, sizeof *all->items))
        all->items[all->count++] = (struct candidate){.inode = facts->inode, .address = facts->local};
}

static int compare_inodes(const void *one, const void *other)
{
    return COMPARE(*(const uint64_t *)one, *(const uint64_t *)other);
}

static bool mark_own(struct candidates *all, uint32_t pid, struct error *error)
{
    struct procfs_listing descriptors = procfs_listing_open(pid, "fd");

    if (!descriptors.folder)
        return error_set(error, "can't list the sockets of pid %u: %m", pid);
    for (uint64_t inode; all->count && (inode = descriptors_next_socket(&descriptors));) {
        struct candidate *found = bsearch(&inode, all->items, all->count, sizeof *found, compare_inodes);
        if (found)
            found->own = true;
    }
    procfs_listing_close(&descriptors);
    return true;
}

static bool is_same(const struct address *one, const struct address *other)
{
    return !memcmp(one, other, sizeof *one);
}

/* A wildcard socket of IPv6 usually takes IPv4 too, and many containers have no ::1. */
static struct address way_to(struct sockets *sockets, const struct address *bound)
{
    const struct address four = address_from_ipv4(&(uint32_t){htonl(INADDR_LOOPBACK)}, bound->port);
    const struct socket_tuple tuple = {TRANSPORT_TCP, four, address_from_ipv4(&(uint32_t){0}, 0)};
    struct socket_facts facts;

    if (!address_is_wildcard(bound))
        return *bound;
    if (address_is_ipv4(bound) || (sockets_find(sockets, &tuple, 0, &facts) && is_same(&facts.local, bound)))
        return four;
    return address_from_ipv6(&in6addr_loopback, bound->port);
}

static void add_listener(struct listeners *listeners, const struct candidates *all, const struct candidate *own)
{
    struct listener *listener = &listeners->items[listeners->count++];

    *listener = (struct listener){.address = way_to(listeners->sockets, &own->address),
                                  .is_wildcard = address_is_wildcard(&own->address),
                                  .inode = (uint32_t)own->inode};
    for (const struct candidate *other = all->items; other < all->items + all->count; other++) {
        listener->shared |=
            !other->own && other->address.port == own->address.port &&
            (listener->is_wildcard || address_is_wildcard(&other->address) || is_same(&other->address, &own->address));
    }
}

/* init keeps a copy of each listener that it has passed to a service, and accepts nothing on it. */
static void mark_inherited(struct listeners *listeners)
{
    uint64_t deadline_ns = clock_read_ns(CLOCK_MONOTONIC) + HOLDER_SEARCH_NS;
    uint32_t *pids = malloc(MAX_LISTED_PROCESSES * sizeof *pids);
    size_t count = pids && listeners->count ? procfs_list_processes(pids, MAX_LISTED_PROCESSES) : 0;

    while (count-- && clock_read_ns(CLOCK_MONOTONIC) < deadline_ns) {
        uint32_t pid = pids[count];
        if (pid == 1 || pid == listeners->pid || netns_of_process(pid) != listeners->netns)
            continue;
        struct procfs_listing descriptors = procfs_listing_open(pid, "fd");
        for (uint32_t inode; (inode = descriptors_next_socket(&descriptors));) {
            for (size_t index = 0; index < listeners->count; index++)
                listeners->items[index].shared |= listeners->items[index].inode == inode;
        }
        procfs_listing_close(&descriptors);
    }
    free(pids);
}

static bool reach_namespace(struct listeners *listeners, struct error *error)
{
    int netns = netns_open(listeners->pid, &listeners->netns);

    listeners->way_in = listeners->netns == procfs_inode(PROCFS_SELF, "ns/net") ? OWN_NETNS : netns;
    listeners->sockets = netns < 0 ? NULL : sockets_open(listeners->way_in);
    if (!listeners->sockets)
        error_set(error, "can't reach the sockets of pid %u: cannot enter its namespace: %m%s", listeners->pid,
                  errno == EPERM ? " (it needs root, or CAP_SYS_ADMIN)" : "");
    if (netns >= 0 && (!listeners->sockets || listeners->way_in == OWN_NETNS))
        close(netns);
    return listeners->sockets != NULL;
}

bool listeners_read(struct listeners *listeners, uint32_t pid, struct error *error)
{
    struct candidates all = {0};

    *listeners = (struct listeners){.pid = pid};
    if (!reach_namespace(listeners, error))
        return false;
    bool read = sockets_list_listening(listeners->sockets, add_candidate, &all) ||
                error_set(error, "can't list the listeners of pid %u: the kernel lacks or refuses sock_diag", pid);
    if (all.count)
        qsort(all.items, all.count, sizeof *all.items, compare_inodes);
    read = read && mark_own(&all, pid, error);
    for (size_t index = 0; read && index < all.count && listeners->count < MAX_LISTENERS; index++) {
        if (all.items[index].own)
            add_listener(listeners, &all, &all.items[index]);
    }
    free(all.items);
    mark_inherited(listeners);
    return read;
}

void listeners_release(struct listeners *listeners)
{
    if (listeners->sockets && listeners->way_in != OWN_NETNS)
        close(listeners->way_in);
    sockets_close(listeners->sockets);
}

bool listeners_find(const struct listeners *listeners, const struct address *address, struct listener *found,
                    struct error *error)
{
    char text[ADDRESS_TEXT_SIZE];

    for (size_t index = 0; index < listeners->count; index++) {
        *found = listeners->items[index];
        if (is_same(&found->address, address) ||
            (found->is_wildcard && found->address.port == address->port &&
             (address_is_wildcard(address) || sockets_route(listeners->sockets, address).local)))
            return true;
    }
    return error_set(error, "pid %u does not listen on %s, and talkmap asks only the process's own sockets",
                     listeners->pid, address_format(address, true, text));
}

static socklen_t write_address(const struct address *address, uint16_t port, union socket_address *out)
{
    if (address_is_ipv4(address)) {
        out->four = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port)};
        memcpy(&out->four.sin_addr, address->ip + sizeof address->ip - sizeof out->four.sin_addr,
               sizeof out->four.sin_addr);
        return sizeof out->four;
    }
    out->six = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port)};
    memcpy(&out->six.sin6_addr, address->ip, sizeof address->ip);
    return sizeof out->six;
}

/* It binds first, so that the capture knows the connection before its first packet. -1 and errno on failure. */
static int begin_connecting(const struct listeners *listeners, struct socket_tuple *tuple)
{
    union socket_address end;
    socklen_t size = write_address(&tuple->local, 0, &end);
    int descriptor = errand_open_socket(listeners->way_in, end.any.sa_family, 0);

    if (descriptor < 0)
        return -1;
    if (!bind(descriptor, &end.any, size) && !getsockname(descriptor, &end.any, &size)) {
        tuple->remote.port = ntohs(end.four.sin_port);
        own_connections_add(listeners->netns, tuple->remote.port, tuple->local.port, clock_read_ns(CLOCK_REALTIME));
        size = write_address(&tuple->local, tuple->local.port, &end);
        if (!connect(descriptor, &end.any, size) || errno == EINPROGRESS)
            return descriptor;
    }
    int cause = errno;
    close(descriptor);
    errno = cause;
    return -1;
}

static bool holds(uint32_t pid, uint32_t wanted)
{
    struct procfs_listing descriptors = procfs_listing_open(pid, "fd");
    uint32_t inode;

    while ((inode = descriptors_next_socket(&descriptors)) && inode != wanted)
        continue;
    procfs_listing_close(&descriptors);
    return inode;
}

/* A firewall may redirect a connection, and a port may change hands, so only the accepted socket tells who listens.
 * Returns what went wrong, or NULL. */
static const char *await_accept(const struct listeners *listeners, int descriptor, const struct socket_tuple *tuple,
                                uint64_t deadline_ns, int stop)
{
    struct pollfd ended = {.fd = descriptor, .events = POLLRDHUP};
    struct socket_facts facts;
    unsigned strangers = 0;

    for (int pause_ms = 1; clock_read_ns(CLOCK_MONOTONIC) < deadline_ns; pause_ms = MIN(2 * pause_ms, 50)) {
        if (descriptor_is_readable(stop))
            deadline_ns = stop_deadline(deadline_ns);
        if (poll(&ended, 1, pause_ms) > 0)
            return "it refused or closed the connection";
        if (!sockets_find(listeners->sockets, tuple, 0, &facts) || facts.state != SOCKET_ESTABLISHED || !facts.inode)
            continue;
        if (holds(listeners->pid, facts.inode))
            return NULL;
        strangers++; /* or `accept` has yet to return */
    }
    return strangers ? "another process accepted the connection" : "it did not accept the connection";
}

int listeners_connect(const struct listeners *listeners, const struct listener *listener, uint64_t deadline_ns,
                      int stop, struct error *error)
{
    struct socket_tuple tuple = {TRANSPORT_TCP, listener->address, listener->address}; /* as the server sees it */
    const char *fault = NULL;
    int descriptor = -1;

    if (listener->shared)
        fault = "it shares the port with another process, which might answer in its place";
    else if (!sockets_route(listeners->sockets, &listener->address).local)
        fault = "the address is not up in its network namespace";
    else if ((descriptor = begin_connecting(listeners, &tuple)) < 0)
        fault = strerror(errno);
    else if (!(fault = await_accept(listeners, descriptor, &tuple, deadline_ns, stop)))
        return descriptor;
    error_set(error, "%s", fault);
    if (descriptor >= 0)
        close(descriptor);
    return -1;
}
