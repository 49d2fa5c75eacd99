#include "proto/postgresql/wire.h"

#include "base/macros.h"

#define LARGE 0x3fffffff /* the server's own limit */
#define SMALL 10000

/* `fields` has a letter for each: `s` a string, `c` a capital letter, `1`, `2` or `4` that many bytes, `f` a format
 * code, `v` a value behind its length, and `.` any bytes to the end. `#x` is a count and that many of x, `#(xy)` the
 * same for a group, and `*` strings up to an empty one. */
struct shape {
    const char *fields;
    uint32_t least;
    uint32_t most;
};

static const struct shape SHAPES[2][128] =
    {
        [FROM_CLIENT] =
            {
                [PG_OPENING] = {".", 4, SMALL},
                [PG_BIND] = {"ss#f#v#f", 8, LARGE},
                [PG_CLOSE] = {"cs", 2, SMALL},
                [PG_DESCRIBE] = {"cs", 2, SMALL},
                [PG_EXECUTE] = {"s4", 5, SMALL},
                [PG_FUNCTION_CALL] = {"4#f#vf", 10, LARGE},
                [PG_FLUSH] = {"", 0, 0},
                [PG_PARSE] = {"ss#4", 4, LARGE},
                [PG_QUERY] = {"s", 1, LARGE},
                [PG_SYNC] = {"", 0, 0},
                [PG_TERMINATE] = {"", 0, 0},
                [PG_COPY_DONE] = {"", 0, 0},
                [PG_COPY_DATA] = {".", 0, LARGE},
                [PG_COPY_FAIL] = {"s", 1, SMALL},
                [PG_PASSWORD] = {".", 0, 65535},
            },
        [FROM_SERVER] =
            {
                [PG_PARSE_COMPLETE] = {"", 0, 0},
                [PG_BIND_COMPLETE] = {"", 0, 0},
                [PG_CLOSE_COMPLETE] = {"", 0, 0},
                [PG_NOTIFICATION] = {"4ss", 6, LARGE},
                [PG_COMMAND_COMPLETE] = {"s", 1, SMALL},
                [PG_DATA_ROW] = {"#v", 2, LARGE},
                [PG_ERROR] = {"c*", 1, LARGE},
                [PG_COPY_IN] = {"1#f", 3, LARGE},
                [PG_COPY_OUT] = {"1#f", 3, LARGE},
                [PG_EMPTY_QUERY] = {"", 0, 0},
                [PG_BACKEND_KEY] = {".", 8, 260},
                [PG_NOTICE] = {"c*", 1, LARGE},
                [PG_AUTHENTICATION] = {".", 4, 65535},
                [PG_PARAMETER_STATUS] = {"ss", 2, LARGE},
                [PG_ROW_DESCRIPTION] = {"#(s42424f)", 2, LARGE},
                [PG_FUNCTION_RESULT] = {"v", 4, LARGE},
                [PG_COPY_BOTH] = {"1#f", 3, LARGE},
                [PG_READY] = {"c", 1, 1},
                [PG_NO_DATA] = {"", 0, 0},
                [PG_PORTAL_SUSPENDED] = {"", 0, 0},
                [PG_PARAMETER_DESCRIPTION] = {"#4", 2, LARGE},
                [PG_PROTOCOL_VERSION] = {".", 8, SMALL},
                [PG_COPY_DONE] = {"", 0, 0},
                [PG_COPY_DATA] = {".", 0, LARGE},
            },
};

bool pg_is_type(enum direction from, char type)
{
    return (unsigned char)type < ARRAY_LENGTH(SHAPES[from]) && SHAPES[from][(unsigned char)type].fields;
}

bool pg_read_header(enum direction from, const char *header, struct pg_message *message)
{
    if (!pg_is_type(from, *header))
        return false;
    const struct shape *shape = &SHAPES[from][(unsigned char)*header];

    message->type = *header;
    message->size = read_big_32(header + (*header != PG_OPENING)) - 4;
    return message->size >= shape->least && message->size <= shape->most;
}

enum fit {
    FITS,
    MISFITS,
    RUNS_OUT,
};

static enum fit take_bytes(struct slice *rest, size_t count)
{
    bool enough = rest->length >= count;

    *rest = slice_skip(*rest, count);
    return enough ? FITS : RUNS_OUT;
}

static enum fit take_field(struct slice *rest, char field)
{
    struct slice string;

    switch (field) {
    case 's':
        return pg_take_string(rest, &string) ? FITS : RUNS_OUT;
    case '*':
        while (pg_take_string(rest, &string)) {
            if (!string.length)
                return FITS;
        }
        return RUNS_OUT;
    case 'c':
        return rest->length && (*rest->data < 'A' || *rest->data > 'Z') ? MISFITS : take_bytes(rest, 1);
    case 'f':
        if (rest->length >= 2 && (rest->data[0] || (unsigned char)rest->data[1] > 1))
            return MISFITS;
        return take_bytes(rest, 2);
    case 'v': {
        uint32_t length = rest->length >= 4 ? read_big_32(rest->data) : 0;
        if (length == UINT32_MAX) /* NULL */
            length = 0;
        return length > LARGE ? MISFITS : take_bytes(rest, 4 + (size_t)length);
    }
    default:
        return take_bytes(rest, (size_t)(field - '0'));
    }
}

static enum fit take_list(struct slice *rest, struct slice group)
{
    if (rest->length < 2)
        return RUNS_OUT;
    size_t count = read_big_16(rest->data);
    enum fit fit = take_bytes(rest, 2);

    for (size_t index = 0; index < count * group.length && fit == FITS; index++)
        fit = take_field(rest, group.data[index % group.length]);
    return fit;
}

bool pg_is_well_formed(enum direction from, const struct pg_message *message)
{
    const char *field = SHAPES[from][(unsigned char)message->type].fields;
    struct slice rest = message->body;
    bool cut = rest.length < message->size;
    enum fit fit = FITS;

    for (; *field && fit == FITS; field++) {
        if (*field == '.')
            return true;
        if (*field != '#') {
            fit = take_field(&rest, *field);
        } else if (*++field != '(') {
            fit = take_list(&rest, (struct slice){field, 1});
        } else {
            struct slice group = {field + 1, strcspn(field + 1, ")")};
            fit = take_list(&rest, group);
            field += group.length + 1;
        }
    }
    return cut ? fit == RUNS_OUT : fit == FITS && !rest.length;
}
