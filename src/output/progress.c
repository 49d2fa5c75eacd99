#include "output/progress.h"

#include "base/macros.h"
#include "talkmap/time.h"

#define QUIET_NS (500 * MILLISECOND_NS)
#define REDRAW_NS (200 * MILLISECOND_NS)
#define ERASE_LINE "\r\033[K"

void progress_update(struct progress *progress, double share, uint64_t elapsed_ns)
{
    if (elapsed_ns < QUIET_NS || elapsed_ns - progress->drawn_ns < REDRAW_NS)
        return;
    progress->drawn_ns = elapsed_ns;
    unsigned seconds = (unsigned)(elapsed_ns / SECOND_NS);
    /* The cursor goes back to the line's start, so that a warning overwrites the line and does not trail it. */
    if (share < 0)
        fprintf(progress->stream, ERASE_LINE "reading: %us\r", seconds);
    else
        fprintf(progress->stream, ERASE_LINE "reading: %u%% after %us\r", (unsigned)(MIN(share, 1) * 100), seconds);
    fflush(progress->stream);
}

void progress_clear(struct progress *progress)
{
    if (!progress->drawn_ns)
        return;
    progress->drawn_ns = 0;
    fputs(ERASE_LINE, progress->stream);
    fflush(progress->stream);
}
