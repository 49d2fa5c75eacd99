#ifndef TALKMAP_SERVER_HTTP_WORKERS_H
#define TALKMAP_SERVER_HTTP_WORKERS_H

#include "base/error.h"
#include "base/list.h"

/* Few, to bound the memory and CPU of the queries in progress. */
#define WORKERS_COUNT 2

/* Threads for the routes that may wait or take long, so that the others never do. Jobs run in the order that they came.
 * The queue needs no cap of its own: a connection has one job at most. */
struct workers;

/* `job` is a link inside the caller's item. It is `cancelled` if the workers are stopping. */
typedef void workers_function(struct list *job, bool cancelled);

struct workers *workers_create(workers_function *run, struct error *error);
/* Returns once every job has been run or cancelled. Accepts NULL, and may be called again. */
void workers_stop(struct workers *workers);
/* Accepts NULL. */
void workers_destroy(struct workers *workers);

/* False once they are stopping. Otherwise calls `prepare` first, at a time when they can't stop. */
bool workers_submit(struct workers *workers, struct list *job, void (*prepare)(struct list *job));

#endif
