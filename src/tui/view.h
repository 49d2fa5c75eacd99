#ifndef TALKMAP_TUI_VIEW_H
#define TALKMAP_TUI_VIEW_H

#include "tui/rows.h"
#include "tui/sample_cache.h"

/* What the screen shows and what the keys do to it. It draws nothing. */

#define VIEW_KEY_SIZE 256

/* Other keys are bytes. */
enum press {
    PRESS_NONE = 0x100,
    PRESS_UP,
    PRESS_DOWN,
    PRESS_LEFT,
    PRESS_RIGHT,
    PRESS_PAGE_UP,
    PRESS_PAGE_DOWN,
    PRESS_HOME,
    PRESS_END,
    PRESS_ENTER,
    PRESS_ESCAPE,
    PRESS_BACKSPACE,
};

enum level {
    LEVEL_EDGES,
    LEVEL_ENDPOINTS,
    LEVEL_SAMPLE,
};

enum overlay {
    OVERLAY_NONE,
    OVERLAY_KEYS,
    OVERLAY_LOSSES,
};

struct listing {
    struct rows rows;
    size_t selected;
    size_t first_shown;
    char followed[VIEW_KEY_SIZE]; /* the selected row's key; until one is chosen, the first row is selected */
    size_t followed_length;
    char filter[ROWS_FILTER_SIZE];
    enum order order;
    bool reversed;
};

/* Starts zeroed. */
struct view {
    struct view_data *data; /* NULL until the first update; after it `window` is valid too */
    struct window window;
    size_t window_choice;
    bool paused;
    bool typing; /* keys go to the filter */
    bool closed;
    bool failed; /* memory ran out, which closes it too */
    enum level level;
    enum overlay overlay;
    struct listing edges;
    struct listing endpoints;
    bool of_statements;             /* `endpoints` lists the edge's statements instead */
    char edge_id[SNAPSHOT_ID_SIZE]; /* of the edge that was opened */
    struct row_name edge_name;
    struct row_name endpoint_name;
    /* The endpoint's samples at the time it was opened, held so that the list stays still. */
    struct shared_sample *samples[SAMPLE_CACHE_MAX_SAMPLES];
    size_t sample_count;
    size_t sample_index;
    /* The first line shown of a sample and of an overlay. Drawing keeps them within the text. */
    size_t sample_line;
    size_t overlay_line;
    size_t page_lines; /* set by drawing */
};

void view_destroy(struct view *view);

/* Takes `data` in place of the one before. */
void view_update(struct view *view, struct view_data *data);

/* `key` is a byte or of enum press. */
void view_press(struct view *view, int key);

/* The list that is shown, or that the sample was opened from. */
struct listing *view_listing(struct view *view);

#endif
