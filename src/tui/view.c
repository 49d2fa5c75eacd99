#include "tui/view.h"

#include <stdlib.h>

#include "talkmap/time.h"

#define CONTROL_U 0x15
#define FAR ((ptrdiff_t)1 << 30)

static const uint64_t WINDOWS_NS[] = {30 * SECOND_NS, 60 * SECOND_NS, 10 * SECOND_NS};

struct listing *view_listing(struct view *view)
{
    return view->level == LEVEL_EDGES ? &view->edges : &view->endpoints;
}

static void release_samples(struct view *view)
{
    while (view->sample_count)
        shared_sample_release(view->samples[--view->sample_count]);
}

void view_destroy(struct view *view)
{
    release_samples(view);
    free(view->edges.rows.items);
    free(view->endpoints.rows.items);
    window_destroy(&view->window);
    view_data_destroy(view->data);
}

static struct slice followed_key(const struct listing *listing)
{
    return (struct slice){listing->followed, listing->followed_length};
}

static void follow_selected(struct listing *listing)
{
    if (!listing->rows.count)
        return;
    struct slice key = slice_head(listing->rows.items[listing->selected].key, sizeof listing->followed);
    memcpy(listing->followed, key.data, key.length);
    listing->followed_length = key.length;
}

static void arrange(struct listing *listing)
{
    rows_arrange(&listing->rows, listing->filter, listing->order, listing->reversed);
    listing->selected = 0;
    for (size_t index = 0; listing->followed_length && index < listing->rows.count; index++) {
        if (slice_equals(listing->rows.items[index].key, followed_key(listing)))
            listing->selected = index;
    }
}

static void hold_samples(struct view *view)
{
    view->sample_count =
        window_find_samples(&view->window, view->edge_id, followed_key(&view->endpoints), view->samples);
    view->sample_index = view->sample_line = 0;
    for (size_t index = 0; index < view->sample_count; index++)
        atomic_fetch_add(&view->samples[index]->references, 1);
}

static void list_rows(struct view *view)
{
    if (!view->data)
        return;
    if (!rows_of_edges(&view->edges.rows, &view->window) ||
        !(view->of_statements ? rows_of_statements : rows_of_endpoints)(&view->endpoints.rows, &view->window,
                                                                        view->edge_id)) {
        view->failed = view->closed = true;
        return;
    }
    arrange(&view->edges);
    arrange(&view->endpoints);
    if (view->level == LEVEL_SAMPLE && !view->sample_count)
        hold_samples(view);
}

static void add_up(struct view *view)
{
    window_destroy(&view->window);
    if (window_init(&view->window, view->data, WINDOWS_NS[view->window_choice]))
        list_rows(view);
    else
        view->failed = view->closed = true;
}

void view_update(struct view *view, struct view_data *data)
{
    view_data_destroy(view->data);
    view->data = data;
    add_up(view);
}

static size_t moved(size_t place, ptrdiff_t distance)
{
    return (size_t)MAX((ptrdiff_t)place + distance, 0);
}

static void move_by(struct view *view, ptrdiff_t distance)
{
    struct listing *listing = view_listing(view);

    if (view->overlay) {
        view->overlay_line = moved(view->overlay_line, distance);
    } else if (view->level == LEVEL_SAMPLE) {
        view->sample_line = moved(view->sample_line, distance);
    } else if (listing->rows.count) {
        listing->selected = MIN(moved(listing->selected, distance), listing->rows.count - 1);
        follow_selected(listing);
    }
}

/* 0 for a key that doesn't move. */
static ptrdiff_t distance_of(const struct view *view, int key)
{
    ptrdiff_t page = (ptrdiff_t)MAX(view->page_lines, 1);

    switch (key) {
    case PRESS_UP:
    case 'k':
        return -1;
    case PRESS_DOWN:
    case 'j':
        return 1;
    case PRESS_PAGE_UP:
        return -page;
    case PRESS_PAGE_DOWN:
        return page;
    case PRESS_HOME:
    case 'g':
        return -FAR;
    case PRESS_END:
    case 'G':
        return FAR;
    default:
        return 0;
    }
}

