/* Threads and clocks on POSIX. */
#ifdef __linux__
#define _GNU_SOURCE /* for sched_getaffinity */
#endif
#include "kin/unstable/platform.h"

#ifndef _WIN32
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define MAX_WAIT_SECONDS 3600
#define INTERRUPT_TIMEOUT_SECONDS 0.25
#define INTERRUPT_POLL_SECONDS 1e-4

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

void kin_condition_wait_for(kin_condition *condition, kin_mutex *mutex, double seconds) {
    struct timespec due;
    clock_gettime(CLOCK_REALTIME, &due);
    int64_t nanoseconds = due.tv_nsec + (int64_t)((seconds < MAX_WAIT_SECONDS ? seconds : MAX_WAIT_SECONDS) * 1e9);
    due.tv_sec += (time_t)(nanoseconds / 1000000000);
    due.tv_nsec = (long)(nanoseconds % 1000000000);
    pthread_cond_timedwait(&condition->handle, &mutex->handle, &due);
}

void kin_condition_signal(kin_condition *condition) {
    pthread_cond_signal(&condition->handle);
}

void kin_condition_broadcast(kin_condition *condition) {
    pthread_cond_broadcast(&condition->handle);
}

#ifdef __linux__
/* Gives the cores of this thread and of the process's first thread together, since an engine may have pinned either. */
static bool read_usable_cores(cpu_set_t *cores) {
    cpu_set_t of_first;
    if (sched_getaffinity(0, sizeof *cores, cores) != 0) return false;
    if (sched_getaffinity(getpid(), sizeof of_first, &of_first) == 0) CPU_OR(cores, cores, &of_first);
    return true;
}
#endif

static void *thread_main(void *argument) {
    kin_thread *thread = argument;
#ifdef __linux__
    /* A thread inherits the affinity of its maker, which may be one core where kin_core_count has counted many. */
    cpu_set_t cores;
    if (read_usable_cores(&cores)) (void)sched_setaffinity(0, sizeof cores, &cores);
#endif
    thread->run(thread->context);
    return NULL;
}

/*
 * Creates the thread with most signals blocked, by blocking them in the calling thread, whose mask it inherits. The
 * signals of faults stay unblocked, so that the host's crash handler sees them. So does SIGURG, which
 * kin_thread_interrupt uses.
 */
static int create_without_signals(kin_thread *thread, const pthread_attr_t *attributes) {
    static const int unblocked[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGPROF, SIGURG};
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

void kin_mutex_renew(kin_mutex *mutex) {
    pthread_mutex_init(&mutex->handle, NULL);
}

void kin_condition_renew(kin_condition *condition) {
    pthread_cond_init(&condition->handle, NULL);
}

void kin_thread_forget(kin_thread *thread) {
    free(thread);
}

void kin_thread_yield(void) {
    sched_yield();
}

uint64_t kin_thread_current(void) {
    return (uint64_t)(uintptr_t)pthread_self();
}

#ifdef __EMSCRIPTEN__
/* WebAssembly has no signals. */
bool kin_thread_interrupt(uint64_t thread, void (*run)(void *context), void *context) {
    (void)thread, (void)run, (void)context;
    return false;
}
#else
/* A signal handler belongs to the whole process, so there is one interruption at a time. */
static struct {
    pthread_mutex_t lock;
    _Atomic uintptr_t thread; /* 0 once the handler has taken the request, or the caller has withdrawn it */
    atomic_bool done;
    void (*run)(void *context);
    void *context;
} interruption = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void on_interruption(int number) {
    (void)number;
    uintptr_t self = (uintptr_t)pthread_self();
    if (!atomic_compare_exchange_strong(&interruption.thread, &self, 0)) return;
    interruption.run(interruption.context);
    atomic_store(&interruption.done, true);
}

static bool wait_for_interruption(void) {
    double due = kin_clock_seconds() + INTERRUPT_TIMEOUT_SECONDS;
    while (!atomic_load(&interruption.done)) {
        if (kin_clock_seconds() > due && atomic_exchange(&interruption.thread, 0) != 0) return false;
        kin_sleep(INTERRUPT_POLL_SECONDS);
    }
    return true;
}

/* By default SIGURG is ignored, so one that arrives after the handler is gone does no harm. */
bool kin_thread_interrupt(uint64_t thread, void (*run)(void *context), void *context) {
    struct sigaction previous;
    pthread_mutex_lock(&interruption.lock);
    interruption.run = run;
    interruption.context = context;
    atomic_store(&interruption.done, false);
    atomic_store(&interruption.thread, (uintptr_t)thread);
    sigaction(SIGURG, &(struct sigaction){.sa_handler = on_interruption, .sa_flags = SA_RESTART}, &previous);
    pthread_kill((pthread_t)(uintptr_t)thread, SIGURG);
    bool ran = wait_for_interruption();
    sigaction(SIGURG, &previous, NULL);
    pthread_mutex_unlock(&interruption.lock);
    return ran;
}
#endif

uint32_t kin_core_count(void) {
    long count = sysconf(_SC_NPROCESSORS_ONLN);
#ifdef __linux__
    cpu_set_t allowed;
    if (read_usable_cores(&allowed)) count = CPU_COUNT(&allowed);
    const uint32_t quota = kin_cpu_quota("/proc/self/cgroup", "/sys/fs/cgroup");
    if (quota > 0 && (long long)quota < count) count = (long)quota;
#endif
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
