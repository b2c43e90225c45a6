// A leak, three lifetime faults and a hotspot, for nvcc and hipcc alike. Tests find each line by
// its comment. With -DHEALTHY the faults are fixed.
#ifdef __HIP__
#include <hip/hip_runtime.h>
#define cudaMalloc hipMalloc
#define cudaFree hipFree
#define cudaMemset hipMemset
#define cudaDeviceSynchronize hipDeviceSynchronize
#endif
#include <chrono>
#include <cstdio>

constexpr size_t MIB = 1 << 20;
constexpr int STEPS = 24;

// By value, so that the pointer lies inside a struct.
struct View {
    int rows, columns;
    float *data;
};

__global__ void scale(View to, const float *from, float factor) {
    to.data[threadIdx.x] = from[threadIdx.x] * factor;
}

template <typename T> __global__ void accumulate(T *sum, const T *term) {
    sum[threadIdx.x] += term[threadIdx.x];
}

__attribute__((noinline)) static void step(float *weights) {
    float *activations, *history;
    cudaMalloc(&activations, 400 * MIB); // hotspot
    cudaMalloc(&history, 8 * MIB);       // leak
    scale<<<64, 128>>>(View{64, 128, activations}, weights, 0.5f);
    accumulate<<<1, 128>>>(history, activations);
    accumulate<<<1, 128>>>(weights, activations);
    cudaFree(activations);
#ifdef HEALTHY
    cudaFree(history);
#endif
}

int main() {
    float *weights, *staging, *results;
    cudaMalloc(&weights, 64 * MIB);
    cudaMalloc(&staging, 300 * MIB); // late_deallocation
    cudaMemset(staging, 0, 300 * MIB);
    scale<<<64, 128>>>(View{64, 128, weights}, staging, 1.0f);
#ifdef HEALTHY
    cudaFree(staging);
#else
    float *scratch;
    cudaMalloc(&scratch, 260 * MIB); // unused_allocation
    cudaMalloc(&results, 220 * MIB); // early_allocation
#endif

    auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < STEPS; i++)
        step(weights);
    std::chrono::duration<double> loop = std::chrono::steady_clock::now() - start;

#ifdef HEALTHY
    cudaMalloc(&results, 220 * MIB);
#endif
    accumulate<<<1, 128>>>(results, weights);
    cudaDeviceSynchronize();
#ifndef HEALTHY
    cudaFree(scratch);
    cudaFree(staging);
#endif
    cudaFree(results);
    cudaFree(weights);

    // Its own counts, for a GPU that keeps no ledger.
#ifdef HEALTHY
    int allocations = 3 + 2 * STEPS, frees = allocations;
#else
    int allocations = 4 + 2 * STEPS, frees = allocations - STEPS;
#endif
    printf("{\"allocations\": %d, \"frees\": %d, \"launches\": %d, \"loop_seconds\": %g}\n",
           allocations, frees, 2 + 3 * STEPS, loop.count());
}
