// Preloaded after the shim: a free that blocks, while someone truncates the log.
#include <cuda.h>
#include <unistd.h>

CUresult cuMemFree(CUdeviceptr block) {
    static int calls;
    if (++calls == 100 && !truncate("run.ndjson", 0)) usleep(2000);
    return CUDA_SUCCESS;
}
