#include "profile/event.h"

#include <string.h>
#include <strings.h>

#define COUNT PROFILE_UNIT_COUNT
#define BYTES PROFILE_UNIT_BYTES
#define TIME PROFILE_UNIT_NANOSECONDS

const struct profile_event PROFILE_EVENTS[] = {
    [PROFILE_ON_CPU] = {"ON_CPU", "On-CPU", COUNT, {{"samples", COUNT, "sample"}, {"cpu", TIME, "of CPU"}}},
    [PROFILE_OFF_CPU] = {"OFF_CPU", "Off-CPU", TIME, {{"blocks", COUNT, "block"}, {"off_cpu", TIME, "blocked"}}},
    [PROFILE_WALL] = {"WALL", "Wall time", TIME, {{"samples", COUNT, "sample"}, {"wall", TIME, "of wall time"}}},
    [PROFILE_HEAP] = {"HEAP", "Heap", BYTES, {{"inuse_objects", COUNT, "object"}, {"inuse_space", BYTES, "in use"}}},
    [PROFILE_ALLOC] = {"ALLOC",
                       "Allocations",
                       BYTES,
                       {{"alloc_objects", COUNT, "object"}, {"alloc_space", BYTES, "allocated"}}},
    [PROFILE_LOCK] = {"LOCK", "Locks", TIME, {{"contentions", COUNT, "wait"}, {"delay", TIME, "waiting for locks"}}},
    [PROFILE_ITIMER] = {"ITIMER", "CPU by itimer", COUNT, {{"samples", COUNT, "sample"}, {"cpu", TIME, "of CPU"}}},
    [PROFILE_CTIMER] = {"CTIMER", "CPU by ctimer", COUNT, {{"samples", COUNT, "sample"}, {"cpu", TIME, "of CPU"}}},
    [PROFILE_BLOCK] = {"BLOCK", "Blocking", TIME, {{"contentions", COUNT, "block"}, {"delay", TIME, "blocked"}}},
    [PROFILE_MUTEX] = {"MUTEX",
                       "Mutexes",
                       TIME,
                       {{"contentions", COUNT, "contention"}, {"delay", TIME, "of others' waiting"}}},
    [PROFILE_GOROUTINE] = {"GOROUTINE", "Goroutines", COUNT, {{"goroutine", COUNT, "goroutine"}}},
    [PROFILE_THREADCREATE] = {"THREADCREATE", "Threads created", COUNT, {{"threadcreate", COUNT, "thread"}}},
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

const char *profile_kind_name(size_t kind)
{
    static const char *const names[PROFILE_KINDS] = {"cpu",   "off-cpu", "wall",      "heap",
                                                     "alloc", "lock",    "itimer",    "ctimer",
                                                     "block", "mutex",   "goroutine", "threadcreate"};

    return kind < PROFILE_KINDS ? names[kind] : NULL;
}

const char *profile_kind_api_name(enum profile_kind kind)
{
    return kind == PROFILE_ON_CPU ? "CPU" : PROFILE_EVENTS[kind].name;
}

bool profile_kind_parse(const char *text, enum profile_kind *kind, struct error *error)
{
    const char *name = strcasecmp(text, "allocs") ? text : "alloc"; /* Go's spelling */

    for (size_t index = 0; index < PROFILE_KINDS; index++) {
        if (!strcasecmp(name, profile_kind_name(index)) || !strcasecmp(name, PROFILE_EVENTS[index].name)) {
            *kind = (enum profile_kind)index;
            return true;
        }
    }
    error_set(error, "an event is one of %s", profile_kind_name(0));
    for (size_t index = 1; index < PROFILE_KINDS; index++)
        error_set(error, "%s, %s", error->text, profile_kind_name(index));
    return false;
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
