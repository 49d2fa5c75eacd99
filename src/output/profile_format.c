#include "output/profile_format.h"

#define TEXT "text/plain; charset=utf-8"

const struct profile_format PROFILE_FORMATS[] = {
    {.name = "json", .content_type = "application/json", .write = profile_write_json},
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
