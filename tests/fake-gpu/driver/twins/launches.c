// Launching kernels, host functions and graphs.
#include "core/graph.h"
#include "driver/driver.h"

CUresult PTSZ(cuLaunchKernel)(CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                              unsigned block_x, unsigned block_y, unsigned block_z,
                              unsigned shared_bytes, CUstream stream, void **arguments,
                              void **extra) {
    Dimensions grid = {grid_x, grid_y, grid_z}, block = {block_x, block_y, block_z};
    return submit_launch((Launch){kernel, grid, block, shared_bytes, arguments, extra}, on(stream));
}

CUresult PTSZ(cuLaunchCooperativeKernel)(CUfunction kernel, unsigned grid_x, unsigned grid_y,
                                         unsigned grid_z, unsigned block_x, unsigned block_y,
                                         unsigned block_z, unsigned shared_bytes, CUstream stream,
                                         void **arguments) {
    return PTSZ(cuLaunchKernel)(kernel, grid_x, grid_y, grid_z, block_x, block_y, block_z,
                                shared_bytes, stream, arguments, NULL);
}

CUresult PTSZ(cuLaunchKernelEx)(const CUlaunchConfig *configuration, CUfunction kernel,
                                void **arguments, void **extra) {
    return submit_launch(LAUNCH(kernel, configuration, arguments, extra),
                         on(configuration->hStream));
}

CUresult PTSZ(cuLaunchHostFunc)(CUstream stream, CUhostFn function, void *data) {
    return submit_host_call(function, data, on(stream));
}

CUresult PTSZ(cuLaunchHostFunc_v2)(CUstream stream, CUhostFn function, void *data, unsigned mode) {
    return submit_host_call(function, data, on(stream));
}

// Unlike a host function, a callback cannot be captured.
CUresult PTSZ(cuStreamAddCallback)(CUstream stream, CUstreamCallback callback, void *data,
                                   unsigned flags) {
    Status error = stream_check_not_capturing(on(stream));
    if (!error) callback(stream, OK, data);
    return error;
}

CUresult PTSZ(cuGraphInstantiateWithParams)(CUgraphExec *executable, CUgraph graph,
                                            CUDA_GRAPH_INSTANTIATE_PARAMS *params) {
    Status error = executable_create(executable, graph, params->flags);
    params->hErrNode_out = NULL;
    params->result_out = error ? CUDA_GRAPH_INSTANTIATE_ERROR : CUDA_GRAPH_INSTANTIATE_SUCCESS;
    return error;
}

CUresult PTSZ(cuGraphUpload)(CUgraphExec executable, CUstream stream) {
    return executable_upload(executable, on(stream));
}

CUresult PTSZ(cuGraphLaunch)(CUgraphExec executable, CUstream stream) {
    return executable_launch(executable, on(stream));
}
