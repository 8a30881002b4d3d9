/* Files on Windows, whose calls take UTF-16 paths. */
#include "platform/file.h"

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <errno.h>
#include <io.h>
#include <stdlib.h>
#include <windows.h>

wchar_t *kin_file_widen(const char *path) {
    int length = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, NULL, 0);
    if (length <= 0) return NULL;
    wchar_t *wide = malloc((size_t)length * sizeof *wide);
    if (wide)
        MultiByteToWideChar(CP_UTF8, 0, path, -1, wide, length);
    else
        SetLastError(ERROR_NOT_ENOUGH_MEMORY);
    return wide;
}

FILE *kin_file_open(const char *path, uint64_t *size_hint) {
    wchar_t *wide = kin_file_widen(path);
    FILE *file = wide ? _wfopen(wide, L"rb") : NULL;
    int code = wide ? errno : EINVAL;
    free(wide);
    int64_t size = file ? _filelengthi64(_fileno(file)) : 0;
    *size_hint = size > 0 ? (uint64_t)size : 0;
    errno = code;
    return file;
}

/* Windows counts tenths of microseconds since 1601. */
static int64_t nanoseconds(LARGE_INTEGER time) {
    return (int64_t)(((uint64_t)time.QuadPart - 116444736000000000U) * 100U);
}

bool kin_file_stamp_read(const char *path, kin_file_stamp *stamp) {
    *stamp = (kin_file_stamp){0};
    wchar_t *wide = kin_file_widen(path);
    if (!wide) return false;
    HANDLE file = CreateFileW(wide, FILE_READ_ATTRIBUTES, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, NULL,
                              OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, NULL);
    free(wide);
    if (file == INVALID_HANDLE_VALUE) return false;
    BY_HANDLE_FILE_INFORMATION info;
    FILE_BASIC_INFO times;
    bool known = GetFileInformationByHandle(file, &info) &&
                 GetFileInformationByHandleEx(file, FileBasicInfo, &times, sizeof times);
    CloseHandle(file);
    if (!known) return false;
    stamp->size = (uint64_t)info.nFileSizeHigh << 32 | info.nFileSizeLow;
    stamp->inode = (uint64_t)info.nFileIndexHigh << 32 | info.nFileIndexLow;
    stamp->modified_ns = nanoseconds(times.LastWriteTime);
    stamp->changed_ns = nanoseconds(times.ChangeTime);
    return true;
}

/* The functions below that return a DWORD return 0 or a Windows error code. */

static DWORD write_durably(HANDLE file, const char *bytes, size_t size) {
    const DWORD most_at_once = (DWORD)1 << 30;
    for (DWORD written = 0; size > 0; bytes += written, size -= written)
        if (!WriteFile(file, bytes, size < most_at_once ? (DWORD)size : most_at_once, &written, NULL))
            return GetLastError();
    return FlushFileBuffers(file) ? 0 : GetLastError();
}

static DWORD create_temporary(const char *path, void *permissions, wchar_t **wide, HANDLE *file) {
    SECURITY_ATTRIBUTES security = {sizeof security, permissions, FALSE};
    for (unsigned attempt = 0; attempt < KIN_FILE_TEMPORARY_ATTEMPTS; attempt++) {
        char *name = kin_file_temporary_name(path, GetCurrentProcessId(), attempt);
        free(*wide);
        *wide = name ? kin_file_widen(name) : NULL;
        free(name);
        if (!*wide) return ERROR_NOT_ENOUGH_MEMORY;
        *file = CreateFileW(*wide, GENERIC_WRITE, 0, &security, CREATE_NEW, FILE_ATTRIBUTE_NORMAL, NULL);
        if (*file != INVALID_HANDLE_VALUE) return 0;
        if (GetLastError() != ERROR_FILE_EXISTS) return GetLastError();
    }
    return ERROR_FILE_EXISTS;
}

