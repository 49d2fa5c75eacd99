#include "daemon/reload.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/thread.h"
#include "daemon/policy_loader.h"
#include "naming/naming.h"

struct reload {
    const char *path;
    const char *names_path;
    struct schedule *schedule;
    struct policy_loader *loader;
    pthread_t thread;
    atomic_bool ending;
    atomic_uint_fast64_t failures;
};

static void reload_rules(struct reload *reload)
{
    struct error error;
    struct rules *rules = file_can_be_reread(reload->path, &error) ? rules_load(reload->path, &error) : NULL;
    size_t count = rules ? rules_count(rules) : 0;

    if (rules && schedule_replace_rules(reload->schedule, rules, &error)) {
        log_line("reloaded %s: %zu %s", reload->path, count, count == 1 ? "rule" : "rules");
        return;
    }
    atomic_fetch_add(&reload->failures, 1);
    log_line("keeping the old rules: %s", error.text);
}

static void reload_names(struct reload *reload)
{
    struct error error;
    const char *path = reload->names_path;
    struct naming *naming = file_can_be_reread(path, &error) ? naming_load(path, &error) : NULL;
    char summary[64];

    if (!naming) {
        atomic_fetch_add(&reload->failures, 1);
        log_line("keeping the old names: %s", error.text);
        return;
    }
    naming_summary(naming, summary, sizeof summary);
    naming_install(naming);
    log_line("reloaded %s: %s", path, summary);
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
        if (reload->names_path)
            reload_names(reload);
        if (!policy_loader_reload(reload->loader) && !reload->path && !reload->names_path)
            log_line("nothing to reload: the daemon was started without --rules, --names or --policy");
    }
    return NULL;
}

struct reload *reload_create(const char *path, const char *names_path, struct schedule *schedule,
                             struct policy_loader *loader, struct error *error)
{
    struct reload *reload = calloc(1, sizeof *reload);

    if (!reload)
        return error_null(error, "out of memory");
    *reload = (struct reload){.path = path, .names_path = names_path, .schedule = schedule, .loader = loader};
    if (thread_start(&reload->thread, "reloading", await_hang_ups, reload, error))
        return reload;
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
