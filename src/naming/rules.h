#ifndef TALKMAP_NAMING_RULES_H
#define TALKMAP_NAMING_RULES_H

/* What the files of this folder share. */

#include "base/pattern.h"
#include "naming/naming.h"

/* It asks either of a process or of an address. What is NULL or 0 is not asked. */
struct service_rule {
    char name[SERVICE_SIZE];
    bool of_process;
    struct pattern *traits[TRAIT_CONTAINER + 1];
    bool has_network;
    struct address network; /* and the port */
    unsigned prefix_bits;   /* of the 128 */
    struct pattern *hostname;
    char *words; /* the conditions as they were written */
};

struct route {
    char method[16]; /* empty for any */
    char path[NAMING_MAX_ROUTE_LENGTH + 1];
};

struct naming {
    struct matcher *matcher;
    struct service_rule *services;
    size_t service_count;
    struct route *routes;
    size_t route_count;
};

/* routes.c. `route_parse` gives what is wrong with the text, or NULL. */
const char *route_parse(struct route *route, const char *text);
bool route_fits(const struct route *route, struct slice method, struct slice path);
/* Without the scheme, the host and the query. */
struct slice path_of_uri(struct slice uri);

#endif
