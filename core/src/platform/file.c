/* The file code that is the same on every system. */
#include "platform/file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

bool kin_file_fail(kin_file_error *error, const char *action, const char *path, const char *reason) {
    /* A long path is cut so that the reason still fits. */
    if (error) snprintf(error->message, sizeof error->message, "cannot %s %.360s: %.128s", action, path, reason);
    return false;
}

char *kin_file_temporary_name(const char *path, unsigned long process, unsigned attempt) {
    size_t folder = strlen(path);
    while (folder > 0 && path[folder - 1] != '/') {
#ifdef _WIN32
        if (path[folder - 1] == '\\' || path[folder - 1] == ':') break;
#endif
        folder--;
    }
    /*
     * The temporary name does not include the name of the file at `path`, since it may already be as long as a name can
     * be.
     */
    size_t size = folder + 48;
    char *name = malloc(size);
    if (name) snprintf(name, size, "%.*s.kin-%lu-%u.tmp", (int)folder, path, process, attempt);
    return name;
}

/* Returns 0 or an errno value. The size is only a hint: a file may grow while it is read, and a pipe has no size. */
static int read_to_end(FILE *file, uint64_t size_hint, kin_file_contents *contents) {
    if (size_hint > SIZE_MAX / 2) return ENOMEM;
    for (size_t capacity = (size_t)size_hint + 256;; capacity *= 2) {
        char *bytes = realloc(contents->bytes, capacity);
        if (!bytes) return ENOMEM;
        contents->bytes = bytes;
        contents->size += fread(bytes + contents->size, 1, capacity - 1 - contents->size, file);
        bytes[contents->size] = '\0';
        if (ferror(file)) return errno ? errno : EIO;
        if (feof(file)) return 0;
        if (capacity > SIZE_MAX / 2) return ENOMEM;
    }
}

bool kin_file_read(const char *path, kin_file_contents *contents, kin_file_error *error) {
    *contents = (kin_file_contents){0};
    uint64_t size_hint = 0;
    FILE *file = kin_file_open(path, &size_hint);
    if (!file) return kin_file_fail(error, "read", path, strerror(errno));
    int code = read_to_end(file, size_hint, contents);
    fclose(file);
    if (code == 0) return true;
    kin_file_contents_free(contents);
    return kin_file_fail(error, "read", path, strerror(code));
}

bool kin_file_replace(const char *path, const void *bytes, size_t size, kin_file_error *error) {
    return kin_file_write(path, bytes, size, false, error);
}

bool kin_file_check_writable(const char *path, kin_file_error *error) {
    return kin_file_write(path, NULL, 0, true, error);
}

void kin_file_contents_free(kin_file_contents *contents) {
    free(contents->bytes);
    *contents = (kin_file_contents){0};
}
