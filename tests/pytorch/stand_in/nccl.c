// Stands in for NCCL, which takes its buffers straight from the driver.

#include <cuda.h>

CUresult ncclCommInitRank(size_t bytes, CUdeviceptr *buffer) {
    CUresult status = cuMemAlloc(buffer, bytes);
    if (status != CUDA_SUCCESS) *buffer = 0;
    return status;
}
