/* The input is edits, of three bytes each, to a flight recording. It is also read as a JVM's count of its classes. */
#include <stdio.h>
#include <stdlib.h>

#include "recorder/jvm/heap.h"
#include "recorder/jvm/jfr/stacks.h"
#include "support/flight_recording.h"

static void count_classes(const struct profile *survivors, const uint8_t *data, size_t size)
{
    char *histogram;

    if (asprintf(&histogram, "#bytes\n%.*s", (int)size, (const char *)data) < 0)
        abort();
    struct profile *classes = heap_read_classes(histogram);
    struct profile *heap = profile_create(PROFILE_HEAP);
    heap_attribute(heap, &(struct profile_stack){.process = SLICE("java")}, survivors, classes, survivors);
    profile_destroy(heap);
    profile_destroy(classes);
    free(histogram);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct encoding chunk = flight_recording_build();
    struct jfr_sink sink = {.process = SLICE("java"), .period_ns = 1000};
    struct error error;

    chunk.data = realloc(chunk.data, chunk.length); /* so that a read past its end is caught */
    for (size_t at = 0; at + 3 <= size; at += 3)
        chunk.data[(size_t)(data[at] | data[at + 1] << 8) % chunk.length] = (char)data[at + 2];
    for (size_t measure = 0; measure < JFR_MEASURES; measure++)
        sink.profiles[measure] = profile_create(PROFILE_HEAP);
    jfr_add_chunk(&sink, encoding_slice(&chunk), &error);
    count_classes(sink.profiles[JFR_ALLOC], data, size);
    for (size_t measure = 0; measure < JFR_MEASURES; measure++)
        profile_destroy(sink.profiles[measure]);
    free(chunk.data);
    return 0;
}
