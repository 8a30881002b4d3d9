/* Making new files with their folders, and finding the running program. */
#include "platform/file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <direct.h>
#include <fcntl.h>
#include <io.h>
#include <sys/stat.h>
#include <windows.h>

static void make_folder(const char *path) {
    wchar_t *wide = kin_file_widen(path);
    if (wide) _wmkdir(wide);
    free(wide);
}

static FILE *open_new(const char *path) {
    wchar_t *wide = kin_file_widen(path);
    const int file = wide ? _wopen(wide, _O_WRONLY | _O_CREAT | _O_EXCL | _O_BINARY, _S_IREAD | _S_IWRITE) : -1;
    const int code = wide ? errno : EINVAL;
    free(wide);
    errno = code;
    return file < 0 ? NULL : _fdopen(file, "wb");
}

FILE *kin_file_open_to_write(const char *path) {
    wchar_t *wide = kin_file_widen(path);
    FILE *file = wide ? _wfopen(wide, L"wb") : NULL;
    free(wide);
    return file;
}

bool kin_program_path(char *path, size_t size) {
    wchar_t wide[KIN_MAX_PATH];
    const DWORD length = GetModuleFileNameW(NULL, wide, KIN_MAX_PATH);
    if (length == 0 || length == KIN_MAX_PATH ||
        !WideCharToMultiByte(CP_UTF8, 0, wide, -1, path, (int)size, NULL, NULL))
        return false;
    for (char *at = path; (at = strchr(at, '\\')) != NULL;)
        *at = '/';
    return true;
}
#else
#include <sys/stat.h>
#include <unistd.h>

#ifdef __APPLE__
#include <mach-o/dyld.h>
#endif

static void make_folder(const char *path) {
    mkdir(path, 0777);
}

static FILE *open_new(const char *path) {
    return fopen(path, "wbx");
}

FILE *kin_file_open_to_write(const char *path) {
    return fopen(path, "wb");
}

bool kin_program_path(char *path, size_t size) {
#ifdef __APPLE__
    char link[KIN_MAX_PATH];
    uint32_t room = sizeof link;
    if (_NSGetExecutablePath(link, &room) != 0) return false;
#else
    const char *link = "/proc/self/exe";
#endif
    char *real = realpath(link, NULL);
    const bool fits = real && (size_t)snprintf(path, size, "%s", real) < size;
    free(real);
    return fits;
}
#endif

bool kin_file_create(const char *path, const void *bytes, size_t size, kin_file_error *error) {
    char folder[KIN_MAX_PATH];
    if ((size_t)snprintf(folder, sizeof folder, "%s", path) >= sizeof folder)
        return kin_file_fail(error, "create", path, strerror(ENAMETOOLONG));
    /* A folder that cannot be made shows when the file is opened. */
    for (char *slash = folder; (slash = strchr(slash, '/')) != NULL; *slash++ = '/') {
        *slash = '\0';
        make_folder(folder);
    }
    FILE *file = open_new(path);
    if (!file) return kin_file_fail(error, "create", path, strerror(errno));
    const bool is_written = fwrite(bytes, 1, size, file) == size;
    return (fclose(file) == 0 && is_written) || kin_file_fail(error, "write", path, strerror(errno));
}
