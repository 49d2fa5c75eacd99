#include "capture/file/set.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "capture/file/reader.h"

struct member {
    const char *path;
    const char *name;
    uint64_t first_ns;
    uint64_t frames;
    uint64_t size;
    struct file_input *input; /* NULL before its turn and after its end */
    struct file_reader *reader;
    struct frame head;
    bool has_head;
};

struct file_set {
    struct counters *counters;
    struct flow *flow;
    struct member *open[FILE_SET_MAX_OPEN];
    size_t open_count;
    struct member **queue; /* those that are closed until their turn, the latest first */
    size_t queued;
    size_t count;
    size_t empty_count;
    uint64_t size;
    uint64_t size_read; /* of those that have ended */
    int descriptor;
    bool has_pipe;
    bool stopped;
    struct member members[];
};

static bool name_the_file(const struct member *member, struct error *error)
{
    return error_set(error, "cannot read %s: %s", member->name, error->text);
}

static bool open_member(struct file_set *set, struct member *member, struct error *error)
{
    if (set->open_count == FILE_SET_MAX_OPEN) {
        error_set(error, "more than %d captures overlap in time; join them with mergecap", FILE_SET_MAX_OPEN);
        return name_the_file(member, error);
    }
    set->open[set->open_count++] = member;
    member->input = file_input_open(member->path, error);
    if (member->input && !(member->reader = file_reader_create(member->input, set->flow)))
        error_set(error, "out of memory");
    return member->reader || name_the_file(member, error);
}

/* Its place among the open ones goes to the last. */
static void close_member(struct file_set *set, size_t place)
{
    struct member *member = set->open[place];

    file_reader_destroy(member->reader);
    file_input_close(member->input);
    member->reader = NULL;
    member->input = NULL;
    member->has_head = false;
    set->open[place] = set->open[--set->open_count];
}

/* False if the set can give no result. The newest file of a rotation is often still empty, which is no such case. */
static bool end_member(struct file_set *set, size_t place, enum file_state state, struct error *error)
{
    struct member *member = set->open[place];

    close_member(set, place);
    set->size_read += member->size;
    if (state == FILE_FAILED || (state == FILE_DAMAGED && !member->frames) ||
        (state == FILE_EMPTY && ++set->empty_count == set->count))
        return name_the_file(member, error);
    if (state == FILE_EMPTY)
        log_line("skipped %s: %s", member->name, error->text);
    else if (state == FILE_CUT)
        log_line("%s is cut off (truncated) after %" PRIu64 " packets; the result covers those", member->name,
                 member->frames);
    else if (state == FILE_DAMAGED)
        log_line("%s is damaged after %" PRIu64 " packets (%s); the result covers those", member->name, member->frames,
                 error->text);
    if (state != FILE_ENDED)
        counters_hit_limit(set->counters, state == FILE_DAMAGED ? LIMIT_FILE_DAMAGED : LIMIT_FILE_TRUNCATED, 1);
    return true;
}

/* False if the member's batch is used up. */
static bool find_head(struct member *member)
{
    while (!member->has_head && file_reader_next(member->reader, &member->head)) {
        /* A crash can leave zeros, which read as empty packets from 1970. */
        member->has_head = member->head.bytes.length > 0;
        if (!member->frames)
            member->first_ns = member->head.time_ns;
    }
    return member->has_head;
}

static int compare_starts(const struct member *one, const struct member *other)
{
    if (one->first_ns != other->first_ns)
        return one->first_ns < other->first_ns ? -1 : 1;
    return strverscmp(one->path, other->path);
}

static int latest_first(const void *one, const void *other)
{
    return compare_starts(*(struct member *const *)other, *(struct member *const *)one);
}

/* Learns when a file begins, and closes it until then. What can't be opened twice stays open. */
static bool survey(struct file_set *set, struct member *member, struct error *error)
{
    enum file_state state;

    if (!open_member(set, member, error))
        return false;
    bool is_pipe = file_input_descriptor(member->input) >= 0;
    bool stays_open = is_pipe || set->count == 1 || !strcmp(member->path, "-");

    set->has_pipe |= is_pipe;
    member->size = file_input_size(member->input);
    set->size += member->size;
    do {
        state = file_reader_load(member->reader, error);
    } while (state == FILE_READY && !stays_open && !find_head(member));
    if (state != FILE_READY && state != FILE_WAITING)
        return end_member(set, set->open_count - 1, state, error);
    if (!stays_open) {
        close_member(set, set->open_count - 1);
        set->queue[set->queued++] = member;
    }
    return true;
}

