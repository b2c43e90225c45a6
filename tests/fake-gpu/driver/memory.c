// Device, managed, pinned and imported memory.
#include "core/import.h"
#include "core/machine.h"
#include "core/registered.h"
#include "driver.h"
#include <unistd.h>

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t bytes) {
    return memory_allocate(address, bytes, DEVICE_MEMORY);
}

CUresult cuMemAllocPitch_v2(CUdeviceptr *address, size_t *pitch, size_t width, size_t height,
                            unsigned element_bytes) {
    return memory_allocate_pitched(address, pitch, width, height);
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t bytes, unsigned flags) {
    return memory_allocate(address, bytes, MANAGED_MEMORY);
}

CUresult cuMemFree_v2(CUdeviceptr address) { return memory_free(at(address)); }
CUresult cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes) {
    double delay_ms = setting("RIG_MEM_INFO_MS", 0);
    if (delay_ms) usleep(1000 * delay_ms);
    return memory_get_info(free_bytes, total_bytes);
}

// The 32-bit form, which `dlsym("cuMemAlloc")` finds. No simulated address fits in it, so it
// allocates nothing. It is here to catch a wrapper that writes eight bytes.
CUresult cuMemAlloc(CUdeviceptr_v1 *address, unsigned bytes) { return STORE(address, 0x1000); }

static Status check_managed(CUdeviceptr address) {
    return require(arena_space(at(address)) == MANAGED_SPACE, INVALID_VALUE);
}

CUresult cuMemAdvise(CUdeviceptr address, size_t bytes, CUmem_advise advice, CUdevice device) {
    return check_managed(address);
}
CUresult cuMemAdvise_v2(CUdeviceptr address, size_t bytes, CUmem_advise advice,
                        CUmemLocation location) {
    return check_managed(address);
}

// Pinned

CUresult cuMemAllocHost_v2(void **address, size_t bytes) {
    return memory_allocate(address, bytes, PINNED_MEMORY);
}
CUresult cuMemHostAlloc(void **address, size_t bytes, unsigned flags) {
    return memory_allocate(address, bytes, PINNED_MEMORY);
}
CUresult cuMemFreeHost(void *address) { return memory_free_host(address); }
CUresult cuMemHostRegister(void *address, size_t bytes, unsigned flags) {
    return registered_add(address, bytes);
}
CUresult cuMemHostRegister_v2(void *address, size_t bytes, unsigned flags) {
    return registered_add(address, bytes);
}
CUresult cuMemHostUnregister(void *address) { return registered_remove(address); }
CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr *address, void *host, unsigned flags) {
    return memory_device_address(address, host);
}

// Imported

CUresult cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr address) {
    return import_write_ticket(handle, at(address));
}
CUresult cuIpcOpenMemHandle(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags) {
    return import_open(address, &handle);
}
CUresult cuIpcOpenMemHandle_v2(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags) {
    return import_open(address, &handle);
}
CUresult cuIpcCloseMemHandle(CUdeviceptr address) { return import_close(at(address)); }

CUresult cuImportExternalMemory(CUexternalMemory *memory,
                                const CUDA_EXTERNAL_MEMORY_HANDLE_DESC *description) {
    return import_external(memory, description->size);
}

CUresult cuExternalMemoryGetMappedBuffer(CUdeviceptr *address, CUexternalMemory memory,
                                         const CUDA_EXTERNAL_MEMORY_BUFFER_DESC *buffer) {
    return import_map_external(address, memory, buffer->offset, buffer->size);
}

CUresult cuDestroyExternalMemory(CUexternalMemory memory) {
    return object_destroy(EXTERNAL_MEMORY, memory);
}
