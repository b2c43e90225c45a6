// Making streams and events, and the calls on them that have no per-thread twin.
#include "runtime.h"

cudaError_t cudaStreamCreate(cudaStream_t *stream) { return DRIVER(cuStreamCreate, stream, 0); }
cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) {
    return DRIVER(cuStreamCreate, stream, flags);
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned flags, int priority) {
    return DRIVER(cuStreamCreateWithPriority, stream, flags, priority);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) { return DRIVER(cuStreamDestroy_v2, stream); }

cudaError_t cudaThreadExchangeStreamCaptureMode(enum cudaStreamCaptureMode *mode) {
    return QUERY(cuThreadExchangeStreamCaptureMode, (CUstreamCaptureMode *)mode);
}

cudaError_t cudaEventCreate(cudaEvent_t *event) { return DRIVER(cuEventCreate, event, 0); }
cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) {
    return DRIVER(cuEventCreate, event, flags);
}
cudaError_t cudaEventDestroy(cudaEvent_t event) { return DRIVER(cuEventDestroy_v2, event); }
cudaError_t cudaEventQuery(cudaEvent_t event) { return DRIVER(cuEventQuery, event); }
cudaError_t cudaEventSynchronize(cudaEvent_t event) { return DRIVER(cuEventSynchronize, event); }
cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t start, cudaEvent_t end) {
    return DRIVER(cuEventElapsedTime, ms, start, end);
}

cudaError_t cudaIpcGetEventHandle(cudaIpcEventHandle_t *handle, cudaEvent_t event) {
    return DRIVER(cuIpcGetEventHandle, (CUipcEventHandle *)handle, event);
}

cudaError_t cudaIpcOpenEventHandle(cudaEvent_t *event, cudaIpcEventHandle_t handle) {
    return DRIVER(cuIpcOpenEventHandle, event, *(CUipcEventHandle *)&handle);
}
