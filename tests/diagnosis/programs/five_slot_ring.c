// Healthy: a ring of five slots of pinned, managed and stream-ordered memory fills over five turns,
// and is reused.
#include <cuda_runtime_api.h>
#include <stdlib.h>
#define MIB ((size_t)1 << 20)
#define OK(call)                                                                                   \
    do {                                                                                           \
        if (call) exit(1);                                                                         \
    } while (0)

static struct slot {
    void *staging, *result, *picture;
} ring[5];

int main(void) {
    cudaStream_t stream;
    OK(cudaStreamCreate(&stream));
    for (int frame = 0; frame < 24; frame++) {
        struct slot *slot = &ring[frame % 5];
        if (!slot->staging) {
            OK(cudaMallocHost(&slot->staging, 32 * MIB));
            OK(cudaMallocManaged(&slot->result, 64 * MIB, cudaMemAttachGlobal));
        } else {
            OK(cudaFreeAsync(slot->picture, stream));
        }
        OK(cudaMallocAsync(&slot->picture, 96 * MIB, stream));
        OK(cudaMemcpyAsync(slot->picture, slot->staging, 32 * MIB, cudaMemcpyDefault, stream));
        OK(cudaMemcpyAsync(slot->result, slot->picture, 64 * MIB, cudaMemcpyDefault, stream));
    }
    OK(cudaStreamSynchronize(stream));
    for (int i = 0; i < 5; i++)
        OK(cudaFreeAsync(ring[i].picture, stream) || cudaFree(ring[i].result) ||
           cudaFreeHost(ring[i].staging));
    OK(cudaStreamDestroy(stream));
}
