#include "profile/event.h"

#include <string.h>

#define COUNT PROFILE_UNIT_COUNT
#define TIME PROFILE_UNIT_NANOSECONDS

const struct profile_event PROFILE_EVENTS[] = {
    [PROFILE_ON_CPU] = {"ON_CPU", "On-CPU", COUNT, {{"samples", COUNT, "sample"}, {"cpu", TIME, "of CPU"}}},
    [PROFILE_OFF_CPU] = {"OFF_CPU", "Off-CPU", TIME, {{"blocks", COUNT, "block"}, {"off_cpu", TIME, "blocked"}}},
    {.name = ""},
};

int profile_event_well_known(const struct profile_event *event)
{
    for (int kind = 0; kind <= PROFILE_OFF_CPU; kind++) {
        if (!strcmp(event->name, PROFILE_EVENTS[kind].name))
            return kind;
    }
    return -1;
}

size_t profile_event_column(const struct profile_event *event, enum profile_unit unit)
{
    for (size_t column = 0; column < profile_event_width(event); column++) {
        if (event->columns[column].unit == unit)
            return column;
    }
    return PROFILE_COLUMNS;
}

size_t profile_event_width(const struct profile_event *event)
{
    return event->columns[PROFILE_AMOUNT].unit ? PROFILE_COLUMNS : 1;
}
