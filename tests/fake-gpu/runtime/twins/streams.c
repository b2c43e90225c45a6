// Asking about a stream, ordering it, and capturing it.
#include "runtime/runtime.h"

cudaError_t PTSZ(cudaStreamGetFlags)(cudaStream_t stream, unsigned *flags) {
    return DRIVER(cuStreamGetFlags, stream, flags);
}

cudaError_t PTSZ(cudaStreamGetPriority)(cudaStream_t stream, int *priority) {
    return DRIVER(cuStreamGetPriority, stream, priority);
}

cudaError_t PTSZ(cudaStreamQuery)(cudaStream_t stream) { return DRIVER(cuStreamQuery, stream); }

cudaError_t PTSZ(cudaStreamSynchronize)(cudaStream_t stream) {
    return DRIVER(cuStreamSynchronize, stream);
}

cudaError_t PTSZ(cudaStreamWaitEvent)(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
    return DRIVER(cuStreamWaitEvent, stream, event, flags);
}

cudaError_t PTSZ(cudaEventRecord)(cudaEvent_t event, cudaStream_t stream) {
    return DRIVER(cuEventRecord, event, stream);
}

cudaError_t PTSZ(cudaEventRecordWithFlags)(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
    return DRIVER(cuEventRecordWithFlags, event, stream, flags);
}

cudaError_t PTSZ(cudaStreamBeginCapture)(cudaStream_t stream, enum cudaStreamCaptureMode mode) {
    return DRIVER(cuStreamBeginCapture_v2, stream, (CUstreamCaptureMode)mode);
}

cudaError_t PTSZ(cudaStreamEndCapture)(cudaStream_t stream, cudaGraph_t *graph) {
    return DRIVER(cuStreamEndCapture, stream, graph);
}

cudaError_t PTSZ(cudaStreamIsCapturing)(cudaStream_t stream, enum cudaStreamCaptureStatus *status) {
    return DRIVER(cuStreamIsCapturing, stream, (CUstreamCaptureStatus *)status);
}

#if RUNTIME_MAJOR == 13
// Through the driver's `_v2`, so that it works on driver 12.2 too.
cudaError_t PTSZ(cudaStreamGetCaptureInfo)(cudaStream_t stream,
                                           enum cudaStreamCaptureStatus *status,
                                           unsigned long long *id, cudaGraph_t *graph,
                                           const cudaGraphNode_t **after,
                                           const cudaGraphEdgeData **edges, size_t *count) {
    if (edges) *edges = NULL;
    return DRIVER(cuStreamGetCaptureInfo_v2, stream, (CUstreamCaptureStatus *)status,
                  (cuuint64_t *)id, graph, after, count);
}
#else
cudaError_t PTSZ(cudaStreamGetCaptureInfo_v2)(cudaStream_t stream,
                                              enum cudaStreamCaptureStatus *status,
                                              unsigned long long *id, cudaGraph_t *graph,
                                              const cudaGraphNode_t **after, size_t *count) {
    return DRIVER(cuStreamGetCaptureInfo_v2, stream, (CUstreamCaptureStatus *)status,
                  (cuuint64_t *)id, graph, after, count);
}
#endif
