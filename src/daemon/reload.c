#include "daemon/reload.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/log.h"
#include "daemon/policy_loader.h"

struct reload {
    const char *path;
    struct schedule *schedule;
    struct policy_loader *loader;
    pthread_t thread;
    atomic_bool ending;
    atomic_uint_fast64_t failures;
};

static struct rules *read_again(const char *path, struct error *error)
{
    struct stat status;

    /* A pipe that has been read once would block for ever. */
    if (stat(path, &status) || S_ISREG(status.st_mode))
        return rules_load(path, error);
    error_set(error, "%s is not a regular file", path);
    return NULL;
}

static void reload_rules(struct reload *reload)
{
    struct error error;
    struct rules *rules = read_again(reload->path, &error);
    size_t count = rules ? rules_count(rules) : 0;

    if (rules && schedule_replace_rules(reload->schedule, rules, &error)) {
        log_line("reloaded %s: %zu %s", reload->path, count, count == 1 ? "rule" : "rules");
        return;
    }
    atomic_fetch_add(&reload->failures, 1);
    log_line("keeping the old rules: %s", error.text);
}

static void *await_hang_ups(void *argument)
{
    struct reload *reload = argument;
    sigset_t signals;
    int signal = 0;

    sigemptyset(&signals);
    sigaddset(&signals, SIGHUP);
    while (!sigwait(&signals, &signal) && !atomic_load(&reload->ending)) {
        if (reload->path)
            reload_rules(reload);
        if (!policy_loader_reload(reload->loader) && !reload->path)
            log_line("nothing to reload: the daemon was started without --rules or --policy");
    }
    return NULL;
}

struct reload *reload_create(const char *path, struct schedule *schedule, struct policy_loader *loader,
                             struct error *error)
{
    struct reload *reload = calloc(1, sizeof *reload);

    if (reload) {
        reload->path = path;
        reload->schedule = schedule;
        reload->loader = loader;
        errno = pthread_create(&reload->thread, NULL, await_hang_ups, reload);
        if (!errno)
            return reload;
    }
    error_set(error, "cannot watch for SIGHUP: %m");
    free(reload);
    return NULL;
}

void reload_destroy(struct reload *reload)
{
    if (!reload)
        return;
    atomic_store(&reload->ending, true);
    pthread_kill(reload->thread, SIGHUP);
    pthread_join(reload->thread, NULL);
    free(reload);
}

uint64_t reload_failures(const struct reload *reload)
{
    return atomic_load(&reload->failures);
}
