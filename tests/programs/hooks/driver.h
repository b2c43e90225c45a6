// A context and a few kernels, for programs that use the CUDA driver.
#pragma once
#include "check.h"
#include <cuda.h>

static const char PTX[] = ".version 8.0\n.target sm_90\n.address_size 64\n"
                          ".visible .entry touch(.param .u64 data) { ret; }\n"
                          ".visible .entry axpy(.param .u32 count, .param .u64 x,\n"
                          "                     .param .align 8 .b8 view[24]) { ret; }\n"
                          ".visible .entry _Z4idlev() { ret; }\n";

static inline CUcontext use_device(int device) {
    CUcontext context;
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&context, device));
    CHECK(cuCtxSetCurrent(context));
    return context;
}

static inline CUfunction kernel_from(const char *image, const char *name) {
    CUmodule module;
    CUfunction function;
    CHECK(cuModuleLoadData(&module, image));
    CHECK(cuModuleGetFunction(&function, module, name));
    return function;
}

static inline CUstream new_stream(unsigned flags) {
    CUstream stream;
    CHECK(cuStreamCreate(&stream, flags));
    return stream;
}

static inline CUdeviceptr new_block(size_t size) {
    CUdeviceptr block;
    CHECK(cuMemAlloc(&block, size));
    return block;
}

static inline void launch(CUfunction kernel, unsigned blocks, CUdeviceptr data, CUstream stream) {
    CHECK(cuLaunchKernel(kernel, blocks, 1, 1, 32, 1, 1, 0, stream, (void *[]){&data}, NULL));
}
