// libcudnn: enough for the legacy convolution path, which torch takes with
// TORCH_CUDNN_V8_API_DISABLED=1.
#include <string.h>

enum { MAJOR = 9, MINOR = 19, CONVOLUTION_WORKSPACE = 4 << 20, ALGORITHM_RESULT_BYTES = 48 };
size_t cudnnGetVersion(void) { return MAJOR * 10000 + MINOR * 100; }
size_t cudnnGetCudartVersion(void) { return 13000; }
int cudnnGetProperty(int property, int *value) {
    *value = property == 0 ? MAJOR : property == 1 ? MINOR : 0;
    return 0;
}
const char *cudnnGetErrorString(int error) { return "cuDNN error"; }

// Convolution. A result of all zeros means algorithm 0, success and no workspace.
#define NEEDS_WORKSPACE(name)                                                                      \
    int name(void *handle, void *a, void *b, void *convolution, void *c, int algorithm,            \
             size_t *bytes) {                                                                      \
        *bytes = CONVOLUTION_WORKSPACE;                                                            \
        return 0;                                                                                  \
    }
#define FINDS_ALGORITHM(name)                                                                      \
    int name(void *handle, void *a, void *b, void *convolution, void *c, int wanted, int *found,   \
             void *result) {                                                                       \
        memset(result, 0, ALGORITHM_RESULT_BYTES);                                                 \
        *found = 1;                                                                                \
        return 0;                                                                                  \
    }
NEEDS_WORKSPACE(cudnnGetConvolutionForwardWorkspaceSize)
FINDS_ALGORITHM(cudnnGetConvolutionForwardAlgorithm_v7)
    NEEDS_WORKSPACE(cudnnGetConvolutionBackwardDataWorkspaceSize)
        FINDS_ALGORITHM(cudnnGetConvolutionBackwardDataAlgorithm_v7)
            NEEDS_WORKSPACE(cudnnGetConvolutionBackwardFilterWorkspaceSize)
                FINDS_ALGORITHM(cudnnGetConvolutionBackwardFilterAlgorithm_v7)

// Batch normalisation
#define NEEDS_NOTHING(name, ...)                                                                   \
    int name(void *handle, int mode, int operations, __VA_ARGS__, size_t *bytes) {                 \
        *bytes = 0;                                                                                \
        return 0;                                                                                  \
    }
                    NEEDS_NOTHING(cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize, void *x,
                                  void *z, void *y, void *scale, void *activation)
                        NEEDS_NOTHING(cudnnGetBatchNormalizationTrainingExReserveSpaceSize,
                                      void *activation, void *x)
                            NEEDS_NOTHING(cudnnGetBatchNormalizationBackwardExWorkspaceSize,
                                          void *x, void *y, void *dy, void *dz, void *dx,
                                          void *scale, void *activation)
