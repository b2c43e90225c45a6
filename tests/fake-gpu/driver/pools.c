#include "core/pool.h"
#include "driver.h"

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties) {
    Charge place = charge_at(properties->location, 0);
    bool managed = properties->allocType == CU_MEM_ALLOCATION_TYPE_MANAGED;
    return pool_create(pool, managed ? MANAGED_MEMORY : place.account, place.device);
}

CUresult cuMemPoolDestroy(CUmemoryPool pool) { return pool_destroy(pool); }
CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t keep) { return pool_trim(pool, keep); }
CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value) {
    return pool_get_attribute(pool, attribute, value);
}
CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value) {
    return pool_set_attribute(pool, attribute, value);
}
CUresult cuMemPoolSetAccess(CUmemoryPool pool, const CUmemAccessDesc *access, size_t count) {
    return pool_check(pool);
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice device) {
    return pool_get_default(pool, device);
}
CUresult cuDeviceGetMemPool(CUmemoryPool *pool, CUdevice device) {
    return pool_get_current(pool, device);
}
CUresult cuDeviceSetMemPool(CUdevice device, CUmemoryPool pool) {
    return pool_set_current(device, pool);
}

CUresult cuMemSetMemPool(CUmemLocation *location, CUmemAllocationType type, CUmemoryPool pool) {
    return require(location->type == CU_MEM_LOCATION_TYPE_DEVICE, NOT_SUPPORTED)
               ?: pool_set_current(location->id, pool);
}

CUresult cuDeviceGetGraphMemAttribute(CUdevice device, CUgraphMem_attribute attribute,
                                      void *value) {
    return pool_get_graph_attribute(device, attribute, value);
}

CUresult cuDeviceGraphMemTrim(CUdevice device) { return pool_trim_graphs(device); }
