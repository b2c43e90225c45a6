// Stage one's projections are forgotten. Stage two would fit without them, and fails.
#include <cuda_runtime_api.h>
#include <stdlib.h>
#define MIB ((size_t)1 << 20)
#define OK(call)                                                                                   \
    do {                                                                                           \
        if (call) exit(1);                                                                         \
    } while (0)

static void reconstruct(char *volume) {
    char *projections, *filtered;
    OK(cudaMalloc((void **)&projections, 4000 * MIB));
    OK(cudaMemset(projections, 0, 4000 * MIB));
    for (int slab = 0; slab < 20; slab++) {
        OK(cudaMalloc((void **)&filtered, 200 * MIB));
        OK(cudaMemcpy(filtered, projections + slab * 200 * MIB, 200 * MIB,
                      cudaMemcpyDeviceToDevice));
        OK(cudaMemcpy(volume + slab * 50 * MIB, filtered, 50 * MIB, cudaMemcpyDeviceToDevice));
        OK(cudaFree(filtered));
    }
}

static void render(char *volume) {
    void *normals, *frames;
    OK(cudaMalloc(&normals, 2000 * MIB));
    for (int pass = 0; pass < 10; pass++)
        OK(cudaMemcpy(normals, volume, 1000 * MIB, cudaMemcpyDeviceToDevice));
    OK(cudaMalloc(&frames, 2500 * MIB));
    OK(cudaMemcpy(frames, normals, 2000 * MIB, cudaMemcpyDeviceToDevice));
    OK(cudaFree(frames) || cudaFree(normals));
}

int main(void) {
    char *volume;
    OK(cudaMalloc((void **)&volume, 1000 * MIB));
    reconstruct(volume);
    render(volume);
    OK(cudaFree(volume));
}