/* Virus scanners and indexers hold a new file open for a moment, so a refusal is tried again. */
static DWORD move_over(const wchar_t *from, const wchar_t *to) {
    for (int attempt = 0;; attempt++) {
        if (MoveFileExW(from, to, MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH)) return 0;
        DWORD code = GetLastError();
        if (attempt == 10 || (code != ERROR_SHARING_VIOLATION && code != ERROR_ACCESS_DENIED)) return code;
        Sleep(20);
    }
}

/* Sets `*path` to a new string: the path of the file that a symbolic link leads to. Fails if that does not exist. */
static DWORD follow_link(const wchar_t *link, char **path) {
    HANDLE file = CreateFileW(link, 0, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, NULL, OPEN_EXISTING,
                              FILE_FLAG_BACKUP_SEMANTICS, NULL);
    if (file == INVALID_HANDLE_VALUE) return GetLastError();
    DWORD length = GetFinalPathNameByHandleW(file, NULL, 0, 0) + 1;
    int room = 3 * (int)length; /* a unit of UTF-16 takes up to three bytes */
    wchar_t *wide = calloc(length, sizeof *wide);
    *path = malloc((size_t)room);
    DWORD code = wide && *path ? 0 : ERROR_NOT_ENOUGH_MEMORY;
    if (code == 0 && !(GetFinalPathNameByHandleW(file, wide, length, 0) &&
                       WideCharToMultiByte(CP_UTF8, 0, wide, -1, *path, room, NULL, NULL)))
        code = GetLastError();
    free(wide);
    CloseHandle(file);
    return code;
}

/* Returns a new security descriptor, or NULL for a new file and on a file system that has none. */
static void *read_permissions(const wchar_t *path) {
    DWORD size = 0;
    GetFileSecurityW(path, DACL_SECURITY_INFORMATION, NULL, 0, &size);
    void *permissions = size ? malloc(size) : NULL;
    if (permissions && GetFileSecurityW(path, DACL_SECURITY_INFORMATION, permissions, size, &size)) return permissions;
    free(permissions);
    return NULL;
}

static DWORD replace(const char *path, const void *bytes, size_t size, bool trial) {
    wchar_t *target = kin_file_widen(path), *temporary = NULL;
    if (!target) return GetLastError();
    DWORD attributes = GetFileAttributesW(target);
    bool refused =
        attributes != INVALID_FILE_ATTRIBUTES && (attributes & (FILE_ATTRIBUTE_READONLY | FILE_ATTRIBUTE_DIRECTORY));
    void *permissions = read_permissions(target);
    HANDLE file = INVALID_HANDLE_VALUE;
    DWORD code = refused ? ERROR_ACCESS_DENIED : create_temporary(path, permissions, &temporary, &file);
    if (file != INVALID_HANDLE_VALUE) {
        if (!trial) code = write_durably(file, bytes, size);
        CloseHandle(file);
        if (code == 0 && !trial) code = move_over(temporary, target);
        if (code != 0 || trial) DeleteFileW(temporary);
    }
    free(permissions);
    free(temporary);
    free(target);
    return code;
}

bool kin_file_write(const char *path, const void *bytes, size_t size, bool trial, kin_file_error *error) {
    wchar_t *wide = kin_file_widen(path);
    char *followed = NULL;
    DWORD code = wide ? 0 : GetLastError();
    DWORD attributes = wide ? GetFileAttributesW(wide) : INVALID_FILE_ATTRIBUTES;
    if (attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_REPARSE_POINT))
        code = follow_link(wide, &followed);
    if (code == 0) code = replace(followed ? followed : path, bytes, size, trial);
    free(followed);
    free(wide);
    if (code == 0) return true;
    char reason[128];
    if (!FormatMessageA(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK,
                        NULL, code, 0, reason, sizeof reason, NULL))
        snprintf(reason, sizeof reason, "Windows error %lu", code);
    return kin_file_fail(error, "write", path, reason);
}
#endif
