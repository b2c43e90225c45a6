// Memory operations that are ordered in a stream.
#include "core/pool.h"
#include "driver/driver.h"

CUresult PTSZ(cuMemAllocAsync)(CUdeviceptr *address, size_t bytes, CUstream stream) {
    return pool_allocate(address, bytes, NULL, on(stream));
}

CUresult PTSZ(cuMemAllocFromPoolAsync)(CUdeviceptr *address, size_t bytes, CUmemoryPool pool,
                                       CUstream stream) {
    return pool_check(pool) ?: pool_allocate(address, bytes, pool, on(stream));
}

CUresult PTSZ(cuMemFreeAsync)(CUdeviceptr address, CUstream stream) {
    return pool_free(at(address), on(stream));
}

// Managed memory never moves, so these only check their arguments.
static Status check_managed(const CUdeviceptr *addresses, size_t count, CUstream handle) {
    Stream *stream;
    for (size_t i = 0; i < count; i++)
        if (arena_space(at(addresses[i])) != MANAGED_SPACE) return INVALID_VALUE;
    return stream_resolve(on(handle), &stream);
}

CUresult PTSZ(cuMemPrefetchAsync)(CUdeviceptr address, size_t bytes, CUdevice device,
                                  CUstream stream) {
    return check_managed(&address, 1, stream);
}

CUresult PTSZ(cuMemPrefetchAsync_v2)(CUdeviceptr address, size_t bytes, CUmemLocation location,
                                     unsigned flags, CUstream stream) {
    return check_managed(&address, 1, stream);
}

CUresult PTSZ(cuMemPrefetchBatchAsync)(CUdeviceptr *addresses, size_t *sizes, size_t count,
                                       CUmemLocation *locations, size_t *location_indexes,
                                       size_t location_count, unsigned long long flags,
                                       CUstream stream) {
    return check_managed(addresses, count, stream);
}

CUresult PTSZ(cuMemDiscardBatchAsync)(CUdeviceptr *addresses, size_t *sizes, size_t count,
                                      unsigned long long flags, CUstream stream) {
    return check_managed(addresses, count, stream);
}

CUresult PTSZ(cuMemDiscardAndPrefetchBatchAsync)(CUdeviceptr *addresses, size_t *sizes,
                                                 size_t count, CUmemLocation *locations,
                                                 size_t *location_indexes, size_t location_count,
                                                 unsigned long long flags, CUstream stream) {
    return check_managed(addresses, count, stream);
}
