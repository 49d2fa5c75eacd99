#ifndef TALKMAP_OUTPUT_SAMPLE_TEXT_H
#define TALKMAP_OUTPUT_SAMPLE_TEXT_H

#include "output/sample/samples.h"

/* For a terminal. Only a sample's heading begins in the first column, and no captured byte acts as a control. */
extern const struct sample_format SAMPLE_FORMAT_TEXT;

/* One sample for a screen, just as safe: the bodies come first, the response's at the top. Only titles begin in the
 * first column. */
void sample_text_write_page(FILE *stream, const struct sample *sample);

/* A call that failed, with its response's body. `lead` begins its first line. */
void sample_text_write_cause(FILE *stream, const char *lead, const struct sample *sample);

#endif
