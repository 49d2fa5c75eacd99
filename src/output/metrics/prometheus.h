#ifndef TALKMAP_OUTPUT_METRICS_PROMETHEUS_H
#define TALKMAP_OUTPUT_METRICS_PROMETHEUS_H

#include <stdio.h>

/* Prometheus's text format. Write errors show in ferror(stream). */

#define PROMETHEUS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* A label's value as Prometheus will hold it: valid UTF-8 with no control character but newline. */
struct prometheus_label {
    char text[256];
};

/* Makes one from untrusted bytes, cut between characters. Different names may give the same value. */
void prometheus_set_label(struct prometheus_label *label, const char *name);

/* Writes `name="value"`. */
void prometheus_write_label(FILE *stream, const char *name, const struct prometheus_label *value);

/* Ends a sample's line with a finite value. */
void prometheus_write_value(FILE *stream, double value);

/* Begins a family, whose samples must all follow at once. A name that ends in `_total` is a counter, and any other a
 * gauge. `help` is a sentence with no newline or backslash. Every name must be listed in docs/dashboards.md. */
void prometheus_write_family(FILE *stream, const char *name, const char *help);

/* One sample with one label, or with none if `label` is NULL. `label_value` may be any bytes. */
void prometheus_write_sample(FILE *stream, const char *name, const char *label, const char *label_value, double value);

/* A family of one sample with no label. */
void prometheus_write_figure(FILE *stream, const char *name, const char *help, double value);

#endif
