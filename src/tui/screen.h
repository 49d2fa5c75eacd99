#ifndef TALKMAP_TUI_SCREEN_H
#define TALKMAP_TUI_SCREEN_H

#include "base/error.h"
#include "tui/view_data.h"

/* The terminal, driven by a thread of its own, so that a terminal that stalls does not hold up capture. */
struct screen;

/* Checks that there is a terminal to draw on, and leaves it as it is. It sets the locale and blocks the signals that
 * concern a terminal, so call it before starting any thread. */
struct screen *screen_create(struct error *error);
/* Accepts NULL. A screen that was started must have been stopped. */
void screen_destroy(struct screen *screen);

/* Takes the terminal. Until `screen_stop`, what standard error would write on it is held back. */
bool screen_start(struct screen *screen, struct error *error);

/* Takes `data`, in place of any that has not been shown yet. Never waits. */
void screen_show(struct screen *screen, struct view_data *data);

/* Becomes readable when the user has quit or the terminal is gone. */
int screen_descriptor(const struct screen *screen);
bool screen_has_ended(const struct screen *screen);

/* Gives the terminal back, if it was taken. False if the view had failed. If the terminal takes no output for two
 * seconds, this restores its modes and ends the process with status 1. */
bool screen_stop(struct screen *screen, struct error *error);

#endif
