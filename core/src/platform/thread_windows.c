/* Threads and clocks on Windows. */
#include "kin/unstable/bits.h"
#include "kin/unstable/platform.h"

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <process.h>
#include <stdlib.h>
#include <windows.h>

struct kin_mutex {
    SRWLOCK handle;
};

struct kin_condition {
    CONDITION_VARIABLE handle;
};

struct kin_thread {
    HANDLE handle;
    void (*run)(void *context);
    void *context;
};

kin_mutex *kin_mutex_new(void) {
    kin_mutex *mutex = malloc(sizeof *mutex);
    if (mutex) InitializeSRWLock(&mutex->handle);
    return mutex;
}

void kin_mutex_free(kin_mutex *mutex) {
    free(mutex);
}

void kin_mutex_lock(kin_mutex *mutex) {
    AcquireSRWLockExclusive(&mutex->handle);
}

void kin_mutex_unlock(kin_mutex *mutex) {
    ReleaseSRWLockExclusive(&mutex->handle);
}

kin_condition *kin_condition_new(void) {
    kin_condition *condition = malloc(sizeof *condition);
    if (condition) InitializeConditionVariable(&condition->handle);
    return condition;
}

void kin_condition_free(kin_condition *condition) {
    free(condition);
}

void kin_condition_wait(kin_condition *condition, kin_mutex *mutex) {
    SleepConditionVariableSRW(&condition->handle, &mutex->handle, INFINITE, 0);
}

static DWORD to_milliseconds(double seconds) {
    double milliseconds = seconds * 1000 + 0.999;
    return milliseconds < INT32_MAX ? (DWORD)milliseconds : INT32_MAX;
}

void kin_condition_wait_for(kin_condition *condition, kin_mutex *mutex, double seconds) {
    SleepConditionVariableSRW(&condition->handle, &mutex->handle, to_milliseconds(seconds), 0);
}

void kin_condition_signal(kin_condition *condition) {
    WakeConditionVariable(&condition->handle);
}

void kin_condition_broadcast(kin_condition *condition) {
    WakeAllConditionVariable(&condition->handle);
}

static unsigned __stdcall thread_main(void *argument) {
    kin_thread *thread = argument;
    thread->run(thread->context);
    return 0;
}

kin_thread *kin_thread_start(void (*run)(void *context), void *context) {
    kin_thread *thread = malloc(sizeof *thread);
    if (!thread) return NULL;
    *thread = (kin_thread){.run = run, .context = context};
    thread->handle = (HANDLE)_beginthreadex(NULL, (unsigned)KIN_THREAD_STACK_SIZE, thread_main, thread,
                                            STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    if (thread->handle) return thread;
    free(thread);
    return NULL;
}

void kin_thread_join(kin_thread *thread) {
    WaitForSingleObject(thread->handle, INFINITE);
    CloseHandle(thread->handle);
    free(thread);
}

void kin_mutex_renew(kin_mutex *mutex) {
    InitializeSRWLock(&mutex->handle);
}

void kin_condition_renew(kin_condition *condition) {
    InitializeConditionVariable(&condition->handle);
}

void kin_thread_forget(kin_thread *thread) {
    if (thread) CloseHandle(thread->handle);
    free(thread);
}

void kin_thread_yield(void) {
    SwitchToThread();
}

uint64_t kin_thread_current(void) {
    return GetCurrentThreadId();
}

bool kin_thread_interrupt(uint64_t thread, void (*run)(void *context), void *context) {
    HANDLE handle = OpenThread(THREAD_SUSPEND_RESUME | THREAD_GET_CONTEXT, FALSE, (DWORD)thread);
    if (!handle) return false;
    bool suspended = SuspendThread(handle) != (DWORD)-1;
    /* SuspendThread is asynchronous. Reading the registers waits until the thread has stopped. */
    CONTEXT registers = {.ContextFlags = CONTEXT_CONTROL};
    bool stopped = suspended && GetThreadContext(handle, &registers);
    if (stopped) run(context);
    if (suspended) ResumeThread(handle);
    CloseHandle(handle);
    return stopped;
}

uint32_t kin_core_count(void) {
    DWORD_PTR allowed = 0, present = 0;
    GetProcessAffinityMask(GetCurrentProcess(), &allowed, &present);
    SYSTEM_INFO info;
    GetSystemInfo(&info);
    const uint32_t count = allowed ? kin_count_bits(allowed) : info.dwNumberOfProcessors;
    return count > 0 ? count : 1;
}

double kin_clock_seconds(void) {
    LARGE_INTEGER ticks, frequency;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&frequency);
    return (double)ticks.QuadPart / (double)frequency.QuadPart;
}

void kin_sleep(double seconds) {
    if (seconds > 0) Sleep(to_milliseconds(seconds));
}
#endif
