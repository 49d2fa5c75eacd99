#include "capture/source.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "capture/file/records.h"
#include "capture/file/set.h"
#include "capture/tracker/tracker.h"
#include "talkmap/time.h"

/* It can be long, since data on a pipe wakes the reader at once. */
#define INTERVAL_MS 1000

struct file_source {
    struct source source;
    const char *name; /* of the file that is being read */
    struct counters *counters;
    struct file_set *set;
    struct packet_decoder *decoder;
    struct tracker *tracker;

    uint64_t duration_ns;
    bool ended;
    uint64_t frames;
    uint64_t foreign_frames; /* of a link type that can't be decoded */
    int foreign_link_type;
    const char *foreign_name;
    bool warned_of_snap_length;
};

static void count_short_frame(struct file_source *file, const struct frame *frame)
{
    if (!file->warned_of_snap_length)
        log_line("%s: packets were captured only in part (a snap length of %zu bytes), so calls may be missing; "
                 "capture with `-s 0`",
                 file->name, frame->bytes.length);
    file->warned_of_snap_length = true;
    counters_hit_limit(file->counters, LIMIT_SNAP_LENGTH, 1);
}

static void take_frame(struct file_source *file, const struct frame *frame)
{
    struct source *source = &file->source;
    struct packet packet;

    if (!file->frames++ || frame->time_ns < source->start_ns)
        source->start_ns = frame->time_ns;
    source->now_ns = MAX(source->now_ns, frame->time_ns);
    /* The frame's own time, not the latest: one wrong timestamp must not expire all that follows it. */
    tracker_advance(file->tracker, frame->time_ns);

    if (packet_decode(file->decoder, frame, &packet)) {
        if (packet.payload.length < packet.length)
            count_short_frame(file, frame);
        tracker_add_packet(file->tracker, 0, &packet);
    } else if (!packet_link_type_is_known(frame->link_type)) {
        file->foreign_frames++;
        file->foreign_link_type = frame->link_type;
        file->foreign_name = file->name;
    } else if (frame->bytes.length < frame->length) {
        count_short_frame(file, frame);
    }
}

/* Packets of some interfaces can be done without, but not those of all. False if there is no result. */
static bool end_reading(struct file_source *file, struct error *error)
{
    file->ended = true;
    if (!file->foreign_frames)
        return true;
    file_records_refuse_link_type(file->foreign_link_type, error);
    if (file->foreign_frames == file->frames)
        return error_set(error, "cannot read %s: %s", file->foreign_name, error->text);
    log_line("%s: skipped %" PRIu64 " packets: %s", file->foreign_name, file->foreign_frames, error->text);
    counters_hit_limit(file->counters, LIMIT_UNKNOWN_LINK_TYPE, file->foreign_frames);
    return true;
}

static enum source_state file_read(struct source *source, struct error *error)
{
    struct file_source *file = CONTAINER_OF(source, struct file_source, source);
    const struct frame *frame;

    if (file->ended)
        return SOURCE_ENDED;

    enum file_state state = file_set_load(file->set, error);
    if (state == FILE_FAILED) {
        file->ended = true;
        return SOURCE_FAILED;
    }
    while ((frame = file_set_next(file->set, &file->name))) {
        if (file->duration_ns && file->frames && time_between(source->start_ns, frame->time_ns) >= file->duration_ns) {
            source->now_ns = MAX(source->now_ns, source->start_ns + file->duration_ns);
            tracker_advance(file->tracker, source->now_ns);
            state = FILE_ENDED;
            break;
        }
        take_frame(file, frame);
    }
    source->progress = file_set_progress(file->set);
    source->descriptor = state == FILE_WAITING ? file_set_descriptor(file->set) : -1;

    if (state == FILE_ENDED)
        return end_reading(file, error) ? SOURCE_ENDED : SOURCE_FAILED;
    return state == FILE_WAITING ? SOURCE_IDLE : SOURCE_BUSY;
}

/* Packets that wait in a pipe were captured before the stop, so they are read. The rest of a file is left out. */
static bool stop_early(struct file_source *file, struct error *error)
{
    enum source_state state;

    if (!file_set_stop(file->set)) {
        log_line("stopped before the end of %s, after %" PRIu64 " packets", file->name, file->frames);
        counters_hit_limit(file->counters, LIMIT_FILE_UNREAD, 1);
        return end_reading(file, error);
    }
    while ((state = file_read(&file->source, error)) == SOURCE_BUSY)
        continue;
    return state == SOURCE_ENDED;
}

static bool file_finish(struct source *source, struct error *error)
{
    struct file_source *file = CONTAINER_OF(source, struct file_source, source);
    bool finished = file->ended || stop_early(file, error);

    packet_decoder_finish(file->decoder);
    tracker_finish(file->tracker, source->now_ns);
    return finished;
}

static void file_destroy(struct source *source)
{
    struct file_source *file = CONTAINER_OF(source, struct file_source, source);

    tracker_destroy(file->tracker);
    packet_decoder_destroy(file->decoder);
    file_set_close(file->set);
    free(file);
}

static bool start_reading(struct file_source *file, const struct source_options *options, struct error *error)
{
    file->set = file_set_open(options, error);
    if (!file->set)
        return false;
    file->source.progress = file_set_progress(file->set);
    file->decoder = packet_decoder_create(options->counters);
    file->tracker = tracker_create(
        &(struct tracker_options){.flow = options->flow, .counters = options->counters, .scope = options->scope});
    return (file->decoder && file->tracker) || error_set(error, "out of memory");
}

struct source *file_source_open(const struct source_options *options, struct error *error)
{
    struct file_source *file = calloc(1, sizeof *file);

    if (!file)
        return error_null(error, "out of memory");
    file->source = (struct source){.backend = "file",
                                   .descriptor = -1,
                                   .interval_ms = INTERVAL_MS,
                                   .read = file_read,
                                   .finish = file_finish,
                                   .destroy = file_destroy};
    file->name = options->files.paths[0];
    file->counters = options->counters;
    file->duration_ns = options->duration_ns;
    if (!start_reading(file, options, error)) {
        file_destroy(&file->source);
        return NULL;
    }
    counters_note_unseen(options->counters, "processes");
    counters_note_unseen(options->counters, "unix");
    return &file->source;
}
