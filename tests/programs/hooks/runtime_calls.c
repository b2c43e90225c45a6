// A few calls through the CUDA runtime, as a program or as a library's `work`.
#include "check.h"
#include <cuda_runtime_api.h>

// Returns the version of the runtime that it is linked to.
int work(void) {
    void *kept, *freed;
    char host[100] = {0};
    int version;
    CHECK(cudaMalloc(&kept, 1001));
    CHECK(cudaMalloc(&freed, 2000));
    CHECK(cudaMemcpy(kept, host, sizeof host, cudaMemcpyHostToDevice));
    CHECK(cudaMemcpyAsync(freed, kept, 50, cudaMemcpyDeviceToDevice, NULL));
    CHECK(cudaFree(freed));
    CHECK(cudaFree(NULL));
    // The last error is the runtime's own, so a call that reached another would leave none here.
    EXPECT(cudaErrorMemoryAllocation, cudaMalloc(&freed, MIB * MIB));
    EXPECT(cudaErrorMemoryAllocation, cudaGetLastError());
    CHECK(cudaRuntimeGetVersion(&version));
    return version / 1000;
}

int main(void) { printf("%d\n", work()); }
