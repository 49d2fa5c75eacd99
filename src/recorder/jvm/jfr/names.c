#include "recorder/jvm/jfr/names.h"

static struct slice element_name(struct slice descriptor)
{
    static const char letters[] = "BCDFIJSZ";
    static const char *const primitives[] = {"byte", "char", "double", "float", "int", "long", "short", "boolean"};
    const char *letter = descriptor.length == 1 ? memchr(letters, *descriptor.data, sizeof letters - 1) : NULL;

    if (letter)
        return slice_of(primitives[letter - letters]);
    return descriptor.length > 2 ? (struct slice){descriptor.data + 1, descriptor.length - 2} : descriptor;
}

/* A generated class ends with its address or a serial number, which would keep two runs from comparing. */
static struct slice without_address(struct slice class)
{
    static const char *const marks[] = {"$$Lambda", "LambdaForm$MH", "LambdaForm$DMH"};

    for (size_t index = 0; class.length && index < sizeof marks / sizeof *marks; index++) {
        const char *mark = memmem(class.data, class.length, marks[index], strlen(marks[index]));
        if (mark)
            return slice_head(class, (size_t)(mark - class.data) + strlen(marks[index]));
    }
    return class;
}

static void append(char *text, size_t *used, struct slice part)
{
    for (size_t at = 0; at < part.length && *used < JAVA_NAME_SIZE; at++)
        text[(*used)++] = (char)(part.data[at] == '/' ? '.' : part.data[at]);
}

struct slice java_name(struct slice class, struct slice method, char text[JAVA_NAME_SIZE])
{
    size_t dimensions = 0;
    size_t used = 0;

    class = slice_head(class, JAVA_NAME_SIZE);
    while (dimensions < class.length && class.data[dimensions] == '[')
        dimensions++;
    append(text, &used, without_address(dimensions ? element_name(slice_skip(class, dimensions)) : class));
    for (; dimensions; dimensions--)
        append(text, &used, SLICE("[]"));
    if (used && method.length)
        append(text, &used, SLICE("."));
    append(text, &used, method);
    return (struct slice){text, used};
}
