// Modules with their functions, and libraries with their kernels.
#include "core/module.h"
#include "driver.h"

CUresult cuModuleLoad(CUmodule *module, const char *path) {
    return module_load_file(MODULE, module, path);
}
CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    return module_load(MODULE, module, image);
}
CUresult cuModuleLoadFatBinary(CUmodule *module, const void *image) {
    return module_load(MODULE, module, image);
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count,
                            CUjit_option *options, void **values) {
    return module_load(MODULE, module, image);
}

CUresult cuModuleUnload(CUmodule module) { return object_destroy(MODULE, module); }
CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    return module_get_kernel(MODULE, function, module, name);
}

CUresult cuModuleGetGlobal_v2(CUdeviceptr *address, size_t *bytes, CUmodule module,
                              const char *name) {
    return module_get_global(MODULE, address, bytes, module, name);
}

CUresult cuFuncGetName(const char **name, CUfunction function) {
    return kernel_name(FUNCTION, function, name);
}
CUresult cuFuncGetParamCount(CUfunction function, size_t *count) {
    return kernel_parameter_count(FUNCTION, function, count);
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size) {
    return kernel_parameter(FUNCTION, function, index, offset, size);
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function) {
    return kernel_attribute(FUNCTION, function, attribute, value);
}

// Settings are accepted and change nothing.
static Status check(Kind kind, Handle handle) {
    return require(object_get(kind, handle), INVALID_HANDLE);
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
    return check(FUNCTION, function);
}
CUresult cuFuncSetCacheConfig(CUfunction function, CUfunc_cache configuration) {
    return check(FUNCTION, function);
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction function, int threads,
                                                     size_t shared_bytes) {
    return require(kernel_of_either_kind(function), INVALID_HANDLE) ?: STORE(blocks, 2);
}

CUresult cuLibraryLoadData(CUlibrary *library, const void *image, CUjit_option *jit_options,
                           void **jit_values, unsigned jit_count, CUlibraryOption *options,
                           void **values, unsigned count) {
    return module_load(LIBRARY, library, image);
}

CUresult cuLibraryLoadFromFile(CUlibrary *library, const char *path, CUjit_option *jit_options,
                               void **jit_values, unsigned jit_count, CUlibraryOption *options,
                               void **values, unsigned count) {
    return module_load_file(LIBRARY, library, path);
}

CUresult cuLibraryUnload(CUlibrary library) { return object_destroy(LIBRARY, library); }
CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name) {
    return module_get_kernel(LIBRARY, kernel, library, name);
}

CUresult cuLibraryGetGlobal(CUdeviceptr *address, size_t *bytes, CUlibrary library,
                            const char *name) {
    return module_get_global(LIBRARY, address, bytes, library, name);
}

CUresult cuKernelGetFunction(CUfunction *function, CUkernel kernel) {
    return kernel_get_function(function, kernel);
}
CUresult cuKernelGetLibrary(CUlibrary *library, CUkernel kernel) {
    return kernel_owner(KERNEL, kernel, library);
}
CUresult cuKernelGetName(const char **name, CUkernel kernel) {
    return kernel_name(KERNEL, kernel, name);
}
CUresult cuKernelGetParamCount(CUkernel kernel, size_t *count) {
    return kernel_parameter_count(KERNEL, kernel, count);
}

CUresult cuKernelGetParamInfo(CUkernel kernel, size_t index, size_t *offset, size_t *size) {
    return kernel_parameter(KERNEL, kernel, index, offset, size);
}

CUresult cuKernelGetAttribute(int *value, CUfunction_attribute attribute, CUkernel kernel,
                              CUdevice device) {
    return kernel_attribute(KERNEL, kernel, attribute, value);
}

CUresult cuKernelSetAttribute(CUfunction_attribute attribute, int value, CUkernel kernel,
                              CUdevice device) {
    return check(KERNEL, kernel);
}

CUresult cuLaunchCooperativeKernelMultiDevice(CUDA_LAUNCH_PARAMS *launches, unsigned count,
                                              unsigned flags) {
    Status error = OK;
    for (CUDA_LAUNCH_PARAMS *one = launches; one < launches + count && !error; one++)
        error = submit_launch(LAUNCH(one->function, one, one->kernelParams, NULL), one->hStream);
    return error;
}
