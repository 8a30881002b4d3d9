/* Starts and stops the server. */
#ifdef _WIN32
#define _CRT_RAND_S
#else
#include <sys/random.h>
#endif

#include "server/http_server.h"

#include <civetweb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LOOPBACK "127.0.0.1"

/* A browser keeps six connections open to a host, and may leave some of them idle. */
#define THREADS "16"
#define MAX_HEADER_BYTES "16384"

static bool make_token(char *token) {
    unsigned words[4];
#ifdef _WIN32
    if (rand_s(&words[0]) || rand_s(&words[1]) || rand_s(&words[2]) || rand_s(&words[3])) return false;
#else
    if (getentropy(words, sizeof words) != 0) return false;
#endif
    (void)snprintf(token, KIN_HTTP_MAX_TOKEN_LENGTH, "%08x%08x%08x%08x", words[0], words[1], words[2], words[3]);
    return true;
}

#ifndef _WIN32
/* Each of CivetWeb's threads starts by having the whole process ignore SIGPIPE, which may be after mg_start returns. */
static void *restore_pipe_action(const struct mg_context *context, int thread_type) {
    (void)thread_type;
    const kin_http_server *server = mg_get_user_data(context);
    sigaction(SIGPIPE, &server->on_pipe, NULL);
    return NULL;
}
#endif

static bool listen_on(kin_http_server *server, int port) {
    char address[32], timeout[16];
    (void)snprintf(address, sizeof address, LOOPBACK ":%d", port);
    (void)snprintf(timeout, sizeof timeout, "%d", KIN_HTTP_READ_SECONDS * 1000);
    const char *options[] = {"listening_ports",
                             address,
                             "num_threads",
                             THREADS,
                             "max_request_size",
                             MAX_HEADER_BYTES,
                             "request_timeout_ms",
                             timeout,
                             "decode_url",
                             "no",
                             "tcp_nodelay",
                             "1",
                             NULL};
    struct mg_callbacks callbacks = {.begin_request = kin_http_handle_request};
#ifdef _WIN32
    server->context = mg_start(&callbacks, server, options);
#else
    /* The threads block SIGPIPE instead of ignoring it, and leave Ctrl-C to the game. */
    callbacks.init_thread = restore_pipe_action;
    sigset_t blocked, usual;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGPIPE);
    sigaddset(&blocked, SIGINT);
    sigaddset(&blocked, SIGTERM);
    sigaction(SIGPIPE, NULL, &server->on_pipe);
    pthread_sigmask(SIG_BLOCK, &blocked, &usual);
    server->context = mg_start(&callbacks, server, options);
    sigaction(SIGPIPE, &server->on_pipe, NULL);
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
#endif
    return server->context != NULL;
}

/* In a forked child the server counts as stopped, since its threads and its port are still the parent's. */
static void follow_fork(void *context, kin_fork_stage stage) {
    kin_http_server *server = context;
    if (stage == KIN_FORK_CHILD) server->context = NULL;
}

bool kin_http_server_start(kin_http_server *server, int port, const char *token, char error[KIN_HTTP_ERROR_SIZE]) {
    const bool has_token =
        token ? mg_url_encode(token, server->token, sizeof server->token) >= 0 : make_token(server->token);
    if (!has_token || !kin_request_queue_open(&server->queue)) {
        (void)snprintf(error, KIN_HTTP_ERROR_SIZE, "the system refused %s", has_token ? "a lock" : "a random token");
    } else if (!listen_on(server, port)) {
        (void)snprintf(error, KIN_HTTP_ERROR_SIZE,
                       "cannot listen on " LOOPBACK ":%d: the port is in use, or not allowed", port);
    } else {
        struct mg_server_port bound;
        server->port = mg_get_server_ports(server->context, 1, &bound) == 1 ? bound.port : port;
        server->fork_guard = (kin_fork_guard){.notify = follow_fork, .context = server};
        kin_fork_guard_add(&server->fork_guard);
        return true;
    }
    kin_request_queue_free(&server->queue);
    return false;
}

static void stop_threads(void *context) {
    kin_http_server *server = context;
    mg_stop(server->context);
    server->has_stopped = true;
}

void kin_http_server_stop(kin_http_server *server) {
    kin_fork_guard_remove(&server->fork_guard);
    if (!server->context) return;
    kin_request_queue_close(&server->queue);
    /* CivetWeb notices that it is to stop only at its next connection, or after two seconds. So this makes one. */
    kin_thread *stopper = kin_thread_start(stop_threads, server);
    for (bool is_listening = stopper != NULL; is_listening && !server->has_stopped; kin_sleep(0.001)) {
        char error[KIN_HTTP_ERROR_SIZE];
        struct mg_connection *connection = mg_connect_client(LOOPBACK, server->port, 0, error, sizeof error);
        is_listening = connection != NULL;
        if (connection) mg_close_connection(connection);
    }
    if (stopper)
        kin_thread_join(stopper);
    else
        stop_threads(server);
    server->context = NULL;
    kin_request_queue_free(&server->queue);
}
