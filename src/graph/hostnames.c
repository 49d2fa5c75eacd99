/* The names of IP addresses. Every address node points at its host, named or not, so a name may come before or after
 * the node, and no flood of answers can take the name of a node that is on the map. */
#include "base/hash.h"
#include "base/pool.h"
#include "graph/model.h"

/* Makes the key of an address's host; false if the address can have no name. DNS block lists answer any name with
 * 127.0.0.1 or ::1, so those two are named port by port, which a TLS hello can do and a DNS answer can't. The rest of
 * 127/8 is named as usual, since local resolvers give it to real services. */
static bool host_address(const struct address *address, struct address *key)
{
    *key = *address;
    if (address_is_loopback(address) && !memcmp(&address->ip[13], "\0\0\1", 3))
        return key->port != 0;
    key->port = 0;
    return !address_is_wildcard(address) && !address_is_group(address);
}

static uint64_t hash_host(const struct graph *graph, const struct address *key, uint64_t caller)
{
    return hash_bytes(graph->hosts.seed ^ caller, key, sizeof *key);
}

static struct host *find_host(const struct graph *graph, const struct address *key, uint64_t caller)
{
    table_for_each_match (struct host, host, link, &graph->hosts, hash_host(graph, key, caller)) {
        if (host->caller == caller && !memcmp(&host->address, key, sizeof *key))
            return host;
    }
    return NULL;
}

static struct host *take_host(struct graph *graph, const struct address *address, uint64_t caller)
{
    struct address key;

    if (!host_address(address, &key))
        return NULL;
    struct host *host = find_host(graph, &key, caller);
    if (!host && (host = pool_take_zeroed(graph->pool, sizeof *host))) {
        host->address = key;
        host->caller = caller;
        list_init(&host->spare);
        table_insert(&graph->hosts, &host->link, hash_host(graph, &key, caller));
    }
    return host;
}

void hostname_keep(struct graph *graph, char **kept, const char *name)
{
    if (*kept && name && !strcmp(*kept, name))
        return;
    if (*kept)
        pool_give(graph->pool, *kept, strlen(*kept) + 1);
    *kept = name ? pool_take(graph->pool, strlen(name) + 1) : NULL;
    if (*kept)
        memcpy(*kept, name, strlen(name) + 1);
}

static void leave_spares(struct graph *graph, struct host *host)
{
    graph->spare_host_count -= !list_is_empty(&host->spare);
    list_remove(&host->spare);
}

static void destroy_host(struct graph *graph, struct host *host)
{
    leave_spares(graph, host);
    hostname_keep(graph, &host->name, NULL);
    table_remove(&graph->hosts, &host->link);
    pool_give(graph->pool, host, sizeof *host);
}

/* A host that has no node is freed, or if it has a name is kept as the newest spare. */
static void retire_if_unused(struct graph *graph, struct host *host)
{
    if (host->node_count)
        return;
    if (!host->name) {
        destroy_host(graph, host);
        return;
    }
    leave_spares(graph, host);
    if (graph->spare_host_count == GRAPH_MAX_SPARE_HOSTS) {
        counters_hit_limit(graph->counters, LIMIT_HOSTNAMES, 1);
        destroy_host(graph, CONTAINER_OF(graph->spare_hosts.next, struct host, spare));
    }
    list_move_to_end(&graph->spare_hosts, &host->spare);
    graph->spare_host_count++;
}

struct host *host_hold(struct graph *graph, const struct address *address)
{
    struct host *host = take_host(graph, address, 0);

    if (host) {
        leave_spares(graph, host);
        host->node_count++;
    }
    return host;
}

void host_release(struct graph *graph, struct host *host)
{
    if (!host)
        return;
    host->node_count--;
    retire_if_unused(graph, host);
}

void hosts_destroy(struct graph *graph)
{
    list_for_each (link, &graph->spare_hosts)
        destroy_host(graph, CONTAINER_OF(link, struct host, spare));
    table_destroy(&graph->hosts);
}

const char *node_hostname(const struct node *node)
{
    return node->host && node->host->name ? node->host->name : "";
}

/* Writes the name in lower case and without a final dot. False if it is no host's name: a peer chooses it, and could
 * otherwise pose as an address or as a part of the output. */
static bool normalize(struct slice name, char text[HOSTNAME_MAX_LENGTH + 1])
{
    bool numeric = true;

    name.length -= name.length && name.data[name.length - 1] == '.';
    if (name.length > HOSTNAME_MAX_LENGTH)
        return false;
    for (size_t at = 0; at < name.length; at++) {
        char byte = name.data[at];
        text[at] = (char)(byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte);
        bool word = (text[at] >= 'a' && text[at] <= 'z') || byte == '-' || byte == '_';
        bool dot = byte == '.' && at && text[at - 1] != '.';
        if (!word && !dot && (byte < '0' || byte > '9'))
            return false;
        numeric = dot || (numeric && !word);
    }
    text[name.length] = '\0';
    return !numeric;
}

/* The same for all processes of a program. Never 0. */
static uint64_t hash_caller(const struct graph *graph, struct party caller)
{
    struct node_key key;

    node_key_of_party(&key, &(struct conversation){.client = caller}, false, false);
    return hash_bytes(graph->hosts.seed, key.bytes, key.length) | 1;
}

static void name_host(struct graph *graph, const struct address *address, uint64_t caller, const char *name)
{
    struct host *host = take_host(graph, address, caller);

    if (!host)
        return;
    host->renamed |= host->name && strcmp(host->name, name) != 0;
    hostname_keep(graph, &host->name, name);
    retire_if_unused(graph, host);
}

void graph_name_host(struct graph *graph, const struct party *caller, const struct address *address, struct slice name)
{
    char text[HOSTNAME_MAX_LENGTH + 1];

    if (!normalize(name, text))
        return;
    name_host(graph, address, 0, text);
    if (caller)
        name_host(graph, address, hash_caller(graph, *caller), text);
}

/* What others have asked for serves only while they agree: behind one address there may be many sites. */
static const char *undisputed_name(const struct host *host)
{
    return host && !host->renamed ? host->name : NULL;
}

const char *edge_hostname(const struct edge *edge)
{
    const char *name = edge->hostname ? edge->hostname : undisputed_name(edge->target->host);

    return name ? name : "";
}

void hold_take_hostname(struct graph *graph, struct graph_edge *hold, const struct conversation *conversation)
{
    const struct host *host = hold->edge->target->host;
    struct party caller = conversation->client;

    hold->hostname = NULL;
    if (!host || !host->name)
        return;
    const struct host *asked = find_host(graph, &host->address, hash_caller(graph, caller));
    /* Its question may have been seen before its socket's owner was. */
    if (!asked && caller.process) {
        caller.process = NULL;
        asked = find_host(graph, &host->address, hash_caller(graph, caller));
    }
    if (!asked)
        return;
    hostname_keep(graph, &hold->hostname, asked->name);
    hostname_keep(graph, &hold->edge->hostname, asked->name);
}
