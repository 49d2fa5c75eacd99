#include "output/samples.h"

#include "output/sample_har.h"
#include "output/sample_json.h"
#include "output/sample_text.h"

const struct sample_format *const SAMPLE_FORMATS[] = {&SAMPLE_FORMAT_TEXT, &SAMPLE_FORMAT_JSONL, &SAMPLE_FORMAT_HAR,
                                                      NULL};
