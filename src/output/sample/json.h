#ifndef TALKMAP_OUTPUT_SAMPLE_JSON_H
#define TALKMAP_OUTPUT_SAMPLE_JSON_H

#include "base/json_writer.h"
#include "output/sample/samples.h"

/* One object on each line. */
extern const struct sample_format SAMPLE_FORMAT_JSONL;

/* Writes one sample as an object. `key` is NULL inside an array and at the top. */
void sample_json_write(struct json_writer *writer, const char *key, const struct sample *sample);

/* All its members but `schema`, inside an object that is open. */
void sample_json_write_members(struct json_writer *writer, const struct sample *sample);
void sample_json_write_status(struct json_writer *writer, const struct sample *sample);

/* Writes a body as a string: itself if it is text, else its base64. It is null if memory runs out. */
void sample_json_write_body(struct json_writer *writer, const char *key, const struct sample_message *message);

/* Writes the members that a HAR entry repeats under `_talkmap`: the rule, the edge and its ends, the outcome. */
void sample_json_write_context(struct json_writer *writer, const struct sample *sample);

#endif
