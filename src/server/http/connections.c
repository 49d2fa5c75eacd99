#include "server/http/connections.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/thread.h"

#define TICK_MS 1000
#define LINGERING_SECONDS 2
#define SLOW_READER_NS (2 * SECOND_NS)
#define DISCARD_SIZE (1 * MIB)

struct client {
    bool present;
    bool shut_down;
    int socket; /* ours only while it lingers */
    enum client_phase phase;
    uint64_t since_ns;
    size_t memory;
};

struct connections {
    pthread_mutex_t lock;
    pthread_t timer;
    int wake; /* an eventfd that wakes the timer's thread */
    bool asleep;
    bool stopping;
    size_t count; /* of clients that have not been shut down */
    size_t memory;
    struct counters counters;
    struct client clients[CONNECTIONS_MAX_SOCKETS];
};

static uint64_t now_ns(void)
{
    return clock_read_ns(CLOCK_MONOTONIC);
}

static void give_back_memory(struct connections *connections, struct client *client)
{
    connections->memory -= client->memory;
    client->memory = 0;
}

/* Its memory counts as free at once, because libmicrohttpd drops the connection at its next turn. */
static void shut_down_client(struct connections *connections, struct client *client)
{
    if (client->shut_down)
        return;
    if (client->phase == CLIENT_SENDING) /* else the kernel would hold on to the unread part of the answer */
        setsockopt(client->socket, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
    shutdown(client->socket, SHUT_RDWR);
    client->shut_down = true;
    connections->count--;
    give_back_memory(connections, client);
}

static void remove_client(struct connections *connections, struct client *client)
{
    if (client->phase == CLIENT_LINGERING)
        close(client->socket);
    connections->count -= !client->shut_down;
    give_back_memory(connections, client);
    client->present = false;
}

/* Whether the peer may send more. With MSG_TRUNC, TCP drops the bytes and touches no buffer. */
static bool discard_input(int socket)
{
    ssize_t length = recv(socket, NULL, DISCARD_SIZE, MSG_DONTWAIT | MSG_TRUNC);
    return length > 0 || (length < 0 && errno == EAGAIN);
}

static void enforce_deadline(struct connections *connections, struct client *client, uint64_t time_ns)
{
    static const uint64_t seconds[] = {[CLIENT_READING] = CLIENT_READING_SECONDS,
                                       [CLIENT_WORKING] = UINT64_MAX,
                                       [CLIENT_SENDING] = CLIENT_SENDING_SECONDS,
                                       [CLIENT_IDLE] = CLIENT_IDLE_SECONDS,
                                       [CLIENT_LINGERING] = LINGERING_SECONDS};

    if (client->shut_down || time_between(client->since_ns, time_ns) / SECOND_NS < seconds[client->phase])
        return;
    if (client->phase == CLIENT_READING)
        counters_hit_limit(&connections->counters, LIMIT_API_REQUEST_TIME, 1);
    if (client->phase == CLIENT_SENDING)
        counters_hit_limit(&connections->counters, LIMIT_API_ANSWER_TIME, 1);
    shut_down_client(connections, client);
}

/* Lists the sockets that still linger in `watched`, and gives their number. */
static nfds_t check_clients(struct connections *connections, struct pollfd *watched)
{
    uint64_t time_ns = now_ns();
    nfds_t count = 0;

    for (size_t index = 0; index < CONNECTIONS_MAX_SOCKETS; index++) {
        struct client *client = &connections->clients[index];
        if (!client->present)
            continue;
        enforce_deadline(connections, client, time_ns);
        if (client->phase != CLIENT_LINGERING)
            continue;
        if (client->shut_down || !discard_input(client->socket))
            remove_client(connections, client);
        else
            watched[count++] = (struct pollfd){.fd = client->socket, .events = POLLIN};
    }
    return count;
}

static void *run_timer(void *argument)
{
    struct connections *connections = argument;
    struct pollfd watched[1 + CONNECTIONS_MAX_SOCKETS] = {{.fd = connections->wake, .events = POLLIN}};
    eventfd_t wakes;

    pthread_mutex_lock(&connections->lock);
    while (!connections->stopping) {
        nfds_t count = 1 + check_clients(connections, watched + 1);
        bool asleep = connections->asleep = !connections->count;
        pthread_mutex_unlock(&connections->lock);
        if (poll(watched, count, asleep ? -1 : TICK_MS) > 0 && watched[0].revents)
            eventfd_read(connections->wake, &wakes);
        pthread_mutex_lock(&connections->lock);
    }
    pthread_mutex_unlock(&connections->lock);
    return NULL;
}

struct connections *connections_create(struct error *error)
{
    struct connections *connections = calloc(1, sizeof *connections);

    if (!connections)
        return error_null(error, "out of memory");
    pthread_mutex_init(&connections->lock, NULL);
    connections->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (connections->wake < 0)
        error_set(error, "can't start the API's timer: %m");
    else if (thread_start(&connections->timer, "API's timer", run_timer, connections, error))
        return connections;
    else
        close(connections->wake);
    free(connections);
    return NULL;
}

void connections_destroy(struct connections *connections)
{
    if (!connections)
        return;
    pthread_mutex_lock(&connections->lock);
    connections->stopping = true;
    eventfd_write(connections->wake, 1);
    pthread_mutex_unlock(&connections->lock);
    pthread_join(connections->timer, NULL);
    for (size_t index = 0; index < CONNECTIONS_MAX_SOCKETS; index++) {
        struct client *client = &connections->clients[index];
        if (client->present)
            remove_client(connections, client);
    }
    close(connections->wake);
    pthread_mutex_destroy(&connections->lock);
    free(connections);
}

/* The client that has been in `phase` longest, if it entered it by `latest_ns` and holds at least `least_memory`. */
static struct client *find_oldest(struct connections *connections, enum client_phase phase, uint64_t latest_ns,
                                  size_t least_memory)
{
    struct client *oldest = NULL;

    for (size_t index = 0; index < CONNECTIONS_MAX_SOCKETS; index++) {
        struct client *client = &connections->clients[index];
        if (client->present && !client->shut_down && client->phase == phase && client->memory >= least_memory &&
            client->since_ns <= (oldest ? oldest->since_ns : latest_ns))
            oldest = client;
    }
    return oldest;
}

/* Shuts down one client. One that has only just connected counts as reading, and is chosen last. */
static bool make_room(struct connections *connections)
{
    static const struct {
        enum client_phase phase;
        uint64_t least_ns;
    } order[] = {{CLIENT_LINGERING, 0},
                 {CLIENT_READING, SECOND_NS},
                 {CLIENT_IDLE, 0},
                 {CLIENT_SENDING, SLOW_READER_NS},
                 {CLIENT_READING, 0}};

    counters_hit_limit(&connections->counters, LIMIT_API_CONNECTIONS, 1);
    for (size_t index = 0; index < ARRAY_LENGTH(order); index++) {
        uint64_t latest_ns = time_between(order[index].least_ns, now_ns());
        struct client *client = find_oldest(connections, order[index].phase, latest_ns, 0);
        if (!client)
            continue;
        shut_down_client(connections, client);
        return true;
    }
    return false;
}

static struct client *find_free_slot(struct connections *connections)
{
    for (size_t index = 0; index < CONNECTIONS_MAX_SOCKETS; index++) {
        struct client *client = &connections->clients[index];
        if (client->present && client->shut_down && client->phase == CLIENT_LINGERING)
            remove_client(connections, client);
        if (!client->present)
            return client;
    }
    return NULL;
}

struct client *connections_admit(struct connections *connections, int socket)
{
    pthread_mutex_lock(&connections->lock);
    bool room = connections->count < CONNECTIONS_MAX || make_room(connections);
    struct client *client = room ? find_free_slot(connections) : NULL;
    if (client) {
        *client = (struct client){.present = true, .socket = socket, .phase = CLIENT_READING, .since_ns = now_ns()};
        connections->count++;
        if (connections->asleep)
            eventfd_write(connections->wake, 1);
    } else {
        shutdown(socket, SHUT_RDWR);
    }
    pthread_mutex_unlock(&connections->lock);
    return client;
}

void connections_leave(struct connections *connections, struct client *client)
{
    if (!client)
        return;
    pthread_mutex_lock(&connections->lock);
    int copy = !client->shut_down && discard_input(client->socket) ? fcntl(client->socket, F_DUPFD_CLOEXEC, 0) : -1;
    if (copy < 0) {
        remove_client(connections, client);
    } else {
        shutdown(copy, SHUT_WR);
        give_back_memory(connections, client);
        *client = (struct client){.present = true, .socket = copy, .phase = CLIENT_LINGERING, .since_ns = now_ns()};
        eventfd_write(connections->wake, 1);
    }
    pthread_mutex_unlock(&connections->lock);
}

void connections_enter(struct connections *connections, struct client *client, enum client_phase phase)
{
    pthread_mutex_lock(&connections->lock);
    if (client->phase != phase)
        client->since_ns = now_ns();
    client->phase = phase;
    if (phase == CLIENT_IDLE)
        give_back_memory(connections, client);
    pthread_mutex_unlock(&connections->lock);
}

static bool reclaim_memory(struct connections *connections, const struct client *client, size_t bytes)
{
    while (bytes > CONNECTIONS_MAX_MEMORY - connections->memory ||
           connections->memory - client->memory > CONNECTIONS_SHARED_MEMORY) {
        struct client *slow = find_oldest(connections, CLIENT_SENDING, time_between(SLOW_READER_NS, now_ns()), 1);
        counters_hit_limit(&connections->counters, LIMIT_API_MEMORY, 1);
        if (!slow)
            return false;
        shut_down_client(connections, slow);
    }
    return true;
}

bool connections_reserve(struct connections *connections, struct client *client, size_t bytes)
{
    pthread_mutex_lock(&connections->lock);
    bool reserved = !client->shut_down && reclaim_memory(connections, client, bytes);
    if (reserved) {
        client->memory += bytes;
        connections->memory += bytes;
    }
    pthread_mutex_unlock(&connections->lock);
    return reserved;
}

void connections_count(struct connections *connections, enum limit limit)
{
    pthread_mutex_lock(&connections->lock);
    counters_hit_limit(&connections->counters, limit, 1);
    pthread_mutex_unlock(&connections->lock);
}

void connections_read_counters(struct connections *connections, struct counters *counters)
{
    pthread_mutex_lock(&connections->lock);
    *counters = connections->counters;
    pthread_mutex_unlock(&connections->lock);
}
