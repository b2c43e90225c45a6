#include "core/pool.h"
#include "hip.h"

hipError_t hipMallocAsync(void **address, size_t bytes, hipStream_t stream) {
    return note(pool_allocate(address, bytes, NULL, stream));
}

hipError_t hipMallocFromPoolAsync(void **address, size_t bytes, hipMemPool_t pool,
                                  hipStream_t stream) {
    return note(pool_check(pool) ?: pool_allocate(address, bytes, pool, stream));
}

hipError_t hipFreeAsync(void *address, hipStream_t stream) {
    return note(pool_free(address, stream));
}

hipError_t hipMemPoolCreate(hipMemPool_t *pool, const hipMemPoolProps *properties) {
    return note(pool_create(pool, DEVICE_MEMORY, properties->location.id));
}
hipError_t hipMemPoolDestroy(hipMemPool_t pool) { return note(pool_destroy(pool)); }
hipError_t hipMemPoolTrimTo(hipMemPool_t pool, size_t keep) { return note(pool_trim(pool, keep)); }
hipError_t hipMemPoolGetAttribute(hipMemPool_t pool, hipMemPoolAttr attribute, void *value) {
    return note(pool_get_attribute(pool, attribute, value));
}
hipError_t hipMemPoolSetAttribute(hipMemPool_t pool, hipMemPoolAttr attribute, void *value) {
    return note(pool_set_attribute(pool, attribute, value));
}

hipError_t hipDeviceGetDefaultMemPool(hipMemPool_t *pool, int device) {
    return note(pool_get_default(pool, device));
}
hipError_t hipDeviceGetMemPool(hipMemPool_t *pool, int device) {
    return note(pool_get_current(pool, device));
}
hipError_t hipDeviceSetMemPool(int device, hipMemPool_t pool) {
    return note(pool_set_current(device, pool));
}

#if HIP_MAJOR >= 6
hipError_t hipDeviceGraphMemTrim(int device) { return note(pool_trim_graphs(device)); }
#endif
