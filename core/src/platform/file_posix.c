/* Files on POSIX. */
#include "platform/file.h"

#ifndef _WIN32
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef __APPLE__
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec
#endif

FILE *kin_file_open(const char *path, uint64_t *size_hint) {
    struct stat info;
    if (stat(path, &info) != 0) return NULL;
    /* Devices are refused, since they may have no end. */
    if (!S_ISREG(info.st_mode) && !S_ISFIFO(info.st_mode)) {
        errno = S_ISDIR(info.st_mode) ? EISDIR : EINVAL;
        return NULL;
    }
    *size_hint = (uint64_t)info.st_size;
    return fopen(path, "rb");
}

static int64_t nanoseconds(struct timespec time) {
    return (int64_t)((uint64_t)time.tv_sec * 1000000000U + (uint64_t)time.tv_nsec);
}

bool kin_file_stamp_read(const char *path, kin_file_stamp *stamp) {
    struct stat info;
    *stamp = (kin_file_stamp){0};
    if (stat(path, &info) != 0) return false;
    stamp->size = (uint64_t)info.st_size;
    stamp->inode = (uint64_t)info.st_ino;
    stamp->modified_ns = nanoseconds(info.st_mtim);
    stamp->changed_ns = nanoseconds(info.st_ctim);
    return true;
}

/* The functions below that return an int return 0 or an errno value. */

static int write_durably(int file, const char *bytes, size_t size) {
    const size_t most_at_once = (size_t)1 << 30;
    while (size > 0) {
        ssize_t written = write(file, bytes, size < most_at_once ? size : most_at_once);
        if (written < 0 && errno == EINTR) continue;
        if (written <= 0) return written < 0 ? errno : EIO;
        bytes += written;
        size -= (size_t)written;
    }
#ifdef F_FULLFSYNC
    /* On macOS fsync stops at the drive's cache. */
    if (fcntl(file, F_FULLFSYNC) == 0) return 0;
#endif
    return fsync(file) == 0 ? 0 : errno;
}

static int create_temporary(const char *path, mode_t mode, char **name, int *file) {
    for (unsigned attempt = 0; attempt < KIN_FILE_TEMPORARY_ATTEMPTS; attempt++) {
        free(*name);
        *name = kin_file_temporary_name(path, (unsigned long)getpid(), attempt);
        if (!*name) return ENOMEM;
        *file = open(*name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (*file >= 0) return 0;
        if (errno != EEXIST) return errno;
    }
    return EEXIST;
}

/* Makes a rename durable, and truncates `path` to its folder. Failure is ignored: the file is complete either way. */
static void sync_folder_of(char *path) {
    char *slash = strrchr(path, '/');
    if (slash) slash[1] = '\0';
    int folder = open(slash ? path : ".", O_RDONLY | O_CLOEXEC);
    if (folder < 0) return;
    fsync(folder);
    close(folder);
}

/*
 * Gives `file` the owner, group and mode of the `old` file, as far as that is allowed. Only root may set the owner. If
 * the group cannot be set either, the file's group gets no more access than other users have.
 */
static void copy_permissions(int file, const struct stat *old) {
    mode_t mode = old->st_mode & 0777;
    if (fchown(file, old->st_uid, old->st_gid) != 0 && fchown(file, (uid_t)-1, old->st_gid) != 0)
        mode &= (mode_t)~S_IRWXG | (mode & S_IRWXO) << 3;
    fchmod(file, mode);
}

static int replace(const char *path, const struct stat *old, const void *bytes, size_t size, bool trial) {
    char *temporary = NULL;
    int file = -1;
    int code = create_temporary(path, old ? old->st_mode & S_IRWXU : 0666, &temporary, &file);
    if (file >= 0) {
        if (old) copy_permissions(file, old);
        if (!trial) code = write_durably(file, bytes, size);
        if (close(file) != 0 && code == 0) code = errno;
        if (code == 0 && !trial && rename(temporary, path) != 0) code = errno;
        if (code == 0 && !trial)
            sync_folder_of(temporary);
        else
            unlink(temporary);
    }
    free(temporary);
    return code;
}

/*
 * Replaces `path` by the final target of its symbolic links. Unlike realpath, it works even if that target does not
 * exist.
 */
static int follow_links(char path[PATH_MAX]) {
    const int most_links = 40;
    for (int followed = 0; followed <= most_links; followed++) {
        char target[PATH_MAX];
        ssize_t length = readlink(path, target, sizeof target);
        if (length <= 0) return length == 0 || errno == EINVAL || errno == ENOENT ? 0 : errno;
        const char *slash = strrchr(path, '/');
        size_t folder = slash && target[0] != '/' ? (size_t)(slash + 1 - path) : 0;
        if (folder + (size_t)length >= PATH_MAX) return ENAMETOOLONG;
        memcpy(path + folder, target, (size_t)length);
        path[folder + (size_t)length] = '\0';
    }
    return ELOOP;
}

/*
 * Checks that the file itself is writable, because renaming another file over it needs only permission on the folder. A
 * file with no write bit is refused even for root.
 */
static int check_writable(const char *path, const struct stat *info) {
    if (S_ISDIR(info->st_mode)) return EISDIR;
    if (!(info->st_mode & (S_IWUSR | S_IWGRP | S_IWOTH))) return EACCES;
    return access(path, W_OK) == 0 ? 0 : errno;
}

bool kin_file_write(const char *path, const void *bytes, size_t size, bool trial, kin_file_error *error) {
    struct stat old;
    bool exists = stat(path, &old) == 0;
    int code = exists ? check_writable(path, &old) : errno == ENOENT && *path ? 0 : errno;
    /* Renaming would put a plain file in the place of a device or a pipe. */
    if (exists && !S_ISREG(old.st_mode) && code != EISDIR)
        return kin_file_fail(error, "write", path, "Not a regular file");
    char target[PATH_MAX];
    if (code == 0 && (size_t)snprintf(target, sizeof target, "%s", path) >= sizeof target) code = ENAMETOOLONG;
    if (code == 0) code = follow_links(target);
    if (code == 0) code = replace(target, exists ? &old : NULL, bytes, size, trial);
    return code == 0 || kin_file_fail(error, "write", path, strerror(code));
}
#endif
