/* What the file code of each system shares. */
#ifndef KIN_PLATFORM_FILE_H
#define KIN_PLATFORM_FILE_H

#include "kin/unstable/platform.h"

#include <stdio.h>

/*
 * Opens a file for reading, and guesses its size. Sets errno on failure. Each operating system has its own
 * implementation.
 */
FILE *kin_file_open(const char *path, uint64_t *size_hint);

/* Implements kin_file_replace on each system. A `trial` only creates and removes the temporary file. */
bool kin_file_write(const char *path, const void *bytes, size_t size, bool trial, kin_file_error *error);

/* Writes "cannot ACTION PATH: REASON" and returns false. */
bool kin_file_fail(kin_file_error *error, const char *action, const char *path, const char *reason);

/* Returns a new string: a path in the folder of `path` that differs for each attempt and process. */
char *kin_file_temporary_name(const char *path, unsigned long process, unsigned attempt);

#ifdef _WIN32
/* Returns a path in UTF-16 as a new string, or NULL with the thread's last error set. */
wchar_t *kin_file_widen(const char *path);
#endif

/* Several names are tried, since other threads or files left by a crash may have taken some. */
#define KIN_FILE_TEMPORARY_ATTEMPTS 1000

#endif
