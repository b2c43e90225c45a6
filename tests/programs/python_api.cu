// A loop with NVTX marks, one leak and one block that is never used.
#include <cuda_runtime.h>
#include <nvtx3/nvToolsExt.h>

enum { MIB = 1 << 20 };

__global__ void fill(float *values) { values[threadIdx.x] = 1; }

int main() {
    float *spare, *kept;
    cudaMalloc(&spare, 64 * MIB); // never used
    for (int step = 0; step < 12; step++) {
        nvtxMarkA("turn");
        cudaMalloc(&kept, 8 * MIB); // leaks
        fill<<<1, 32>>>(kept);
    }
    return cudaFree(spare);
}
