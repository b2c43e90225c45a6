// Copies, memsets, launches and a graph in HIP.
#include "check.h"
#include <hip/hip_runtime_api.h>

// Declared only for C++, and in HIP 5 exported only by that name.
hipError_t hipExtModuleLaunchKernel(hipFunction_t, unsigned, unsigned, unsigned, unsigned, unsigned,
                                    unsigned, size_t, hipStream_t, void **, void **, hipEvent_t,
                                    hipEvent_t,
                                    unsigned) __asm__("_Z24hipExtModuleLaunchKernelP18ihipModuleSym"
                                                      "bol_tjjjjjjmP12ihipStream_tPPvS4_"
                                                      "P11ihipEvent_tS6_j");

static char host[1 << 16], *a, *b;
static hipStream_t stream;

static void copies(void) {
    CHECK(hipMemcpy(a, host, 1, hipMemcpyHostToDevice));
    CHECK(hipMemcpyAsync(host, a, 2, hipMemcpyDefault, stream));
    CHECK(hipMemcpyWithStream(a, b, 3, hipMemcpyDeviceToDevice, stream));
    CHECK(hipMemcpyDtoH(host, a, 4));
    CHECK(hipMemcpyPeerAsync(a, 0, b, 0, 5, stream));
    CHECK(hipMemcpy2D(a, 512, host, 64, 3, 2, hipMemcpyHostToDevice));
    hip_Memcpy2D flat = {.srcMemoryType = hipMemoryTypeDevice,
                         .srcDevice = a,
                         .srcPitch = 512,
                         .dstMemoryType = hipMemoryTypeHost,
                         .dstHost = host,
                         .dstPitch = 64,
                         .srcY = 1,
                         .WidthInBytes = 4,
                         .Height = 2};
    CHECK(hipMemcpyParam2D(&flat));
    hipMemcpy3DParms solid = {.srcPtr = {b, 128, 128, 8},
                              .srcPos = {1, 2, 3},
                              .dstPtr = {a, 256, 256, 4},
                              .extent = {3, 2, 2},
                              .kind = hipMemcpyDeviceToDevice};
    CHECK(hipMemcpy3D(&solid));
    // The label is wrong, so a shim that believed it would read device memory.
    hipMemcpy(a, b, 16, hipMemcpyHostToDevice);

    CHECK(hipMemset(a, 0, 1));
    CHECK(hipMemsetD32Async(a, 0, 2, stream));
    CHECK(hipMemset2D(a, 512, 0, 3, 3));
    CHECK(hipMemset3D((hipPitchedPtr){a, 256, 256, 4}, 0, (hipExtent){5, 2, 2}));
}

static void launches(hipFunction_t kernel) {
    size_t size = sizeof a;
    void *extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &a, HIP_LAUNCH_PARAM_BUFFER_SIZE, &size,
                     HIP_LAUNCH_PARAM_END};
    CHECK(hipModuleLaunchKernel(kernel, 1, 1, 1, 64, 1, 1, 0, stream, NULL, extra));
    CHECK(hipExtModuleLaunchKernel(kernel, 100, 1, 1, 64, 1, 1, 0, stream, NULL, extra, 0, 0, 0));
    CHECK(hipModuleLaunchKernel(kernel, 3, 1, 1, 64, 1, 1, 0, stream, (void *[]){&a}, NULL));
}

static void graph(hipFunction_t kernel) {
    hipGraph_t graph;
    hipGraphExec_t exec;
    CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    CHECK(hipModuleLaunchKernel(kernel, 4, 1, 1, 64, 1, 1, 0, stream, (void *[]){&a}, NULL));
    CHECK(hipMemcpyAsync(a, b, 100, hipMemcpyDeviceToDevice, stream));
    CHECK(hipMemsetAsync(b, 0, 100, stream));
#if HIP_VERSION_MAJOR >= 6
    void *scratch;
    CHECK(hipMallocAsync(&scratch, 3 * MIB, stream) || hipFreeAsync(scratch, stream));
#endif
    CHECK(hipStreamEndCapture(stream, &graph));
    CHECK(hipGraphInstantiate(&exec, graph, NULL, NULL, 0));
    CHECK(hipGraphLaunch(exec, stream) || hipGraphLaunch(exec, stream));
}

int main(void) {
    hipModule_t module;
    hipFunction_t kernel;
    CHECK(hipMalloc((void **)&a, MIB) || hipMalloc((void **)&b, MIB) || hipStreamCreate(&stream));
    SHOW(a), SHOW(b);
    CHECK(hipModuleLoadData(&module, "no code object") ||
          hipModuleGetFunction(&kernel, module, "k"));
    copies();
    launches(kernel);
    graph(kernel);
    CHECK(hipStreamSynchronize(stream) || hipGetLastError());
}
