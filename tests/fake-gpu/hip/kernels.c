// Modules, questions about a kernel, and the launches that have no per-thread twin.
// A HIP module outlives a device's reset, so it is what the core calls a library.
#include "core/module.h"
#include "hip.h"

hipError_t hipModuleLoad(hipModule_t *module, const char *path) {
    return note(module_load_file(LIBRARY, module, path));
}
hipError_t hipModuleLoadData(hipModule_t *module, const void *image) {
    return note(module_load(LIBRARY, module, image));
}

hipError_t hipModuleLoadDataEx(hipModule_t *module, const void *image, unsigned count,
                               hipJitOption *options, void **values) {
    return hipModuleLoadData(module, image);
}

hipError_t hipModuleUnload(hipModule_t module) { return note(object_destroy(LIBRARY, module)); }
hipError_t hipModuleGetFunction(hipFunction_t *function, hipModule_t module, const char *name) {
    return note(module_get_kernel(LIBRARY, function, module, name));
}

hipError_t hipModuleGetGlobal(hipDeviceptr_t *address, size_t *bytes, hipModule_t module,
                              const char *name) {
    return note(module_get_global(LIBRARY, address, bytes, module, name));
}

hipError_t hipGetSymbolAddress(void **address, const void *symbol) {
    char *found = address_of_variable(symbol);
    return note(found ? give(address, found) : hipErrorInvalidSymbol);
}

static const char *name_of(Handle kernel) {
    const char *name;
    return kernel_name(KERNEL, kernel, &name) ? NULL : name;
}

const char *hipKernelNameRef(const hipFunction_t function) { return name_of(function); }
const char *hipKernelNameRefByPtr(const void *stub, hipStream_t stream) {
    return name_of(kernel_of_stub(stub));
}

hipError_t hipFuncGetAttribute(int *value, hipFunction_attribute attribute,
                               hipFunction_t function) {
    const Kernel *kernel = object_get(KERNEL, function);
    Context *current;
    if (kernel && !context_current(&current) && kernel_device(kernel) != current->device)
        undefined_behaviour("hipFuncGetAttribute found no code for the current device");
    // It gives one less than the size, and no simulated kernel has constants.
    if (kernel && attribute == HIP_FUNC_ATTRIBUTE_CONST_SIZE_BYTES && version_is_from(6, 3))
        return note(STORE(value, -1));
    return note(kernel_attribute(KERNEL, function, attribute, value));
}

static int attribute_of(Handle kernel, int attribute) {
    int value = 0;
    kernel_attribute(KERNEL, kernel, attribute, &value);
    return value;
}

hipError_t hipFuncGetAttributes(struct hipFuncAttributes *out, const void *stub) {
    Handle kernel = kernel_of_stub(stub);
    if (!kernel) return note(hipErrorInvalidDeviceFunction);
    *out = (struct hipFuncAttributes){
        .maxThreadsPerBlock = attribute_of(kernel, HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
        .sharedSizeBytes = attribute_of(kernel, HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES),
        .localSizeBytes = attribute_of(kernel, HIP_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES),
        .numRegs = attribute_of(kernel, HIP_FUNC_ATTRIBUTE_NUM_REGS)};
    return note(OK);
}

// Launches by stub

hipError_t hipExtLaunchKernel(const void *stub, dim3 grid, dim3 block, void **arguments,
                              size_t shared_bytes, hipStream_t stream, hipEvent_t start,
                              hipEvent_t stop, int flags) {
    return note((start ? event_record(start, stream) : OK) ?: launch_stub(stub, grid, block, arguments, shared_bytes, stream)
                ?: (stop ? event_record(stop, stream) : OK));
}

hipError_t hipExtLaunchMultiKernelMultiDevice(hipLaunchParams *launches, int count,
                                              unsigned flags) {
    hipError_t error = OK;
    for (hipLaunchParams *one = launches; one < launches + count && !error; one++)
        error = hipExtLaunchKernel(one->func, one->gridDim, one->blockDim, one->args,
                                   one->sharedMem, one->stream, NULL, NULL, 0);
    return error;
}

hipError_t hipLaunchCooperativeKernelMultiDevice(hipLaunchParams *launches, int count,
                                                 unsigned flags) {
    return hipExtLaunchMultiKernelMultiDevice(launches, count, flags);
}

// Launches by module

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned grid_x, unsigned grid_y,
                                 unsigned grid_z, unsigned block_x, unsigned block_y,
                                 unsigned block_z, unsigned shared_bytes, hipStream_t stream,
                                 void **arguments, void **extra) {
    Dimensions grid = {grid_x, grid_y, grid_z}, block = {block_x, block_y, block_z};
    return note(
        submit_launch((Launch){function, grid, block, shared_bytes, arguments, extra}, stream));
}

#if HIP_MAJOR >= 6
hipError_t hipModuleLaunchCooperativeKernel(hipFunction_t function, unsigned grid_x,
                                            unsigned grid_y, unsigned grid_z, unsigned block_x,
                                            unsigned block_y, unsigned block_z,
                                            unsigned shared_bytes, hipStream_t stream,
                                            void **arguments) {
    return hipModuleLaunchKernel(function, grid_x, grid_y, grid_z, block_x, block_y, block_z,
                                 shared_bytes, stream, arguments, NULL);
}
#endif

// The next two are declared only for C++. Their grids count threads, not blocks.
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

static unsigned blocks_for(uint32_t threads, uint32_t per_block) {
    return per_block ? (threads + per_block - 1) / per_block : 0;
}

hipError_t hipExtModuleLaunchKernel(hipFunction_t function, uint32_t threads_x, uint32_t threads_y,
                                    uint32_t threads_z, uint32_t block_x, uint32_t block_y,
                                    uint32_t block_z, size_t shared_bytes, hipStream_t stream,
                                    void **arguments, void **extra, hipEvent_t start,
                                    hipEvent_t stop, uint32_t flags) {
    Dimensions grid = {blocks_for(threads_x, block_x), blocks_for(threads_y, block_y),
                       blocks_for(threads_z, block_z)};
    Launch launch = {function, grid, {block_x, block_y, block_z}, shared_bytes, arguments, extra};
    return note((start ? event_record(start, stream) : OK) ?: submit_launch(launch, stream) ?: (stop ? event_record(stop, stream) : OK));
}

hipError_t hipHccModuleLaunchKernel(hipFunction_t function, uint32_t threads_x, uint32_t threads_y,
                                    uint32_t threads_z, uint32_t block_x, uint32_t block_y,
                                    uint32_t block_z, size_t shared_bytes, hipStream_t stream,
                                    void **arguments, void **extra, hipEvent_t start,
                                    hipEvent_t stop) {
    return hipExtModuleLaunchKernel(function, threads_x, threads_y, threads_z, block_x, block_y,
                                    block_z, shared_bytes, stream, arguments, extra, start, stop,
                                    0);
}

// Their C++ names, which are the only ones that 5.2 exports.
__typeof__(hipExtModuleLaunchKernel)
    _Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j
    __attribute__((alias("hipExtModuleLaunchKernel")));
__typeof__(hipHccModuleLaunchKernel)
    _Z24hipHccModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_
    __attribute__((alias("hipHccModuleLaunchKernel")));
