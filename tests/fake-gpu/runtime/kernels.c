// The calls that nvcc generates, which no C header declares, and questions about a kernel.
#include "core/registry.h"
#include "runtime.h"

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

void **__cudaRegisterFatBinary(void *wrapper) { return (void **)registry_add_binary(wrapper); }
void __cudaRegisterFatBinaryEnd(void **binary) {}
char __cudaInitModule(void **binary) { return 0; }

void __cudaRegisterFunction(void **binary, const char *stub, char *device_function,
                            const char *name, int thread_limit, uint3 *thread, uint3 *block,
                            dim3 *block_size, dim3 *grid_size, int *warp_size) {
    registry_add_symbol((Binary *)binary, stub, name);
}

void __cudaRegisterVar(void **binary, char *variable, char *device_address, const char *name,
                       int external, size_t bytes, int constant, int global) {
    registry_add_symbol((Binary *)binary, variable, name);
}

void __cudaRegisterManagedVar(void **binary, void **pointer, char *device_address, const char *name,
                              int external, size_t bytes, int constant, int global) {
    *pointer = calloc(1, bytes);
}

// The protocol of `<<<...>>>`.
static __thread struct {
    dim3 grid, block;
    size_t shared_bytes;
    cudaStream_t stream;
} pushed;

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                     cudaStream_t stream) {
    pushed = (__typeof__(pushed)){grid, block, shared_bytes, stream};
    return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes,
                                       cudaStream_t *stream) {
    *grid = pushed.grid;
    *block = pushed.block;
    *shared_bytes = pushed.shared_bytes;
    *stream = pushed.stream;
    return cudaSuccess;
}

#if RUNTIME_MAJOR == 11

// A module belongs to one context, so a change of context loads it again.
static CUresult load(Binary *binary) {
    unsigned long long id = 0;
    CUresult error = rig_bind_context() ?: CALL(cuCtxGetId, NULL, &id);
    if (error || binary->context_id == id) return error;
    binary->context_id = id;
    return CALL(cuModuleLoadFatBinary, (CUmodule *)&binary->loaded, binary->wrapper);
}

static CUresult find_kernel(CUfunction *out, Symbol *symbol) {
    return load(symbol->binary)
               ?: CALL(cuModuleGetFunction, out, symbol->binary->loaded, symbol->name);
}

static CUresult find_variable(CUdeviceptr *out, Symbol *symbol) {
    return load(symbol->binary)
               ?: CALL(cuModuleGetGlobal_v2, out, NULL, symbol->binary->loaded, symbol->name);
}

// The module may have died with its context, and its handle may be another's by now.
static void unload(Binary *binary) {
    unsigned long long id = 0;
    if (!CALL(cuCtxGetId, NULL, &id) && id == binary->context_id)
        CALL(cuModuleUnload, binary->loaded);
}

#else

static CUresult load(Binary *binary) {
    if (binary->loaded) return 0;
    return CALL(cuLibraryLoadData, (CUlibrary *)&binary->loaded, binary->wrapper, NULL, NULL, 0,
                NULL, NULL, 0);
}

static CUresult find_kernel(CUfunction *out, Symbol *symbol) {
    if (!symbol->kernel) {
        CUresult error = load(symbol->binary)
                             ?: CALL(cuLibraryGetKernel, (CUkernel *)&symbol->kernel,
                                     symbol->binary->loaded, symbol->name);
        if (error) return error;
    }
    *out = symbol->kernel;
    return RUNTIME_MAJOR == 13 ? 0 : rig_bind_context() ?: CALL(cuKernelGetFunction, out, symbol->kernel);
}

static CUresult find_variable(CUdeviceptr *out, Symbol *symbol) {
    return rig_bind_context() ?: load(symbol->binary) ?: CALL(cuLibraryGetGlobal, out, NULL, symbol->binary->loaded, symbol->name);
}

static void unload(Binary *binary) { CALL(cuLibraryUnload, binary->loaded); }

