#include "core/virtual.h"
#include "driver.h"

CUresult cuMemGetAllocationGranularity(size_t *bytes, const CUmemAllocationProp *properties,
                                       CUmemAllocationGranularity_flags option) {
    return STORE(bytes, GRANULARITY);
}

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t bytes, size_t alignment, CUdeviceptr hint,
                             unsigned long long flags) {
    return virtual_reserve(address, bytes);
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t bytes) {
    return virtual_unreserve(at(address), bytes);
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t bytes,
                     const CUmemAllocationProp *properties, unsigned long long flags) {
    return virtual_create(handle, charge_at(properties->location, bytes));
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) { return virtual_release(at(handle)); }
CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *address) {
    return virtual_retain(handle, address);
}

CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags) {
    return virtual_map(at(address), bytes, offset, at(handle));
}

CUresult cuMemUnmap(CUdeviceptr address, size_t bytes) { return virtual_unmap(at(address), bytes); }

CUresult cuMemSetAccess(CUdeviceptr address, size_t bytes, const CUmemAccessDesc *access,
                        size_t count) {
    return virtual_check_mapped(at(address), bytes);
}

CUresult cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp *properties,
                                                CUmemGenericAllocationHandle handle) {
    Charge shape;
    if (virtual_properties(at(handle), &shape)) return INVALID_VALUE;
    memset(properties, 0, sizeof *properties);
    properties->type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties->location.type =
        shape.account == DEVICE_MEMORY ? CU_MEM_LOCATION_TYPE_DEVICE : CU_MEM_LOCATION_TYPE_HOST;
    properties->location.id = shape.device;
    return OK;
}

static Status check_sharing(CUmemAllocationHandleType type) {
    return require(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, NOT_SUPPORTED);
}

CUresult cuMemExportToShareableHandle(void *fd, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType type, unsigned long long flags) {
    return check_sharing(type) ?: virtual_export(fd, at(handle));
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *fd,
                                        CUmemAllocationHandleType type) {
    return check_sharing(type) ?: virtual_import(handle, (intptr_t)fd);
}
