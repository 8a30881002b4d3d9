/* The queue between the server's threads and the world's. */
#include "server/request_queue.h"

typedef struct kin_waiting_request {
    struct kin_waiting_request *next;
    json_t *request; /* NULL once it has been taken */
    uint32_t ticket;
    kin_answer answer;
} waiter;

bool kin_request_queue_open(kin_request_queue *queue) {
    queue->lock = kin_mutex_new();
    queue->changed = kin_condition_new();
    return queue->lock && queue->changed;
}

void kin_request_queue_free(kin_request_queue *queue) {
    kin_condition_free(queue->changed);
    kin_mutex_free(queue->lock);
}

void kin_request_queue_close(kin_request_queue *queue) {
    kin_mutex_lock(queue->lock);
    queue->closed = true;
    kin_condition_broadcast(queue->changed);
    for (const double deadline = kin_clock_seconds() + 1; queue->unsent && kin_clock_seconds() < deadline;)
        kin_condition_wait_for(queue->changed, queue->lock, 0.1);
    kin_mutex_unlock(queue->lock);
}

void kin_request_queue_sent(kin_request_queue *queue) {
    kin_mutex_lock(queue->lock);
    queue->unsent--;
    if (queue->closed) kin_condition_broadcast(queue->changed);
    kin_mutex_unlock(queue->lock);
}

/* Returns the pointer to the request with this ticket, or else the NULL at the end of the list. */
static waiter **find(kin_request_queue *queue, uint32_t ticket) {
    waiter **link = &queue->waiting;
    while (*link && (*link)->ticket != ticket)
        link = &(*link)->next;
    return link;
}

/* Waits for a change to the queue. Returns false at once if the deadline has passed or the queue is closed. */
static bool wait_for_change(kin_request_queue *queue, double deadline) {
    const double left = deadline - kin_clock_seconds();
    if (left <= 0 || queue->closed) return false;
    kin_condition_wait_for(queue->changed, queue->lock, left);
    return true;
}

kin_answer kin_request_queue_ask(kin_request_queue *queue, json_t *request, double seconds) {
    const double deadline = kin_clock_seconds() + seconds;
    kin_mutex_lock(queue->lock);
    waiter self = {.request = request, .ticket = ++queue->last_ticket};
    *find(queue, self.ticket) = &self;
    queue->untaken++;
    queue->unsent++;
    kin_condition_broadcast(queue->changed);
    while (!self.answer.status && wait_for_change(queue, deadline)) {
    }
    *find(queue, self.ticket) = self.next;
    if (self.request) queue->untaken--;
    kin_mutex_unlock(queue->lock);
    json_decref(self.request);
    return self.answer;
}

json_t *kin_request_queue_take(kin_request_queue *queue, double seconds, uint32_t *ticket) {
    if (queue->untaken == 0 && seconds <= 0) return NULL;
    const double deadline = kin_clock_seconds() + seconds;
    kin_mutex_lock(queue->lock);
    while (queue->untaken == 0 && wait_for_change(queue, deadline)) {
    }
    waiter *oldest = queue->waiting;
    while (oldest && !oldest->request)
        oldest = oldest->next;
    json_t *request = oldest ? oldest->request : NULL;
    if (oldest) {
        *ticket = oldest->ticket;
        oldest->request = NULL;
        queue->untaken--;
    }
    kin_mutex_unlock(queue->lock);
    return request;
}

bool kin_request_queue_is_waiting(kin_request_queue *queue, uint32_t ticket) {
    kin_mutex_lock(queue->lock);
    const bool found = *find(queue, ticket) != NULL;
    kin_mutex_unlock(queue->lock);
    return found;
}

void kin_request_queue_answer(kin_request_queue *queue, uint32_t ticket, kin_answer answer) {
    kin_mutex_lock(queue->lock);
    waiter *found = *find(queue, ticket);
    const bool is_wanted = found && !found->answer.status;
    if (is_wanted) found->answer = answer;
    kin_condition_broadcast(queue->changed);
    kin_mutex_unlock(queue->lock);
    if (!is_wanted) json_decref(answer.body);
}