cudaError_t __cudaGetKernel(CUkernel *kernel, const void *stub) {
    Symbol *symbol = registry_find(stub);
    CUfunction ignored;
    cudaError_t error =
        rig_note(symbol ? (unsigned)find_kernel(&ignored, symbol) : cudaErrorInvalidDeviceFunction);
    if (!error) *kernel = symbol->kernel;
    return error;
}

cudaError_t cudaLibraryLoadData(cudaLibrary_t *library, const void *image,
                                enum cudaJitOption *jit_options, void **jit_values,
                                unsigned jit_count, enum cudaLibraryOption *options, void **values,
                                unsigned count) {
    return DRIVER(cuLibraryLoadData, library, image, NULL, NULL, 0, NULL, NULL, 0);
}

cudaError_t cudaLibraryLoadFromFile(cudaLibrary_t *library, const char *path,
                                    enum cudaJitOption *jit_options, void **jit_values,
                                    unsigned jit_count, enum cudaLibraryOption *options,
                                    void **values, unsigned count) {
    return DRIVER(cuLibraryLoadFromFile, library, path, NULL, NULL, 0, NULL, NULL, 0);
}

cudaError_t cudaLibraryGetKernel(cudaKernel_t *kernel, cudaLibrary_t library, const char *name) {
    return QUERY(cuLibraryGetKernel, kernel, library, name);
}

cudaError_t cudaLibraryUnload(cudaLibrary_t library) { return QUERY(cuLibraryUnload, library); }

#endif

void __cudaUnregisterFatBinary(void **handle) {
    Binary *binary = (Binary *)handle;
    registry_remove_binary(binary);
    if (binary->loaded) unload(binary);
}

// What is not a registered stub is taken for one of the driver's handles.
cudaError_t rig_resolve_kernel(CUfunction *out, const void *stub) {
    Symbol *symbol = registry_find(stub);
    *out = (CUfunction)stub;
    return symbol ? rig_note(find_kernel(out, symbol)) : cudaSuccess;
}

cudaError_t rig_resolve_variable(CUdeviceptr *out, const void *variable) {
    Symbol *symbol = registry_find(variable);
    return rig_note(symbol ? (unsigned)find_variable(out, symbol) : cudaErrorInvalidSymbol);
}

static int attribute_of(CUfunction kernel, CUfunction_attribute attribute) {
    int value = 0;
    if (CALL(cuFuncGetAttribute, &value, attribute, kernel))
        CALL(cuKernelGetAttribute, &value, attribute, (CUkernel)kernel, 0);
    return value;
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *out, const void *stub) {
    CUfunction kernel;
    cudaError_t error = rig_resolve_kernel(&kernel, stub);
    if (error) return error;
    memset(out, 0, sizeof *out);
    out->sharedSizeBytes = attribute_of(kernel, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
    out->localSizeBytes = attribute_of(kernel, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES);
    out->maxThreadsPerBlock = attribute_of(kernel, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    out->numRegs = attribute_of(kernel, CU_FUNC_ATTRIBUTE_NUM_REGS);
    out->ptxVersion = attribute_of(kernel, CU_FUNC_ATTRIBUTE_PTX_VERSION);
    out->binaryVersion = attribute_of(kernel, CU_FUNC_ATTRIBUTE_BINARY_VERSION);
    out->maxDynamicSharedSizeBytes =
        attribute_of(kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
    return cudaSuccess;
}

// Accepted, and changes nothing.
cudaError_t cudaFuncSetAttribute(const void *stub, enum cudaFuncAttribute attribute, int value) {
    CUfunction kernel;
    return rig_resolve_kernel(&kernel, stub);
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *stub,
                                                          int threads, size_t shared_bytes) {
    CUfunction kernel;
    return rig_resolve_kernel(&kernel, stub)
               ?: DRIVER(cuOccupancyMaxActiveBlocksPerMultiprocessor, blocks, kernel, threads,
                         shared_bytes);
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, const void *stub,
                                                                   int threads, size_t shared_bytes,
                                                                   unsigned flags) {
    return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, stub, threads, shared_bytes);
}
