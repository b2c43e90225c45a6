// Device, managed, pinned and imported memory, and arrays.
#include "core/formats.h"
#include "core/import.h"
#include "core/registered.h"
#include "hip.h"

hipError_t hipMalloc(void **address, size_t bytes) {
    return note(memory_allocate(address, bytes, DEVICE_MEMORY));
}
hipError_t hipExtMallocWithFlags(void **address, size_t bytes, unsigned flags) {
    return hipMalloc(address, bytes);
}
hipError_t hipMallocManaged(void **address, size_t bytes, unsigned flags) {
    return note(memory_allocate(address, bytes, MANAGED_MEMORY));
}

hipError_t hipMallocPitch(void **address, size_t *pitch, size_t width, size_t height) {
    return note(memory_allocate_pitched(address, pitch, width, height));
}

hipError_t hipMemAllocPitch(hipDeviceptr_t *address, size_t *pitch, size_t width, size_t height,
                            unsigned element_bytes) {
    return hipMallocPitch(address, pitch, width, height);
}

hipError_t hipMalloc3D(hipPitchedPtr *out, hipExtent extent) {
    out->xsize = extent.width;
    out->ysize = extent.height;
    return hipMallocPitch(&out->ptr, &out->pitch, extent.width, extent.height * extent.depth);
}

hipError_t hipFree(void *address) { return note(memory_free(address)); }
hipError_t hipMemGetInfo(size_t *free_bytes, size_t *total_bytes) {
    return note(memory_get_info(free_bytes, total_bytes));
}
hipError_t hipMemGetAddressRange(hipDeviceptr_t *start, size_t *size, hipDeviceptr_t address) {
    return note(memory_range(start, size, address));
}

hipError_t hipMemPrefetchAsync(const void *address, size_t bytes, int device, hipStream_t handle) {
    Stream *stream;
    return note(require(arena_space(address) == MANAGED_SPACE, INVALID_VALUE)
                    ?: stream_resolve(handle, &stream));
}

// An unknown address is an error in 5.2, and unregistered memory in 6.
hipError_t hipPointerGetAttributes(hipPointerAttribute_t *out, const void *address) {
    Pointee pointee;
    memset(out, 0, sizeof *out);
    if (!memory_describe(address, &pointee)) return note(HIP_MAJOR == 5 ? INVALID_VALUE : OK);
    hipMemoryType type = pointee.account == PINNED_MEMORY ? hipMemoryTypeHost : hipMemoryTypeDevice;
    bool managed = pointee.account == MANAGED_MEMORY;
#if HIP_MAJOR >= 6
    if (managed) type = hipMemoryTypeManaged;
#endif
    *(hipMemoryType *)out = type; // the versions name this member differently
    out->device = pointee.device;
    out->devicePointer = (void *)address;
    out->hostPointer = pointee.account == DEVICE_MEMORY ? NULL : (void *)address;
    out->isManaged = managed;
    return note(OK);
}

// Pinned

hipError_t hipHostMalloc(void **address, size_t bytes, unsigned flags) {
    return note(memory_allocate(address, bytes, PINNED_MEMORY));
}
hipError_t hipHostAlloc(void **address, size_t bytes, unsigned flags) {
    return hipHostMalloc(address, bytes, flags);
}
hipError_t hipMallocHost(void **address, size_t bytes) { return hipHostMalloc(address, bytes, 0); }
hipError_t hipMemAllocHost(void **address, size_t bytes) {
    return hipHostMalloc(address, bytes, 0);
}
hipError_t hipHostFree(void *address) { return note(memory_free_host(address)); }
hipError_t hipFreeHost(void *address) { return hipHostFree(address); }
hipError_t hipHostRegister(void *address, size_t bytes, unsigned flags) {
    return note(registered_add(address, bytes));
}
hipError_t hipHostUnregister(void *address) { return note(registered_remove(address)); }
hipError_t hipHostGetDevicePointer(void **address, void *host, unsigned flags) {
    return note(memory_device_address(address, host));
}

// Imported

hipError_t hipIpcGetMemHandle(hipIpcMemHandle_t *handle, void *address) {
    return note(import_write_ticket(handle, address));
}
hipError_t hipIpcOpenMemHandle(void **address, hipIpcMemHandle_t handle, unsigned flags) {
    return note(import_open(address, &handle));
}
hipError_t hipIpcCloseMemHandle(void *address) { return note(import_close(address)); }

// Arrays

static ArrayShape shape_of_channels(const hipChannelFormatDesc *channels, hipExtent extent,
                                    unsigned flags) {
    return (ArrayShape){extent.width,
                        extent.height,
                        extent.depth,
                        format_of_channel(channels->f, channels->x),
                        CHANNEL_COUNT(channels),
                        flags};
}

static ArrayShape shape_of(const HIP_ARRAY3D_DESCRIPTOR *from) {
    return (ArrayShape){from->Width,  from->Height,      from->Depth,
                        from->Format, from->NumChannels, from->Flags};
}

hipError_t hipMalloc3DArray(hipArray_t *array, const hipChannelFormatDesc *channels,
                            hipExtent extent, unsigned flags) {
    return note(array_create(array, shape_of_channels(channels, extent, flags)));
}

hipError_t hipMallocArray(hipArray_t *array, const hipChannelFormatDesc *channels, size_t width,
                          size_t height, unsigned flags) {
    return hipMalloc3DArray(array, channels, (hipExtent){width, height, 0}, flags);
}

hipError_t hipArrayCreate(hipArray_t *array, const HIP_ARRAY_DESCRIPTOR *from) {
    return note(array_create(
        array, (ArrayShape){from->Width, from->Height, 0, from->Format, from->NumChannels, 0}));
}

hipError_t hipArray3DCreate(hipArray_t *array, const HIP_ARRAY3D_DESCRIPTOR *description) {
    return note(array_create(array, shape_of(description)));
}
hipError_t hipGetChannelDesc(hipChannelFormatDesc *out, hipArray_const_t array) {
    ArrayShape shape;
    if (array_shape(array, &shape)) return note(INVALID_HANDLE);
    int bits = 8 * format_bytes(shape.format);
    *out =
        (hipChannelFormatDesc){bits, shape.channels > 1 ? bits : 0, shape.channels > 2 ? bits : 0,
                               shape.channels > 3 ? bits : 0, channel_kind(shape.format)};
    return note(OK);
}

hipError_t hipArrayDestroy(hipArray_t array) { return note(array_destroy(ARRAY, array)); }
hipError_t hipFreeArray(hipArray_t array) { return hipArrayDestroy(array); }

hipError_t hipMallocMipmappedArray(hipMipmappedArray_t *mipmap,
                                   const hipChannelFormatDesc *channels, hipExtent extent,
                                   unsigned levels, unsigned flags) {
    return note(array_create_mipmap(mipmap, shape_of_channels(channels, extent, flags), levels));
}

hipError_t hipMipmappedArrayCreate(hipMipmappedArray_t *mipmap, HIP_ARRAY3D_DESCRIPTOR *description,
                                   unsigned levels) {
    return note(array_create_mipmap(mipmap, shape_of(description), levels));
}

hipError_t hipMipmappedArrayDestroy(hipMipmappedArray_t mipmap) {
    return note(array_destroy(MIPMAP, mipmap));
}
hipError_t hipFreeMipmappedArray(hipMipmappedArray_t mipmap) {
    return hipMipmappedArrayDestroy(mipmap);
}
