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

static struct host *take_host(struct graph *graph, const struct address *address)
{
    struct address key;

    if (!host_address(address, &key))
        return NULL;
    uint64_t hash = hash_bytes(graph->hosts.seed, &key, sizeof key);
    table_for_each_match (struct host, known, link, &graph->hosts, hash) {
        if (!memcmp(&known->address, &key, sizeof key))
            return known;
    }
    struct host *host = pool_take_zeroed(graph->pool, sizeof *host);
    if (host) {
        host->address = key;
        list_init(&host->spare);
        table_insert(&graph->hosts, &host->link, hash);
    }
    return host;
}

static void forget_name(struct graph *graph, struct host *host)
{
    if (host->name)
        pool_give(graph->pool, host->name, strlen(host->name) + 1);
    host->name = NULL;
}

static void leave_spares(struct graph *graph, struct host *host)
{
    graph->spare_host_count -= !list_is_empty(&host->spare);
    list_remove(&host->spare);
}

static void destroy_host(struct graph *graph, struct host *host)
{
    leave_spares(graph, host);
    forget_name(graph, host);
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
    struct host *host = take_host(graph, address);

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

void graph_name_host(struct graph *graph, const struct address *address, struct slice name)
{
    char text[HOSTNAME_MAX_LENGTH + 1];
    struct host *host = normalize(name, text) ? take_host(graph, address) : NULL;

    if (!host)
        return;
    if (!host->name || strcmp(host->name, text) != 0) {
        size_t size = strlen(text) + 1;
        forget_name(graph, host);
        host->name = pool_take(graph->pool, size);
        if (host->name)
            memcpy(host->name, text, size);
    }
    retire_if_unused(graph, host);
}
