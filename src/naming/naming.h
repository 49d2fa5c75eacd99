#ifndef TALKMAP_NAMING_NAMING_H
#define TALKMAP_NAMING_NAMING_H

#include <stdio.h>

#include "base/error.h"
#include "talkmap/address.h"
#include "talkmap/slice.h"

#define SERVICE_SIZE 128
#define NAMING_MAX_SERVICES 1024
#define NAMING_MAX_ROUTES 1024
#define NAMING_MAX_ROUTE_LENGTH 160
#define NAMING_ENDPOINT_SIZE 200

/* A `--names` file: the user's own names for services and routes. */
struct naming;
struct config_node;

struct naming *naming_load(const char *path, struct error *error);
struct naming *naming_from_document(const struct config_node *root, struct error *error);
/* Whether a document is a names file, right or wrong, and not rules or a policy. */
bool naming_is_meant(const struct config_node *root);
/* Accepts NULL. */
void naming_destroy(struct naming *naming);

/* Such as `2 services and 1 route`. Returns `text`. */
char *naming_summary(const struct naming *naming, char *text, size_t size);
/* A line for each service and route. */
void naming_describe(FILE *stream, const struct naming *naming);

/* Processes are named on several threads, and all must agree, so one naming is in force for the whole program. This
 * takes `naming`, which may be NULL, and destroys the one before. All that follows is for any thread. */
void naming_install(struct naming *naming);
/* Changes with each `naming_install`, so that names can be cached. 0 before the first. */
uint32_t naming_generation(void);

/* What a rule can ask of a process. */
enum trait {
    TRAIT_CMDLINE,
    TRAIT_EXE,
    TRAIT_CWD,
    TRAIT_UNIT,
    TRAIT_USER,
    TRAIT_CONTAINER,
    TRAIT_CONTAINER_HOSTNAME, /* a rule's `container` may match either */
    TRAITS,
};

/* Each gives the name from the first rule that holds; false if none does. A caller's address has port 0. */
bool naming_find_process(const char *const traits[TRAITS], char service[SERVICE_SIZE]);
bool naming_find_address(const struct address *address, const char *hostname, char service[SERVICE_SIZE]);

/* The endpoint of the first route that fits a request, which lies in `text`; empty if none does. */
struct slice naming_find_route(struct slice method, struct slice uri, char text[NAMING_ENDPOINT_SIZE]);

#endif
