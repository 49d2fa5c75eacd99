/* Reads a names file. */
#include <arpa/inet.h>
#include <stdlib.h>

#include "base/ascii.h"
#include "base/text.h"
#include "config/config.h"
#include "naming/rules.h"

static const char *const FILE_KEYS[] = {"services", "routes", NULL};
static const char *const SERVICE_KEYS[] = {"name", "match", NULL};
/* The first are in the order of `enum trait`. */
static const char *const MATCH_KEYS[] = {"cmdline",   "exe",     "cwd",      "unit", "user",
                                         "container", "address", "hostname", "port", NULL};

static bool compile(struct pattern **pattern, const char *text, const struct config_node *node, struct error *error)
{
    struct error cause;

    *pattern = pattern_compile(text, &cause);
    return *pattern || config_fail(node, error, "%s", cause.text);
}

static bool read_trait(struct pattern **pattern, const struct config_node *node, struct error *error)
{
    const char *text = "";

    return !node || (config_get_text(node, PATTERN_MAX_LENGTH, &text, error) && compile(pattern, text, node, error));
}

/* A plain name, in which `*` stands for anything, must match whole. Any other text is a regex. */
static bool read_hostname(struct service_rule *rule, const struct config_node *node, struct error *error)
{
    char regex[sizeof "(?i)^$" + 2 * (size_t)HOSTNAME_MAX_LENGTH];
    const char *text = "";

    if (!node || !config_get_text(node, HOSTNAME_MAX_LENGTH, &text, error))
        return !node;
    char *end = stpcpy(regex, "(?i)^");
    for (const char *at = text; *at; at++) {
        if (!ascii_is_alphanumeric(*at) && !strchr("-_.*", *at))
            return compile(&rule->hostname, text, node, error);
        if (*at == '.' || *at == '*')
            *end++ = *at == '.' ? '\\' : '.';
        *end++ = *at;
    }
    stpcpy(end, "$");
    return compile(&rule->hostname, regex, node, error);
}

static bool read_network(struct service_rule *rule, const struct config_node *node, struct error *error)
{
    char ip[ADDRESS_TEXT_SIZE];
    unsigned char bytes[sizeof(struct in6_addr)];
    const char *text = "";

    if (!node || !config_get_text(node, sizeof ip - 1, &text, error))
        return !node;
    const char *slash = strchrnul(text, '/');
    bool six = strchr(text, ':');
    unsigned most = six ? 128 : 32;
    char *end = (char *)slash;
    unsigned long bits = *slash && ascii_is_digit(slash[1]) ? strtoul(slash + 1, &end, 10) : most;

    snprintf(ip, sizeof ip, "%.*s", (int)(slash - text), text);
    if (inet_pton(six ? AF_INET6 : AF_INET, ip, bytes) != 1 || *end || bits > most)
        return config_fail(node, error, "'address' must be like 203.0.113.7 or 203.0.113.0/24; a port goes in 'port'");
    rule->network = (six ? address_from_ipv6 : address_from_ipv4)(bytes, 0);
    rule->prefix_bits = (unsigned)bits + 128 - most;
    rule->has_network = true;
    return true;
}

static bool note_words(struct service_rule *rule, const struct config_node *match, struct error *error)
{
    size_t length = 0;
    FILE *stream = open_memstream(&rule->words, &length);

    for (const struct config_node *node = config_first(match); stream && node; node = config_next(node)) {
        const char *text = "";
        config_get_text(node, PATTERN_MAX_LENGTH, &text, error);
        fprintf(stream, "%s%s %s", ftell(stream) ? " and " : "", config_key(node), text);
    }
    return (stream && !fclose(stream)) || error_set(error, "out of memory");
}

static bool read_match(struct service_rule *rule, const struct config_node *match, struct error *error)
{
    int64_t port = 0;

    for (size_t trait = 0; trait < ARRAY_LENGTH(rule->traits); trait++) {
        if (!read_trait(&rule->traits[trait], config_find(match, MATCH_KEYS[trait]), error))
            return false;
        rule->of_process |= rule->traits[trait] != NULL;
    }
    if (!read_network(rule, config_find(match, "address"), error) ||
        !read_hostname(rule, config_find(match, "hostname"), error) ||
        !config_get_integer(config_find(match, "port"), 1, UINT16_MAX, &port, error))
        return false;
    rule->network.port = (uint16_t)port;
    bool of_address = rule->has_network || rule->hostname || port;
    if (rule->of_process && of_address)
        return config_fail(match, error,
                           "address, hostname and port name what is no local process, so they can't go "
                           "with cmdline, exe, cwd, unit, container or user");
    if (!rule->of_process && !of_address)
        return config_fail(match, error, "'match' is empty: give a condition such as cmdline or address");
    return note_words(rule, match, error);
}

