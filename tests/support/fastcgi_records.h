#ifndef TALKMAP_TESTS_FASTCGI_RECORDS_H
#define TALKMAP_TESTS_FASTCGI_RECORDS_H

#include <stdio.h>

#include "talkmap/slice.h"

enum {
    FASTCGI_BEGIN = 1,
    FASTCGI_ABORT,
    FASTCGI_END,
    FASTCGI_PARAMETERS,
    FASTCGI_INPUT,
    FASTCGI_OUTPUT,
    FASTCGI_ERRORS
};

#define FASTCGI_RESPONDER SLICE("\0\1\1\0\0\0\0\0")
#define FASTCGI_COMPLETE SLICE("\0\0\0\0\0\0\0\0")

/* Both write into `room`. A record is padded to eight bytes, as nginx does it. */
static inline struct slice fastcgi_record(char *room, int type, int id, struct slice content)
{
    size_t padding = -content.length % 8;
    const char header[] = {
        1, (char)type, (char)(id >> 8), (char)id, (char)(content.length >> 8), (char)content.length, (char)padding, 0};

    memset(mempcpy(mempcpy(room, header, sizeof header), content.data, content.length), 0, padding);
    return (struct slice){room, sizeof header + content.length + padding};
}

static inline struct slice fastcgi_request(char *room, int id, const char *method, const char *uri, struct slice body)
{
    char parameters[256];
    int length = sprintf(parameters, "\16%cREQUEST_METHOD%s\13%cREQUEST_URI%s\13\3HTTP_X_NAMEa\nb\6\1SECRETs",
                         (int)strlen(method), method, (int)strlen(uri), uri);
    size_t used = fastcgi_record(room, FASTCGI_BEGIN, id, FASTCGI_RESPONDER).length;

    used += fastcgi_record(room + used, FASTCGI_PARAMETERS, id, (struct slice){parameters, (size_t)length}).length;
    used += fastcgi_record(room + used, FASTCGI_PARAMETERS, id, SLICE("")).length;
    if (body.length)
        used += fastcgi_record(room + used, FASTCGI_INPUT, id, body).length;
    return (struct slice){room, used + fastcgi_record(room + used, FASTCGI_INPUT, id, SLICE("")).length};
}

#endif