struct file_set *file_set_open(const struct source_options *options, struct error *error)
{
    const struct file_list *files = &options->files;
    struct file_set *set = calloc(1, sizeof *set + files->count * sizeof *set->members);

    if (!set || !(set->queue = (struct member **)calloc(files->count, sizeof(struct member *)))) {
        free(set);
        return error_null(error, "out of memory");
    }
    set->counters = options->counters;
    set->flow = options->flow;
    set->count = files->count;
    set->descriptor = -1;
    for (size_t index = 0; index < files->count; index++) {
        struct member *member = &set->members[index];

        member->path = files->paths[index];
        member->name = strcmp(member->path, "-") ? member->path : "standard input";
        if (!survey(set, member, error)) {
            file_set_close(set);
            return NULL;
        }
    }
    qsort((void *)set->queue, set->queued, sizeof(struct member *), latest_first);
    return set;
}

void file_set_close(struct file_set *set)
{
    if (!set)
        return;
    while (set->open_count)
        close_member(set, 0);
    free((void *)set->queue);
    free(set);
}

static bool comes_before(const struct member *one, const struct member *other)
{
    if (one->head.time_ns != other->head.time_ns)
        return one->head.time_ns < other->head.time_ns;
    return compare_starts(one, other) < 0;
}

/* The open member whose frame is next. NULL if none is open, or if one must be loaded before that is known. */
static struct member *find_earliest(const struct file_set *set)
{
    struct member *earliest = NULL;

    for (size_t place = 0; place < set->open_count; place++) {
        struct member *member = set->open[place];

        if (!find_head(member))
            return NULL;
        if (!earliest || comes_before(member, earliest))
            earliest = member;
    }
    return earliest;
}

static bool queue_is_due(const struct file_set *set, const struct member *earliest)
{
    return set->queued &&
           (earliest ? set->queue[set->queued - 1]->first_ns <= earliest->head.time_ns : !set->open_count);
}

enum file_state file_set_load(struct file_set *set, struct error *error)
{
    if (queue_is_due(set, find_earliest(set)) && !open_member(set, set->queue[--set->queued], error))
        return FILE_FAILED;
    for (size_t place = set->open_count; place--;) {
        struct member *member = set->open[place];
        enum file_state state = find_head(member) ? FILE_READY : file_reader_load(member->reader, error);

        if (state == FILE_WAITING && !set->stopped) {
            set->descriptor = file_input_descriptor(member->input);
            return FILE_WAITING;
        }
        if (state != FILE_READY && !end_member(set, place, state == FILE_WAITING ? FILE_ENDED : state, error))
            return FILE_FAILED;
    }
    return set->open_count || set->queued ? FILE_READY : FILE_ENDED;
}

static bool same_frame(const struct frame *one, const struct frame *other)
{
    return one->time_ns == other->time_ns && slice_equals(one->bytes, other->bytes);
}

const struct frame *file_set_next(struct file_set *set, const char **name)
{
    struct member *earliest = find_earliest(set);

    if (!earliest || queue_is_due(set, earliest))
        return NULL;
    for (size_t place = 0; place < set->open_count; place++) {
        struct member *member = set->open[place];

        if (member == earliest || same_frame(&member->head, &earliest->head)) {
            member->has_head = false;
            member->frames++;
        }
    }
    *name = earliest->name;
    return &earliest->head;
}

bool file_set_stop(struct file_set *set)
{
    set->stopped = true;
    for (size_t place = 0; place < set->open_count; place++) {
        if (file_input_descriptor(set->open[place]->input) < 0)
            return false;
        file_input_stop(set->open[place]->input);
    }
    return !set->queued;
}

int file_set_descriptor(const struct file_set *set)
{
    return set->descriptor;
}

double file_set_progress(const struct file_set *set)
{
    double size_read = (double)set->size_read;

    if (set->has_pipe || !set->size)
        return -1;
    for (size_t place = 0; place < set->open_count; place++)
        size_read += file_input_progress(set->open[place]->input) * (double)set->open[place]->size;
    return size_read / (double)set->size;
}
