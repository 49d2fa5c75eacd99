#include "proc/sockets/owners.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/budget.h"
#include "base/hash.h"
#include "privilege/capabilities.h"
#include "proc/procfs/namespaces.h"
#include "proc/procfs/procfs.h"
#include "proc/sockets/holders.h"
#include "proc/sockets/names.h"
#include "proc/sockets/neighbours.h"

#define REMEMBERED_ADDRESSES 256
#define ROUTE_LIFE_NS SECOND_NS
#define LISTENER_LIFE_NS (250 * MILLISECOND_NS)

/* What is known of an address in a namespace. */
struct memo {
    struct address address;
    uint32_t netns;
    uint64_t read_ns;
    bool local;                  /* of a route */
    uint32_t inode;              /* of a listener */
    struct named_process holder; /* of a listener; the memo holds a reference */
};

struct owners {
    struct owner_finder finder;
    struct counters *counters;
    struct holders *holders;
    struct names *names;
    struct neighbours *neighbours; /* may be NULL */
    struct neighbour spaces[SCOPE_MAX_VALUES];
    size_t space_count;
    /* Two budgets, so that a flood of short connections and the search for a new process can't starve each other. */
    struct budget lookups;
    struct budget searches;
    bool unlimited;
    uint64_t now_ns;      /* monotonic, at the start of the present query */
    uint64_t searched_ns; /* how much of the present query went into searches */
    struct memo routes[REMEMBERED_ADDRESSES];
    struct memo listeners[REMEMBERED_ADDRESSES];
};

/* Where a query is being answered, with its tuple as the socket would have it there. */
struct site {
    struct neighbour space;
    struct socket_tuple tuple;
    uint32_t interface;
    enum socket_role role;
};

static struct memo *memo_place(struct memo *memos, uint32_t netns, const struct address *address)
{
    return &memos[hash_bytes(netns, address, sizeof *address) % REMEMBERED_ADDRESSES];
}

static bool memo_is_for(const struct memo *memo, uint32_t netns, const struct address *address)
{
    return memo->netns == netns && !memcmp(&memo->address, address, sizeof *address);
}

static bool is_local(struct owners *owners, const struct neighbour *space, struct address address)
{
    address.port = 0;
    struct memo *memo = memo_place(owners->routes, space->netns, &address);

    if (address_is_loopback(&address))
        return true;
    if (!memo_is_for(memo, space->netns, &address) || time_between(memo->read_ns, owners->now_ns) > ROUTE_LIFE_NS)
        *memo = (struct memo){.address = address,
                              .netns = space->netns,
                              .read_ns = owners->now_ns,
                              .local = sockets_route(space->sockets, &address).local};
    return memo->local;
}

static bool still_exists(const struct site *site, const struct socket_facts *socket)
{
    struct socket_tuple tuple = site->tuple;
    struct socket_facts now;

    tuple.remote.port = socket->remote.port;
    return sockets_find(site->space.sockets, &tuple, site->interface, &now) && now.inode == socket->inode;
}

/* OWNER_ABSENT if the socket was closed meanwhile, which is the usual reason for not finding it at once. */
static enum owner_match find_holder(struct owners *owners, const struct site *site, const struct socket_facts *socket,
                                    struct holder *holder)
{
    if (holders_find(owners->holders, socket->inode, site->space.netns, SEARCH_CACHE, holder))
        return OWNER_SOCKET;
    if (!owners->unlimited && !budget_allows(&owners->searches, owners->now_ns))
        return OWNER_DEFERRED;

    uint64_t began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    enum search_depth depth = SEARCH_BUSIEST;
    bool exists = true;
    while (exists && !holders_find(owners->holders, socket->inode, site->space.netns, depth++, holder))
        exists = still_exists(site, socket);
    exists = holder->pid || (exists && still_exists(site, socket));
    owners->searched_ns += clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
    /* The kernel has UDP sockets of its own, for tunnels. */
    if (exists && !holder->pid && site->tuple.transport == TRANSPORT_TCP)
        counters_note_unseen(owners->counters, "processes");
    return exists ? OWNER_SOCKET : OWNER_ABSENT;
}

