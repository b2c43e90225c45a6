// cuBLAS, cuDNN and NCCL, as far as PyTorch needs them: an operation is one launch by the driver.
// Their headers come only in packages of hundreds of megabytes, so no test compiles against them.
// Handles and descriptors are `void *`, and enums `int`.
#pragma once
#include "runtime/link.h"
#include <stdio.h>

// Every handle is the same one, so that PyTorch keeps one workspace for all its threads. The stream
// is the last that the calling thread set.
typedef struct Session Session;
static __thread CUstream session_stream __attribute__((unused));

static inline int open_session(Session **out) {
    static char only;
    *out = (Session *)&only;
    return 0;
}

typedef struct {
    const char *name;
    CUkernel kernel;
} LibraryKernel;

// Every such kernel has these four pointers for parameters.
static inline int launch_on(LibraryKernel *which, CUstream stream, const void *a, const void *b,
                            const void *c, const void *d) {
    CUresult error = rig_bind_context();
    if (!error && !which->kernel) {
        char ptx[256];
        CUlibrary library;
        snprintf(ptx, sizeof ptx,
                 ".entry %s(.param .u64 a, .param .u64 b, .param .u64 c, .param .u64 d) {}",
                 which->name);
        error = CALL(cuLibraryLoadData, &library, ptx, NULL, NULL, 0, NULL, NULL, 0)
                    ?: CALL(cuLibraryGetKernel, &which->kernel, library, which->name);
    }
    void *arguments[] = {&a, &b, &c, &d};
    return error
               ?: CALL(cuLaunchKernel, (CUfunction)which->kernel, 132, 1, 1, 128, 1, 1, 0, stream,
                       arguments, NULL);
}
