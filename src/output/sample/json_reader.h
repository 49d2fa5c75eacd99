#ifndef TALKMAP_OUTPUT_SAMPLE_JSON_READER_H
#define TALKMAP_OUTPUT_SAMPLE_JSON_READER_H

#include <gnutls/gnutls.h>
#include <jansson.h>

#include "base/error.h"
#include "talkmap/sample.h"

/* Reads an object that `sample_json_write` wrote, in any release, and lends the sample to `on_sample`. Other members
 * are ignored. The JSON lacks some of a sample, so:
 * - `start_ns` is whole milliseconds, `version` is empty, and a process has only its pid;
 * - a message's `size` is its Content-Length, or else the length of what was kept;
 * - the server has an address only if it is named by one, and the transport is then TCP, else Unix. */
bool sample_json_read(struct slice json, void (*on_sample)(void *listener, const struct sample *sample), void *listener,
                      struct error *error);

struct read_message {
    struct sample_message message;
    struct sample_header *headers;
    gnutls_datum_t binary_body;
};

/* A sample with what it points at, but for its texts, which stay in the JSON tree. It must not move. */
struct read_sample {
    struct sample sample;
    struct call_site site;
    struct conversation conversation;
    struct process client;
    struct process server;
    struct read_message request;
    struct read_message response;
    char digits[sizeof "-2147483648"];
};

/* The same from a tree. Whatever the result, the caller ends with `sample_json_release`. */
bool sample_json_take(const json_t *object, struct read_sample *read, struct error *error);
void sample_json_release(struct read_sample *read);

#endif
