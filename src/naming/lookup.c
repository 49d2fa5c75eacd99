/* The naming that is in force. */
#include <pthread.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/macros.h"
#include "naming/rules.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct naming *current;
static atomic_uint_least32_t generation;

void naming_install(struct naming *naming)
{
    pthread_mutex_lock(&lock);
    naming_destroy(current);
    current = naming;
    generation++;
    pthread_mutex_unlock(&lock);
}

uint32_t naming_generation(void)
{
    return atomic_load_explicit(&generation, memory_order_relaxed);
}

/* What is unknown matches nothing. */
static bool matches(const struct pattern *pattern, const char *text)
{
    struct counters ignored = {0};

    return !pattern ||
           (*text && matcher_test(current->matcher, pattern, slice_of(text), clock_read_ns(CLOCK_MONOTONIC), &ignored));
}

static bool holds_for_process(const struct service_rule *rule, const void *subject)
{
    const char *const *traits = subject;

    for (size_t trait = 0; trait < ARRAY_LENGTH(rule->traits); trait++) {
        if (!matches(rule->traits[trait], traits[trait]) &&
            !(trait == TRAIT_CONTAINER && matches(rule->traits[trait], traits[TRAIT_CONTAINER_HOSTNAME])))
            return false;
    }
    return rule->of_process;
}

struct place {
    const struct address *address;
    const char *hostname;
};

static bool is_in_network(const struct service_rule *rule, const struct address *address)
{
    size_t bytes = rule->prefix_bits / 8;
    unsigned bits = rule->prefix_bits % 8;

    return address_is_ipv4(address) == address_is_ipv4(&rule->network) &&
           !memcmp(address->ip, rule->network.ip, bytes) &&
           (!bits || !((address->ip[bytes] ^ rule->network.ip[bytes]) >> (8 - bits)));
}

static bool holds_for_address(const struct service_rule *rule, const void *subject)
{
    const struct place *place = subject;

    return !rule->of_process && (!rule->network.port || rule->network.port == place->address->port) &&
           (!rule->has_network || is_in_network(rule, place->address)) && matches(rule->hostname, place->hostname);
}

static bool find_service(bool (*holds)(const struct service_rule *rule, const void *subject), const void *subject,
                         char service[SERVICE_SIZE])
{
    bool found = false;

    pthread_mutex_lock(&lock);
    for (size_t index = 0; current && !found && index < current->service_count; index++) {
        found = holds(&current->services[index], subject);
        if (found)
            memcpy(service, current->services[index].name, SERVICE_SIZE);
    }
    pthread_mutex_unlock(&lock);
    return found;
}

bool naming_find_process(const char *const traits[TRAITS], char service[SERVICE_SIZE])
{
    return find_service(holds_for_process, traits, service);
}

bool naming_find_address(const struct address *address, const char *hostname, char service[SERVICE_SIZE])
{
    return find_service(holds_for_address, &(struct place){address, hostname}, service);
}

struct slice naming_find_route(struct slice method, struct slice uri, char text[NAMING_ENDPOINT_SIZE])
{
    struct slice path = path_of_uri(uri);
    char *end = text;

    method = slice_head(method, NAMING_ENDPOINT_SIZE - NAMING_MAX_ROUTE_LENGTH - sizeof " ");
    pthread_mutex_lock(&lock);
    for (size_t index = 0; current && path.length && end == text && index < current->route_count; index++) {
        if (!route_fits(&current->routes[index], method, path))
            continue;
        end = method.length ? mempcpy(end, method.data, method.length) : end;
        *end++ = ' ';
        end = stpcpy(end, current->routes[index].path);
    }
    pthread_mutex_unlock(&lock);
    return (struct slice){text, (size_t)(end - text)};
}
