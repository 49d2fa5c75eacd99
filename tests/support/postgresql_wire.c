#include "support/postgresql_wire.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>

static void put(FILE *body, struct slice bytes)
{
    fwrite(bytes.data, 1, bytes.length, body);
}

static void put_32(FILE *body, size_t number)
{
    uint32_t wire = htonl((uint32_t)number);

    fwrite(&wire, sizeof wire, 1, body);
}

static void put_opening(FILE *body, const char *kind)
{
    if (!strcmp(kind, "ssl") || !strcmp(kind, "gss")) {
        put_32(body, *kind == 's' ? 80877103 : 80877104);
    } else if (!strcmp(kind, "cancel")) {
        put_32(body, 80877102);
        put(body, SLICE("\0\0\1\1keys"));
    } else {
        put_32(body, *kind ? 0x30002 : 0x30000);
        put(body, SLICE("database\0shop\0user\0kim\0\0"));
    }
}

static void put_request(FILE *body, char type, char *argument)
{
    if (type == '^') {
        put_opening(body, argument);
    } else if (type == 'P' || type == 'B') {
        const char *name = strsep(&argument, "=");
        fprintf(body, "%s%c%s%c", name, 0, argument ? argument : "", 0);
        put(body, type == 'P' ? SLICE("\0\0") : SLICE("\0\0\0\1\0\0\0\4hush\0\0"));
    } else if (strchr("QDCfpE", type)) {
        fprintf(body, "%s%c", argument, 0);
        put(body, type == 'E' ? SLICE("\0\0\0\0") : SLICE(""));
    } else {
        put(body, type == 'F' ? SLICE("\0\0\3\xb8\0\0\0\0\0\1") : slice_of(argument));
    }
}

static void put_error(FILE *body, char *argument)
{
    const char *severity = *argument == '!' ? "FATAL" : "ERROR";

    argument += *argument == '!';
    const char *code = strsep(&argument, " ");
    const char *message = argument ? strsep(&argument, "~") : "failed";
    fprintf(body, "S%s%cV%s%cC%s%cM%s%c", severity, 0, severity, 0, code, 0, message, 0);
    if (argument)
        fprintf(body, "D%s%c", argument, 0);
    put(body, SLICE("Wparameter $1 = 'hush'\0Fpostgres.c\0\0"));
}

static void put_response(FILE *body, char type, char *argument)
{
    switch (type) {
    case 'C':
        fprintf(body, "%s%c", argument, 0);
        break;
    case 'D':
        put(body, SLICE("\0\1"));
        put_32(body, strlen(argument));
        fputs(argument, body);
        break;
    case 'E':
    case 'N':
        put_error(body, argument);
        break;
    case 'T':
        put(body, SLICE("\0\1n\0\0\0\0\0\0\0\0\0\0\x19\xff\xff\xff\xff\xff\xff\0\0"));
        break;
    case 'G':
    case 'H':
    case 'W':
        put(body, SLICE("\0\0\0"));
        break;
    case 'A':
        put(body, SLICE("\0\0\1\1jobs\0new\0"));
        break;
    case 'S':
        put(body, SLICE("TimeZone\0UTC\0"));
        break;
    case 'K':
    case 'v':
        put_32(body, 0);
        put_32(body, 0);
        break;
    case 'R':
        put_32(body, *argument ? 3 : 0);
        break;
    case 'V':
        put_32(body, 0);
        break;
    case 't':
        put(body, SLICE("\0\0"));
        break;
    default:
        fputs(type == 'Z' && !*argument ? "I" : argument, body);
    }
}

struct slice postgresql_encode(enum direction from, const char *notation)
{
    char *copy = strdup(notation);
    char *bytes = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&bytes, &length);

    for (char *rest = copy; rest && stream;) {
        char *message = strsep(&rest, "|");
        char *body = NULL;
        size_t size = 0;
        FILE *body_stream = open_memstream(&body, &size);

        if (!body_stream)
            abort();
        (from == FROM_CLIENT ? put_request : put_response)(body_stream, *message, message + 1);
        fclose(body_stream);
        if (*message != '^')
            fputc(*message, stream);
        put_32(stream, size + 4);
        put(stream, (struct slice){body, size});
        free(body);
    }
    if (!stream || fclose(stream))
        abort();
    free(copy);
    return (struct slice){bytes, length};
}

static enum parse_result feed(struct parser *parser, enum direction from, const char *notation)
{
    struct slice bytes = postgresql_encode(from, notation);
    enum parse_result result = parser_feed(parser, from, bytes);

    free((void *)bytes.data);
    return result;
}

enum parse_result postgresql_client(struct parser *parser, const char *notation)
{
    return feed(parser, FROM_CLIENT, notation);
}

enum parse_result postgresql_server(struct parser *parser, const char *notation)
{
    return feed(parser, FROM_SERVER, notation);
}
