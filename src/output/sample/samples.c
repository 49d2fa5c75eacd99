#include "output/sample/samples.h"

#include "output/sample/har.h"
#include "output/sample/json.h"
#include "output/sample/text.h"

const struct sample_format *const SAMPLE_FORMATS[] = {&SAMPLE_FORMAT_TEXT, &SAMPLE_FORMAT_JSONL, &SAMPLE_FORMAT_HAR,
                                                      NULL};

const char *sample_describe_failure(const struct sample *sample)
{
    if (sample->refused_login)
        return "login refused";
    if (sample->abandoned)
        return "caller gave up";
    return sample->aborted ? "response cut off" : NULL;
}
