#include "support/dns_talk.h"

#define PREFIX 2

static void put(struct draft *draft, struct slice bytes)
{
    memcpy(draft->bytes + draft->length, bytes.data, bytes.length);
    draft->length += bytes.length;
    draft->bytes[0] = (char)((draft->length - PREFIX) >> 8);
    draft->bytes[1] = (char)(draft->length - PREFIX);
}

static void put_number(struct draft *draft, size_t number)
{
    put(draft, (struct slice){(char[]){(char)(number >> 8), (char)number}, 2});
}

static void put_name(struct draft *draft, const char *name)
{
    while (*name) {
        size_t length = strcspn(name, ".");

        put(draft, (struct slice){(char[]){(char)length}, 1});
        put(draft, (struct slice){name, length});
        name += length + (name[length] == '.');
    }
    put(draft, SLICE("\0"));
}

struct draft draft_begin(unsigned id, unsigned flags, const char *name, unsigned type)
{
    struct draft draft = {.length = PREFIX};

    put_number(&draft, id);
    put_number(&draft, flags);
    put_number(&draft, name != NULL);
    put(&draft, SLICE("\0\0\0\0\0\0"));
    if (name) {
        put_name(&draft, name);
        put_number(&draft, type);
        put_number(&draft, 1);
    }
    return draft;
}

void draft_add(struct draft *draft, enum draft_section section, const char *name, unsigned type, uint32_t lifetime,
               struct slice data)
{
    draft->bytes[PREFIX + section + 1]++;
    if (name)
        put_name(draft, name);
    else
        put_number(draft, 0xc00c);
    put_number(draft, type);
    put_number(draft, 1);
    put_number(draft, lifetime >> 16);
    put_number(draft, lifetime);
    put_number(draft, data.length);
    put(draft, data);
}

struct slice draft_bytes(const struct draft *draft, enum transport transport)
{
    return slice_skip((struct slice){draft->bytes, draft->length}, transport == TRANSPORT_UDP ? PREFIX : 0);
}

void draft_send(struct parser *parser, struct draft draft)
{
    parser_feed(parser, draft.bytes[PREFIX + 2] & 0x80 ? FROM_SERVER : FROM_CLIENT,
                draft_bytes(&draft, parser->context.transport));
}
