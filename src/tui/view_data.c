#include "tui/view_data.h"

#include <stdlib.h>

void shared_step_release(struct shared_step *step)
{
    if (!step || atomic_fetch_sub(&step->references, 1) > 1)
        return;
    snapshot_destroy(step->snapshot);
    free(step);
}

void shared_sample_release(struct shared_sample *sample)
{
    if (sample && atomic_fetch_sub(&sample->references, 1) == 1)
        free(sample);
}

void view_data_destroy(struct view_data *data)
{
    if (!data)
        return;
    for (size_t index = 0; index < data->step_count; index++)
        shared_step_release(data->steps[index]);
    for (size_t index = 0; index < data->sample_count; index++)
        shared_sample_release(data->samples[index]);
    free(data);
}