/* A server hands an accepted socket to a child; a client's children only happen to inherit one. */
static enum owner_match name_holder(struct owners *owners, const struct site *site, const struct socket_facts *socket,
                                    bool accepted, struct named_process *named)
{
    struct holder holder;
    enum owner_match match = find_holder(owners, site, socket, &holder);

    *named = (struct named_process){0};
    if (match != OWNER_SOCKET || !holder.pid)
        return match;
    *named = names_find(owners->names, accepted ? holder_youngest(&holder) : holder_eldest(&holder), owners->now_ns);
    return named->process ? OWNER_SOCKET : OWNER_ABSENT;
}

static void set_holder(struct owner *owner, enum owner_match match, const struct named_process *named)
{
    owner->match = match;
    owner->party.process = named->process;
    owner->proofs = named->proofs;
}

/* `known` is the listener, if that has been found already. NULL if there is none. */
static const struct memo *find_listener(struct owners *owners, const struct site *site,
                                        const struct socket_facts *known)
{
    struct memo *memo = memo_place(owners->listeners, site->space.netns, &site->tuple.local);
    bool remembered = memo_is_for(memo, site->space.netns, &site->tuple.local);
    struct socket_tuple tuple = site->tuple;
    struct socket_facts listener;
    struct named_process named;

    if (remembered && time_between(memo->read_ns, owners->now_ns) < LISTENER_LIFE_NS &&
        (!known || known->inode == memo->inode))
        return memo;
    tuple.remote.port = 0;
    if (known)
        listener = *known;
    else if (!sockets_find(site->space.sockets, &tuple, site->interface, &listener))
        return NULL;
    name_holder(owners, site, &listener, false, &named);
    process_hold(named.process);
    process_release(memo->holder.process);
    *memo = (struct memo){.address = site->tuple.local,
                          .netns = site->space.netns,
                          .read_ns = named.process ? owners->now_ns : 0,
                          .inode = listener.inode,
                          .holder = named};
    return memo;
}

/* `socket` is NULL if sock_diag found nothing. */
static void own_stream(struct owners *owners, const struct site *site, const struct socket_facts *socket,
                       struct owner *owner)
{
    bool connected = socket && socket->state != SOCKET_UNCONNECTED;
    const struct memo *listener = NULL;
    struct named_process named;

    if (site->role == ROLE_UNKNOWN && socket) {
        listener = find_listener(owners, site, connected ? NULL : socket);
        owner->listens = listener != NULL;
    }
    if (connected && socket->inode) {
        bool accepted = site->role == ROLE_SERVER || listener;
        set_holder(owner, name_holder(owners, site, socket, accepted, &named), &named);
    }
    if (owner->party.process || site->role == ROLE_CLIENT)
        return;
    /* A listener that was closed just after the packet may still be remembered. */
    if (!listener && site->role == ROLE_SERVER)
        listener = find_listener(owners, site, connected ? NULL : socket);
    owner->provisional = owner->match == OWNER_DEFERRED ||
                         (connected && !socket->inode && socket->state != SOCKET_CLOSING); /* not yet accepted */
    if (listener)
        set_holder(owner, OWNER_LISTENER, &listener->holder);
}

static void own(struct owners *owners, const struct site *site, const struct socket_facts *socket, struct owner *owner)
{
    struct named_process named;

    owner->party.netns = site->space.netns;
    if (site->tuple.transport == TRANSPORT_TCP) {
        own_stream(owners, site, socket, owner);
    } else if (socket) {
        set_holder(owner, name_holder(owners, site, socket, false, &named), &named);
        owner->listens = socket->state == SOCKET_UNCONNECTED;
    }
}

static const struct socket_facts *find_socket(const struct site *site, struct socket_facts *facts)
{
    return site->space.sockets && sockets_find(site->space.sockets, &site->tuple, site->interface, facts) ? facts
                                                                                                          : NULL;
}

static bool is_connected(const struct socket_facts *socket)
{
    return socket && socket->state != SOCKET_UNCONNECTED;
}

/* Several containers may have one address. Then only a connected socket tells which of them is meant. */
static void own_in_neighbour(struct owners *owners, struct site *site, struct owner *owner)
{
    struct socket_facts facts;
    size_t cursor = 0;
    size_t candidates = 0;

    site->interface = 0;
    while (neighbours_next(owners->neighbours, &site->tuple.local, &cursor, owners->now_ns, &site->space)) {
        const struct socket_facts *socket = find_socket(site, &facts);
        if (is_connected(socket)) {
            own(owners, site, socket, owner);
            return;
        }
        candidates++;
    }
    if (candidates == 1 && site->space.sockets)
        own(owners, site, find_socket(site, &facts), owner);
}

