// Lets one program be built for CUDA or for HIP: GPU(Malloc) is cudaMalloc or hipMalloc.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>
#include <roctracer/roctx.h>
#define GPU(name) hip##name
#define MODULE(name) hipModule##name
#define MARK roctxMarkA
#define PUSH roctxRangePushA
#define POP roctxRangePop
#define PIN(out, size) hipHostMalloc(out, size, 0)
#define LAUNCH_KERNEL hipModuleLaunchKernel
typedef hipModule_t Module;
typedef hipFunction_t Function;
#else
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <nvtx3/nvToolsExt.h>
#define GPU(name) cuda##name
#define MODULE(name) cuModule##name
#define MARK nvtxMarkA
#define PUSH nvtxRangePushA
#define POP nvtxRangePop
#define PIN cudaMallocHost
#define LAUNCH_KERNEL cuLaunchKernel
typedef CUmodule Module;
typedef CUfunction Function;
#endif

typedef GPU(Stream_t) Stream;
typedef GPU(Event_t) Event;
enum { MIB = 1 << 20 };

#define OK(call)                                                                                   \
    do {                                                                                           \
        int status = (call);                                                                       \
        if (status) exit(fprintf(stderr, "%s gave %d\n", #call, status) > 0);                      \
    } while (0)
#define LAUNCH(kernel, blocks, threads, shared, stream)                                            \
    OK(LAUNCH_KERNEL(kernel, blocks, 1, 1, threads, 1, 1, shared, stream, NULL, NULL))

static inline char *on_device(size_t size) {
    void *memory;
    OK(GPU(Malloc)(&memory, size));
    return memory;
}

static inline char *pinned(size_t size) {
    void *memory;
    OK(PIN(&memory, size));
    return memory;
}

static inline Stream new_stream(int blocking) {
    Stream stream;
    OK(GPU(StreamCreateWithFlags)(&stream, blocking ? 0 : GPU(StreamNonBlocking)));
    return stream;
}

// A kernel with no parameters, on the current device.
static inline Function kernel(const char *name) {
    char code[256];
    snprintf(code, sizeof code, ".version 8.0\n.target sm_90\n.visible .entry %s()\n{ ret; }",
             name);
    Module module;
    Function function;
    OK(GPU(Free)(NULL));
    OK(MODULE(LoadData)(&module, code));
    OK(MODULE(GetFunction)(&function, module, name));
    return function;
}
