#include "recorder/python/layout.h"

#include <string.h>

#include "base/macros.h"

#define OLDEST_MINOR 9
#define FIRST_PUBLISHING_MINOR 13
#define NEWEST_MINOR 14
#define RELEASE_CANDIDATE 0xc
#define PUBLISHED_FREE_THREADED 2
#define MAX_STRING_HEADER 64

/* Offsets in each version's 64-bit structs, which stay the same through its releases. For a version that publishes
 * them, these are instead their own offsets in `_Py_DebugOffsets`. */
static const struct python_layout LAYOUTS[] = {
    {.minor = 9,
     .interpreters = 32,
     .interpreter_next = 0,
     .interpreter_threads = 8,
     .thread_next = 8,
     .thread_id = 176,
     .thread_frame = 24,
     .frame_previous = 24,
     .frame_code = 32,
     .frame_instruction = 104,
     .code_name = 112,
     .code_file = 104,
     .code_first_line = 40,
     .code_lines = 120,
     .string_header = 48},
    {.minor = 10,
     .interpreters = 32,
     .interpreter_next = 0,
     .interpreter_threads = 8,
     .thread_next = 8,
     .thread_id = 176,
     .thread_frame = 24,
     .thread_cframe = 48,
     .cframe_previous = 8,
     .frame_previous = 24,
     .frame_code = 32,
     .frame_instruction = 96,
     .code_name = 112,
     .code_file = 104,
     .code_first_line = 40,
     .code_lines = 120,
     .string_header = 48},
    {.minor = 11,
     .interpreters = 40,
     .interpreter_next = 0,
     .interpreter_threads = 16,
     .thread_next = 8,
     .thread_id = 152,
     .thread_cframe = 56,
     .cframe_previous = 16,
     .cframe_frame = 8,
     .frame_previous = 48,
     .frame_code = 32,
     .frame_instruction = 56,
     .frame_entry = 68,
     .code_name = 128,
     .code_file = 112,
     .code_first_line = 72,
     .code_lines = 136,
     .code_instructions = 184,
     .string_header = 48},
    {.minor = 12,
     .interpreters = 40,
     .interpreter_next = 0,
     .interpreter_threads = 72,
     .thread_next = 8,
     .thread_id = 136,
     .thread_cframe = 56,
     .cframe_previous = 8,
     .cframe_frame = 0,
     .frame_previous = 8,
     .frame_code = 0,
     .frame_instruction = 56,
     .frame_entry = 70,
     .code_name = 128,
     .code_file = 112,
     .code_first_line = 68,
     .code_lines = 136,
     .code_instructions = 192,
     .string_header = 40},
    {.minor = 13,
     .interpreters = 40,
     .interpreter_next = 64,
     .interpreter_threads = 72,
     .thread_next = 168,
     .thread_id = 192,
     .thread_frame = 184,
     .frame_previous = 232,
     .frame_code = 240,
     .frame_instruction = 248,
     .frame_entry = 264,
     .code_name = 296,
     .code_file = 280,
     .code_first_line = 312,
     .code_lines = 304,
     .code_instructions = 344,
     .string_header = 560},
    {.minor = 14,
     .interpreters = 40,
     .interpreter_next = 64,
     .interpreter_threads = 72,
     .thread_next = 192,
     .thread_id = 216,
     .thread_frame = 208,
     .frame_previous = 256,
     .frame_code = 264,
     .frame_instruction = 272,
     .frame_entry = 288,
     .code_name = 336,
     .code_file = 320,
     .code_first_line = 352,
     .code_lines = 344,
     .code_instructions = 384,
     .string_header = 640},
};

static bool take_published(const uint64_t *published, struct python_layout *layout)
{
    __u16 *const fields[] = {&layout->interpreter_next, &layout->interpreter_threads, &layout->thread_next,
                             &layout->thread_id,        &layout->thread_frame,        &layout->frame_previous,
                             &layout->frame_code,       &layout->frame_instruction,   &layout->frame_entry,
                             &layout->code_name,        &layout->code_file,           &layout->code_first_line,
                             &layout->code_lines,       &layout->code_instructions,   &layout->string_header};

    if (memcmp(published, "xdebugpy", sizeof *published) != 0)
        return false;
    layout->interpreters = published[layout->interpreters / sizeof *published];
    for (size_t index = 0; index < ARRAY_LENGTH(fields); index++) {
        uint64_t offset = published[*fields[index] / sizeof *published];

        if (offset > UINT16_MAX)
            return false;
        *fields[index] = (__u16)offset;
    }
    return true;
}

/* Stores how many bytes hold the words of these four fields. False if that is too many. */
static bool measure(__u16 *bytes, size_t first, size_t second, size_t third, size_t fourth)
{
    size_t size = (MAX(MAX(first, second), MAX(third, fourth)) / sizeof(uint64_t) + 1) * sizeof(uint64_t);

    *bytes = (__u16)size;
    return size <= PYTHON_MAX_OBJECT_BYTES;
}

bool python_layout_choose(const struct python_build *build, struct python_layout *layout, struct error *error)
{
    unsigned major = build->version >> 24;
    unsigned minor = build->version >> 16 & 0xff;
    bool publishes = minor >= FIRST_PUBLISHING_MINOR;

    if (major < 3 || (major == 3 && minor < OLDEST_MINOR))
        return error_set(error, "it is older than 3.%d", OLDEST_MINOR);
    if (major > 3 || minor > NEWEST_MINOR)
        return error_set(error, "it is %u.%u, and talkmap knows 3.%d to 3.%d", major, minor, OLDEST_MINOR,
                         NEWEST_MINOR);
    if ((build->version >> 4 & 0xf) < RELEASE_CANDIDATE)
        return error_set(error, "it is an alpha or beta of 3.%u", minor);
    if (publishes && build->published[PUBLISHED_FREE_THREADED])
        return error_set(error, "it is a free-threaded build of 3.%u", minor);

    *layout = LAYOUTS[minor - OLDEST_MINOR];
    if ((publishes && !take_published(build->published, layout)) || layout->string_header > MAX_STRING_HEADER ||
        !measure(&layout->frame_bytes, layout->frame_previous, layout->frame_code, layout->frame_instruction,
                 layout->frame_entry) ||
        !measure(&layout->code_bytes, layout->code_name, layout->code_file, layout->code_first_line,
                 layout->code_lines))
        return error_set(error, "the offsets that it publishes are not those of 3.%u", minor);
    layout->interpreters += build->runtime;
    layout->code_type = build->code_type;
    return true;
}
