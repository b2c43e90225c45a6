// The legacy convolution API, which PyTorch takes with TORCH_CUDNN_V8_API_DISABLED=1.
#include "kernel.h"
#include <string.h>

enum { MAJOR = 9, MINOR = 19, CONVOLUTION_WORKSPACE = 4 << 20, ALGORITHM_RESULT_BYTES = 48 };

size_t cudnnGetVersion(void) { return MAJOR * 10000 + MINOR * 100; }
size_t cudnnGetCudartVersion(void) { return 13000; }
const char *cudnnGetErrorString(int error) { return "cuDNN error"; }
int cudnnCreate(Session **session) { return open_session(session); }

int cudnnGetProperty(int property, int *value) {
    *value = property == 0 ? MAJOR : property == 1 ? MINOR : 0;
    return 0;
}

int cudnnSetStream(Session *session, CUstream stream) {
    session_stream = stream;
    return 0;
}

static int give_size(size_t *out, size_t bytes) {
    *out = bytes;
    return 0;
}

// A result of all zeros means algorithm 0, success and no workspace.
static int give_algorithm(int *found, void *results) {
    memset(results, 0, ALGORITHM_RESULT_BYTES);
    *found = 1;
    return 0;
}

// The three passes of a convolution each read two tensors and write one, through like functions.
#define CONVOLUTION_PASS(Pass, kernel_name)                                                        \
    int cudnnGetConvolution##Pass##WorkspaceSize(Session *session, void *first, void *second,      \
                                                 void *convolution, void *output, int algorithm,   \
                                                 size_t *bytes) {                                  \
        return give_size(bytes, CONVOLUTION_WORKSPACE);                                            \
    }                                                                                              \
    int cudnnGetConvolution##Pass##Algorithm_v7(Session *session, void *first, void *second,       \
                                                void *convolution, void *output, int wanted,       \
                                                int *found, void *results) {                       \
        return give_algorithm(found, results);                                                     \
    }                                                                                              \
    int cudnnFindConvolution##Pass##AlgorithmEx(                                                   \
        Session *session, void *first_shape, const void *first, void *second_shape,                \
        const void *second, void *convolution, void *output_shape, void *output, int wanted,       \
        int *found, void *results, void *workspace, size_t workspace_bytes) {                      \
        static LibraryKernel kernel = {.name = kernel_name};                                       \
        return give_algorithm(found, results)                                                      \
                   ?: launch_on(&kernel, session_stream, first, second, output, workspace);        \
    }                                                                                              \
    int cudnnConvolution##Pass(                                                                    \
        Session *session, const void *alpha, void *first_shape, const void *first,                 \
        void *second_shape, const void *second, void *convolution, int algorithm, void *workspace, \
        size_t workspace_bytes, const void *beta, void *output_shape, void *output) {              \
        static LibraryKernel kernel = {.name = kernel_name};                                       \
        return launch_on(&kernel, session_stream, first, second, output, workspace);               \
    }

CONVOLUTION_PASS(Forward, "sm90_fprop")
CONVOLUTION_PASS(BackwardData, "sm90_dgrad")
CONVOLUTION_PASS(BackwardFilter, "sm90_wgrad")

// Batch normalisation needs no space.

int cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(Session *session, int mode,
                                                             int operations, void *x, void *z,
                                                             void *y, void *scale, void *activation,
                                                             size_t *bytes) {
    return give_size(bytes, 0);
}

int cudnnGetBatchNormalizationTrainingExReserveSpaceSize(Session *session, int mode, int operations,
                                                         void *activation, void *x, size_t *bytes) {
    return give_size(bytes, 0);
}

int cudnnGetBatchNormalizationBackwardExWorkspaceSize(Session *session, int mode, int operations,
                                                      void *x, void *y, void *dy, void *dz,
                                                      void *dx, void *scale, void *activation,
                                                      size_t *bytes) {
    return give_size(bytes, 0);
}
