/* flood SCENE=COUNT... -- COMMAND...
 *
 * Streams a capture into the standard input of COMMAND, then writes the file `report`: the payload bytes of each
 * side, and the command's peak memory in KiB. The peak is taken here because a child inherits that of its parent.
 * A SCENE that is not built in is COUNT calls made of the files SCENE.request and SCENE.response. */
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/macros.h"
#include "talkmap/slice.h"

#define SEGMENT_BYTES (16 * KIB)
#define STUCK 1500
#define PORTS 60000
#define SERVER_ADDRESS 0xC0000202
#define REQUEST SLICE("GET /orders HTTP/1.1\r\nHost: shop.example\r\n\r\n")
#define RESPONSE SLICE("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")
#define OPEN_HEAD SLICE("GET /orders HTTP/1.1\r\nCookie: ")

enum side {
    CLIENT,
    SERVER
};

struct flood {
    FILE *output;
    uint64_t time_us;
    uint64_t bytes[2];
    uint32_t connections;
    uint16_t port; /* one for each scene */
    char filler[SEGMENT_BYTES];
};

struct talk {
    struct flood *flood;
    uint32_t addresses[2];
    uint16_t ports[2];
    uint32_t next[2];
    uint32_t received[2];
};

static void write_packet(struct flood *flood, struct iphdr header, struct slice transport, struct slice payload)
{
    uint32_t length = (uint32_t)(sizeof header + transport.length + payload.length);
    uint32_t record[] = {(uint32_t)(flood->time_us / 1000000), (uint32_t)(flood->time_us % 1000000), length, length};

    header.version = 4;
    header.ihl = 5;
    header.ttl = 64;
    header.tot_len = htons((uint16_t)length);
    flood->time_us++;
    fwrite_unlocked(record, sizeof record, 1, flood->output);
    fwrite_unlocked(&header, sizeof header, 1, flood->output);
    fwrite_unlocked(transport.data, transport.length, 1, flood->output);
    fwrite_unlocked(payload.data, payload.length, 1, flood->output);
}

static void segment(struct talk *talk, enum side side, uint8_t flags, struct slice payload)
{
    struct iphdr header = {
        .protocol = IPPROTO_TCP, .saddr = htonl(talk->addresses[side]), .daddr = htonl(talk->addresses[!side])};
    struct tcphdr tcp = {.th_sport = htons(talk->ports[side]),
                         .th_dport = htons(talk->ports[!side]),
                         .th_seq = htonl(talk->next[side]),
                         .th_ack = htonl(talk->received[side]),
                         .th_off = 5,
                         .th_flags = flags,
                         .th_win = UINT16_MAX};
    bool in_order = flags & TH_SYN || talk->received[!side] == talk->next[side];

    write_packet(talk->flood, header, (struct slice){(const char *)&tcp, sizeof tcp}, payload);
    talk->flood->bytes[side] += payload.length;
    talk->next[side] += (uint32_t)payload.length + !!(flags & (TH_SYN | TH_FIN));
    if (in_order)
        talk->received[!side] = talk->next[side];
}

static void say(struct talk *talk, enum side side, struct slice text)
{
    for (; text.length; text = slice_skip(text, MIN(text.length, SEGMENT_BYTES)))
        segment(talk, side, TH_ACK, slice_head(text, SEGMENT_BYTES));
}

static void say_filler(struct talk *talk, size_t kib)
{
    for (size_t left = kib * KIB; left; left -= MIN(left, SEGMENT_BYTES))
        say(talk, CLIENT, (struct slice){talk->flood->filler, MIN(left, SEGMENT_BYTES)});
}

/* Connections share an address until its ports are used up, unless they are a crowd. */
static struct talk knock(struct flood *flood, bool crowd)
{
    uint32_t number = flood->connections++;
    struct talk talk = {
        .flood = flood,
        .addresses = {0x0A000001 + (crowd ? number : number / PORTS), SERVER_ADDRESS},
        .ports = {(uint16_t)(2000 + number % PORTS), flood->port},
        .next = {number * 2654435761U, number * 2246822519U},
    };

    segment(&talk, CLIENT, TH_SYN, SLICE(""));
    return talk;
}

static struct talk dial(struct flood *flood, bool crowd)
{
    struct talk talk = knock(flood, crowd);

    segment(&talk, SERVER, TH_SYN | TH_ACK, SLICE(""));
    segment(&talk, CLIENT, TH_ACK, SLICE(""));
    return talk;
}

