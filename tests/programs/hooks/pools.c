// Stream-ordered allocation: the default pool, a pool on another device, and one on the host.
#include "driver.h"

static CUmemoryPool new_pool(CUmemLocationType type, int id) {
    CUmemoryPool pool;
    CUmemPoolProps props = {CU_MEM_ALLOCATION_TYPE_PINNED, .location = {type, id}};
    CHECK(cuMemPoolCreate(&pool, &props));
    return pool;
}

int main(void) {
    use_device(0);
    CUstream stream = new_stream(0);
    CUdeviceptr block;

    // With the default threshold of 0, a wait gives the reserve back.
    CHECK(cuMemAllocAsync(&block, 40 * MIB, stream));
    CHECK(cuMemFreeAsync(block, stream));
    CHECK(cuStreamSynchronize(stream));

    CUmemoryPool pool;
    cuuint64_t threshold = -1;
    CHECK(cuDeviceGetDefaultMemPool(&pool, 0));
    CHECK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold));
    CHECK(cuMemAllocAsync(&block, 10 * MIB, stream));
    CHECK(cuMemFree(block));
    CHECK(cuStreamSynchronize(stream));
    CHECK(cuMemPoolTrimTo(pool, 0));

    CHECK(cuMemAllocFromPoolAsync(&block, MIB, new_pool(CU_MEM_LOCATION_TYPE_DEVICE, 1), stream));
    pool = new_pool(CU_MEM_LOCATION_TYPE_HOST_NUMA, 0);
    CHECK(cuMemAllocFromPoolAsync(&block, 2 * MIB, pool, stream));
    CHECK(cuMemFreeAsync(block, stream));
    CHECK(cuMemPoolDestroy(pool));
}
