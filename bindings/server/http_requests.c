/* Checks each request, and answers it with a file of the page or through the queue. */
#include "server/http_server.h"

#include <civetweb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host/embedded.h"

enum {
    MAX_BODY_BYTES = 65536,
    PIECE_BYTES = 512,
    ANSWER_SECONDS = 30
};

/* The build generates this array from inspector/page. */
extern const kin_embedded_module kin_page_files[];

/* The token is in the URL, so no referrer may be sent. The page may load nothing from elsewhere, nor be framed. */
static const char COMMON_HEADERS[] =
    "Cache-Control: no-store\r\nConnection: close\r\nReferrer-Policy: no-referrer\r\nX-Content-Type-Options: "
    "nosniff\r\n"
    "Content-Security-Policy: default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'\r\n";

/* Each function that replies returns the status. `headers` are further lines. */
static int reply(struct mg_connection *connection, int status, const char *type, const char *headers, const char *body,
                 size_t size) {
    mg_printf(connection, "HTTP/1.1 %d %s\r\nContent-Type: %s; charset=utf-8\r\nContent-Length: %lu\r\n%s%s\r\n",
              status, mg_get_response_code_text(connection, status), type, (unsigned long)size, COMMON_HEADERS,
              headers);
    mg_write(connection, body, size);
    return status;
}

/* Takes over `body`, which is NULL if there was no memory for it. */
static int reply_json(struct mg_connection *connection, int status, const char *headers, json_t *body) {
    char *text = body ? json_dumps(body, JSON_COMPACT | JSON_SORT_KEYS | JSON_REAL_PRECISION(9)) : NULL;
    const char *sent = text ? text : "{\"error\":\"out of memory\"}";
    status = reply(connection, text ? status : 500, "application/json", headers, sent, strlen(sent));
    free(text);
    json_decref(body);
    return status;
}

static int refuse(struct mg_connection *connection, int status, const char *message) {
    return reply_json(connection, status, "", json_pack("{ss}", "error", message));
}

/* ---- Guards ---- */

/* A page of another site can reach a loopback port through a name of its own, but it cannot hide that name. */
static bool is_own_host(const char *host, int port) {
    char number[32], name[32];
    (void)snprintf(number, sizeof number, port == 80 ? "127.0.0.1" : "127.0.0.1:%d", port);
    (void)snprintf(name, sizeof name, port == 80 ? "localhost" : "localhost:%d", port);
    return host && (strcmp(host, number) == 0 || mg_strcasecmp(host, name) == 0);
}

static bool is_own_origin(const char *origin, int port) {
    return !origin || (strncmp(origin, "http://", 7) == 0 && is_own_host(origin + 7, port));
}

/* Returns what follows "/TOKEN" in a path, or NULL. Its time does not tell how much of a wrong token was right. */
static const char *skip_token(const char *path, const char *token) {
    const size_t length = strlen(token);
    if (!path || *path++ != '/' || strcspn(path, "/") != length) return NULL;
    unsigned difference = 0;
    for (size_t i = 0; i < length; i++)
        difference |= (unsigned char)(path[i] ^ token[i]);
    return difference ? NULL : path + length;
}

/* ---- The API ---- */

/* This does not use mg_split_form_urlencoded, which ends a value at its first %00. */
static json_t *read_query_string(const char *query) {
    char *pair = malloc(strlen(query) + 1);
    json_t *params = pair ? json_object() : NULL;
    for (int length; params && *query; query += length + (query[length] == '&')) {
        length = (int)strcspn(query, "&");
        const int size = mg_url_decode(query, length, pair, length + 1, true);
        char *equals = size > 0 ? memchr(pair, '=', (size_t)size) : NULL;
        if (!equals) continue;
        *equals = '\0';
        json_object_set_new_nocheck(params, pair, json_stringn_nocheck(equals + 1, (size_t)(pair + size - equals - 1)));
    }
    free(pair);
    return params;
}

/* This is checked before parsing, since deep nesting would overflow the small stacks of CivetWeb's threads. */
static bool is_nested(const char *json, size_t size) {
    bool in_string = false;
    size_t opened = 0;
    for (size_t i = 0; i < size; i++) {
        if (in_string && json[i] == '\\')
            i++;
        else if (json[i] == '"')
            in_string = !in_string;
        else if (!in_string && (json[i] == '[' || json[i] == '{'))
            opened++;
    }
    return opened > 1;
}