static void call(struct talk *talk, struct slice request, struct slice response)
{
    say(talk, CLIENT, request);
    say(talk, SERVER, response);
}

static void hang_up(struct talk *talk)
{
    segment(talk, CLIENT, TH_FIN | TH_ACK, SLICE(""));
    segment(talk, SERVER, TH_FIN | TH_ACK, SLICE(""));
    segment(talk, CLIENT, TH_ACK, SLICE(""));
}

/* Spells the number in short words, so that no part of the path looks like an id. */
static void call_path(struct talk *talk, unsigned number, unsigned words, unsigned status)
{
    char request[512] = "GET ";
    char response[64];
    char *end = request + strlen(request);

    for (; words; words--, number /= 16)
        end += sprintf(end, "/item%c", 'g' + (int)(number % 16));
    snprintf(end, 16, " HTTP/1.1\r\n\r\n");
    snprintf(response, sizeof response, "HTTP/1.1 %u OK\r\nContent-Length: 0\r\n\r\n", status);
    call(talk, slice_of(request), slice_of(response));
}

static void call_once_each(struct flood *flood, unsigned count, bool crowd)
{
    while (count--) {
        struct talk talk = dial(flood, crowd);
        call(&talk, REQUEST, RESPONSE);
        hang_up(&talk);
    }
}

static void play_closed(struct flood *flood, unsigned count)
{
    call_once_each(flood, count, false);
}

static void play_callers(struct flood *flood, unsigned count)
{
    call_once_each(flood, count, true);
}

static void play_pending(struct flood *flood, unsigned count)
{
    while (count--) {
        struct talk talk = dial(flood, false);
        say(&talk, CLIENT, REQUEST);
    }
}

static void play_syn(struct flood *flood, unsigned count)
{
    while (count--)
        knock(flood, true);
}

static void play_paths(struct flood *flood, unsigned count)
{
    struct talk talk = dial(flood, false);

    while (count--)
        call_path(&talk, count, 6, 200);
    hang_up(&talk);
}

/* Fills the graph: each caller makes 16 calls with long paths and statuses of their own. */
static void play_variety(struct flood *flood, unsigned count)
{
    while (count--) {
        struct talk talk = dial(flood, true);
        for (unsigned number = 0; number < 16; number++)
            call_path(&talk, number, 32, 400 + number);
        hang_up(&talk);
    }
}

static void stick_in_head(struct talk *talk, size_t kib)
{
    say(talk, CLIENT, OPEN_HEAD);
    say_filler(talk, kib);
}

/* One header of `count` KiB. */
static void play_header(struct flood *flood, unsigned count)
{
    struct talk talk = dial(flood, false);

    stick_in_head(&talk, count);
    call(&talk, SLICE("\r\n\r\n"), RESPONSE);
    hang_up(&talk);
}

/* Leaves the last STUCK connections as `stick` left them, and resets each older one. */
static void keep_stuck(struct flood *flood, unsigned count, void (*stick)(struct talk *talk, size_t kib))
{
    struct talk talks[STUCK];

    for (unsigned number = 0; number < count; number++) {
        struct talk *talk = &talks[number % STUCK];
        if (number >= STUCK)
            segment(talk, CLIENT, TH_RST | TH_ACK, SLICE(""));
        *talk = dial(flood, false);
        stick(talk, 48);
    }
}

static void play_headers(struct flood *flood, unsigned count)
{
    keep_stuck(flood, count, stick_in_head);
}

static void play_unanswered(struct flood *flood, unsigned count)
{
    struct talk talk = dial(flood, false);

    while (count--)
        say(&talk, CLIENT, REQUEST);
    hang_up(&talk);
}

/* A call, a byte that never comes, and `kib` behind it. */
static void stick_at_hole(struct talk *talk, size_t kib)
{
    call(talk, REQUEST, RESPONSE);
    say(talk, CLIENT, SLICE("PUT /file HTTP/1.1\r\nContent-Length: 4000000000\r\n\r\n"));
    talk->next[CLIENT]++;
    talk->flood->bytes[CLIENT]++;
    say_filler(talk, kib);
}

static void play_hole(struct flood *flood, unsigned count)
{
    struct talk talk = dial(flood, false);

    stick_at_hole(&talk, count);
}

