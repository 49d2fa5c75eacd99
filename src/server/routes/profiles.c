/* The always-on profiles. */

#include "store/profiles.h"
#include "base/units.h"
#include "server/routes/handlers.h"
#include "server/routes/profile_answer.h"

struct listing {
    struct json_writer *writer;
    bool in_service;
    char service[REQUEST_ID_SIZE];
};

static void close_service(struct listing *listing)
{
    if (!listing->in_service)
        return;
    json_write_close(listing->writer, ']');
    json_write_close(listing->writer, '}');
}

static void write_events(struct json_writer *writer, const char *names)
{
    json_write_open(writer, "events", '[');
    for (enum profile_kind kind = 0; kind <= PROFILE_HEAP; kind++) {
        if (strstr(names, PROFILE_EVENTS[kind].name))
            json_write_string(writer, NULL, profile_kind_api_name(kind));
    }
    json_write_close(writer, ']');
}

static void write_version(void *listener, const struct stored_version *version)
{
    struct listing *listing = listener;
    struct json_writer *writer = listing->writer;
    char time[UNITS_TEXT_SIZE];

    if (!listing->in_service || strcmp(listing->service, version->service) != 0) {
        close_service(listing);
        listing->in_service = true;
        snprintf(listing->service, sizeof listing->service, "%s", version->service);
        json_write_open(writer, NULL, '{');
        json_write_string(writer, "service", version->service);
        json_write_open(writer, "versions", '[');
    }
    json_write_open(writer, NULL, '{');
    json_write_string(writer, "version", version->version);
    json_write_string(writer, "first", units_format_time(version->first_ns, time));
    json_write_string(writer, "last", units_format_time(version->last_ns, time));
    json_write_count(writer, "profiles", version->profiles);
    write_events(writer, version->events);
    json_write_close(writer, '}');
}

/* The store takes a `to_ns` of 0 as no end. So a missing `to` becomes 0, and `to=0` becomes 1. */
static bool read_window(struct request *request, const char *from, const char *to, struct profile_query *query)
{
    query->to_ns = INT64_MAX;
    bool read = request_get_times(request, from, to, &query->from_ns, &query->to_ns);

    query->to_ns = query->to_ns == INT64_MAX ? 0 : MAX(query->to_ns, 1);
    return read;
}

bool handle_profiles(struct request *request)
{
    struct listing listing = {.writer = &request->answer};
    struct profile_query query = {0};
    uint64_t every_ns = request->backend->profile_every_ns;

    if (!read_window(request, "from", "to", &query))
        return false;
    json_write_open(listing.writer, NULL, '{');
    if (every_ns)
        json_write_count(listing.writer, "every_ms", every_ns / MILLISECOND_NS);
    else
        json_write_null(listing.writer, "every_ms");
    json_write_open(listing.writer, "services", '[');
    if (!store_read_versions(request->backend->store, &query, write_version, &listing, &request->error))
        return request_fail_backend(request);
    close_service(&listing);
    json_write_close(listing.writer, ']');
    json_write_close(listing.writer, '}');
    return true;
}

static bool read_profile(struct request *request, const struct profile_query *query, const char *prefix,
                         struct profile **profile)
{
    const char *remedy = query->event ? "; --profile-event adds off-cpu, wall or heap" : "";

    if (!request->backend->profile_every_ns)
        remedy = "; the daemon runs without --profile-every";
    if (!store_read_profile(request->backend->store, query, profile, &request->error))
        return request_fail_backend(request);
    return *profile || request_fail(request, MHD_HTTP_NOT_FOUND, "%sno %s%sprofile of this service%s was recorded%s%s",
                                    prefix, query->event ? profile_kind_name(query->event) : "",
                                    query->event ? " " : "", query->version ? " and version" : "",
                                    query->from_ns || query->to_ns ? " in this window" : "", remedy);
}

bool handle_service_profile(struct request *request)
{
    struct profile_query query = {.service = request->id, .version = request_parameter(request, "version")};
    struct profile_query base = {.service = request->id, .version = request_parameter(request, "base_version")};
    bool comparing = base.version || request_parameter(request, "base_from") || request_parameter(request, "base_to");
    struct profile_answer answer;
    bool valid = profile_answer_begin(&answer, request, comparing) && read_window(request, "from", "to", &query) &&
                 read_window(request, "base_from", "base_to", &base);

    query.pid = answer.pid;
    query.event = base.event = answer.event == PROFILE_KINDS ? PROFILE_ON_CPU : answer.event;
    bool written = valid && read_profile(request, &query, "", &answer.profile) &&
                   (!comparing || read_profile(request, &base, "base: ", &answer.base)) &&
                   profile_answer_write(&answer, request);
    profile_answer_release(&answer);
    return written;
}
