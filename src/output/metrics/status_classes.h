#ifndef TALKMAP_OUTPUT_METRICS_STATUS_CLASSES_H
#define TALKMAP_OUTPUT_METRICS_STATUS_CLASSES_H

#include "talkmap/snapshot.h"

/* HTTP's come first, in the order of their digits. */
enum status_class {
    STATUS_1XX,
    STATUS_2XX,
    STATUS_3XX,
    STATUS_4XX,
    STATUS_5XX,
    STATUS_OK,
    STATUS_ERROR,
    STATUS_UNKNOWN,
    STATUS_CLASSES,
};

/* Adds each of an edge's calls to one class: by its status for plain HTTP, else by whether it failed. */
void status_classes_add(uint64_t calls[STATUS_CLASSES], const struct snapshot_edge *edge);

#endif
