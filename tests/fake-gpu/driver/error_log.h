// CUDA_LOG_FILE. The build puts a wrapper around each export, which passes its status through this.
#pragma once
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

// "Not ready" is an answer and no failure.
static inline int logged(const char *call, int status) {
    enum { NOT_READY = 600 };
    const char *path = status && status != NOT_READY ? getenv("CUDA_LOG_FILE") : NULL;
    int file = path ? open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666) : -1;
    if (file >= 0) {
        dprintf(file, "%s gave %d\n", call, status);
        close(file);
    }
    return status;
}
