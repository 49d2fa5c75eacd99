#include "base/hash.h"
#include "base/pool.h"
#include "graph/model.h"
#include "naming/naming.h"

static uint64_t hash_key(const struct graph *graph, const struct node_key *key)
{
    return hash_bytes(graph->nodes.seed, key->bytes, key->length);
}

struct node *node_find(const struct graph *graph, const struct node_key *key)
{
    table_for_each_match (struct node, node, link, &graph->nodes, hash_key(graph, key)) {
        if (node->key_length == key->length && !memcmp(node->key, key->bytes, key->length))
            return node;
    }
    return NULL;
}

static struct slice name_of(const struct node_key *key, char address[ADDRESS_TEXT_SIZE])
{
    if (key->category == NODE_CLASS_OTHER)
        return SLICE(SNAPSHOT_OTHER);
    if (key->party->process && *key->party->process->name)
        return slice_head(slice_of(key->party->process->name), GRAPH_MAX_NAME);
    if (key->path && *key->path)
        return slice_head(slice_of(key->path), GRAPH_MAX_PATH);
    if (key->party->process || key->path)
        return SLICE("unknown");
    return slice_of(address_format(&key->party->address, key->with_port, address));
}

static size_t pid_room(enum node_class category)
{
    return category == NODE_CLASS_PROGRAM ? SNAPSHOT_MAX_PIDS : category == NODE_CLASS_PID;
}

static void keep_text(char *kept, size_t size, const char *text)
{
    size_t length = strnlen(text, size - 1);

    if (length) {
        memcpy(kept, text, length);
        kept[length] = '\0';
    }
}

void node_describe(struct node *node, const char *user, const char *unit, const char *container, const char *pod_uid)
{
    struct node_owner *owner = node->owner;

    keep_text(owner->user, sizeof owner->user, user);
    keep_text(owner->unit, sizeof owner->unit, unit);
    keep_text(owner->container, sizeof owner->container, container);
    keep_text(owner->pod_uid, sizeof owner->pod_uid, pod_uid);
}

struct node *node_create(struct graph *graph, const struct node_key *key)
{
    char address[ADDRESS_TEXT_SIZE];
    struct slice name = name_of(key, address);
    size_t pids = pid_room(key->category);
    size_t head = sizeof(struct node) + (pids ? sizeof(struct node_owner) + pids * sizeof(uint32_t) : 0);
    struct slice service = pids ? slice_head(slice_of(key->party->process->service), GRAPH_MAX_NAME) : SLICE("");
    size_t size = head + key->length + name.length + 1 + service.length + 1;
    struct node *node = pool_take_zeroed(graph->pool, size);

    if (!node)
        return NULL;
    node->category = key->category;
    node->netns = key->netns;
    node->size = (uint32_t)size;
    node->key = memcpy((char *)node + head, key->bytes, key->length);
    node->key_length = key->length;
    node->name = memcpy((char *)node + head + key->length, name.data, name.length);
    node->service =
        service.length ? memcpy((char *)node + size - service.length - 1, service.data, service.length) : node->name;
    if (pids) {
        node->owner = (struct node_owner *)(node + 1);
        const struct process *process = key->party->process;
        node_describe(node, process->user, process->unit, process->container, process->pod_uid);
    }
    if (key->category == NODE_CLASS_ADDRESS && !key->path) {
        struct address named = key->party->address;
        named.port = key->with_port ? named.port : 0;
        node->host = host_hold(graph, &named);
    }
    node_write_id(node, pids ? key->party->process->pid : 0);
    table_insert(&graph->nodes, &node->link, hash_key(graph, key));
    graph->node_counts[node->category]++;
    return node;
}

void node_drop_if_unused(struct graph *graph, struct node *node)
{
    if (!node || node->edge_count)
        return;
    graph->node_counts[node->category]--;
    host_release(graph, node->host);
    hostname_keep(graph, &node->given_service, NULL);
    table_remove(&graph->nodes, &node->link);
    pool_give(graph->pool, node, node->size);
}

bool node_note_pid(struct node *node, uint32_t pid)
{
    struct node_owner *owner = node->owner;

    if (!owner || !pid)
        return false;
    size_t place = 0;
    for (size_t end = owner->pid_count; place < end;) {
        size_t middle = (place + end) / 2;
        if (owner->pids[middle] == pid)
            return false;
        if (owner->pids[middle] < pid)
            place = middle + 1;
        else
            end = middle;
    }
    if (owner->pid_count == pid_room(node->category)) {
        owner->pids_truncated = true;
        return true;
    }
    memmove(&owner->pids[place + 1], &owner->pids[place], (owner->pid_count++ - place) * sizeof pid);
    owner->pids[place] = pid;
    return true;
}

/* The newest process describes the node: a worker rather than its master, a new container rather than the one it
 * replaced. */
void node_note_process(struct node *node, const struct process *process)
{
    if (process && node_note_pid(node, process->pid))
        node_describe(node, process->user, process->unit, process->container, process->pod_uid);
}

void node_name_address(struct graph *graph, struct node *node, struct address address, const char *hostname)
{
    char service[SERVICE_SIZE];

    if (node->category != NODE_CLASS_ADDRESS)
        return;
    hostname_keep(graph, &node->given_service, naming_find_address(&address, hostname, service) ? service : NULL);
    node->service = node->given_service ? node->given_service : node->name;
}

void node_forget_pids(struct node *node)
{
    if (node->category == NODE_CLASS_PROGRAM) {
        node->owner->pid_count = 0;
        node->owner->pids_truncated = false;
    }
}
