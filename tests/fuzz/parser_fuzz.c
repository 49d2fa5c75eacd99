/* HTTP/1 and arbitrary bytes, to every protocol. The others have a target each as well, with their own phrases. */
#include "base/macros.h"
#include "proto/protocols.h"
#include "support/parser_fuzzing.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct slice phrases[] = {
        SLICE("GET /a/1 HTTP/1.1\r\n\r\n"),
        SLICE("HEAD /a HTTP/1.1\r\n\r\n"),
        SLICE("CONNECT h:1 HTTP/1.1\r\n\r\n"),
        SLICE("POST /a HTTP/1.1\r\n"),
        SLICE("HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"),
        SLICE("HTTP/1.1 100 Continue\r\n\r\n"),
        SLICE("HTTP/1.1 101 Switching\r\n\r\n"),
        SLICE("HTTP/1.1 500 Error\r\n"),
        SLICE("Content-Length: 9\r\n"),
        SLICE("Content-Encoding: gzip\r\n"),
        SLICE("Transfer-Encoding: chunked\r\n"),
        SLICE("Expect: 100-continue\r\n"),
        SLICE("2\r\nab\r\n"),
        SLICE("0\r\n\r\n"),
        SLICE("\r\n"),
    };

    for (const struct protocol *const *protocol = PROTOCOLS; *protocol; protocol++)
        parser_fuzz(&(struct fuzz_subject){*protocol, phrases, ARRAY_LENGTH(phrases)}, data, size);
    return 0;
}
