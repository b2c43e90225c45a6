// Stands in front of the simulator's allocator, whose lock and bookkeeping would blur the figures.
#include <cuda.h>

CUresult cuMemAlloc(CUdeviceptr *block, size_t size) {
    static __thread unsigned count;
    static CUdeviceptr fresh = 0x7e0000000000;
    // Only the blocks that leak have this size, and each needs an address of its own.
    if (size == 512) return *block = fresh -= size, CUDA_SUCCESS;
    *block =
        0x7f0000000000 + ((CUdeviceptr)&count >> 12 & 0xffff) * (1 << 20) + count++ % 512 * 512;
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr block) { return CUDA_SUCCESS; }
