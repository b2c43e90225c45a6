#include "core/virtual.h"
#include "hip.h"

hipError_t hipMemGetAllocationGranularity(size_t *bytes, const hipMemAllocationProp *properties,
                                          hipMemAllocationGranularity_flags option) {
    return note(STORE(bytes, GRANULARITY));
}

hipError_t hipMemAddressReserve(void **address, size_t bytes, size_t alignment, void *hint,
                                unsigned long long flags) {
    return note(virtual_reserve(address, bytes));
}

hipError_t hipMemAddressFree(void *address, size_t bytes) {
    return note(virtual_unreserve(address, bytes));
}

hipError_t hipMemCreate(hipMemGenericAllocationHandle_t *handle, size_t bytes,
                        const hipMemAllocationProp *properties, unsigned long long flags) {
    return note(
        require(properties->location.type == hipMemLocationTypeDevice, INVALID_VALUE)
            ?: virtual_create(handle, (Charge){DEVICE_MEMORY, properties->location.id, bytes}));
}

hipError_t hipMemRelease(hipMemGenericAllocationHandle_t handle) {
    return note(virtual_release(handle));
}
hipError_t hipMemRetainAllocationHandle(hipMemGenericAllocationHandle_t *handle, void *address) {
    return note(virtual_retain(handle, address));
}

hipError_t hipMemMap(void *address, size_t bytes, size_t offset,
                     hipMemGenericAllocationHandle_t handle, unsigned long long flags) {
    return note(virtual_map(address, bytes, offset, handle));
}

hipError_t hipMemUnmap(void *address, size_t bytes) { return note(virtual_unmap(address, bytes)); }

hipError_t hipMemSetAccess(void *address, size_t bytes, const hipMemAccessDesc *access,
                           size_t count) {
    return note(virtual_check_mapped(address, bytes));
}

static Status check_sharing(hipMemAllocationHandleType type) {
    return require(type == hipMemHandleTypePosixFileDescriptor, NOT_SUPPORTED);
}

hipError_t hipMemExportToShareableHandle(void *fd, hipMemGenericAllocationHandle_t handle,
                                         hipMemAllocationHandleType type,
                                         unsigned long long flags) {
    return note(check_sharing(type) ?: virtual_export(fd, handle));
}

hipError_t hipMemImportFromShareableHandle(hipMemGenericAllocationHandle_t *handle, void *fd,
                                           hipMemAllocationHandleType type) {
    return note(check_sharing(type) ?: virtual_import(handle, (intptr_t)fd));
}
