// Each program here has one fault, on the line marked `// fault`. Given any argument, it runs with
// the fix that the report suggests.
#include <cuda.h>
#include <stdlib.h>

#define MIB ((size_t)1 << 20)
#define ALLOCATE(block, mib)                                                                       \
    CUdeviceptr block;                                                                             \
    if (cuMemAlloc(&block, (mib) * MIB)) exit(1)

static CUfunction kernel;

static void start_gpu(void) {
    CUcontext context;
    CUmodule module;
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
        cuModuleLoadData(&module, ".entry work(.param .u64 data) {}") ||
        cuModuleGetFunction(&kernel, module, "work"))
        exit(1);
}

static void use(CUdeviceptr block) {
    if (cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, NULL, (void *[]){&block}, NULL)) exit(1);
}

// Allocates, uses and frees.
#define WORK(mib)                                                                                  \
    do {                                                                                           \
        ALLOCATE(scratch, mib);                                                                    \
        use(scratch);                                                                              \
        cuMemFree(scratch);                                                                        \
    } while (0)
