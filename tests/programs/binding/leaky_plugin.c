// A plug-in that leaks in its constructor and at each step, by the driver or by the runtime.
#include "../hooks/check.h"
#include <cuda.h>
#include <cuda_runtime_api.h>

int step(void) {
#ifdef DRIVER
    return cuMemAlloc(&(CUdeviceptr){0}, 64 * MIB);
#else
    return cudaMalloc(&(void *){0}, 64 * MIB);
#endif
}

#ifndef BARE
__attribute__((constructor)) static void on_load(void) { CHECK(step()); }
#endif
