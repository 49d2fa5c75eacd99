#include "proc/identity/cgroup.h"

#include "base/ascii.h"
#include "proc/identity/words.h"

#define HEX_DIGITS ASCII_DIGITS "abcdefABCDEF"
#define FULL_ID_LENGTH 64
#define STATIC_POD_UID_LENGTH 32

/* `ID`, `docker-ID.scope`, `crio-ID`, `libpod-payload-ID` or `SLICE:cri-containerd:ID`. A conmon scope carries the id
 * too, but holds only the container's monitor. */
static struct slice container_id(struct slice part)
{
    part = word_without_suffix(part, SLICE(".scope"));
    if (part.length < FULL_ID_LENGTH || word_has(part, SLICE("conmon")))
        return SLICE("");

    size_t start = part.length - FULL_ID_LENGTH;
    bool apart = !start || part.data[start - 1] == '-' || part.data[start - 1] == ':';
    return apart && ascii_skip(part, start, HEX_DIGITS) == part.length ? slice_skip(part, start) : SLICE("");
}

/* `podUID`, or `kubepods-burstable-podUID.slice` with underscores for the dashes. */
static void read_pod_uid(struct slice part, char pod_uid[POD_UID_SIZE])
{
    struct slice name = word_without_suffix(words_first(part, ':'), SLICE(".slice"));
    const char *mark = name.length ? memmem(name.data, name.length, "-pod", 4) : NULL;

    if (mark)
        name = slice_skip(name, (size_t)(mark - name.data) + 1);
    struct slice uid = slice_skip(name, 3);
    if (!slice_starts_with(name, SLICE("pod")) || ascii_skip(uid, 0, HEX_DIGITS "-_") != uid.length ||
        (uid.length != POD_UID_SIZE - 1 && uid.length != STATIC_POD_UID_LENGTH))
        return;
    for (size_t i = 0; i < POD_UID_SIZE; i++)
        pod_uid[i] = (char)(ascii_at(uid, i) == '_' ? '-' : ascii_at(uid, i));
}

static bool is_enclosure(struct slice part)
{
    return slice_starts_with(part, SLICE("user@")) || slice_starts_with(part, SLICE("lxc.payload.")) ||
           (slice_starts_with(part, SLICE("machine-")) && word_ends_with(part, SLICE(".scope")));
}

static void enter_container(struct cgroup_place *place, struct slice part, struct slice id)
{
    memcpy(place->container, id.data, CONTAINER_ID_LENGTH);
    /* Podman names a cgroup so when it splits the one of the service that started it. */
    place->unit_is_container = place->unit.length && slice_starts_with(part, SLICE("libpod-payload-"));
    if (!place->unit_is_container)
        place->unit = place->enclosure = SLICE("");
}

struct cgroup_place cgroup_parse(struct slice path)
{
    struct cgroup_place place = {.container_path = SLICE(""), .unit = SLICE(""), .enclosure = SLICE("")};
    struct words parts = {word_without_suffix(path, SLICE(" (deleted)")), '/'};

    for (struct slice part; words_next(&parts, &part);) {
        struct slice id = container_id(part);

        read_pod_uid(part, place.pod_uid);
        if (id.length) {
            enter_container(&place, part, id);
            place.container_path = slice_head(path, (size_t)(part.data - path.data) + part.length);
        } else if (is_enclosure(part)) {
            place.enclosure = part;
            place.unit = SLICE("");
            place.unit_is_container = false;
        } else if (word_ends_with(part, SLICE(".service"))) {
            if (place.unit.length)
                place.enclosure = place.unit;
            place.unit = part;
        }
    }
    return place;
}

struct slice cgroup_choose_path(struct slice listing)
{
    struct words lines = {listing, '\n'};
    struct slice best = SLICE("");
    int best_rank = -1;

    for (struct slice line; words_next(&lines, &line);) {
        struct words fields = {line, ':'};
        struct slice number;
        struct slice controllers;
        if (!words_next(&fields, &number) || !words_next(&fields, &controllers))
            continue;

        /* Only the v2 and systemd hierarchies follow units faithfully; any of them may name a container. */
        struct cgroup_place place = cgroup_parse(fields.rest);
        bool unified = !controllers.length;
        bool has_unit = place.unit.length && (unified || slice_equals(controllers, SLICE("name=systemd")));
        int rank = (place.container[0] ? 4 : 0) + (has_unit ? 2 : 0) + unified;
        if (rank > best_rank && (rank || !place.unit.length)) {
            best = fields.rest;
            best_rank = rank;
        }
    }
    return best;
}
