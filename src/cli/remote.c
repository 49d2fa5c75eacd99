#include "cli/remote.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/ascii.h"
#include "base/clock.h"
#include "base/timestamp.h"
#include "base/units.h"
#include "cli/watch.h"
#include "server/server.h"

#define SYSTEM_DATA "/var/lib/talkmap"
/* With fewer, it is more likely a duration that lacks its unit, or seconds. */
#define EPOCH_MILLISECOND_DIGITS 12

static bool parse_local_time(const char *text, uint64_t now_ns, uint64_t *time_ns)
{
    static const char *const formats[] = {"%H:%M",          "%H:%M:%S",          "%Y-%m-%d",         "%Y-%m-%d %H:%M",
                                          "%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S"};
    time_t now = (time_t)(now_ns / SECOND_NS);
    struct tm today;

    localtime_r(&now, &today);
    for (size_t index = 0; index < ARRAY_LENGTH(formats); index++) {
        struct tm parts = {.tm_year = today.tm_year, .tm_mon = today.tm_mon, .tm_mday = today.tm_mday, .tm_isdst = -1};
        const char *end = strptime(text, formats[index], &parts);
        int month = parts.tm_mon;
        if (!end || *end)
            continue;
        time_t seconds = mktime(&parts);
        *time_ns = MIN((uint64_t)MAX(seconds, 0), TIMESTAMP_LATEST_NS / SECOND_NS) * SECOND_NS;
        return parts.tm_mon == month; /* mktime carries a day that the month lacks into the next */
    }
    return false;
}

static bool take_time(void *target, const char *text, struct error *error)
{
    uint64_t now_ns = clock_read_ns(CLOCK_REALTIME);
    size_t digits = strspn(text, ASCII_DIGITS);
    uint64_t *time_ns = target;
    uint64_t ago_ns = 0;

    if (units_parse_duration(text, 0, &ago_ns))
        *time_ns = time_between(ago_ns, now_ns);
    else if ((!text[digits] && digits < EPOCH_MILLISECOND_DIGITS) ||
             !(timestamp_parse_relative(text, now_ns, time_ns) || parse_local_time(text, now_ns, time_ns)))
        return error_set(error, "not a time; give how long ago (1h), a time of today (14:30), or RFC 3339 "
                                "(2026-12-25T10:00:00Z)");
    *time_ns = MAX(*time_ns, 1);
    return true;
}

const struct flag HISTORY_FLAGS[] = {
    {.name = "--since",
     .value = "TIME",
     .take = take_time,
     .offset = offsetof(struct remote_settings, since_ns),
     .help = "Its history from then: 1h (ago), 14:30 (today), or RFC 3339"},
    {.name = "--until",
     .value = "TIME",
     .take = take_time,
     .offset = offsetof(struct remote_settings, until_ns),
     .help = "Up to then (default now)"},
    {0},
};

const struct flag DAEMON_FLAGS[] = {
    {.name = "--daemon",
     .value = "URL",
     .take = flag_take_text,
     .offset = offsetof(struct remote_settings, url),
     .once = true,
     .help = "Which daemon (default http://" SERVER_DEFAULT_LISTEN ")"},
    {.name = "--token-file",
     .value = "FILE",
     .take = flag_take_text,
     .offset = offsetof(struct remote_settings, token_path),
     .help = "Its token (by default from the local data folder)"},
    {.name = "--ca-file",
     .value = "FILE",
     .take = flag_take_text,
     .offset = offsetof(struct remote_settings, ca_path),
     .help = "For https, trust this PEM certificate alone"},
    {0},
};

bool remote_is_wanted(const struct remote_settings *settings)
{
    return settings->url || settings->token_path || settings->ca_path || settings->since_ns || settings->until_ns;
}

bool remote_verify(const struct remote_settings *settings, const struct operands *operands, bool can_follow,
                   struct error *error)
{
    const char *asker = flags_find_given(operands, HISTORY_FLAGS, NULL);
    const char *local = flags_find_given(operands, WATCH_FLAGS, can_follow && !asker ? "--duration" : NULL);
    char time[UNITS_TEXT_SIZE];

