#include "graph/patterns.h"

#include <ctype.h>

#include "base/hash.h"
#include "base/macros.h"

#define VARIABLE SLICE("{name}")
#define MAX_SEGMENTS 12 /* the method is the first, and the rest of a deeper path is the last */
#define TALLY_SLOTS 4096

/* A segment that this many endpoints have in the same place belongs to the routes. */
#define COMMON 16
/* The evidence that makes a pattern. A slug gives 2 and a word 1, since an API can have dozens of words in one place.
 */
#define ENOUGH 100
#define ENOUGH_IF_CROWDED 32
/* A word that is called this often may be a route, as `/articles/search` is among articles. */
#define REPEATED 3
#define MAX_ROUTES_IN_PATTERN 16

struct path {
    struct slice segments[MAX_SEGMENTS];
    unsigned count; /* 0 outside HTTP */
};

/* Counts by hash. It has room for each segment, value and pattern of PATTERNS_MAX_NAMES names. */
struct tally {
    uint64_t keys[TALLY_SLOTS];
    uint8_t counts[TALLY_SLOTS];
};

struct pattern {
    uint64_t hash;
    unsigned evidence;
    unsigned failing; /* members with errors */
    unsigned routes;  /* members that keep their names */
};

static bool is_http(struct slice name)
{
    const char *space = memchr(name.data, ' ', name.length);

    return space && slice_starts_with(slice_skip(name, (size_t)(space - name.data)), SLICE(" /"));
}

static void split(struct slice name, struct path *path)
{
    path->count = 0;
    if (!is_http(name))
        return;
    for (const char *slash; path->count < MAX_SEGMENTS - 1 && (slash = memchr(name.data, '/', name.length));) {
        size_t length = (size_t)(slash - name.data);
        path->segments[path->count++] = slice_head(name, length);
        name = slice_skip(name, length + 1);
    }
    path->segments[path->count++] = name;
}

static uint64_t hash_segment(uint64_t seed, const struct path *path, unsigned place)
{
    return hash_bytes(seed + place, path->segments[place].data, path->segments[place].length);
}

/* Returns the count before it, which stops at 255. */
static unsigned tally_add(struct tally *tally, uint64_t key, unsigned count)
{
    size_t slot = key % TALLY_SLOTS;

    while (tally->counts[slot] && tally->keys[slot] != key)
        slot = (slot + 1) % TALLY_SLOTS;
    unsigned before = tally->counts[slot];
    tally->keys[slot] = key;
    tally->counts[slot] = (uint8_t)MIN(before + count, UINT8_MAX);
    return before;
}

static bool is_pattern(struct slice name)
{
    return memmem(name.data, name.length, VARIABLE.data, VARIABLE.length);
}

/* `orders` and `line-items`, but not `how-to-brew-tea`, `@ada` or `ada99`. */
static bool is_word(struct slice segment)
{
    unsigned separators = 0;

    for (size_t at = 0; at < segment.length; at++) {
        if (segment.data[at] && strchr("-_.", segment.data[at]))
            separators++;
        else if (!isalpha((unsigned char)segment.data[at]))
            return false;
    }
    return separators < 2;
}

/* The segments that could be variables. */
static uint16_t rare_segments(struct tally *tally, const struct path *path)
{
    unsigned rare = 0;

    for (unsigned place = 1; place < MIN(path->count, MAX_SEGMENTS - 1); place++) {
        struct slice segment = path->segments[place];
        if (segment.length && segment.data[0] != '{' && tally_add(tally, hash_segment(0, path, place), 0) < COMMON)
            rare |= 1U << place;
    }
    return (uint16_t)rare;
}

struct slice pattern_name(const struct pattern_member *member, char text[GRAPH_MAX_ENDPOINT_NAME])
{
    struct path path;
    size_t length = 0;

