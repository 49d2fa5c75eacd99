#ifndef TALKMAP_TUI_PEN_H
#define TALKMAP_TUI_PEN_H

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
void pen_use_colours(void);

bool pen_has_unicode(void);

/* Writes as much as fits in `width` columns. Gives the column behind it. */
int pen_write(int line, int column, int width, enum style style, struct slice text);
int pen_print(int line, int column, enum style style, const char *format, ...) __attribute__((format(printf, 4, 5)));

/* Fills a line with spaces. */
void pen_fill(int line, enum style style);

int pen_width(struct slice text);
/* The start of `text` that fits in `width` columns. */
struct slice pen_fit(struct slice text, int width);

#endif
