// The copies and memsets that have no per-thread twin.
#include "hip.h"

hipError_t hipMemcpy(void *to, const void *from, size_t bytes, hipMemcpyKind kind);
hipError_t hipMemcpyAsync(void *to, const void *from, size_t bytes, hipMemcpyKind kind,
                          hipStream_t stream);

hipError_t hipMemcpyWithStream(void *to, const void *from, size_t bytes, hipMemcpyKind kind,
                               hipStream_t stream) {
    return note(submit_blocking_copy(copy_flat(to, from, bytes), stream));
}

hipError_t hipMemcpyHtoD(hipDeviceptr_t to, void *from, size_t bytes) {
    return hipMemcpy(to, from, bytes, hipMemcpyHostToDevice);
}
hipError_t hipMemcpyDtoH(void *to, hipDeviceptr_t from, size_t bytes) {
    return hipMemcpy(to, from, bytes, hipMemcpyDeviceToHost);
}
hipError_t hipMemcpyDtoD(hipDeviceptr_t to, hipDeviceptr_t from, size_t bytes) {
    return hipMemcpy(to, from, bytes, hipMemcpyDeviceToDevice);
}
hipError_t hipMemcpyPeer(void *to, int to_device, const void *from, int from_device, size_t bytes) {
    return hipMemcpy(to, from, bytes, hipMemcpyDeviceToDevice);
}

hipError_t hipMemcpyHtoDAsync(hipDeviceptr_t to, void *from, size_t bytes, hipStream_t stream) {
    return hipMemcpyAsync(to, from, bytes, hipMemcpyHostToDevice, stream);
}
hipError_t hipMemcpyDtoHAsync(void *to, hipDeviceptr_t from, size_t bytes, hipStream_t stream) {
    return hipMemcpyAsync(to, from, bytes, hipMemcpyDeviceToHost, stream);
}
hipError_t hipMemcpyDtoDAsync(hipDeviceptr_t to, hipDeviceptr_t from, size_t bytes,
                              hipStream_t stream) {
    return hipMemcpyAsync(to, from, bytes, hipMemcpyDeviceToDevice, stream);
}

// It runs at once even on a stream that is capturing.
hipError_t hipMemcpyPeerAsync(void *to, int to_device, const void *from, int from_device,
                              size_t bytes, hipStream_t handle) {
    Stream *stream;
    Copy copy = copy_flat(to, from, bytes);
    Status error = stream_resolve(handle, &stream);
    if (!error) copy_run(&copy, stream->context->device);
    return note(error);
}

hipError_t hipMemcpyHtoA(hipArray_t to, size_t offset, const void *from, size_t bytes) {
    return note(
        submit_blocking_copy(copy_row(side_in_array(to, offset), side_at(from), bytes), NULL));
}

hipError_t hipMemcpyAtoH(void *to, hipArray_t from, size_t offset, size_t bytes) {
    return note(
        submit_blocking_copy(copy_row(side_at(to), side_in_array(from, offset), bytes), NULL));
}

static Side side_2d(hipMemoryType type, const void *host, const void *device, hipArray_t array,
                    Side place) {
    if (type == hipMemoryTypeArray)
        place.array = array;
    else
        place.address = type == hipMemoryTypeHost ? host : device;
    return place;
}

static Copy copy_2d(const hip_Memcpy2D *copy) {
    Side to = {.x = copy->dstXInBytes, .y = copy->dstY, .pitch = copy->dstPitch};
    Side from = {.x = copy->srcXInBytes, .y = copy->srcY, .pitch = copy->srcPitch};
    return (Copy){
        side_2d(copy->dstMemoryType, copy->dstHost, copy->dstDevice, copy->dstArray, to),
        side_2d(copy->srcMemoryType, copy->srcHost, copy->srcDevice, copy->srcArray, from),
        copy->WidthInBytes, copy->Height, 1};
}

hipError_t hipMemcpyParam2D(const hip_Memcpy2D *copy) {
    return note(submit_blocking_copy(copy_2d(copy), NULL));
}
hipError_t hipMemcpyParam2DAsync(const hip_Memcpy2D *copy, hipStream_t stream) {
    return note(submit_copy(copy_2d(copy), stream));
}
hipError_t hipDrvMemcpy2DUnaligned(const hip_Memcpy2D *copy) { return hipMemcpyParam2D(copy); }

#define FILL(address, value, count) ((Fill){address, value, sizeof(value), count, 1, 0})

hipError_t hipMemsetD8Async(hipDeviceptr_t to, unsigned char value, size_t count,
                            hipStream_t stream) {
    return note(submit_fill(FILL(to, value, count), stream));
}
hipError_t hipMemsetD16Async(hipDeviceptr_t to, unsigned short value, size_t count,
                             hipStream_t stream) {
    return note(submit_fill(FILL(to, value, count), stream));
}
hipError_t hipMemsetD32Async(hipDeviceptr_t to, int value, size_t count, hipStream_t stream) {
    return note(submit_fill(FILL(to, value, count), stream));
}

hipError_t hipMemsetD8(hipDeviceptr_t to, unsigned char value, size_t count) {
    return hipMemsetD8Async(to, value, count, NULL);
}
hipError_t hipMemsetD16(hipDeviceptr_t to, unsigned short value, size_t count) {
    return hipMemsetD16Async(to, value, count, NULL);
}
hipError_t hipMemsetD32(hipDeviceptr_t to, int value, size_t count) {
    return hipMemsetD32Async(to, value, count, NULL);
}