static void locate(struct owners *owners, struct site *site, struct owner *owner)
{
    struct socket_facts facts;
    const struct socket_facts *socket = find_socket(site, &facts);

    if (!is_connected(socket) && sockets_undo_nat(site->space.sockets, &site->tuple)) {
        owner->party.address = site->tuple.local;
        owner->remote = site->tuple.remote;
        owner->translated = true;
        socket = find_socket(site, &facts);
    }
    if (is_connected(socket) || is_local(owners, &site->space, site->tuple.local))
        own(owners, site, socket, owner);
    else if (owners->neighbours)
        own_in_neighbour(owners, site, owner);
}

static struct site site_of(const struct owners *owners, const struct owner_query *query)
{
    struct site site = {
        .tuple = {query->transport, query->local, query->remote}, .interface = query->interface, .role = query->role};

    for (size_t index = 0; index < owners->space_count; index++) {
        if (owners->spaces[index].netns == query->netns)
            site.space = owners->spaces[index];
    }
    return site;
}

/* When the budget is spent, a connection to a cached listener is given to its process. Any other is deferred. */
static void defer(struct owners *owners, const struct site *site, struct owner *owner)
{
    const struct memo *memo = memo_place(owners->listeners, site->space.netns, &site->tuple.local);
    const struct memo *listener = NULL;

    if (site->role == ROLE_SERVER && memo_is_for(memo, site->space.netns, &site->tuple.local))
        listener = find_listener(owners, site, NULL);
    if (listener)
        set_holder(owner, OWNER_LISTENER, &listener->holder);
    else
        owner->match = OWNER_DEFERRED;
}

static struct owner find(struct owner_finder *finder, const struct owner_query *query)
{
    struct owners *owners = CONTAINER_OF(finder, struct owners, finder);
    struct owner owner = {.party = {NULL, query->local, query->netns}, .as_of_ns = clock_read_ns(CLOCK_REALTIME)};
    struct site site = site_of(owners, query);

    if (!site.space.sockets)
        return owner;
    owners->now_ns = clock_read_ns(CLOCK_MONOTONIC);
    owners->searched_ns = 0;
    if (owners->unlimited || budget_allows(&owners->lookups, owners->now_ns))
        locate(owners, &site, &owner);
    else
        defer(owners, &site, &owner);
    if (!owners->unlimited) {
        /* Time in which another program had the core is not work. */
        uint64_t spent_ns = time_between(owners->now_ns + owners->searched_ns, clock_read_ns(CLOCK_MONOTONIC));
        budget_spend(&owners->lookups, owners->now_ns, MIN(spent_ns, MILLISECOND_NS));
        budget_spend(&owners->searches, owners->now_ns, owners->searched_ns);
    }
    if (owner.match == OWNER_DEFERRED) {
        owner.provisional = true;
        counters_hit_limit(owners->counters, LIMIT_OWNER_LOOKUPS, 1);
    }
    return owner;
}

static bool is_gone(struct owner_finder *finder, const struct owner_query *query)
{
    struct owners *owners = CONTAINER_OF(finder, struct owners, finder);
    struct site site = site_of(owners, query);
    struct socket_facts facts;

    if (!site.space.sockets)
        return false;
    owners->now_ns = clock_read_ns(CLOCK_MONOTONIC);
    const struct socket_facts *socket = find_socket(&site, &facts);
    if (!is_connected(socket) && sockets_undo_nat(site.space.sockets, &site.tuple))
        socket = find_socket(&site, &facts);
    if (is_connected(socket))
        return socket->state == SOCKET_CLOSING && !socket->inode;
    return is_local(owners, &site.space, site.tuple.local);
}

static void undo_nat(struct owner_finder *finder, struct owner_query *query)
{
    struct owners *owners = CONTAINER_OF(finder, struct owners, finder);
    struct site site = site_of(owners, query);

    if (site.space.sockets)
        sockets_undo_nat(site.space.sockets, &site.tuple);
    for (size_t index = 0; index < owners->space_count && !address_is_loopback(&site.tuple.local); index++) {
        if (owners->spaces[index].netns != query->netns)
            sockets_undo_nat(owners->spaces[index].sockets, &site.tuple);
    }
    query->local = site.tuple.local;
    query->remote = site.tuple.remote;
}

struct owners *owners_create(const struct scope *scope, struct counters *counters, struct error *error)
{
    struct owners *owners = calloc(1, sizeof *owners);

