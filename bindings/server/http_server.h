/* The inspector's HTTP server. Its threads check requests, serve the page and queue the rest, and use no world. */
#ifndef KIN_SERVER_HTTP_SERVER_H
#define KIN_SERVER_HTTP_SERVER_H

#include <signal.h>

#include "kin/unstable/platform.h"
#include "server/request_queue.h"

enum {
    KIN_HTTP_MAX_TOKEN_LENGTH = 256,
    KIN_HTTP_ERROR_SIZE = 256
};

/*
 * A request in the queue is an object with `method`, `route`, and `params`. That is an object of strings from the URL
 * of a GET, or the body of a POST, whose values are strings, numbers, booleans and nulls.
 */
typedef struct kin_http_server {
    kin_request_queue queue;
    struct mg_context *context; /* NULL unless it is running */
    kin_fork_guard fork_guard;
    int port;
    atomic_bool has_stopped;
#ifndef _WIN32
    struct sigaction on_pipe; /* the game's own */
#endif
    char token[3 * KIN_HTTP_MAX_TOKEN_LENGTH + 1]; /* as it is written in a URL */
} kin_http_server;

/*
 * Starts a zeroed server on the loopback address. Port 0 is any free one, and a NULL `token` a random one. On failure
 * it writes the reason and returns false.
 */
bool kin_http_server_start(kin_http_server *server, int port, const char *token, char error[KIN_HTTP_ERROR_SIZE]);

/* Stops the server if it is running, and returns when its threads have ended and its port is free. */
void kin_http_server_stop(kin_http_server *server);

/* Answers one request, on one of the server's threads (http_requests.c). */
struct mg_connection;
int kin_http_handle_request(struct mg_connection *connection);

/* The seconds for which a client may keep silent, and that it may take to send a body. */
#define KIN_HTTP_READ_SECONDS 2

#endif
