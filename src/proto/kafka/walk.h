#ifndef TALKMAP_PROTO_KAFKA_WALK_H
#define TALKMAP_PROTO_KAFKA_WALK_H

#include "proto/kafka/apis.h"
#include "talkmap/slice.h"

/* Follows a message through its layout as the bytes come, so that a code behind megabytes of records costs no memory.
 */

#define WALK_MAX_DEPTH 4
#define WALK_MAX_TEXT 249 /* the longest name of a topic */

enum walk_stage {
    WALK_FIELD,
    WALK_TEXT,
    WALK_TAG_COUNT,
    WALK_TAG,
    WALK_TAG_SIZE,
    WALK_DONE,
    WALK_LOST,
};

struct walk {
    const struct field *field; /* the next */
    enum walk_stage stage;
    uint16_t version;
    bool flexible;
    uint8_t depth;
    struct walk_array {
        const struct field *first;
        uint32_t left;
    } arrays[WALK_MAX_DEPTH];
    uint64_t skipped; /* bytes to pass over first */
    uint32_t tags_left;
    uint8_t read; /* bytes of `number` or `text` so far */
    uint8_t text_length;
    uint64_t number;
    char text[WALK_MAX_TEXT];
};

/* Begins at the tagged fields of the header, if the version has them. With a NULL `layout` it is lost at once. */
void walk_begin(struct walk *walk, const struct api *api, const struct field *layout, uint16_t version);

/* Takes bytes up to the next field that is reported, which is then in `number` or `text`, and returns its kind.
 * FIELD_END is reported for each element of an array. FIELD_STOP means that more bytes are needed, or none. */
enum field_kind walk_next(struct walk *walk, struct slice *bytes);
void walk_lose(struct walk *walk, uint64_t length);

static inline struct slice walk_text(const struct walk *walk)
{
    return (struct slice){walk->text, walk->text_length};
}

#endif
