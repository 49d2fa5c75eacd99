#include "output/sample/samples.h"

#include "output/sample/har.h"
#include "output/sample/json.h"
#include "output/sample/text.h"

const struct sample_format *const SAMPLE_FORMATS[] = {&SAMPLE_FORMAT_TEXT, &SAMPLE_FORMAT_JSONL, &SAMPLE_FORMAT_HAR,
                                                      NULL};
