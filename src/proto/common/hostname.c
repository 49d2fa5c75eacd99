#include "proto/common/hostname.h"

struct slice hostname_normalise(struct slice name, char text[HOSTNAME_MAX_LENGTH])
{
    bool has_letter = false;

    if (name.length && name.data[name.length - 1] == '.')
        name.length--;
    if (name.length > HOSTNAME_MAX_LENGTH)
        return (struct slice){0};
    for (size_t index = 0; index < name.length; index++) {
        char byte = name.data[index];

        if (byte >= 'A' && byte <= 'Z')
            byte = (char)(byte - 'A' + 'a');
        if (byte >= 'a' && byte <= 'z')
            has_letter = true;
        else if ((byte < '0' || byte > '9') && byte != '-' && byte != '_' && byte != '.')
            return (struct slice){0};
        text[index] = byte;
    }
    return (struct slice){text, has_letter ? name.length : 0};
}
