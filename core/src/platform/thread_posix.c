/* Threads and clocks on POSIX. */
#ifdef __linux__
#define _GNU_SOURCE /* for sched_getaffinity */
#endif
#include "kin/unstable/platform.h"

#ifndef _WIN32
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

struct kin_mutex {
    pthread_mutex_t handle;
};

struct kin_condition {
    pthread_cond_t handle;
};

struct kin_thread {
    pthread_t handle;
    void (*run)(void *context);
    void *context;
};

kin_mutex *kin_mutex_new(void) {
    kin_mutex *mutex = malloc(sizeof *mutex);
    if (mutex && pthread_mutex_init(&mutex->handle, NULL) == 0) return mutex;
    free(mutex);
    return NULL;
}

void kin_mutex_free(kin_mutex *mutex) {
    if (mutex) pthread_mutex_destroy(&mutex->handle);
    free(mutex);
}

void kin_mutex_lock(kin_mutex *mutex) {
    pthread_mutex_lock(&mutex->handle);
}

void kin_mutex_unlock(kin_mutex *mutex) {
    pthread_mutex_unlock(&mutex->handle);
}

kin_condition *kin_condition_new(void) {
    kin_condition *condition = malloc(sizeof *condition);
    if (condition && pthread_cond_init(&condition->handle, NULL) == 0) return condition;
    free(condition);
    return NULL;
}

void kin_condition_free(kin_condition *condition) {
    if (condition) pthread_cond_destroy(&condition->handle);
    free(condition);
}

void kin_condition_wait(kin_condition *condition, kin_mutex *mutex) {
    pthread_cond_wait(&condition->handle, &mutex->handle);
}

void kin_condition_signal(kin_condition *condition) {
    pthread_cond_signal(&condition->handle);
}

void kin_condition_broadcast(kin_condition *condition) {
    pthread_cond_broadcast(&condition->handle);
}

static void *thread_main(void *argument) {
    kin_thread *thread = argument;
    thread->run(thread->context);
    return NULL;
}

/* A thread inherits its creator's signal mask. Faults stay unblocked, so that the host's crash handler sees them. */
static int create_without_signals(kin_thread *thread, const pthread_attr_t *attributes) {
    static const int unblocked[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGPROF};
    sigset_t blocked, previous;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof unblocked / sizeof *unblocked; i++)
        sigdelset(&blocked, unblocked[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &previous);
    int result = pthread_create(&thread->handle, attributes, thread_main, thread);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return result;
}

kin_thread *kin_thread_start(void (*run)(void *context), void *context) {
    kin_thread *thread = malloc(sizeof *thread);
    pthread_attr_t attributes;
    if (thread && pthread_attr_init(&attributes) == 0) {
        thread->run = run;
        thread->context = context;
        pthread_attr_setstacksize(&attributes, KIN_THREAD_STACK_SIZE);
        int result = create_without_signals(thread, &attributes);
        pthread_attr_destroy(&attributes);
        if (result == 0) return thread;
    }
    free(thread);
    return NULL;
}

void kin_thread_join(kin_thread *thread) {
    pthread_join(thread->handle, NULL);
    free(thread);
}

void kin_thread_yield(void) {
    sched_yield();
}

uint32_t kin_core_count(void) {
#ifdef __linux__
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return (uint32_t)CPU_COUNT(&allowed);
#endif
    long count = sysconf(_SC_NPROCESSORS_ONLN);
    return count > 0 ? (uint32_t)count : 1;
}

double kin_clock_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

void kin_sleep(double seconds) {
    if (!(seconds > 0)) return;
    if (seconds > INT32_MAX) seconds = INT32_MAX;
    struct timespec span = {.tv_sec = (time_t)seconds};
    span.tv_nsec = (long)((seconds - (double)span.tv_sec) * 1e9);
    nanosleep(&span, NULL);
}
#endif
