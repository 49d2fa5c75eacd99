#include "proto/dns/text.h"

#include <stdio.h>

#include "base/macros.h"
#include "talkmap/address.h"

#define LONGEST_PLAIN_LABEL 40
#define FEWEST_DIGITS_OF_ID 4
#define SOA_NUMBERS 20

struct writer {
    struct kept_message *kept;
    struct pool *pool;
};

static struct slice look_up(const char *const *names, size_t count, unsigned number, const char *prefix,
                            char text[DNS_WORD_SIZE])
{
    if (number < count && names[number])
        return slice_of(names[number]);
    snprintf(text, DNS_WORD_SIZE, "%s%u", prefix, number & UINT16_MAX);
    return slice_of(text);
}

struct slice dns_code_name(unsigned code, char text[DNS_WORD_SIZE])
{
    static const char *const NAMES[] = {
        "NOERROR", "FORMERR", "SERVFAIL", "NXDOMAIN", "NOTIMP",    "REFUSED",        "YXDOMAIN",
        "YXRRSET", "NXRRSET", "NOTAUTH",  "NOTZONE",  "DSOTYPENI", [16] = "BADVERS", "BADKEY",
        "BADTIME", "BADMODE", "BADNAME",  "BADALG",   "BADTRUNC",  "BADCOOKIE",
    };

    return look_up(NAMES, ARRAY_LENGTH(NAMES), code, "RCODE", text);
}

static struct slice type_name(unsigned type, char text[DNS_WORD_SIZE])
{
    static const char *const NAMES[] = {
        [1] = "A",       [2] = "NS",     [5] = "CNAME",       [6] = "SOA",    [10] = "NULL",  [12] = "PTR",
        [13] = "HINFO",  [15] = "MX",    [16] = "TXT",        [28] = "AAAA",  [29] = "LOC",   [33] = "SRV",
        [35] = "NAPTR",  [39] = "DNAME", [43] = "DS",         [44] = "SSHFP", [46] = "RRSIG", [47] = "NSEC",
        [48] = "DNSKEY", [50] = "NSEC3", [51] = "NSEC3PARAM", [52] = "TLSA",  [59] = "CDS",   [60] = "CDNSKEY",
        [64] = "SVCB",   [65] = "HTTPS", [99] = "SPF",        [249] = "TKEY", [250] = "TSIG", [251] = "IXFR",
        [252] = "AXFR",  [255] = "ANY",  [256] = "URI",       [257] = "CAA",
    };

    return look_up(NAMES, ARRAY_LENGTH(NAMES), type, "TYPE", text);
}

struct slice dns_method(const struct dns_message *query, char text[DNS_WORD_SIZE])
{
    static const char *const NAMES[] = {"QUERY", "IQUERY", "STATUS", NULL, "NOTIFY", "UPDATE", "DSO"};

    if (query->opcode == DNS_QUERY && query->questions)
        return type_name(query->type, text);
    return look_up(NAMES, ARRAY_LENGTH(NAMES), query->opcode, "OPCODE", text);
}

static bool is_variable(struct slice label)
{
    size_t digits = 0;

    for (size_t index = 0; index < label.length; index++) {
        uint8_t byte = (uint8_t)label.data[index];

        if (byte <= ' ' || byte > '~' || byte == '.')
            return true;
        digits += byte >= '0' && byte <= '9';
    }
    return digits == label.length || digits >= FEWEST_DIGITS_OF_ID || label.length > LONGEST_PLAIN_LABEL;
}

static size_t add_text(char text[ENDPOINT_MAX_LENGTH], size_t length, struct slice more)
{
    more = slice_head(more, ENDPOINT_MAX_LENGTH - length);
    memcpy(text + length, more.data, more.length);
    return length + more.length;
}

struct slice dns_endpoint(const struct dns_message *query, char text[ENDPOINT_MAX_LENGTH])
{
    const struct dns_name *name = &query->name;
    struct slice reverse_zone = SLICE("\3ip6\4arpa");
    bool reverse = name->length > reverse_zone.length &&
                   !memcmp(name->labels + name->length - reverse_zone.length, reverse_zone.data, reverse_zone.length);
    char word[DNS_WORD_SIZE];
    size_t length = add_text(text, 0, dns_method(query, word));
    bool folded = false;

    if (query->questions && !name->length)
        length = add_text(text, length, SLICE(" ."));
    for (size_t at = 0; at < name->length;) {
        struct slice separator = at ? SLICE(".") : SLICE(" ");
        struct slice label = dns_next_label(name, &at);
        bool variable = is_variable(label) || (reverse && label.length == 1);

        if (!variable || !folded)
            length = add_text(text, add_text(text, length, separator), variable ? SLICE("{id}") : label);
        folded = variable;
    }
    return (struct slice){text, length};
}

