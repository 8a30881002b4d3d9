/* Threads, clocks and files: all that kin asks of the operating system, on POSIX and on Windows. */
#ifndef KIN_UNSTABLE_PLATFORM_H
#define KIN_UNSTABLE_PLATFORM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* Each constructor returns NULL when the system refuses, and each `free` accepts NULL. */

/* A mutex, which is not recursive. */
typedef struct kin_mutex kin_mutex;
kin_mutex *kin_mutex_new(void);
void kin_mutex_free(kin_mutex *mutex);
void kin_mutex_lock(kin_mutex *mutex);
void kin_mutex_unlock(kin_mutex *mutex);

/* A wait may end without a signal, so test the condition in a loop. */
typedef struct kin_condition kin_condition;
kin_condition *kin_condition_new(void);
void kin_condition_free(kin_condition *condition);
void kin_condition_wait(kin_condition *condition, kin_mutex *mutex);
void kin_condition_wait_for(kin_condition *condition, kin_mutex *mutex, double seconds);
void kin_condition_signal(kin_condition *condition);
void kin_condition_broadcast(kin_condition *condition);

/* Lua's limit on nested C calls assumes a main thread's stack; some systems give other threads far less. */
#define KIN_THREAD_STACK_SIZE ((size_t)8 << 20)

/* A thread. It starts with most signals blocked, so that the host's threads receive them. Joining it frees it. */
typedef struct kin_thread kin_thread;
kin_thread *kin_thread_start(void (*run)(void *context), void *context);
void kin_thread_join(kin_thread *thread);
void kin_thread_yield(void);

/* Returns an id of the calling thread, even if kin did not start it. */
uint64_t kin_thread_current(void);

/*
 * Suspends another thread, calls `run`, and resumes the thread. `run` may do only what a signal handler may. The thread
 * must not end meanwhile. On POSIX this takes over SIGURG during the call, and times out if the thread blocks that
 * signal. Returns whether `run` was called.
 */
bool kin_thread_interrupt(uint64_t thread, void (*run)(void *context), void *context);

typedef enum kin_fork_stage {
    KIN_FORK_BEFORE,
    KIN_FORK_PARENT,
    KIN_FORK_CHILD
} kin_fork_stage;

/* From its adding to its removal, `notify` is called on the thread that forks, before and after the fork. */
typedef struct kin_fork_guard {
    void (*notify)(void *context, kin_fork_stage stage);
    void *context;
    struct kin_fork_guard *next;
} kin_fork_guard;

/* The caller must hold no lock that a guard's `notify` takes. Removing a guard that was not added does nothing. */
void kin_fork_guard_add(kin_fork_guard *guard);
void kin_fork_guard_remove(kin_fork_guard *guard);

/* In a forked child, these make a mutex or a condition as new, and free a thread that is gone. */
void kin_mutex_renew(kin_mutex *mutex);
void kin_condition_renew(kin_condition *condition);
void kin_thread_forget(kin_thread *thread);

/* Returns how many cores the process can keep busy, given its affinity and its container's limit. It is at least 1. */
uint32_t kin_core_count(void);

/*
 * Returns the CPU limit of the control groups that a file like /proc/self/cgroup lists, rounded up to whole cores, or 0
 * if there is none. `mount` is like /sys/fs/cgroup.
 */
uint32_t kin_cpu_quota(const char *groups_file, const char *mount);

/* Returns the seconds on a monotonic clock. */
double kin_clock_seconds(void);

/* Sleeps for this long, or until a signal handler runs. */
void kin_sleep(double seconds);

/* Paths are UTF-8. A file call that fails returns false, and writes a message into `error` unless that is NULL. */
typedef struct kin_file_error {
    char message[512];
} kin_file_error;

/* `bytes` is followed by a zero that `size` does not count. */
typedef struct kin_file_contents {
    char *bytes;
    size_t size;
} kin_file_contents;

bool kin_file_read(const char *path, kin_file_contents *contents, kin_file_error *error);
void kin_file_contents_free(kin_file_contents *contents);

/*
 * Replaces the file's contents atomically: after a failure, a crash or a power cut it holds either the new bytes or the
 * old. Symbolic links are followed, a read-only file is refused, and an existing file keeps its permissions.
 */
bool kin_file_replace(const char *path, const void *bytes, size_t size, kin_file_error *error);

/* Checks that kin_file_replace would accept `path` now, by creating and removing its temporary file. */
bool kin_file_check_writable(const char *path, kin_file_error *error);

enum {
    KIN_MAX_PATH = 4096
};

/* Writes a new file, and makes the folders that it needs. It fails if there is anything at `path` already. */
bool kin_file_create(const char *path, const void *bytes, size_t size, kin_file_error *error);

/* Does what fopen does with "wb". */
FILE *kin_file_open_to_write(const char *path);

/* Writes the absolute path of the running program, with forward slashes. Returns false if that is not known. */
bool kin_program_path(char *path, size_t size);

/* A stamp changes when its file does, unless two writes fall within one tick of the file system's clock. */
typedef struct kin_file_stamp {
    uint64_t size;
    uint64_t inode;
    int64_t modified_ns; /* since 1970 */
    int64_t changed_ns;
} kin_file_stamp;

/* Reads a file's stamp. If the file cannot be reached, it zeroes the stamp and returns false. */
bool kin_file_stamp_read(const char *path, kin_file_stamp *stamp);

#endif
