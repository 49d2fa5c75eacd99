#include "output/profile/format.h"

#include <inttypes.h>

#include "talkmap/time.h"

#define TEXT "text/plain; charset=utf-8"

static char *format_count(uint64_t value, char text[UNITS_TEXT_SIZE])
{
    snprintf(text, UNITS_TEXT_SIZE, "%" PRIu64, value);
    return text;
}

static char *format_folded(uint64_t value, char text[UNITS_TEXT_SIZE])
{
    snprintf(text, UNITS_TEXT_SIZE, "%.16g", (double)value / PROFILE_FOLDED_SCALE);
    return text;
}

const struct profile_unit_style PROFILE_UNIT_STYLES[PROFILE_UNITS] = {
    [PROFILE_UNIT_COUNT] = {"count", "count", "count", 1, 1, format_count},
    [PROFILE_UNIT_NANOSECONDS] = {"nanoseconds", "duration", "duration_ms", MILLISECOND_NS, MICROSECOND_NS,
                                  units_format_duration},
    [PROFILE_UNIT_BYTES] = {"bytes", "bytes", "bytes", 1, 1, units_format_size},
    [PROFILE_UNIT_FOLDED] = {"unknown", "weight", "weight", PROFILE_FOLDED_SCALE, PROFILE_FOLDED_SCALE, format_folded},
};

const struct profile_format PROFILE_FORMATS[] = {
    {.name = "tree", .content_type = TEXT, .extensions = {".txt"}, .compares = true, .write = profile_write_tree},
    {.name = "svg",
     .content_type = "image/svg+xml",
     .extensions = {".svg"},
     .compares = true,
     .write = profile_write_svg},
    {.name = "folded", .content_type = TEXT, .extensions = {".folded", ".collapsed"}, .write = profile_write_folded},
    {.name = "pprof",
     .content_type = "application/octet-stream",
     .extensions = {".pprof", ".pb.gz", ".prof"},
     .binary = true,
     .write = profile_write_pprof},
    {.name = "json", .content_type = "application/json", .extensions = {".json"}, .write = profile_write_json},
    {0},
};

const struct profile_format *profile_format_find(const char *name, bool comparing, struct error *error)
{
    char names[64] = "";

    for (const struct profile_format *format = PROFILE_FORMATS; format->name; format++) {
        if (comparing && !format->compares)
            continue;
        if (!strcmp(format->name, name))
            return format;
        size_t used = strlen(names);
        snprintf(names + used, sizeof names - used, "%s%s", used ? ", " : "", format->name);
    }
    return error_null(error, "the format of a %s is one of %s", comparing ? "comparison" : "profile", names);
}

const struct profile_format *profile_format_for(const char *path)
{
    size_t length = path ? strlen(path) : 0;

    for (const struct profile_format *format = PROFILE_FORMATS; format->name; format++) {
        for (const char *const *extension = format->extensions; *extension; extension++) {
            if (length > strlen(*extension) && !strcasecmp(path + length - strlen(*extension), *extension))
                return format;
        }
    }
    return PROFILE_FORMATS;
}

bool profile_view_check(const struct profile_view *view, struct error *error)
{
    const struct profile_event *event = profile_event(view->profile);

    if (view->base && strcmp(profile_event(view->base)->name, event->name) != 0)
        return error_set(error, "profiles of the types %s and %s cannot be compared", profile_event(view->base)->name,
                         event->name);
    if (view->by && profile_event_column(event, view->by) == PROFILE_COLUMNS)
        return error_set(error, "a profile of the type %s cannot be weighed by %s", event->name,
                         PROFILE_UNIT_STYLES[view->by].by);
    return true;
}

size_t profile_view_column(const struct profile_view *view)
{
    const struct profile_event *event = profile_event(view->profile);
    size_t chosen = profile_event_column(event, view->by);

    return chosen < PROFILE_COLUMNS ? chosen : profile_event_column(event, event->by);
}

bool profile_weight_parse(const char *text, enum profile_unit *by, struct error *error)
{
    char names[64] = "";

    for (enum profile_unit unit = PROFILE_UNIT_COUNT; unit < PROFILE_UNITS; unit++) {
        const struct profile_event *event = PROFILE_EVENTS;
        while (*event->name && profile_event_column(event, unit) == PROFILE_COLUMNS)
            event++;
        if (!*event->name)
            continue;
        if (!strcmp(text, PROFILE_UNIT_STYLES[unit].by)) {
            *by = unit;
            return true;
        }
        size_t used = strlen(names);
        snprintf(names + used, sizeof names - used, "%s by %s", used ? " or" : "", PROFILE_UNIT_STYLES[unit].by);
    }
    return error_set(error, "a profile is weighed%s", names);
}
