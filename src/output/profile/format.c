#include "output/profile/format.h"

#define TEXT "text/plain; charset=utf-8"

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
    error_set(error, "the format of a %s is one of %s", comparing ? "comparison" : "profile", names);
    return NULL;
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

enum profile_weight profile_view_weight(const struct profile_view *view)
{
    if (view->by != PROFILE_BY_DEFAULT)
        return view->by;
    return profile_read_facts(view->profile)->kind == PROFILE_OFF_CPU ? PROFILE_BY_DURATION : PROFILE_BY_COUNT;
}

bool profile_weight_parse(const char *text, enum profile_weight *by, struct error *error)
{
    if (!strcmp(text, "count"))
        *by = PROFILE_BY_COUNT;
    else if (!strcmp(text, "duration"))
        *by = PROFILE_BY_DURATION;
    else
        return error_set(error, "a profile is weighed by count or by duration");
    return true;
}
