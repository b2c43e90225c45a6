// Preloaded after the shim, it plays a file system that is read-only (READ_ONLY), is on the network
// (NETWORK), or fails with the errno FAIL_WITH past 20,000 bytes.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

int open64(const char *path, int flags, ...) {
    if (flags & O_CREAT && getenv("READ_ONLY")) return errno = EROFS, -1;
    va_list rest;
    va_start(rest, flags);
    int mode = flags & O_CREAT ? va_arg(rest, int) : 0;
    va_end(rest);
    return openat(AT_FDCWD, path, flags, mode);
}

ssize_t pwrite64(int fd, const void *bytes, size_t count, off64_t offset) {
    if (offset + count > 20000 && getenv("FAIL_WITH")) return errno = atoi(getenv("FAIL_WITH")), -1;
    return syscall(SYS_pwrite64, fd, bytes, count, offset);
}

int fstatfs(int fd, struct statfs *system) {
    int result = syscall(SYS_fstatfs, fd, system);
    system->f_type = getenv("NETWORK") ? NFS_SUPER_MAGIC : TMPFS_MAGIC;
    return result;
}
