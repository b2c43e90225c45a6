// libcudart.so.13: a double of the runtime API that reaches the driver as the real one does,
// by dlopen, dlsym("cuGetProcAddress_v2") and then that function. Struct layouts are CUDA 13.0's.
#define _GNU_SOURCE
#include "copy3d.h"
#include "launch.h"
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

typedef int (*Entry)();
static __thread int last_error, device, bound = -1;

static Entry lookup(const char *name, int version, uint64_t flags) {
    static Entry get;
    Entry found = NULL;
    if (!get) get = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuGetProcAddress_v2");
    get(name, &found, version, flags, NULL);
    return found;
}
#define ENTRY_AT(version, name)                                                                    \
    ({                                                                                             \
        static Entry entry;                                                                        \
        entry ?: (entry = lookup(#name, version, 0));                                              \
    })
#define ENTRY(name) ENTRY_AT(12000, name)

static void *context_of(int ordinal) {
    void *context;
    ENTRY(cuDevicePrimaryCtxRetain)(&context, ordinal);
    return context;
}
static void bind_context(void) {
    if (bound == device) return;
    ENTRY(cuInit)(0);
    ENTRY(cuCtxSetCurrent)(context_of(device));
    bound = device;
}
static int noted(int error) { return error ? last_error = error : 0; }
#define DRIVER_AT(version, name, ...) (bind_context(), noted(ENTRY_AT(version, name)(__VA_ARGS__)))
#define DRIVER(name, ...) DRIVER_AT(12000, name, __VA_ARGS__)

int cudaGetDriverEntryPointByVersion(const char *name, Entry *out, unsigned version, uint64_t flags,
                                     int *status) {
    *out = lookup(name, version, flags);
    if (status) *status = !*out;
    return 0;
}
int cudaGetLastError(void) {
    int error = last_error;
    last_error = 0;
    return error;
}
int cudaPeekAtLastError(void) { return last_error; }
const char *cudaGetErrorString(int error) {
    return error == 2         ? "out of memory"
           : error / 100 == 9 ? "stream capture error"
           : error            ? "runtime error"
                              : "no error";
}
const char *cudaGetErrorName(int error) {
    return error == 2 ? "cudaErrorMemoryAllocation" : error ? "cudaErrorUnknown" : "cudaSuccess";
}

// Devices
int cudaDriverGetVersion(int *version) {
    *version = 13000;
    return 0;
}
int cudaRuntimeGetVersion(int *version) {
    *version = 13000;
    return 0;
}
int cudaGetDeviceCount(int *count) { return ENTRY(cuDeviceGetCount)(count); }
int cudaGetDevice(int *out) {
    *out = device;
    return 0;
}
int cudaSetDevice(int ordinal) {
    device = ordinal;
    bind_context();
    return 0;
}
int cudaDeviceReset(void) {
    int error = DRIVER(cuDevicePrimaryCtxReset, device);
    bound = -1;
    return error;
}
int cudaDeviceSynchronize(void) { return DRIVER(cuCtxSynchronize); }
int cudaDeviceGetPCIBusId(char *id, int size, int ordinal) {
    return ENTRY(cuDeviceGetPCIBusId)(id, size, ordinal);
}
int cudaDeviceGetAttribute(int *value, int attribute, int ordinal) {
    return ENTRY(cuDeviceGetAttribute)(value, attribute, ordinal);
}
int cudaDeviceCanAccessPeer(int *can, int ordinal, int peer) {
    return ENTRY(cuDeviceCanAccessPeer)(can, ordinal, peer);
}
int cudaDeviceEnablePeerAccess(int peer, unsigned flags) {
    return DRIVER(cuCtxEnablePeerAccess, context_of(peer), flags);
}
int cudaDeviceGetStreamPriorityRange(int *low, int *high) {
    *low = 0, *high = -5;
    return 0;
}
int cudaGetDeviceProperties(char *out, int ordinal) {
    static const int ints[][2] = {{304, 65536},    {308, 32},   {320, 1024},       {324, 1024},
                                  {328, 1024},     {332, 64},   {336, 0x7fffffff}, {340, 65535},
                                  {344, 65535},    {360, 9},    {384, 132},        {588, 1},
                                  {596, 50 << 20}, {604, 2048}, {632, 65536},      {688, 32}};
    static const size_t sizes[][2] = {
        {296, 49152}, {312, 0x7fffffff}, {352, 65536}, {624, 233472}, {672, 232448}};
    memset(out, 0, 1008);
    ENTRY(cuDeviceGetName)(out, 256, ordinal);
    ENTRY(cuDeviceGetUuid)(out + 256, ordinal);
    ENTRY(cuDeviceTotalMem)(out + 288, ordinal);
    *(int *)(out + 568) = ordinal; // the PCI bus
    for (size_t i = 0; i < sizeof ints / sizeof *ints; i++)
        *(int *)(out + ints[i][0]) = ints[i][1];
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
        *(size_t *)(out + sizes[i][0]) = sizes[i][1];
    return 0;
}

// Memory
int cudaMalloc(void **out, size_t size) {
    return size ? DRIVER(cuMemAlloc, out, size) : (*out = NULL, 0);
}
int cudaMallocManaged(void **out, size_t size, unsigned flags) {
    return DRIVER(cuMemAllocManaged, out, size, flags);
}
int cudaFree(void *address) { return address ? DRIVER(cuMemFree, address) : (bind_context(), 0); }
int cudaMallocAsync(void **out, size_t size, void *stream) {
    return DRIVER(cuMemAllocAsync, out, size, stream);
}
int cudaFreeAsync(void *address, void *stream) { return DRIVER(cuMemFreeAsync, address, stream); }
int cudaHostAlloc(void **out, size_t size, unsigned flags) {
    return DRIVER(cuMemHostAlloc, out, size, flags);
}
int cudaMallocHost(void **out, size_t size) { return cudaHostAlloc(out, size, 0); }
int cudaFreeHost(void *address) { return DRIVER(cuMemFreeHost, address); }
int cudaHostRegister(void *address, size_t size, unsigned flags) {
    return DRIVER(cuMemHostRegister, address, size, flags);
}
int cudaHostUnregister(void *address) { return DRIVER(cuMemHostUnregister, address); }
int cudaMemGetInfo(size_t *free_bytes, size_t *total) {
    return DRIVER(cuMemGetInfo, free_bytes, total);
}
int cudaMemcpy(void *to, const void *from, size_t size) { return DRIVER(cuMemcpy, to, from, size); }
int cudaMemcpyAsync(void *to, const void *from, size_t size, int kind, void *stream) {
    return DRIVER(cuMemcpyAsync, to, from, size, stream);
}
int cudaMemcpyPeer(void *to, int a, const void *from, int b, size_t size) {
    return DRIVER(cuMemcpyPeer, to, context_of(a), from, context_of(b), size);
}
int cudaMemcpyPeerAsync(void *to, int a, const void *from, int b, size_t size, void *stream) {
    return DRIVER(cuMemcpyPeerAsync, to, context_of(a), from, context_of(b), size, stream);
}
int cudaMemset(void *to, int value, size_t size) { return DRIVER(cuMemsetD8, to, value, size); }
int cudaMemsetAsync(void *to, int value, size_t size, void *stream) {
    return DRIVER(cuMemsetD8Async, to, value, size, stream);
}
int cudaPointerGetAttributes(
    int *out, void *address) { // type, device and device pointer; all zero for unknown memory
    memset(out, 0, 24);
    ENTRY(cuPointerGetAttribute)(out, 2, address),
        ENTRY(cuPointerGetAttribute)(out + 1, 9, address),
        ENTRY(cuPointerGetAttribute)(out + 2, 3, address);
    return 0;
}
int cudaDeviceGetDefaultMemPool(void **pool, int ordinal) {
    return DRIVER(cuDeviceGetDefaultMemPool, pool, ordinal);
}
int cudaMemPoolGetAttribute(void *pool, int attribute, void *value) {
    return DRIVER(cuMemPoolGetAttribute, pool, attribute, value);
}
int cudaMemPoolSetAttribute(void *pool, int attribute, void *value) {
    return DRIVER(cuMemPoolSetAttribute, pool, attribute, value);
}
int cudaMemPoolTrimTo(void *pool, size_t keep) { return DRIVER(cuMemPoolTrimTo, pool, keep); }
int cudaGetSymbolAddress(void **out) {
    return DRIVER(cuMemAddressReserve, out, (size_t)4096, (size_t)0, NULL, 0ull);
}

// Streams and events
int cudaStreamCreate(void **out) { return DRIVER(cuStreamCreate, out, 0); }
int cudaStreamCreateWithFlags(void **out, unsigned flags) {
    return DRIVER(cuStreamCreate, out, flags);
}
int cudaStreamCreateWithPriority(void **out, unsigned flags, int priority) {
    return DRIVER(cuStreamCreateWithPriority, out, flags, priority);
}
int cudaStreamDestroy(void *stream) { return DRIVER(cuStreamDestroy, stream); }
int cudaStreamQuery(void *stream) { return DRIVER(cuStreamQuery, stream); }
int cudaStreamSynchronize(void *stream) { return DRIVER(cuStreamSynchronize, stream); }
int cudaStreamWaitEvent(void *stream, void *event, unsigned flags) {
    return DRIVER(cuStreamWaitEvent, stream, event, flags);
}
int cudaStreamGetPriority(void *stream, int *priority) {
    *priority = 0;
    return 0;
}
int cudaEventCreate(void **out) { return DRIVER(cuEventCreate, out, 0); }
int cudaEventCreateWithFlags(void **out, unsigned flags) {
    return DRIVER(cuEventCreate, out, flags);
}
int cudaEventRecord(void *event, void *stream) { return DRIVER(cuEventRecord, event, stream); }
int cudaEventRecordWithFlags(void *event, void *stream, unsigned flags) {
    return DRIVER(cuEventRecordWithFlags, event, stream, flags);
}
int cudaEventQuery(void *event) { return DRIVER(cuEventQuery, event); }
int cudaEventSynchronize(void *event) { return DRIVER(cuEventSynchronize, event); }
int cudaEventDestroy(void *event) { return DRIVER(cuEventDestroy, event); }
int cudaEventElapsedTime(float *ms, void *start, void *end) {
    return DRIVER(cuEventElapsedTime, ms, start, end);
}

// Capture and graphs
int cudaThreadExchangeStreamCaptureMode(int *mode) {
    return DRIVER(cuThreadExchangeStreamCaptureMode, mode);
}
int cudaStreamBeginCapture(void *stream, int mode) {
    return DRIVER(cuStreamBeginCapture, stream, mode);
}
int cudaStreamEndCapture(void *stream, void **graph) {
    return DRIVER(cuStreamEndCapture, stream, graph);
}
int cudaStreamIsCapturing(void *stream, int *status) {
    return DRIVER(cuStreamIsCapturing, stream, status);
}
int cudaStreamGetCaptureInfo(void *stream, int *status, void *id, void *graph, void *dependencies,
                             void *edges, size_t *count) {
    return DRIVER_AT(12030, cuStreamGetCaptureInfo, stream, status, id, graph, dependencies, edges,
                     count);
}
int cudaGraphCreate(void **out, unsigned flags) { return DRIVER(cuGraphCreate, out, flags); }
typedef struct {
    const void *function;
    dim3 grid, block;
    unsigned shared;
    void **args, **extra;
} KernelNode;
int cudaGraphAddKernelNode(void **out, void *graph, void *after, size_t count,
                           const KernelNode *params) {
    struct {
        KernelNode node;
        void *kernel, *context;
    } driver_params = {*params};
    driver_params.node.function = *slot(params->function) ?: params->function;
    return DRIVER(cuGraphAddKernelNode, out, graph, after, count, &driver_params);
}
typedef struct {
    void *array;
    size_t x, y, z;
    char *address;
    size_t pitch, width, height;
} Place;
typedef struct {
    Place from, to;
    size_t width, height, depth;
} CopyNode; // cudaMemcpy3DParms
static CopySide side(Place p) {
    return (CopySide){p.x,
                      p.y,
                      p.z,
                      .type = UNIFIED_MEMORY,
                      .device = p.address,
                      .pitch = p.pitch,
                      .height = p.height};
}
int cudaGraphAddMemcpyNode(void **out, void *graph, void *after, size_t count, const CopyNode *c) {
    Copy3D copy = {side(c->from), side(c->to), c->width, c->height, c->depth};
    return DRIVER(cuGraphAddMemcpyNode, out, graph, after, count, &copy, context_of(device));
}
int cudaGraphAddMemcpyNode1D(void **out, void *graph, void *after, size_t count, char *to,
                             char *from, size_t size) {
    return cudaGraphAddMemcpyNode(out, graph, after, count,
                                  &(CopyNode){{.address = from}, {.address = to}, size, 1, 1});
}
int cudaGraphGetNodes(void *graph, void **nodes, size_t *count) {
    return DRIVER(cuGraphGetNodes, graph, nodes, count);
}
int cudaGraphInstantiateWithFlags(void **out, void *graph, uint64_t flags) {
    return DRIVER(cuGraphInstantiateWithFlags, out, graph, flags);
}
int cudaGraphInstantiate(void **out, void *graph, uint64_t flags) {
    return cudaGraphInstantiateWithFlags(out, graph, flags);
}
int cudaGraphLaunch(void *exec, void *stream) { return DRIVER(cuGraphLaunch, exec, stream); }
int cudaGraphExecDestroy(void *exec) { return DRIVER(cuGraphExecDestroy, exec); }
int cudaGraphDestroy(void *graph) { return DRIVER(cuGraphDestroy, graph); }

// The launch protocol that nvcc generates
void **__cudaRegisterFatBinary(void **wrapper) { return register_binary(wrapper); }
void __cudaRegisterFunction(void **module, const void *stub, char *device_name, const char *name) {
    register_function(module, stub, name);
}
int __cudaGetKernel(Kernel **out, const void *stub) {
    *out = *slot(stub);
    return 0;
}
unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, void *stream) {
    pushed = (Config){grid, block, shared, stream};
    return 0;
}
int __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared, void **stream) {
    return pop(grid, block, shared, stream);
}
static int launch(const void *function, Config c, void **args) {
    const void *kernel = *slot(function) ?: function;
    return DRIVER(cuLaunchKernel, kernel, c.grid.x, c.grid.y, c.grid.z, c.block.x, c.block.y,
                  c.block.z, (unsigned)c.shared, c.stream, args, NULL);
}
int cudaLaunchKernel(const void *f, dim3 grid, dim3 block, void **args, size_t shared,
                     void *stream) {
    return launch(f, (Config){grid, block, shared, stream}, args);
}
int __cudaLaunchKernel(const void *f, dim3 grid, dim3 block, void **args, size_t shared,
                       void *stream) {
    return launch(f, (Config){grid, block, shared, stream}, args);
}
int cudaLaunchKernelExC(const Config *config, const void *f, void **args) {
    return launch(f, *config, args);
}
int cudaFuncGetAttributes(int *out) {
    memset(out, 0, 56);
    out[6] = 1024, out[7] = 32, out[8] = out[9] = 90, out[11] = 49152;
    return 0;
}
int cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks) {
    *blocks = 2;
    return 0;
}
int cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks) {
    *blocks = 2;
    return 0;
}
int __cudaRegisterVar(void) { return 0; }
int __cudaRegisterFatBinaryEnd(void) { return 0; }
int __cudaUnregisterFatBinary(void) { return 0; }
int __cudaInitModule(void) { return 0; }

// For the cuBLAS doubles: a library kernel whose parameters are these four pointers.
int rig_gemm(void *a, void *b, void *c, void *d) {
    static Kernel gemm = {
        .name = "sm90_gemm", .params = 4, .offset = {0, 8, 16, 24}, .size = {8, 8, 8, 8}};
    return launch(&gemm, (Config){{132, 1, 1}, {128, 1, 1}}, (void *[]){&a, &b, &c, &d});
}
