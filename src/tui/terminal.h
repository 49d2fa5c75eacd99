#ifndef TALKMAP_TUI_TERMINAL_H
#define TALKMAP_TUI_TERMINAL_H

#include "talkmap/slice.h"

/* The only way by which text reaches the screen. What the terminal can't show, or would obey, is written as `\xNN`
 * or `\uNNNN`, and nothing goes past the right edge. Needs a screen that ncurses has opened. */

enum style {
    STYLE_PLAIN,
    STYLE_STRONG,
    STYLE_TITLE,
    STYLE_TREND,
    STYLE_WARNING,
    STYLE_FAILING,
    STYLE_SELECTED,
    STYLE_SELECTED_FAILING,
};

/* Without this call no style has a colour. */
void terminal_use_colours(void);

bool terminal_has_unicode(void);

/* Writes as much as fits in `width` columns. Returns the column after it. */
int terminal_write(int line, int column, int width, enum style style, struct slice text);
int terminal_print(int line, int column, enum style style, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* Fills a line with spaces. */
void terminal_fill(int line, enum style style);

int terminal_text_width(struct slice text);
/* The start of `text` that fits in `width` columns. */
struct slice terminal_fit_text(struct slice text, int width);

#endif
