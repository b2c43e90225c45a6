// Launching on a stream, ordering it, and capturing it.
#include "core/capture.h"
#include "core/graph.h"
#include "hip/hip.h"

hipError_t SPT(hipLaunchKernel)(const void *stub, dim3 grid, dim3 block, void **arguments,
                                size_t shared_bytes, hipStream_t stream) {
    return note(launch_stub(stub, grid, block, arguments, shared_bytes, on(stream)));
}

hipError_t SPT(hipLaunchCooperativeKernel)(const void *stub, dim3 grid, dim3 block,
                                           void **arguments, unsigned shared_bytes,
                                           hipStream_t stream) {
    return SPT(hipLaunchKernel)(stub, grid, block, arguments, shared_bytes, stream);
}

hipError_t SPT(hipGraphLaunch)(hipGraphExec_t executable, hipStream_t stream) {
    return note(executable_launch(executable, on(stream)));
}

hipError_t SPT(hipLaunchHostFunc)(hipStream_t stream, hipHostFn_t function, void *data) {
    return note(submit_host_call(function, data, on(stream)));
}

hipError_t SPT(hipStreamAddCallback)(hipStream_t stream, hipStreamCallback_t callback, void *data,
                                     unsigned flags) {
    Status error = stream_check_not_capturing(on(stream));
    if (!error) callback(stream, OK, data);
    return note(error);
}

// Order

hipError_t SPT(hipStreamGetFlags)(hipStream_t handle, unsigned *flags) {
    Stream *stream;
    return note(stream_resolve(on(handle), &stream) ?: STORE(flags, stream->flags));
}

hipError_t SPT(hipStreamQuery)(hipStream_t stream) { return note(stream_query(on(stream))); }

hipError_t SPT(hipStreamSynchronize)(hipStream_t stream) {
    return note(stream_synchronize(on(stream)));
}

hipError_t SPT(hipEventRecord)(hipEvent_t event, hipStream_t stream) {
    return note(event_record(event, on(stream)));
}

hipError_t SPT(hipStreamWaitEvent)(hipStream_t stream, hipEvent_t event, unsigned flags) {
    return note(stream_wait_event(on(stream), event));
}

// Capture

hipError_t SPT(hipStreamBeginCapture)(hipStream_t stream, hipStreamCaptureMode mode) {
    return note(capture_begin(on(stream), mode, NULL));
}

hipError_t SPT(hipStreamEndCapture)(hipStream_t stream, hipGraph_t *graph) {
    return note(capture_end(on(stream), graph));
}

hipError_t SPT(hipStreamIsCapturing)(hipStream_t stream, hipStreamCaptureStatus *status) {
    return note(capture_describe(on(stream), status, NULL, NULL, NULL, NULL, NULL));
}

hipError_t SPT(hipStreamGetCaptureInfo)(hipStream_t stream, hipStreamCaptureStatus *status,
                                        unsigned long long *id) {
    return note(capture_describe(on(stream), status, id, NULL, NULL, NULL, NULL));
}

hipError_t SPT(hipStreamGetCaptureInfo_v2)(hipStream_t stream, hipStreamCaptureStatus *status,
                                           unsigned long long *id, hipGraph_t *graph,
                                           const hipGraphNode_t **after, size_t *count) {
    return note(capture_describe(on(stream), status, id, graph, after, NULL, count));
}