static bool read_service(struct service_rule *rule, const struct config_node *node, struct error *error)
{
    const struct config_node *match = config_find(node, "match");
    const char *name = "";

    if (!config_expect_place(node, MATCH_KEYS, "inside 'match'", error) ||
        !config_expect_mapping(node, SERVICE_KEYS, error) || !config_expect_mapping(match, MATCH_KEYS, error) ||
        !config_get_text(config_find(node, "name"), SERVICE_SIZE - 1, &name, error))
        return false;
    if (!*name || !match)
        return config_fail(node, error, "a service needs '%s'", *name ? "match" : "name");
    snprintf(rule->name, sizeof rule->name, "%s", name);
    return read_match(rule, match, error);
}

static bool read_route(struct route *route, const struct config_node *node, struct error *error)
{
    const char *text = "";

    if (!config_get_text(node, NAMING_MAX_ROUTE_LENGTH, &text, error))
        return false;
    const char *fault = route_parse(route, text);
    return !fault || config_fail(node, error, "a route %s", fault);
}

static bool expect_list(const struct config_node *list, size_t most, struct error *error)
{
    return config_expect_list(list, error) &&
           (config_count(list) <= most || config_fail(list, error, "'%s' has over %zu items", config_key(list), most));
}

static bool read_lists(struct naming *naming, const struct config_node *root, struct error *error)
{
    const struct config_node *services = config_find(root, "services");
    const struct config_node *routes = config_find(root, "routes");

    if (!config_expect_mapping(root, FILE_KEYS, error) || !expect_list(services, NAMING_MAX_SERVICES, error) ||
        !expect_list(routes, NAMING_MAX_ROUTES, error))
        return false;
    naming->matcher = matcher_create();
    naming->services = calloc(config_count(services) + 1, sizeof *naming->services);
    naming->routes = calloc(config_count(routes) + 1, sizeof *naming->routes);
    if (!naming->matcher || !naming->services || !naming->routes)
        return error_set(error, "out of memory");
    for (const struct config_node *node = config_first(services); node; node = config_next(node)) {
        if (!read_service(&naming->services[naming->service_count++], node, error))
            return false;
    }
    for (const struct config_node *node = config_first(routes); node; node = config_next(node)) {
        if (!read_route(&naming->routes[naming->route_count++], node, error))
            return false;
    }
    return true;
}

struct naming *naming_from_document(const struct config_node *root, struct error *error)
{
    struct naming *naming = calloc(1, sizeof *naming);

    if (!naming)
        return error_null(error, "out of memory");
    if (read_lists(naming, root, error))
        return naming;
    naming_destroy(naming);
    return NULL;
}

struct naming *naming_load(const char *path, struct error *error)
{
    struct config *config = config_load(path, error);
    struct naming *naming = config ? naming_from_document(config_root(config), error) : NULL;

    config_destroy(config);
    return naming;
}

bool naming_is_meant(const struct config_node *root)
{
    for (const struct config_node *node = config_first(root); node && config_key(node); node = config_next(node)) {
        if (!strcmp(config_key(node), FILE_KEYS[0]) || !strcmp(config_key(node), FILE_KEYS[1]))
            return true;
    }
    return false;
}

void naming_destroy(struct naming *naming)
{
    if (!naming)
        return;
    for (size_t index = 0; index < naming->service_count; index++) {
        struct service_rule *rule = &naming->services[index];
        for (size_t trait = 0; trait < ARRAY_LENGTH(rule->traits); trait++)
            pattern_destroy(rule->traits[trait]);
        pattern_destroy(rule->hostname);
        free(rule->words);
    }
    matcher_destroy(naming->matcher);
    free(naming->services);
    free(naming->routes);
    free(naming);
}

char *naming_summary(const struct naming *naming, char *text, size_t size)
{
    snprintf(text, size, "%zu service%s and %zu route%s", naming->service_count, naming->service_count == 1 ? "" : "s",
             naming->route_count, naming->route_count == 1 ? "" : "s");
    return text;
}

static void write_line(FILE *stream, const char *first, const char *between, const char *second)
{
    fputs("  ", stream);
    text_write_printable(stream, slice_of(first));
    fputs(between, stream);
    text_write_printable(stream, slice_of(second));
    fputc('\n', stream);
}

void naming_describe(FILE *stream, const struct naming *naming)
{
    for (const struct service_rule *rule = naming->services; rule < naming->services + naming->service_count; rule++)
        write_line(stream, rule->name, rule->of_process ? ": processes with " : ": remote ends with ", rule->words);
    for (const struct route *route = naming->routes; route < naming->routes + naming->route_count; route++)
        write_line(stream, route->method, *route->method ? " " : "", route->path);
}
