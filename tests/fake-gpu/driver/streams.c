// Making streams and events, and the calls on them that have no per-thread twin.
#include "core/capture.h"
#include "driver.h"

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    return stream_create(stream, flags, 0);
}
CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority) {
    return stream_create(stream, flags, priority);
}
CUresult cuStreamDestroy(CUstream stream) { return object_destroy(STREAM, stream); }
CUresult cuStreamDestroy_v2(CUstream stream) { return object_destroy(STREAM, stream); }
CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    return capture_exchange_mode(mode);
}

CUresult cuEventCreate(CUevent *event, unsigned flags) { return event_create(event, flags); }
CUresult cuEventDestroy(CUevent event) { return object_destroy(EVENT, event); }
CUresult cuEventDestroy_v2(CUevent event) { return object_destroy(EVENT, event); }
CUresult cuEventQuery(CUevent event) { return event_query(event); }
CUresult cuEventSynchronize(CUevent event) { return event_synchronize(event); }
CUresult cuEventElapsedTime(float *ms, CUevent start, CUevent end) {
    return event_elapsed_ms(ms, start, end);
}
CUresult cuEventElapsedTime_v2(float *ms, CUevent start, CUevent end) {
    return event_elapsed_ms(ms, start, end);
}

CUresult cuCtxRecordEvent(CUcontext context, CUevent event) {
    Status error = capture_check_context_wait() ?: event_check(event);
    if (!error) event_stamp(event);
    return error;
}

CUresult cuCtxWaitEvent(CUcontext context, CUevent event) {
    return capture_check_context_wait() ?: event_check(event);
}

// All work is already done, so an event from another process need carry nothing.
CUresult cuIpcGetEventHandle(CUipcEventHandle *handle, CUevent event) {
    return event_check(event) ?: STORE(handle, (CUipcEventHandle){0});
}

CUresult cuIpcOpenEventHandle(CUevent *event, CUipcEventHandle handle) {
    return event_create(event, 0);
}
