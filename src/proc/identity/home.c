#include "proc/identity/home.h"

#include <stdio.h>
#include <unistd.h>

#include "base/ascii.h"
#include "base/hash.h"
#include "proc/identity/words.h"

static void append(char home[HOME_SIZE], const char *kind, struct slice text)
{
    size_t length = strlen(home);
    if (text.length)
        snprintf(home + length, HOME_SIZE - length, "%s%s%.*s", length ? "/" : "", kind,
                 (int)MIN(text.length, HOME_SIZE), text.data);
}

/* Unless told otherwise, a runtime names the host after the container's id, or that of one whose network it joins. */
struct slice homes_steady_hostname(const struct homes *homes, struct slice hostname, const struct cgroup_place *place)
{
    size_t digits = ascii_skip(hostname, 0, ASCII_DIGITS "abcdef");
    bool steady = *place->container && !(digits == hostname.length && digits >= CONTAINER_ID_LENGTH) &&
                  !word_has(hostname, slice_of(place->container)) &&
                  !slice_equals(hostname, slice_of(homes->hostname)) &&
                  !word_is_listed(hostname, "localhost localhost.localdomain (none)");

    return steady ? hostname : SLICE("");
}

static bool claim_is_alive(const struct home_claim *claim, struct process_files *scratch)
{
    char folder[sizeof claim->path + 32];

    if (claim->pid && !strcmp(cgroup_parse(process_files_cgroup(scratch, claim->pid)).container, claim->container))
        return true;
    snprintf(folder, sizeof folder, "/sys/fs/cgroup/%s", claim->path);
    if (access(folder, F_OK) == 0)
        return true;
    /* Where cgroup v1 has the usual place. */
    snprintf(folder, sizeof folder, "/sys/fs/cgroup/unified/%s", claim->path);
    return access(folder, F_OK) == 0;
}

static struct home_claim *add_claim(struct homes *homes)
{
    if (homes->count < HOME_MAX_CLAIMS)
        return &homes->claims[homes->count++];

    struct home_claim *oldest = homes->claims;
    for (size_t i = 1; i < homes->count; i++)
        if (homes->claims[i].last_use < oldest->last_use)
            oldest = &homes->claims[i];
    return oldest;
}

static bool holds_name(struct homes *homes, struct process_files *scratch, uint64_t key, uint32_t pid,
                       const struct cgroup_place *place)
{
    struct home_claim *own = NULL;
    bool taken = false;

    for (size_t i = 0; i < homes->count && !own; i++)
        if (homes->claims[i].key == key && !strcmp(homes->claims[i].container, place->container))
            own = &homes->claims[i];
    if (!own) {
        for (size_t i = 0; i < homes->count && !taken; i++)
            taken =
                homes->claims[i].key == key && homes->claims[i].holder && claim_is_alive(&homes->claims[i], scratch);
        own = add_claim(homes);
        *own = (struct home_claim){.key = key, .holder = !taken};
        memcpy(own->container, place->container, sizeof own->container);
        memcpy(own->path, place->container_path.data, MIN(place->container_path.length, sizeof own->path - 1));
    }
    own->pid = pid;
    own->last_use = ++homes->calls;
    return own->holder;
}

struct slice home_steady_unit(struct slice unit)
{
    struct slice template = words_first(unit, '@');
    struct slice instance = slice_skip(unit, template.length + 1);
    bool numbered = ascii_is_digit(ascii_at(instance, 0));
    return numbered && word_has(instance, SLICE(":")) && word_has(instance, SLICE("-")) ? template : unit;
}

void homes_find(struct homes *homes, struct process_files *scratch, const struct process_facts *facts,
                const struct cgroup_place *place, const char *name, char home[HOME_SIZE])
{
    home[0] = '\0';
    append(home, "pod:", slice_of(place->pod_uid));
    if (place->container[0] && !place->unit_is_container) {
        if (!home[0])
            append(home, "host:", homes_steady_hostname(homes, facts->hostname, place));

        uint64_t key = hash_bytes(hash_bytes(0, home, strlen(home)), name, strlen(name));
        if (!home[0] || !holds_name(homes, scratch, key, facts->pid, place))
            append(home, "container:", slice_of(place->container));
    }
    /* A user's manager tells its services from another user's, but is no home for a terminal's commands. */
    if (place->unit.length || !slice_starts_with(place->enclosure, SLICE("user@")))
        append(home, "", place->enclosure);
    append(home, "", home_steady_unit(place->unit));
}
