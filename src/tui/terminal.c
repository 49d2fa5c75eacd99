#include "tui/terminal.h"

#include <curses.h>
#include <stdarg.h>
#include <stdlib.h>
#include <wchar.h>

#include "base/macros.h"
#include "base/text.h"

#define DEFAULT_COLOUR (-1)
#define SHOWN_SIZE 12

static const struct {
    attr_t attributes;
    short colour;
} STYLES[] = {
    [STYLE_PLAIN] = {A_NORMAL, DEFAULT_COLOUR},     [STYLE_STRONG] = {A_BOLD, DEFAULT_COLOUR},
    [STYLE_TITLE] = {A_BOLD, COLOR_CYAN},           [STYLE_TREND] = {A_NORMAL, COLOR_CYAN},
    [STYLE_WARNING] = {A_BOLD, COLOR_YELLOW},       [STYLE_FAILING] = {A_BOLD, COLOR_RED},
    [STYLE_SELECTED] = {A_REVERSE, DEFAULT_COLOUR}, [STYLE_SELECTED_FAILING] = {A_REVERSE | A_BOLD, COLOR_RED},
};

/* How one character is shown. */
struct glyph {
    wchar_t shown[SHOWN_SIZE];
    int width;
    size_t length; /* of the bytes that it stands for */
};

void terminal_use_colours(void)
{
    if (!has_colors() || start_color() == ERR || use_default_colors() == ERR)
        return;
    for (short style = 1; style < (short)ARRAY_LENGTH(STYLES); style++)
        init_pair(style, STYLES[style].colour, DEFAULT_COLOUR);
}

bool terminal_has_unicode(void)
{
    return MB_CUR_MAX > 1;
}

static void take_style(enum style style)
{
    bool coloured = COLOR_PAIRS > 0 && STYLES[style].colour != DEFAULT_COLOUR;

    attr_set(STYLES[style].attributes, (short)(coloured ? style : 0), NULL);
}

static struct glyph first_glyph(struct slice text)
{
    uint32_t code = 0;
    size_t length = text_decode_utf8(text, &code);
    struct glyph glyph = {.shown = {(wchar_t)code}, .width = 1, .length = MAX(length, 1)};
    char shown[SHOWN_SIZE];

    if (code >= ' ' && code <= '~')
        return glyph;
    if (*text_printable(slice_head(text, glyph.length), shown, sizeof shown) != '\\') {
        glyph.width = terminal_has_unicode() ? wcwidth((wchar_t)code) : -1;
        if (glyph.width >= 0)
            return glyph;
        snprintf(shown, sizeof shown, code > 0xffff ? "\\U%08x" : "\\u%04x", code);
    }
    for (glyph.width = 0; shown[glyph.width]; glyph.width++)
        glyph.shown[glyph.width] = (unsigned char)shown[glyph.width];
    return glyph;
}

int terminal_text_width(struct slice text)
{
    int width = 0;

    for (struct glyph glyph; text.length; text = slice_skip(text, glyph.length)) {
        glyph = first_glyph(text);
        width += glyph.width;
    }
    return width;
}

struct slice terminal_fit_text(struct slice text, int width)
{
    size_t length = 0;

    while (length < text.length) {
        struct glyph glyph = first_glyph(slice_skip(text, length));
        width -= glyph.width;
        if (width < 0)
            break;
        length += glyph.length;
    }
    return slice_head(text, length);
}

int terminal_write(int line, int column, int width, enum style style, struct slice text)
{
    int start = column;

    if (move(line, column) == ERR)
        return column;
    take_style(style);
    text = terminal_fit_text(text, MIN(width, COLS - column));
    for (struct glyph glyph; text.length; text = slice_skip(text, glyph.length)) {
        glyph = first_glyph(text);
        /* A combining mark at either end would land on a neighbour's character. */
        if (glyph.width || (column > start && column < COLS))
            addwstr(glyph.shown);
        column += glyph.width;
    }
    return column;
}

int terminal_print(int line, int column, enum style style, const char *format, ...)
{
    char text[4096];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return terminal_write(line, column, COLS, style, slice_of(text));
}

void terminal_fill(int line, enum style style)
{
    for (int column = 0; column < COLS; column++)
        terminal_write(line, column, 1, style, SLICE(" "));
}
