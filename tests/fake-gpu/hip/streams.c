// Making streams and events, and the calls on them that have no per-thread twin.
#include "core/capture.h"
#include "hip.h"

hipError_t hipStreamCreateWithPriority(hipStream_t *stream, unsigned flags, int priority) {
    return note(stream_create(stream, flags, priority));
}
hipError_t hipStreamCreateWithFlags(hipStream_t *stream, unsigned flags) {
    return hipStreamCreateWithPriority(stream, flags, 0);
}
hipError_t hipStreamCreate(hipStream_t *stream) { return hipStreamCreateWithFlags(stream, 0); }
hipError_t hipExtStreamCreateWithCUMask(hipStream_t *stream, uint32_t words, const uint32_t *mask) {
    return hipStreamCreate(stream);
}
hipError_t hipStreamDestroy(hipStream_t stream) { return note(object_destroy(STREAM, stream)); }

int hipGetStreamDeviceId(hipStream_t handle) {
    Stream *stream;
    return stream_resolve(handle, &stream) ? -1 : stream->context->device;
}

hipError_t hipStreamWriteValue32(hipStream_t stream, void *address, uint32_t value,
                                 unsigned flags) {
    return note(work_submit(stream, &(Work){.type = STREAM_VALUE_WORK}));
}

hipError_t hipStreamWaitValue32(hipStream_t stream, void *address, uint32_t value, unsigned flags,
                                uint32_t mask) {
    return note(work_submit(stream, &(Work){.type = STREAM_VALUE_WORK}));
}

hipError_t hipEventCreateWithFlags(hipEvent_t *event, unsigned flags) {
    return note(event_create(event, flags));
}
hipError_t hipEventCreate(hipEvent_t *event) { return hipEventCreateWithFlags(event, 0); }
hipError_t hipEventDestroy(hipEvent_t event) { return note(object_destroy(EVENT, event)); }

// From 6.2 it looks at the capture status of the event's stream, whether or not that still exists.
hipError_t hipEventQuery(hipEvent_t handle) {
    const Event *event = object_get(EVENT, handle);
    if (version_is_from(6, 2) && event && event->stream && !object_get(STREAM, event->stream))
        undefined_behaviour("hipEventQuery read a destroyed stream");
    return note(event_query(handle));
}

hipError_t hipEventSynchronize(hipEvent_t event) { return note(event_synchronize(event)); }
hipError_t hipEventElapsedTime(float *ms, hipEvent_t start, hipEvent_t end) {
    return note(event_elapsed_ms(ms, start, end));
}

hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode *mode) {
    return note(capture_exchange_mode(mode));
}

#if HIP_MAJOR >= 6
hipError_t hipStreamBeginCaptureToGraph(hipStream_t stream, hipGraph_t graph,
                                        const hipGraphNode_t *after, const hipGraphEdgeData *edges,
                                        size_t count, hipStreamCaptureMode mode) {
    return note(require(graph, INVALID_VALUE) ?: capture_begin(stream, mode, graph));
}
#endif