static void write_text(const struct writer *writer, struct slice text)
{
    kept_message_append(writer->kept, writer->pool, text);
}

static void write_number(const struct writer *writer, const char *before, uint32_t number)
{
    char text[16];

    snprintf(text, sizeof text, "%s%u", before, number);
    write_text(writer, slice_of(text));
}

static void write_escaped(const struct writer *writer, struct slice text, char delimiter)
{
    for (size_t index = 0; index < text.length; index++) {
        uint8_t byte = (uint8_t)text.data[index];
        char escape[] = {'\\', (char)('0' + byte / 100), (char)('0' + byte / 10 % 10), (char)('0' + byte % 10)};
        bool plain = byte >= ' ' && byte <= '~' && byte != '\\' && byte != (uint8_t)delimiter;

        write_text(writer, plain ? (struct slice){text.data + index, 1} : (struct slice){escape, sizeof escape});
    }
}

static void write_name(const struct writer *writer, const struct dns_name *name)
{
    for (size_t at = 0; at < name->length;) {
        if (at)
            write_text(writer, SLICE("."));
        write_escaped(writer, dns_next_label(name, &at), '.');
    }
    if (!name->length)
        write_text(writer, SLICE("."));
}

static bool write_name_at(const struct writer *writer, struct slice before, struct slice bytes, size_t *at)
{
    struct dns_name name;
    bool readable = dns_read_name(bytes, at, &name);

    write_text(writer, before);
    if (readable)
        write_name(writer, &name);
    else
        write_text(writer, SLICE("(malformed)"));
    return readable;
}

static void write_strings(const struct writer *writer, struct slice data)
{
    for (size_t length; data.length; data = slice_skip(data, 1 + length)) {
        length = (uint8_t)data.data[0];
        write_text(writer, SLICE(" \""));
        write_escaped(writer, slice_head(slice_skip(data, 1), length), '"');
        write_text(writer, SLICE("\""));
    }
}

static void write_data(const struct writer *writer, struct slice bytes, const struct dns_record *record)
{
    unsigned type = record->type;
    size_t numbers = type == DNS_MX ? 1 : type == DNS_SRV ? 3 : 0;
    size_t at = record->data_at;
    char text[ADDRESS_TEXT_SIZE];

    bytes = slice_head(bytes, at + record->data.length);
    if ((type == DNS_A && record->data.length == 4) || (type == DNS_AAAA && record->data.length == 16)) {
        struct address address = (type == DNS_A ? address_from_ipv4 : address_from_ipv6)(record->data.data, 0);
        write_text(writer, SLICE(" "));
        write_text(writer, slice_of(address_format(&address, false, text)));
    } else if (type == DNS_TXT) {
        write_strings(writer, record->data);
    } else if (type == DNS_SOA) {
        bool readable = true;
        for (size_t names = 2; names && readable; names--)
            readable = write_name_at(writer, SLICE(" "), bytes, &at);
        for (; readable && at + 4 <= bytes.length && at + SOA_NUMBERS >= bytes.length; at += 4)
            write_number(writer, " ", read_big_32(bytes.data + at));
    } else if (numbers || type == DNS_NS || type == DNS_CNAME || type == DNS_PTR || type == DNS_DNAME) {
        for (; numbers && at + 2 <= bytes.length; numbers--, at += 2)
            write_number(writer, " ", read_big_16(bytes.data + at));
        write_name_at(writer, SLICE(" "), bytes, &at);
    } else {
        write_number(writer, " (", (uint32_t)record->data.length);
        write_text(writer, SLICE(" bytes)"));
    }
}

void dns_write_query(struct kept_message *kept, struct pool *pool, const struct dns_message *query)
{
    struct writer writer = {kept, pool};
    char word[DNS_WORD_SIZE];

    write_text(&writer, dns_method(query, word));
    if (query->questions) {
        write_text(&writer, SLICE(" "));
        write_name(&writer, &query->name);
    }
}

void dns_write_records(struct kept_message *kept, struct pool *pool, const struct dns_message *response)
{
    struct writer writer = {kept, pool};
    struct dns_record record;
    size_t at = response->records_at;
    char word[DNS_WORD_SIZE];

    for (size_t left = (size_t)response->answers + response->authorities; left; left--) {
        if (!kept->wants_body || !dns_read_record(response, &at, &record)) {
            kept_message_skip(kept, 1);
            return;
        }
        write_name_at(&writer, SLICE("\n"), response->bytes, &record.name_at);
        write_number(&writer, " ", record.lifetime);
        write_text(&writer, SLICE(" "));
        write_text(&writer, type_name(record.type, word));
        write_data(&writer, response->bytes, &record);
    }
}