static void play_holes(struct flood *flood, unsigned count)
{
    keep_stuck(flood, count, stick_at_hole);
}

/* Datagrams of which only a middle fragment comes. */
static void play_fragments(struct flood *flood, unsigned count)
{
    while (count--) {
        struct iphdr header = {.protocol = IPPROTO_UDP,
                               .id = (uint16_t)count,
                               .frag_off = htons(IP_MF | 1),
                               .saddr = htonl(0x0A000001 + count),
                               .daddr = htonl(SERVER_ADDRESS)};
        write_packet(flood, header, SLICE(""), (struct slice){flood->filler, 8 * KIB});
    }
}

static struct slice load(const char *scene, const char *part, char *store, size_t size)
{
    char path[256];

    snprintf(path, sizeof path, "%s.%s", scene, part);
    FILE *file = fopen(path, "rbe");
    if (!file)
        err(1, "%s", path);
    struct slice bytes = {store, fread(store, 1, size, file)};
    if (bytes.length == size || fclose(file))
        errx(1, "%s is too long", path);
    return bytes;
}

static void play_files(struct flood *flood, const char *scene, unsigned count)
{
    char stores[2][256 * KIB];
    struct slice request = load(scene, "request", stores[CLIENT], sizeof stores[CLIENT]);
    struct slice response = load(scene, "response", stores[SERVER], sizeof stores[SERVER]);
    struct talk talk = dial(flood, false);

    while (count--)
        call(&talk, request, response);
    hang_up(&talk);
}

static void play(struct flood *flood, char *order)
{
    static const struct {
        const char *name;
        void (*play)(struct flood *flood, unsigned count);
    } scenes[] = {
        {"closed", play_closed}, {"callers", play_callers}, {"pending", play_pending},
        {"syn", play_syn},       {"paths", play_paths},     {"variety", play_variety},
        {"header", play_header}, {"headers", play_headers}, {"unanswered", play_unanswered},
        {"hole", play_hole},     {"holes", play_holes},     {"fragments", play_fragments},
    };
    const char *name = strsep(&order, "=");
    unsigned count = order ? (unsigned)strtoul(order, NULL, 10) : 1;

    flood->port++;
    for (size_t index = 0; index < ARRAY_LENGTH(scenes); index++) {
        if (!strcmp(scenes[index].name, name)) {
            scenes[index].play(flood, count);
            return;
        }
    }
    play_files(flood, name, count);
}

static FILE *start(char **command)
{
    int ends[2];

    if (pipe(ends))
        err(1, "pipe");
    /* Only for speed: on a busy machine each turn of a small pipe waits for the scheduler. */
    fcntl(ends[1], F_SETPIPE_SZ, (int)MIB);
    pid_t child = fork();
    if (child < 0)
        err(1, "fork");
    if (!child) {
        dup2(ends[0], STDIN_FILENO);
        close(ends[1]);
        execvp(command[0], command);
        err(1, "%s", command[0]);
    }
    close(ends[0]);
    FILE *stream = fdopen(ends[1], "wb");
    if (!stream)
        err(1, "fdopen");
    return stream;
}

int main(int count, char **words)
{
    static const uint32_t file_header[] = {0xA1B2C3D4, 0x00040002, 0, 0, 262144, 101};
    struct flood flood = {.time_us = UINT64_C(1700000000000000), .port = 80};
    char buffer[64 * KIB];
    struct rusage usage;
    int status = 0;
    int dashes = 1;

    while (dashes < count && strcmp(words[dashes], "--") != 0)
        dashes++;
    if (dashes + 1 >= count)
        errx(2, "usage: flood SCENE=COUNT... -- COMMAND...");
    flood.output = start(words + dashes + 1);
    setvbuf(flood.output, buffer, _IOFBF, sizeof buffer);
    memset(flood.filler, 'x', sizeof flood.filler);
    fwrite(file_header, sizeof file_header, 1, flood.output);
    for (int index = 1; index < dashes; index++)
        play(&flood, words[index]);
    if (fclose(flood.output) || wait3(&status, 0, &usage) < 0 || status)
        errx(1, "the command failed");

    FILE *report = fopen("report", "we");
    if (!report)
        err(1, "report");
    fprintf(report, "%" PRIu64 " %" PRIu64 " %ld\n", flood.bytes[CLIENT], flood.bytes[SERVER], usage.ru_maxrss);
    return fclose(report) != 0;
}
