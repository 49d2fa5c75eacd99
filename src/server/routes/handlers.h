#ifndef TALKMAP_SERVER_ROUTES_HANDLERS_H
#define TALKMAP_SERVER_ROUTES_HANDLERS_H

#include "server/http/request.h"

/* What routes.c lists. Each group has its file. */

request_handler handle_health, handle_metrics, handle_whoami;
request_handler handle_topology, handle_nodegraph, handle_series, handle_history;
request_handler handle_samples, handle_sample;
request_handler handle_traces, handle_trace, handle_span_profile;
request_handler handle_tasks, handle_task, handle_task_start, handle_task_stop, handle_task_topology;
request_handler handle_task_profile;
request_handler handle_profile_offers;
request_handler handle_profiles, handle_service_profile;
request_handler handle_policies, handle_policy, handle_policy_save, handle_policy_delete;
request_handler handle_page_file;

/* Reads `limit`, `cursor`, `from` and `to` as the store's lists of samples and traces take them. */
bool request_get_page(struct request *request, size_t *limit, const char **cursor, uint64_t *from_ns, uint64_t *to_ns);

/* The page's file that a URL's path names, or NULL. */
const struct page_file *find_page_file(const char *path);

#endif
