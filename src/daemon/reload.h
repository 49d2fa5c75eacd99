#ifndef TALKMAP_DAEMON_RELOAD_H
#define TALKMAP_DAEMON_RELOAD_H

#include "task/network/schedule.h"

/* A thread that reads the daemon's rules, names and policy files again at each SIGHUP, and says on standard error how
 * that went. */
struct reload;
struct policy_loader;

/* Every thread must have SIGHUP blocked. A path is NULL if there is no such file. The arguments outlive it. */
struct reload *reload_create(const char *path, const char *names_path, struct schedule *schedule,
                             struct policy_loader *loader, struct error *error);
/* Call it after `schedule_close`. Accepts NULL. */
void reload_destroy(struct reload *reload);

/* How often the rules or the names were refused. For any thread. */
uint64_t reload_failures(const struct reload *reload);

#endif
