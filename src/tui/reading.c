#include "tui/reading.h"

#include <stdlib.h>

void shared_step_release(struct shared_step *step)
{
    if (!step || atomic_fetch_sub(&step->holders, 1) > 1)
        return;
    snapshot_destroy(step->snapshot);
    free(step);
}

void shared_sample_release(struct shared_sample *sample)
{
    if (sample && atomic_fetch_sub(&sample->holders, 1) == 1)
        free(sample);
}

void reading_destroy(struct reading *reading)
{
    if (!reading)
        return;
    for (size_t index = 0; index < reading->step_count; index++)
        shared_step_release(reading->steps[index]);
    for (size_t index = 0; index < reading->sample_count; index++)
        shared_sample_release(reading->samples[index]);
    free(reading);
}
