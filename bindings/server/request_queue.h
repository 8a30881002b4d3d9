/* Hands requests from the server's threads to the world's thread, and their answers back. */
#ifndef KIN_SERVER_REQUEST_QUEUE_H
#define KIN_SERVER_REQUEST_QUEUE_H

#include <jansson.h>
#include <stdatomic.h>

#include "kin/unstable/platform.h"

typedef struct kin_answer {
    int status; /* an HTTP status, or 0 if there is no answer */
    json_t *body;
    double seconds; /* the time that it took the world's thread */
} kin_answer;

/* A request lies on the stack of the thread that waits for its answer, so the world's thread knows only its ticket. */
typedef struct kin_request_queue {
    atomic_uint untaken;
    kin_mutex *lock; /* guards the rest; it is never held during input or output */
    kin_condition *changed;
    struct kin_waiting_request *waiting; /* oldest first */
    uint32_t last_ticket;
    uint32_t unsent; /* calls of kin_request_queue_ask that no kin_request_queue_sent has followed yet */
    bool closed;
} kin_request_queue;

/* Fills a zeroed queue. Free it even if this returns false. */
bool kin_request_queue_open(kin_request_queue *queue);
void kin_request_queue_free(kin_request_queue *queue);

/*
 * Ends every wait for an answer, now and from now on. It then gives the answers up to a second to be sent, since a
 * server that is stopping sends nothing more.
 */
void kin_request_queue_close(kin_request_queue *queue);

/* Queues a request, which it takes over, and waits up to `seconds` for the answer, whose body the caller then owns. */
kin_answer kin_request_queue_ask(kin_request_queue *queue, json_t *request, double seconds);

/* Must follow each kin_request_queue_ask, once the answer has been sent. */
void kin_request_queue_sent(kin_request_queue *queue);

/* Takes the oldest request not yet taken, which the caller then owns. Returns NULL if none comes in `seconds`. */
json_t *kin_request_queue_take(kin_request_queue *queue, double seconds, uint32_t *ticket);

/* Returns whether a request is still waiting for its answer. */
bool kin_request_queue_is_waiting(kin_request_queue *queue, uint32_t ticket);

/* Passes an answer to a request, or frees it if the request has stopped waiting. */
void kin_request_queue_answer(kin_request_queue *queue, uint32_t ticket, kin_answer answer);

#endif