static void open_selected(struct view *view)
{
    struct listing *listing = view_listing(view);

    if (!listing->rows.count || (view->level == LEVEL_ENDPOINTS && view->of_statements))
        return;
    const struct row *row = &listing->rows.items[listing->selected];
    follow_selected(listing);
    if (view->level == LEVEL_EDGES) {
        memcpy(view->edge_id, row->edge->id, sizeof view->edge_id);
        view->edge_name = row_name(row);
        view->of_statements = false;
        view->endpoints = (struct listing){.rows = view->endpoints.rows};
    } else {
        view->endpoint_name = row_name(row);
    }
    view->level++;
    list_rows(view);
}

static void go_back(struct view *view)
{
    struct listing *listing = view_listing(view);

    if (view->level != LEVEL_SAMPLE && *listing->filter)
        *listing->filter = '\0';
    else if (view->level != LEVEL_EDGES)
        view->level--;
    release_samples(view);
    list_rows(view);
}

static void press_in_filter(struct view *view, int key)
{
    char *filter = view_listing(view)->filter;
    size_t length = strlen(filter);

    view->typing = key != PRESS_ENTER && key != PRESS_ESCAPE;
    if (key == PRESS_ESCAPE || key == CONTROL_U) {
        length = 0;
    } else if (key == PRESS_BACKSPACE) {
        while (length && (filter[--length] & 0xc0) == 0x80)
            continue;
    } else if (key >= ' ' && key < PRESS_NONE && length + 1 < ROWS_FILTER_SIZE) {
        filter[length++] = (char)key;
    } else if (distance_of(view, key)) {
        move_by(view, distance_of(view, key));
    }
    filter[length] = '\0';
    list_rows(view);
}

static void press_in_list(struct view *view, int key)
{
    struct listing *listing = view_listing(view);

    if (key == PRESS_ENTER || key == PRESS_RIGHT) {
        open_selected(view);
    } else if (key == PRESS_LEFT) {
        go_back(view);
    } else if (key == '/') {
        view->typing = true;
    } else if (key == 's') {
        listing->order = (listing->order + 1) % ORDER_COUNT;
        if (listing->order == ORDER_BYTES && view->level == LEVEL_ENDPOINTS)
            listing->order++;
        list_rows(view);
    } else if (key == 'r') {
        listing->reversed = !listing->reversed;
        list_rows(view);
    } else if (key == 't' && view->level == LEVEL_ENDPOINTS) {
        view->of_statements = !view->of_statements;
        listing->followed_length = 0;
        list_rows(view);
    } else if (key == 'w' && view->data && view->data->live) {
        view->window_choice = (view->window_choice + 1) % ARRAY_LENGTH(WINDOWS_NS);
        add_up(view);
    }
}

static void press_in_sample(struct view *view, int key)
{
    bool forward = key == PRESS_RIGHT || key == 'n';

    if (!view->sample_count || !(forward || key == PRESS_LEFT || key == 'N'))
        return;
    view->sample_index = (view->sample_index + (forward ? 1 : view->sample_count - 1)) % view->sample_count;
    view->sample_line = 0;
}

void view_press(struct view *view, int key)
{
    enum overlay asked = key == '?' ? OVERLAY_KEYS : key == 'L' ? OVERLAY_LOSSES : OVERLAY_NONE;

    if (view->typing) {
        press_in_filter(view, key);
    } else if (key == 'q') {
        view->closed = true;
    } else if (distance_of(view, key)) {
        move_by(view, distance_of(view, key));
    } else if (asked || view->overlay) {
        view->overlay = asked == view->overlay ? OVERLAY_NONE : asked;
        view->overlay_line = 0;
    } else if (key == 'p' || key == ' ') {
        view->paused = !view->paused;
    } else if (key == PRESS_ESCAPE || key == PRESS_BACKSPACE) {
        go_back(view);
    } else if (view->level == LEVEL_SAMPLE) {
        press_in_sample(view, key);
    } else {
        press_in_list(view, key);
    }
}