    split(member->name, &path);
    for (unsigned place = 0; place < path.count && length < GRAPH_MAX_ENDPOINT_NAME; place++) {
        struct slice segment = member->variables >> place & 1 ? VARIABLE : path.segments[place];
        if (place)
            text[length++] = '/';
        segment = slice_head(segment, GRAPH_MAX_ENDPOINT_NAME - length);
        memcpy(text + length, segment.data, segment.length);
        length += segment.length;
    }
    return (struct slice){text, length};
}

/* Finds the member's pattern among the first `*count`, or adds it. */
static struct pattern *pattern_of(struct pattern *patterns, size_t *count, const struct pattern_member *member)
{
    char text[GRAPH_MAX_ENDPOINT_NAME];
    struct slice name = pattern_name(member, text);
    uint64_t hash = hash_bytes(0, name.data, name.length);
    size_t index = 0;

    while (index < *count && patterns[index].hash != hash)
        index++;
    if (index == *count)
        patterns[(*count)++] = (struct pattern){.hash = hash};
    return &patterns[index];
}

static void tally_segments(struct tally *tally, const struct pattern_member *members, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        struct path path;
        unsigned weight = is_pattern(members[index].name) ? COMMON : 1;

        split(members[index].name, &path);
        for (unsigned place = 1; place < path.count; place++)
            tally_add(tally, hash_segment(0, &path, place), weight);
    }
}

/* Most windows end here. */
static bool could_fold(const struct pattern_member *members, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        if (is_http(members[index].name) && (count >= ENOUGH / 2 || is_pattern(members[index].name)))
            return true;
    }
    return false;
}

/* A word that is repeated, or is one of few that fail, says more by its own name. */
static bool is_route(const struct pattern *pattern, const struct pattern_member *member)
{
    bool stands_out = member->calls >= REPEATED || (member->errors && pattern->failing <= MAX_ROUTES_IN_PATTERN);

    return stands_out && pattern->routes < MAX_ROUTES_IN_PATTERN;
}

void patterns_learn(struct pattern_member *members, size_t count, bool crowded)
{
    if (!could_fold(members, count))
        return;
    struct tally tally = {0};
    struct pattern patterns[PATTERNS_MAX_NAMES];
    size_t pattern_count = 0;
    struct pattern *pattern_at[PATTERNS_MAX_NAMES];
    bool word_at[PATTERNS_MAX_NAMES];

    tally_segments(&tally, members, count);
    for (size_t index = 0; index < count; index++) {
        struct pattern_member *member = &members[index];
        struct path path;

        split(member->name, &path);
        member->variables = rare_segments(&tally, &path);
        struct pattern *pattern = pattern_at[index] = pattern_of(patterns, &pattern_count, member);
        word_at[index] = false;
        if (!member->variables) {
            pattern->evidence += is_pattern(member->name) ? ENOUGH : 0;
            pattern->failing += (unsigned)MIN(member->errors, PATTERNS_MAX_NAMES);
            continue;
        }
        /* Each value of the first variable counts once: 20 resources with 10 verbs of their own are 20 values. */
        unsigned first = (unsigned)__builtin_ctz(member->variables);
        word_at[index] = is_word(path.segments[first]);
        if (!tally_add(&tally, hash_segment(pattern->hash, &path, first), 1))
            pattern->evidence += word_at[index] ? crowded || member->calls < REPEATED : 2;
        pattern->failing += member->errors != 0;
    }
    for (size_t index = 0; index < count; index++) {
        struct pattern *pattern = pattern_at[index];
        bool route = word_at[index] && is_route(pattern, &members[index]);

        pattern->routes += route;
        if (route || pattern->evidence < (crowded ? ENOUGH_IF_CROWDED : ENOUGH))
            members[index].variables = 0;
    }
}

bool pattern_covers(struct slice pattern, struct slice name)
{
    struct path wanted;
    struct path path;

    split(pattern, &wanted);
    split(name, &path);
    for (unsigned place = 0; place < MIN(path.count, wanted.count); place++) {
        if (!slice_equals(wanted.segments[place], VARIABLE) &&
            !slice_equals(wanted.segments[place], path.segments[place]))
            return false;
    }
    return path.count && path.count == wanted.count;
}