    asker = asker ? asker : flags_find_given(operands, DAEMON_FLAGS, NULL);
    local = local ? local : flags_find_given(operands, BACKEND_FLAGS, NULL);
    local = local ? local : flags_find_given(operands, TRACES_FLAGS, NULL);
    local = local ? local : flags_find_given(operands, SCOPE_FLAGS, NULL);
    if (local)
        return error_set(error, "%s is for capturing, so it cannot be used with %s, which asks a daemon%s", local,
                         asker, strcmp(local, "--duration") ? "" : "; choose the time with --since and --until");
    if (settings->until_ns && !settings->since_ns)
        return error_set(error, "--until needs --since");
    if (settings->since_ns > clock_read_ns(CLOCK_REALTIME))
        return error_set(error, "--since is %s, which has not come yet", units_format_time(settings->since_ns, time));
    return !settings->until_ns || settings->until_ns > settings->since_ns ||
           error_set(error, "--until must be later than --since");
}

enum exit_status remote_load_rules(const struct rule_settings *settings, struct rules **rules, struct error *error)
{
    if (settings->path)
        return error_usage(error, "--rules cannot change what a daemon has kept; give it to `talkmap serve` or "
                                  "`talkmap task start NETWORK`");
    return rule_settings_load(settings, rules, error);
}

/* Where `serve` would keep it if this user ran it, if it is there; else where root's and the package's daemon do. */
static void find_token(enum role role, char path[PATH_MAX])
{
    const char *state = getenv("XDG_STATE_HOME");
    const char *home = getenv("HOME");

    if (state && *state == '/')
        snprintf(path, PATH_MAX, "%s/talkmap/%s.token", state, role_name(role));
    else
        snprintf(path, PATH_MAX, "%s/.local/state/talkmap/%s.token", home ? home : "", role_name(role));
    if (!geteuid() || access(path, F_OK))
        snprintf(path, PATH_MAX, SYSTEM_DATA "/%s.token", role_name(role));
}

static bool use_default_token(struct client *client, enum role role, struct error *error)
{
    char path[PATH_MAX];
    struct slice health;

    find_token(role, path);
    if (!faccessat(AT_FDCWD, path, R_OK, AT_EACCESS))
        return client_use_token(client, path, error);
    int cause = errno;
    /* If no daemon runs, a token would not help. */
    if (!client_fetch(client, "/healthz", NULL, &health, error) && !client_status(client))
        return false;
    errno = cause;
    return error_set(error, "cannot read the daemon's token, %s: %m; %s --token-file", path,
                     cause == EACCES ? "run this with sudo, or name a copy with"
                                     : "if the daemon has another --data folder, name the token there with");
}

enum exit_status remote_open(const struct remote_settings *settings, enum role role, struct client_options options,
                             struct client **client, struct error *error)
{
    options.url = settings->url ? settings->url : SERVER_DEFAULT_LISTEN;
    options.ca_file = settings->ca_path;
    *client = client_create(&options, error);
    if (!*client)
        return STATUS_USAGE;
    if (settings->token_path)
        return client_use_token(*client, settings->token_path, error) ? STATUS_DONE : STATUS_FAILED;
    if (!client_is_local(*client))
        return error_usage(error, "%s needs --token-file, since this machine's token is sent only to loopback",
                           client_url(*client));
    return use_default_token(*client, role, error) ? STATUS_DONE : STATUS_FAILED;
}

char *remote_topology_path(uint64_t from_ns, uint64_t to_ns, char path[CLIENT_PATH_SIZE])
{
    char from[UNITS_TEXT_SIZE];
    char to[UNITS_TEXT_SIZE];

    snprintf(path, CLIENT_PATH_SIZE, "/api/v1/topology?from=%s&to=%s", from_ns ? units_format_time(from_ns, from) : "",
             to_ns ? units_format_time(to_ns, to) : "");
    return path;
}

struct call remote_call_of(const struct sample *sample)
{
    return (struct call){
        .protocol = sample->protocol,
        .start_ns = sample->start_ns,
        .end_ns = sample->start_ns + sample->duration_ns,
        .answered = sample->answered,
        .error = sample->error,
        .aborted = sample->aborted,
        .abandoned = sample->abandoned,
        .refused_login = sample->refused_login,
        .http_status = sample->http_status,
        .uri = sample->uri,
        .endpoint = sample->endpoint,
    };
}
