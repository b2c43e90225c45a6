// An early return for bad packets skips the frees of a pinned and of a stream-ordered buffer.
#include <cuda_runtime_api.h>
#include <stdlib.h>
#define MIB ((size_t)1 << 20)
#define OK(call)                                                                                   \
    do {                                                                                           \
        if (call) exit(1);                                                                         \
    } while (0)

static int decode(int packet, cudaStream_t stream) {
    void *staging, *picture;
    size_t size = (4 + packet % 5) * MIB;
    OK(cudaHostAlloc(&staging, size, cudaHostAllocDefault));
    OK(cudaMallocAsync(&picture, 3 * size, stream));
    OK(cudaMemcpyAsync(picture, staging, size, cudaMemcpyHostToDevice, stream));
    OK(cudaStreamSynchronize(stream));
    if (packet % 7 == 3) return -1;
    OK(cudaFreeAsync(picture, stream));
    OK(cudaFreeHost(staging));
    return 0;
}

int main(void) {
    cudaStream_t stream;
    OK(cudaStreamCreate(&stream));
    for (int packet = 0; packet < 200; packet++)
        decode(packet, stream);
    OK(cudaStreamDestroy(stream));
}