    if (!owners || !(owners->holders = holders_create()))
        error_set(error, "out of memory");
    else
        owners->names = names_create(scope, error);
    if (!owners || !owners->names) {
        owners_destroy(owners);
        return NULL;
    }
    owners->finder = (struct owner_finder){find, is_gone, undo_nat};
    owners->counters = counters;
    owners->lookups = owners->searches = (struct budget){.one_in = 10, .burst_ns = 500 * MILLISECOND_NS};
    if (!procfs_inode(PROCFS_SELF, "fd") || !capability_reads_other_users())
        counters_note_unseen(counters, "processes");
    return owners;
}

void owners_destroy(struct owners *owners)
{
    if (!owners)
        return;
    for (size_t index = 0; index < owners->space_count; index++)
        sockets_close(owners->spaces[index].sockets);
    for (size_t index = 0; index < REMEMBERED_ADDRESSES; index++)
        process_release(owners->listeners[index].holder.process);
    neighbours_destroy(owners->neighbours);
    names_destroy(owners->names);
    holders_destroy(owners->holders);
    free(owners);
}

bool owners_add_netns(struct owners *owners, uint32_t netns, struct error *error)
{
    if (owners->space_count == SCOPE_MAX_VALUES)
        return error_set(error, "more than %d namespaces", SCOPE_MAX_VALUES);
    struct sockets *sockets = sockets_open(OWN_NETNS);
    if (!sockets)
        return error_set(error, "out of memory");
    owners->spaces[owners->space_count++] = (struct neighbour){netns, sockets};
    return true;
}

bool owners_add_neighbours(struct owners *owners, struct error *error)
{
    owners->neighbours = neighbours_create(owners->spaces[0].netns, owners->counters, clock_read_ns(CLOCK_MONOTONIC));
    return owners->neighbours || error_set(error, "out of memory");
}

struct owner_finder *owners_finder(struct owners *owners)
{
    return &owners->finder;
}

void owners_set_unlimited(struct owners *owners, bool unlimited)
{
    owners->unlimited = unlimited;
}

void owners_release_idle(struct owners *owners)
{
    if (owners->neighbours)
        neighbours_release(owners->neighbours, clock_read_ns(CLOCK_MONOTONIC));
}

struct collection {
    struct old_sockets *list;
    uint32_t netns;
    struct counters *counters;
};

static void collect(void *context, const struct socket_facts *facts)
{
    const struct collection *collection = context;
    struct old_sockets *list = collection->list;

    if (list->count < list->limit &&
        array_reserve(&list->sockets, &list->capacity, list->count + 1, sizeof *list->sockets))
        list->sockets[list->count++] = (struct old_socket){collection->netns, facts->interface,     facts->local,
                                                           facts->remote,     facts->round_trip_ns, facts->bytes};
    else
        counters_hit_limit(collection->counters, LIMIT_CONNECTIONS, 1);
}

/* Adds the sockets of `space` whose packets pass `interface` of `watched`. */
static void list_space(struct owners *owners, const struct neighbour *watched, const struct neighbour *space,
                       uint32_t interface, struct old_sockets *list)
{
    bool foreign = space->netns != watched->netns;
    size_t kept = list->count;

    if (!space->sockets)
        return;
    if (!sockets_list_established(space->sockets, collect,
                                  &(struct collection){list, watched->netns, owners->counters}))
        counters_note_unseen(owners->counters, "processes");
    for (size_t index = kept; index < list->count; index++) {
        const struct old_socket *socket = &list->sockets[index];

        if (foreign && is_local(owners, space, socket->remote))
            continue;
        if (!interface || sockets_route(watched->sockets, &socket->remote).interface == interface ||
            (foreign && sockets_route(watched->sockets, &socket->local).interface == interface))
            list->sockets[kept++] = *socket;
    }
    list->count = kept;
}

void owners_list_sockets(struct owners *owners, uint32_t netns, uint32_t interface, struct old_sockets *list)
{
    struct neighbour watched = site_of(owners, &(struct owner_query){.netns = netns}).space;
    struct neighbour other;
    size_t cursor = 0;

    owners->now_ns = clock_read_ns(CLOCK_MONOTONIC);
    list_space(owners, &watched, &watched, interface, list);
    while (owners->neighbours && neighbours_next(owners->neighbours, NULL, &cursor, owners->now_ns, &other))
        list_space(owners, &watched, &other, interface, list);
}
