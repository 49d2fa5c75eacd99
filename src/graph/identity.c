/* The keys that identify nodes and edges, and the ids made from them. Ids are stored and shared: no change here may
 * alter one. */
#include <inttypes.h>
#include <stdio.h>

#include "graph/model.h"

static uint64_t rotate(uint64_t word, unsigned bits)
{
    return word << bits | word >> (64 - bits);
}

static void sip_rounds(uint64_t state[4], int rounds)
{
    while (rounds--) {
        state[0] += state[1];
        state[2] += state[3];
        state[1] = rotate(state[1], 13) ^ state[0];
        state[3] = rotate(state[3], 16) ^ state[2];
        state[0] = rotate(state[0], 32) + state[3];
        state[2] += state[1];
        state[1] = rotate(state[1], 17) ^ state[2];
        state[3] = rotate(state[3], 21) ^ state[0];
        state[2] = rotate(state[2], 32);
    }
}

/* SipHash-2-4 with a key of zeros. base/hash.h is free to change, and with its seed known a peer could choose an
 * address whose id equals another node's. */
static uint64_t stable_hash(const unsigned char *bytes, size_t length)
{
    uint64_t state[4] = {0x736f6d6570736575, 0x646f72616e646f6d, 0x6c7967656e657261, 0x7465646279746573};

    for (size_t start = 0; start <= length; start += 8) {
        uint64_t word = length - start < 8 ? (uint64_t)length << 56 : 0;
        for (size_t index = 0; index < MIN(length - start, 8); index++)
            word |= (uint64_t)bytes[start + index] << 8 * index;
        state[3] ^= word;
        sip_rounds(state, 2);
        state[0] ^= word;
    }
    state[2] ^= 0xff;
    sip_rounds(state, 4);
    return state[0] ^ state[1] ^ state[2] ^ state[3];
}

static void begin_key(struct node_key *key, enum node_class category, char tag)
{
    key->category = category;
    key->path = NULL;
    key->netns = 0;
    key->bytes[0] = (unsigned char)tag;
    key->length = 1;
}

static void append_number(struct node_key *key, uint32_t number)
{
    for (unsigned shift = 0; shift < 32; shift += 8)
        key->bytes[key->length++] = (unsigned char)(number >> shift);
}

static void append_text(struct node_key *key, const char *text, size_t most)
{
    size_t length = strnlen(text, most);

    memcpy(key->bytes + key->length, text, length);
    key->length += length;
    key->bytes[key->length++] = 0;
}

static bool holds_in_one_namespace(const struct address *address)
{
    const uint8_t *ip = address->ip;
    bool link_local = address_is_ipv4(address) ? ip[12] == 169 && ip[13] == 254 : ip[0] == 0xfe && ip[1] >> 6 == 2;

    return link_local || address_is_loopback(address) || address_is_wildcard(address);
}

void node_key_of_party(struct node_key *key, const struct conversation *conversation, bool callee, bool per_pid)
{
    const struct party *party = callee ? &conversation->server : &conversation->client;

    key->party = party;
    key->with_port = callee;
    if (party->process) {
        uint32_t pid = per_pid ? party->process->pid : 0;
        begin_key(key, pid ? NODE_CLASS_PID : NODE_CLASS_PROGRAM, 'p');
        append_number(key, pid);
        append_text(key, party->process->name, GRAPH_MAX_NAME);
        append_text(key, party->process->home, GRAPH_MAX_NAME);
        if (party->process->service_parts_nodes)
            append_text(key, party->process->service, GRAPH_MAX_NAME);
    } else if (conversation->transport == TRANSPORT_UNIX) {
        begin_key(key, NODE_CLASS_ADDRESS, 'u');
        key->path = callee && conversation->path ? conversation->path : "";
        key->netns = key->path[0] == '@' ? party->netns : 0;
        append_number(key, key->netns);
        append_text(key, key->path, GRAPH_MAX_PATH);
    } else {
        begin_key(key, NODE_CLASS_ADDRESS, callee ? 's' : 'c');
        key->netns = holds_in_one_namespace(&party->address) ? party->netns : 0;
        append_number(key, key->netns);
        append_number(key, callee ? party->address.port : 0);
        memcpy(key->bytes + key->length, party->address.ip, sizeof party->address.ip);
        key->length += sizeof party->address.ip;
    }
}

void node_key_of_other(struct node_key *key)
{
    begin_key(key, NODE_CLASS_OTHER, 'o');
}

void node_write_id(struct node *node, uint32_t pid)
{
    uint64_t hash = stable_hash(node->key, node->key_length);

    if (node->category == NODE_CLASS_OTHER)
        snprintf(node->id, sizeof node->id, SNAPSHOT_OTHER);
    else if (node->category == NODE_CLASS_PID)
        snprintf(node->id, sizeof node->id, "p%016" PRIx64 "-%" PRIu32, hash, pid);
    else
        snprintf(node->id, sizeof node->id, "%c%016" PRIx64, node->owner ? 'p' : 'a', hash);
}

void edge_write_id(char id[SNAPSHOT_ID_SIZE], const char *source_id, const char *target_id, enum transport transport,
                   uint16_t port, const char *path)
{
    char text[2 * SNAPSHOT_ID_SIZE + GRAPH_MAX_PATH + 16];
    int length = snprintf(text, sizeof text, "%s %s %s %u %.*s", source_id, target_id, transport_name(transport), port,
                          GRAPH_MAX_PATH, path);

    snprintf(id, SNAPSHOT_ID_SIZE, "e%016" PRIx64, stable_hash((const unsigned char *)text, (size_t)length));
}
