// Healthy: a scratch buffer is regrown until it fits the largest tile, and stage one is freed
// before stage two.
#include <cuda_runtime_api.h>
#include <stdlib.h>
#define MIB ((size_t)1 << 20)
#define OK(call)                                                                                   \
    do {                                                                                           \
        if (call) exit(1);                                                                         \
    } while (0)

int main(void) {
    void *input, *result, *frames, *scratch = 0;
    size_t capacity = 0;
    OK(cudaMalloc(&result, 1000 * MIB) || cudaMalloc(&input, 4000 * MIB));
    OK(cudaMemset(input, 0, 4000 * MIB));
    for (int tile = 0; tile < 120; tile++) {
        size_t need = (20 + tile * 37 % 41 * 15) * MIB;
        if (need > capacity) {
            OK(cudaFree(scratch));
            OK(cudaMalloc(&scratch, capacity = need));
        }
        OK(cudaMemcpy(scratch, input, need, cudaMemcpyDeviceToDevice));
        OK(cudaMemcpy(result, scratch, need, cudaMemcpyDeviceToDevice));
    }
    OK(cudaFree(scratch) || cudaFree(input));
    OK(cudaMalloc(&frames, 4500 * MIB));
    for (int pass = 0; pass < 10; pass++)
        OK(cudaMemcpy(frames, result, 1000 * MIB, cudaMemcpyDeviceToDevice));
    OK(cudaFree(frames) || cudaFree(result));
}
