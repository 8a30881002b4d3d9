/* Tells the owners of threads when the process forks. A child has only the thread that forked. */
#include "kin/unstable/platform.h"

#ifdef _WIN32
void kin_fork_guard_add(kin_fork_guard *guard) {
    (void)guard;
}

void kin_fork_guard_remove(kin_fork_guard *guard) {
    (void)guard;
}
#else
#include <pthread.h>

/* A fork concerns the whole process, so this list does too. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static kin_fork_guard *guards;

static void notify(kin_fork_stage stage) {
    for (kin_fork_guard *guard = guards; guard; guard = guard->next)
        guard->notify(guard->context, stage);
}

static void before_fork(void) {
    pthread_mutex_lock(&lock);
    notify(KIN_FORK_BEFORE);
}

static void in_parent(void) {
    notify(KIN_FORK_PARENT);
    pthread_mutex_unlock(&lock);
}

static void in_child(void) {
    notify(KIN_FORK_CHILD);
    pthread_mutex_unlock(&lock);
}

static void install(void) {
    pthread_atfork(before_fork, in_parent, in_child);
}

void kin_fork_guard_add(kin_fork_guard *guard) {
    pthread_once(&once, install);
    pthread_mutex_lock(&lock);
    guard->next = guards;
    guards = guard;
    pthread_mutex_unlock(&lock);
}

void kin_fork_guard_remove(kin_fork_guard *guard) {
    pthread_mutex_lock(&lock);
    kin_fork_guard **link = &guards;
    while (*link && *link != guard)
        link = &(*link)->next;
    if (*link) *link = guard->next;
    pthread_mutex_unlock(&lock);
}
#endif
