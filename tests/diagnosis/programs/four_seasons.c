// Each of exactly four runs of a solver forgets its managed grid.
#include <cuda_runtime_api.h>
#include <stdlib.h>
#define MIB ((size_t)1 << 20)
#define OK(call)                                                                                   \
    do {                                                                                           \
        if (call) exit(1);                                                                         \
    } while (0)

static void solve(void *terrain) {
    void *grid, *flux;
    OK(cudaMallocManaged(&grid, 384 * MIB, cudaMemAttachGlobal));
    OK(cudaMemcpy(grid, terrain, 64 * MIB, cudaMemcpyDefault));
    for (int sweep = 0; sweep < 25; sweep++) {
        OK(cudaMalloc(&flux, 16 * MIB));
        OK(cudaMemcpy(flux, grid, 16 * MIB, cudaMemcpyDefault));
        OK(cudaFree(flux));
    }
}

int main(void) {
    void *terrain;
    OK(cudaMalloc(&terrain, 64 * MIB));
    OK(cudaMemset(terrain, 0, 64 * MIB));
    for (int season = 0; season < 4; season++)
        solve(terrain);
    OK(cudaFree(terrain));
}
