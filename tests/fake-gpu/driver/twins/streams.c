// Asking about a stream, ordering it, and capturing it.
#include "core/capture.h"
#include "driver/driver.h"

CUresult PTSZ(cuStreamGetFlags)(CUstream handle, unsigned *flags) {
    Stream *stream;
    return stream_resolve(on(handle), &stream) ?: STORE(flags, stream->flags);
}

CUresult PTSZ(cuStreamGetPriority)(CUstream handle, int *priority) {
    Stream *stream;
    return stream_resolve(on(handle), &stream) ?: STORE(priority, stream->priority);
}

CUresult PTSZ(cuStreamGetId)(CUstream handle, unsigned long long *id) {
    Stream *stream;
    return stream_resolve(on(handle), &stream) ?: STORE(id, stream->id);
}

CUresult PTSZ(cuStreamGetDevice)(CUstream handle, CUdevice *device) {
    Stream *stream;
    return stream_resolve(on(handle), &stream) ?: STORE(device, stream->context->device);
}

CUresult PTSZ(cuStreamGetCtx)(CUstream handle, CUcontext *context) {
    Stream *stream;
    return stream_resolve(on(handle), &stream) ?: give(context, stream->context);
}

CUresult PTSZ(cuStreamGetCtx_v2)(CUstream stream, CUcontext *context, CUgreenCtx *green) {
    give(green, NULL);
    return PTSZ(cuStreamGetCtx)(stream, context);
}

// Order

CUresult PTSZ(cuStreamQuery)(CUstream stream) { return stream_query(on(stream)); }
CUresult PTSZ(cuStreamSynchronize)(CUstream stream) { return stream_synchronize(on(stream)); }
CUresult PTSZ(cuEventRecord)(CUevent event, CUstream stream) {
    return event_record(event, on(stream));
}

CUresult PTSZ(cuEventRecordWithFlags)(CUevent event, CUstream stream, unsigned flags) {
    return event_record(event, on(stream));
}

CUresult PTSZ(cuStreamWaitEvent)(CUstream stream, CUevent event, unsigned flags) {
    return stream_wait_event(on(stream), event);
}

// Device memory holds no values, so nothing is written and no wait blocks.
static Status submit_value(CUstream stream) {
    return work_submit(on(stream), &(Work){.type = STREAM_VALUE_WORK});
}

CUresult PTSZ(cuStreamWriteValue32_v2)(CUstream stream, CUdeviceptr address, cuuint32_t value,
                                       unsigned flags) {
    return submit_value(stream);
}

CUresult PTSZ(cuStreamWriteValue64_v2)(CUstream stream, CUdeviceptr address, cuuint64_t value,
                                       unsigned flags) {
    return submit_value(stream);
}

CUresult PTSZ(cuStreamWaitValue32_v2)(CUstream stream, CUdeviceptr address, cuuint32_t value,
                                      unsigned flags) {
    return submit_value(stream);
}

CUresult PTSZ(cuStreamWaitValue64_v2)(CUstream stream, CUdeviceptr address, cuuint64_t value,
                                      unsigned flags) {
    return submit_value(stream);
}

CUresult PTSZ(cuStreamBatchMemOp_v2)(CUstream stream, unsigned count,
                                     CUstreamBatchMemOpParams *operations, unsigned flags) {
    return submit_value(stream);
}

// Capture

CUresult PTSZ(cuStreamBeginCapture)(CUstream stream) {
    return capture_begin(on(stream), GLOBAL_MODE, NULL);
}

CUresult PTSZ(cuStreamBeginCapture_v2)(CUstream stream, CUstreamCaptureMode mode) {
    return capture_begin(on(stream), mode, NULL);
}

CUresult PTSZ(cuStreamBeginCaptureToGraph)(CUstream stream, CUgraph graph, const CUgraphNode *after,
                                           const CUgraphEdgeData *edges, size_t count,
                                           CUstreamCaptureMode mode) {
    return require(graph, INVALID_VALUE) ?: capture_begin(on(stream), mode, graph);
}

CUresult PTSZ(cuStreamEndCapture)(CUstream stream, CUgraph *graph) {
    return capture_end(on(stream), graph);
}

CUresult PTSZ(cuStreamIsCapturing)(CUstream stream, CUstreamCaptureStatus *status) {
    return capture_describe(on(stream), status, NULL, NULL, NULL, NULL, NULL);
}

CUresult PTSZ(cuStreamGetCaptureInfo)(CUstream stream, CUstreamCaptureStatus *status,
                                      cuuint64_t *id) {
    return capture_describe(on(stream), status, id, NULL, NULL, NULL, NULL);
}

CUresult PTSZ(cuStreamGetCaptureInfo_v2)(CUstream stream, CUstreamCaptureStatus *status,
                                         cuuint64_t *id, CUgraph *graph, const CUgraphNode **after,
                                         size_t *count) {
    return capture_describe(on(stream), status, id, graph, after, NULL, count);
}

CUresult PTSZ(cuStreamGetCaptureInfo_v3)(CUstream stream, CUstreamCaptureStatus *status,
                                         cuuint64_t *id, CUgraph *graph, const CUgraphNode **after,
                                         const CUgraphEdgeData **edges, size_t *count) {
    return capture_describe(on(stream), status, id, graph, after, edges, count);
}
