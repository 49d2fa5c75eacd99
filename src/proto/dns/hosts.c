#include "proto/dns/hosts.h"

#include "proto/common/hostname.h"

/* One pass follows a chain of any length whose links are in order. */
#define MAX_PASSES 4

static bool is_owned_by(const struct dns_message *response, const struct dns_record *record,
                        const struct dns_name *name)
{
    struct dns_name owner;
    size_t at = record->name_at;

    return (record->class & DNS_CLASS_MASK) == DNS_CLASS_INTERNET && dns_read_name(response->bytes, &at, &owner) &&
           dns_names_equal(&owner, name);
}

/* Returns whether `name` changed. */
static bool follow_aliases(const struct dns_message *response, struct dns_name *name)
{
    struct dns_record record;
    struct dns_name target;
    size_t at = response->records_at;
    bool followed = false;

    for (size_t left = response->answers; left && dns_read_record(response, &at, &record); left--) {
        if (record.type == DNS_CNAME && is_owned_by(response, &record, name) &&
            dns_read_name(response->bytes, &record.data_at, &target)) {
            *name = target;
            followed = true;
        }
    }
    return followed;
}

/* Empty if it is no host's name. */
static struct slice spell(const struct dns_name *name, char text[HOSTNAME_MAX_LENGTH])
{
    char dotted[DNS_MAX_NAME];
    size_t length = 0;

    for (size_t at = 0; at < name->length; dotted[length++] = '.') {
        struct slice label = dns_next_label(name, &at);

        if (memchr(label.data, '.', label.length))
            return (struct slice){0};
        memcpy(dotted + length, label.data, label.length);
        length += label.length;
    }
    return length ? hostname_normalise((struct slice){dotted, length}, text) : (struct slice){0};
}

void dns_name_hosts(struct parse_context *context, const struct dns_message *response)
{
    char text[HOSTNAME_MAX_LENGTH];
    struct slice asked = spell(&response->name, text);
    struct dns_name canonical = response->name;
    struct dns_record record;
    size_t at = response->records_at;

    if (!asked.length)
        return;
    for (size_t pass = 0; pass < MAX_PASSES && follow_aliases(response, &canonical);)
        pass++;
    for (size_t left = response->answers; left && dns_read_record(response, &at, &record); left--) {
        bool ipv4 = record.type == DNS_A && record.data.length == 4;
        bool ipv6 = record.type == DNS_AAAA && record.data.length == 16;

        if (!(ipv4 || ipv6) || !is_owned_by(response, &record, &canonical))
            continue;
        struct address address = (ipv4 ? address_from_ipv4 : address_from_ipv6)(record.data.data, 0);
        if (!address_is_wildcard(&address)) /* a blocklist's answer */
            context->name_host(context, &address, asked);
    }
}
