// Launching kernels, host functions and graphs.
#include "runtime/runtime.h"

static cudaError_t launch(const void *stub, dim3 grid, dim3 block, void **arguments,
                          size_t shared_bytes, cudaStream_t stream) {
    CUfunction kernel;
    return rig_resolve_kernel(&kernel, stub)
               ?: DRIVER(cuLaunchKernel, kernel, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                         shared_bytes, stream, arguments, NULL);
}

cudaError_t PTSZ(cudaLaunchKernel)(const void *stub, dim3 grid, dim3 block, void **arguments,
                                   size_t shared_bytes, cudaStream_t stream) {
    return launch(stub, grid, block, arguments, shared_bytes, stream);
}

#if RUNTIME_MAJOR > 11
// What `<<<...>>>` calls. No C header declares it.
cudaError_t PTSZ(__cudaLaunchKernel)(CUkernel kernel, dim3 grid, dim3 block, void **arguments,
                                     size_t shared_bytes, cudaStream_t stream);
cudaError_t PTSZ(__cudaLaunchKernel)(CUkernel kernel, dim3 grid, dim3 block, void **arguments,
                                     size_t shared_bytes, cudaStream_t stream) {
    return launch(kernel, grid, block, arguments, shared_bytes, stream);
}
#endif

cudaError_t PTSZ(cudaLaunchCooperativeKernel)(const void *stub, dim3 grid, dim3 block,
                                              void **arguments, size_t shared_bytes,
                                              cudaStream_t stream) {
    CUfunction kernel;
    return rig_resolve_kernel(&kernel, stub)
               ?: DRIVER(cuLaunchCooperativeKernel, kernel, grid.x, grid.y, grid.z, block.x,
                         block.y, block.z, shared_bytes, stream, arguments);
}

cudaError_t PTSZ(cudaLaunchKernelExC)(const cudaLaunchConfig_t *from, const void *stub,
                                      void **arguments) {
    CUlaunchConfig configuration = {from->gridDim.x,
                                    from->gridDim.y,
                                    from->gridDim.z,
                                    from->blockDim.x,
                                    from->blockDim.y,
                                    from->blockDim.z,
                                    from->dynamicSmemBytes,
                                    from->stream,
                                    NULL,
                                    0};
    CUfunction kernel;
    return rig_resolve_kernel(&kernel, stub)
               ?: DRIVER(cuLaunchKernelEx, &configuration, kernel, arguments, NULL);
}

cudaError_t PTSZ(cudaLaunchHostFunc)(cudaStream_t stream, cudaHostFn_t function, void *data) {
    return DRIVER(cuLaunchHostFunc, stream, function, data);
}

cudaError_t PTSZ(cudaStreamAddCallback)(cudaStream_t stream, cudaStreamCallback_t callback,
                                        void *data, unsigned flags) {
    return DRIVER(cuStreamAddCallback, stream, (CUstreamCallback)callback, data, flags);
}

cudaError_t PTSZ(cudaGraphUpload)(cudaGraphExec_t executable, cudaStream_t stream) {
    return DRIVER(cuGraphUpload, executable, stream);
}

cudaError_t PTSZ(cudaGraphLaunch)(cudaGraphExec_t executable, cudaStream_t stream) {
    return DRIVER(cuGraphLaunch, executable, stream);
}
