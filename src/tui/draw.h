#ifndef TALKMAP_TUI_DRAW_H
#define TALKMAP_TUI_DRAW_H

#include "tui/view.h"

/* Draws on the screen that ncurses has open, at any size, and scrolls the view to what is selected. */
void draw_view(struct view *view);

/* A part of that: the column titles on `line`, and rows on the lines behind it, `height` in all. */
void draw_table(struct view *view, int line, int height);

#endif
