#ifndef TALKMAP_OUTPUT_SAMPLE_JSON_READER_H
#define TALKMAP_OUTPUT_SAMPLE_JSON_READER_H

#include "base/error.h"
#include "talkmap/sample.h"

/* Reads an object that `sample_json_write` wrote, in any release, and lends the sample to `on_sample`. Other members
 * are ignored. The JSON lacks some of a sample, so:
 * - `start_ns` is whole milliseconds, `version` is empty, and a process has only its pid;
 * - a message's `size` is its Content-Length, or else the length of what was kept;
 * - the server has an address only if it is named by one, and the transport is then TCP, else Unix. */
bool sample_json_read(struct slice json, void (*on_sample)(void *listener, const struct sample *sample), void *listener,
                      struct error *error);

#endif
