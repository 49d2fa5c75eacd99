#include "server/server.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/thread.h"
#include "server/exchange.h"
#include "server/http/certificate.h"
#include "server/http/listener.h"

/* Holds a request's head and that of its answer. */
#define CONNECTION_MEMORY (32 * KIB)
#define TOKEN_RETRY_US 500000
#define TLS_PRIORITIES "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"

struct server {
    struct service service;
    struct certificate certificate;
    struct address address;
    char url[sizeof "https://" + ADDRESS_TEXT_SIZE];
    int listener;
    struct MHD_Daemon *daemon;

    const char *data_directory;
    pthread_t token_saver; /* only if the disk had no room for the tokens */
    bool has_token_saver;
    atomic_bool stopping;
};

static void *save_tokens_later(void *argument)
{
    struct server *server = argument;

    while (!server->stopping && !tokens_save(&server->service.tokens, server->data_directory))
        usleep(TOKEN_RETRY_US);
    return NULL;
}

static bool load_tokens(struct server *server, struct error *error)
{
    if (!tokens_load(&server->service.tokens, server->data_directory, error))
        return false;
    if (tokens_save(&server->service.tokens, server->data_directory))
        return true;
    log_line("warning: %s has no room for new tokens; they will be written when it has", server->data_directory);
    server->has_token_saver = thread_start(&server->token_saver, "tokens'", save_tokens_later, server, error);
    return server->has_token_saver;
}

static bool load_certificate(struct server *server, const struct server_options *options, struct error *error)
{
    if (!options->tls_certificate && !options->tls_key)
        return true;
    if (!MHD_is_feature_supported(MHD_FEATURE_TLS))
        return error_set(error, "--tls-cert: this libmicrohttpd was built without TLS");
    return certificate_load(&server->certificate, options->tls_certificate, options->tls_key, error);
}

struct server *server_create(const struct server_options *options, struct error *error)
{
    struct server *server = malloc(sizeof *server);
    char address[ADDRESS_TEXT_SIZE];

    if (!server)
        return error_null(error, "out of memory");
    *server = (struct server){.service.public_metrics = options->public_metrics,
                              .address = options->listen,
                              .listener = -1,
                              .data_directory = options->data_directory};
    if (!load_certificate(server, options, error) || !listener_open(&server->address, &server->listener, error) ||
        !load_tokens(server, error)) {
        server_destroy(server);
        return NULL;
    }
    address_format(&server->address, true, address);
    snprintf(server->url, sizeof server->url, "%s://%s", server->certificate.key ? "https" : "http", address);
    if (!server->certificate.key && !address_is_loopback(&server->address))
        log_line("warning: %s is not loopback, so tokens and samples will cross the network unencrypted: "
                 "add --tls-cert and --tls-key",
                 address);
    return server;
}

static bool start_daemon(struct server *server, struct error *error)
{
    struct service *service = &server->service;
    bool tls = server->certificate.key;
    struct MHD_OptionItem tls_options[] = {
        {tls ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, server->certificate.chain},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, server->certificate.key},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_PRIORITIES},
        {MHD_OPTION_END, 0, NULL},
    };
    sigset_t all;
    sigset_t before;

    /* Its thread inherits the mask. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    /* Its error log stays off: it would quote what clients send, and let them fill ours. */
    /* clang-format off */
    server->daemon = MHD_start_daemon(
        MHD_USE_POLL_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME | (tls ? MHD_USE_TLS : MHD_NO_FLAG),
        0, NULL, NULL, exchange_continue, service,
        MHD_OPTION_LISTEN_SOCKET, server->listener,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)CONNECTIONS_MAX_SOCKETS,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY,
        MHD_OPTION_NOTIFY_CONNECTION, exchange_note_connection, service,
        MHD_OPTION_URI_LOG_CALLBACK, exchange_begin, service,
        MHD_OPTION_NOTIFY_COMPLETED, exchange_end, service,
        MHD_OPTION_ARRAY, tls_options,
        MHD_OPTION_END);
    /* clang-format on */
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    server->listener = -1; /* libmicrohttpd closes it, after some failures too */
    return server->daemon || error_set(error, "cannot start the API on %s: %m", server->url);
}

bool server_start(struct server *server, const struct server_backend *backend, struct error *error)
{
    struct service *service = &server->service;

    service->backend = *backend;
    service->connections = connections_create(error);
    service->workers = service->connections ? workers_create(exchange_work, error) : NULL;
    return service->workers && start_daemon(server, error);
}

void server_destroy(struct server *server)
{
    if (!server)
        return;
    server->stopping = true;
    if (server->has_token_saver)
        pthread_join(server->token_saver, NULL);
    workers_stop(server->service.workers); /* libmicrohttpd can't stop while a connection is suspended */
    if (server->daemon)
        MHD_stop_daemon(server->daemon);
    workers_destroy(server->service.workers);
    connections_destroy(server->service.connections);
    if (server->listener >= 0)
        close(server->listener);
    certificate_release(&server->certificate);
    explicit_bzero(&server->service.tokens, sizeof server->service.tokens);
    free(server);
}

const struct address *server_address(const struct server *server)
{
    return &server->address;
}

const char *server_url(const struct server *server)
{
    return server->url;
}
