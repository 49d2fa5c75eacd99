#include "proc/identity/service.h"

#include <limits.h>

#include "base/ascii.h"
#include "base/macros.h"
#include "proc/identity/home.h"
#include "proc/identity/launcher.h"
#include "proc/identity/words.h"

#define COMMON_STEMS "server app application index main start run service worker api www web __main__ manage"
/* Programs that run whichever project they are started in. */
#define COMMON_RUNNERS                                                                                                 \
    "npm yarn pnpm next next-server nest nodemon ts-node tsx vite flask rails puma sidekiq quarkus-run.jar"
#define COMMON_FOLDERS                                                                                                 \
    "dist build out lib libs src bin target public standalone quarkus-app current releases app server api web backend"
#define SYSTEM_FOLDERS "srv opt usr var www html home local share tmp root mnt data"
/* Units that start whatever they are told to. */
#define COMMON_UNITS "cron crond ssh sshd supervisor supervisord rc-local pm2 getty"

static void set_text(char service[SERVICE_SIZE], struct slice text)
{
    snprintf(service, SERVICE_SIZE, "%.*s", (int)MIN(text.length, SERVICE_SIZE), text.data);
}

static struct slice first_word(struct slice text)
{
    return words_first(slice_skip(text, ascii_skip(text, 0, " ")), ' ');
}

/* The attributes are like `team=pay,service.name=check%20out`. */
static bool name_from_environment(const struct process_facts *facts, char service[SERVICE_SIZE])
{
    struct words attributes = {facts->resource_attributes, ','};
    size_t length = 0;

    if (facts->service_name.length) {
        set_text(service, facts->service_name);
        return true;
    }
    for (struct slice attribute; !length && words_next(&attributes, &attribute);) {
        struct slice key = words_first(attribute, '=');
        struct slice value = first_word(slice_skip(attribute, key.length + 1));
        if (!slice_equals(first_word(key), SLICE("service.name")))
            continue;
        for (size_t at = 0; at < value.length && length < SERVICE_SIZE - 1; at++) {
            int escaped = value.data[at] == '%' ? ascii_hex(value, at + 1, 2) : -1;
            service[length++] = (char)(escaped > 0 ? escaped : value.data[at]);
            at += escaped > 0 ? 2 : 0;
        }
    }
    service[length] = '\0';
    return length;
}

/* Kubernetes names a deployment's pods like `cart-5d9f7c8b6d-x2x7k`, from an alphabet with no vowels. */
static struct slice without_pod_suffixes(struct slice name)
{
    for (size_t longest = 5; longest <= 10; longest += 5) {
        const char *dash = memrchr(name.data, '-', name.length);
        size_t start = dash ? (size_t)(dash - name.data) : 0;
        size_t length = name.length - start - 1;
        if (!start || length + 3 < longest || length < 5 || length > longest ||
            ascii_skip(name, start + 1, "bcdfghjklmnpqrstvwxz2456789") < name.length)
            break;
        name.length = start;
    }
    return name;
}

static bool name_from_home(const struct service_clues *clues, char service[SERVICE_SIZE])
{
    const struct cgroup_place *place = clues->place;
    struct slice unit = word_without_suffix(home_steady_unit(place->unit), SLICE(".service"));
    bool common = word_is_listed(words_first(unit, '@'), COMMON_UNITS) || slice_starts_with(unit, SLICE("pm2-"));

    if (unit.length && !common)
        set_text(service, unit);
    else if (clues->container_hostname.length)
        set_text(service,
                 *place->pod_uid ? without_pod_suffixes(clues->container_hostname) : clues->container_hostname);
    else if (*place->container)
        snprintf(service, SERVICE_SIZE, "%.100s@%s", clues->name, place->container);
    else
        return false;
    return true;
}

/* A release's number, date or hash. */
static bool is_release(struct slice folder)
{
    return ascii_skip(folder, ascii_at(folder, 0) == 'v', ASCII_DIGITS ".-_TZ") == folder.length ||
           (folder.length >= 7 && ascii_skip(folder, 0, ASCII_DIGITS "abcdef") == folder.length);
}

/* The innermost folder around the script that has a name of its own, as in `/srv/cart/releases/7/dist`. */
static bool name_from_project(const struct service_clues *clues, char service[SERVICE_SIZE])
{
    const struct slice modules = SLICE("/node_modules/");
    struct slice working = word_without_suffix(clues->facts->folder_path, SLICE(" (deleted)"));
    struct slice within = word_parent(clues->script);
    char text[PATH_MAX];
    size_t climbs = 0;

    /* A runner lies wherever it was installed. */
    if (word_is_listed(slice_of(clues->name), COMMON_RUNNERS) && !word_ends_with(clues->script, SLICE(".jar")))
        within = SLICE("");
    else if (ascii_at(clues->script, 0) == '/')
        working = SLICE("");
    snprintf(text, sizeof text, "%.*s/%.*s/", (int)working.length, working.data, (int)within.length, within.data);
    const char *installed = strstr(text, modules.data);
    struct slice path = {text, installed ? (size_t)(installed - text) : strlen(text)};

    *service = '\0';
    for (struct slice part; (part = word_last_part(path)).length; path = word_parent(path)) {
        if (slice_equals(part, SLICE("..")))
            climbs++;
        else if (!slice_equals(part, SLICE(".")) && climbs)
            climbs--;
        else if (word_is_listed(part, SYSTEM_FOLDERS))
            break;
        else if (part.data[0] != '.' && !is_release(part)) {
            set_text(service, part);
            if (!word_is_listed(part, COMMON_FOLDERS))
                break;
        }
    }
    return *service;
}

enum commonness {
    NAME_IS_OWN,
    NAME_IS_COMMON, /* but as likely to be a lone script or program, so its folder says nothing */
    NAME_IS_PROJECTS,
};

static enum commonness judge_name(struct slice name)
{
    struct slice file = word_last_part(name);
    struct slice stem = words_first(file, '.');

    if (word_is_listed(name, COMMON_RUNNERS))
        return NAME_IS_PROJECTS;
    if (!word_is_listed(stem, COMMON_STEMS))
        return NAME_IS_OWN;
    bool of_project = file.length < name.length || word_is_listed(file, "www manage.py") ||
                      word_is_listed(slice_skip(file, stem.length + 1), "js mjs cjs ts jar");
    return of_project ? NAME_IS_PROJECTS : NAME_IS_COMMON;
}

bool service_find(const struct service_clues *clues, char service[SERVICE_SIZE])
{
    struct slice name = slice_of(clues->name);

    if (name_from_environment(clues->facts, service))
        return strcmp(service, clues->name) != 0;
    enum launched launched = launcher_find_application(clues->facts, clues->name, service);
    if (launched == LAUNCHED_NAMED)
        return true;
    enum commonness commonness = launched == LAUNCHED_COMMON ? NAME_IS_COMMON : judge_name(name);
    struct service_clues launchers = {.facts = clues->facts, .name = clues->name, .script = SLICE("")};

    if (commonness != NAME_IS_OWN && name_from_home(clues, service))
        return false;
    if (launched == LAUNCHED_COMMON && !word_is_listed(name, "postgres php-fpm") &&
        name_from_project(&launchers, service))
        return true;
    /* The name `cart/index.js` has its folder already. */
    if (commonness == NAME_IS_PROJECTS && name_from_project(clues, service))
        return !word_has(name, SLICE("/")) || !slice_equals(words_first(name, '/'), slice_of(service));
    set_text(service, name);
    return false;
}