/* Reads a body's parameters. Returns 0, or the status with which it has refused the request. */
static int read_body(struct mg_connection *connection, json_t **params) {
    const long long size = mg_get_request_info(connection)->content_length;
    if (size < 0) return refuse(connection, 411, "a POST needs a Content-Length");
    if (size > MAX_BODY_BYTES) return refuse(connection, 413, "a body may have at most 65536 bytes");
    char *bytes = malloc((size_t)size + 1);
    if (!bytes) return refuse(connection, 500, "out of memory");
    /* mg_read waits for all that it is asked for, so the deadline is checked between small pieces. */
    const double deadline = kin_clock_seconds() + KIN_HTTP_READ_SECONDS;
    long long length = 0;
    for (int piece = 1; piece > 0 && length < size && kin_clock_seconds() < deadline; length += piece > 0 ? piece : 0)
        piece =
            mg_read(connection, bytes + length, (size_t)(size - length < PIECE_BYTES ? size - length : PIECE_BYTES));
    const bool is_readable = length == size && !is_nested(bytes, (size_t)size);
    *params = is_readable ? json_loadb(bytes, (size_t)size, JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, NULL) : NULL;
    free(bytes);
    if (json_is_object(*params)) return 0;
    json_decref(*params);
    if (length < size) return refuse(connection, 408, "the body did not arrive within 2 seconds");
    return refuse(connection, 400, "the body must be a JSON object of strings, numbers and booleans");
}

static int reply_answer(struct mg_connection *connection, kin_answer answer) {
    if (!answer.status) return refuse(connection, 503, "the game is not answering");
    char timing[64];
    const unsigned long microseconds = (unsigned long)(answer.seconds * 1e6);
    (void)snprintf(timing, sizeof timing, "Server-Timing: game;dur=%lu.%03lu\r\n", microseconds / 1000,
                   microseconds % 1000);
    return reply_json(connection, answer.status, timing, answer.body);
}

static int serve_api(struct mg_connection *connection, kin_http_server *server, const char *route) {
    const struct mg_request_info *info = mg_get_request_info(connection);
    const bool is_get = strcmp(info->request_method, "GET") == 0;
    json_t *params = is_get ? read_query_string(info->query_string ? info->query_string : "") : NULL;
    const int refusal = is_get ? 0 : read_body(connection, &params);
    if (refusal) return refusal;
    json_t *request =
        json_pack("{sssoso}", "method", info->request_method, "route", json_string_nocheck(route), "params", params);
    if (!request) return refuse(connection, 500, "out of memory");

    const int status = reply_answer(connection, kin_request_queue_ask(&server->queue, request, ANSWER_SECONDS));
    kin_request_queue_sent(&server->queue);
    return status;
}

static int serve_file(struct mg_connection *connection, const char *name) {
    for (const kin_embedded_module *file = kin_page_files; file->name; file++) {
        if (strcmp(file->name, name) == 0)
            return reply(connection, 200, mg_get_builtin_mime_type(name), "", file->text, file->size);
    }
    return refuse(connection, 404, "there is no such file");
}

static int answer_request(struct mg_connection *connection) {
    const struct mg_request_info *info = mg_get_request_info(connection);
    kin_http_server *server = info->user_data;
    /* A request can arrive before kin_http_server_start has learnt the port. */
    const int port = info->server_port;
    if (!is_own_host(mg_get_header(connection, "Host"), port)) return refuse(connection, 403, "the Host is foreign");
    if (!is_own_origin(mg_get_header(connection, "Origin"), port))
        return refuse(connection, 403, "the Origin is foreign");
    const char *path = skip_token(info->local_uri_raw, server->token);
    if (!path) return refuse(connection, 403, "the token is wrong: open the URL that the game printed");

    const bool is_api = strncmp(path, "/api/", 5) == 0;
    if (strcmp(info->request_method, "GET") != 0 && (!is_api || strcmp(info->request_method, "POST") != 0))
        return refuse(connection, 405, "this method is not allowed");
    if (is_api) return serve_api(connection, server, path + 5);
    if (*path) return serve_file(connection, path[1] ? path + 1 : "index.html");
    char location[sizeof server->token + 32];
    (void)snprintf(location, sizeof location, "Location: /%s/\r\n", server->token);
    return reply(connection, 307, "text/plain", location, "", 0);
}

/*
 * Closing a socket with unread bytes can cost the client its answer, so the body of a refused request is read. CivetWeb
 * would do that with no limit of size or time. This reads single bytes, since mg_read waits for all that it is asked
 * for.
 */
static void discard_body(struct mg_connection *connection, double deadline) {
    const long long size = mg_get_request_info(connection)->content_length;
    char byte;
    while (size > 0 && size <= MAX_BODY_BYTES && kin_clock_seconds() < deadline && mg_read(connection, &byte, 1) == 1) {
    }
    mg_disable_connection_keep_alive(connection);
}

int kin_http_handle_request(struct mg_connection *connection) {
    const double deadline = kin_clock_seconds() + KIN_HTTP_READ_SECONDS;
    const int status = answer_request(connection);
    discard_body(connection, deadline);
    return status;
}
