// Physical memory is counted once, and lives until its last handle and its last mapping are gone.
#include "driver.h"

static CUmemGenericAllocationHandle create(size_t size, CUmemLocationType type, int id) {
    CUmemGenericAllocationHandle handle;
    CUmemAllocationProp prop = {CU_MEM_ALLOCATION_TYPE_PINNED, .location = {type, id}};
    CHECK(cuMemCreate(&handle, size, &prop, 0));
    return handle;
}

int main(void) {
    use_device(0);
    CUdeviceptr range;
    CHECK(cuMemAddressReserve(&range, 64 * MIB, 0, 0, 0));

    CUmemGenericAllocationHandle again, twice = create(8 * MIB, CU_MEM_LOCATION_TYPE_DEVICE, 0);
    CHECK(cuMemMap(range, 8 * MIB, 0, twice, 0));
    CHECK(cuMemMap(range + 8 * MIB, 8 * MIB, 0, twice, 0));
    CHECK(cuMemRelease(twice));
    CHECK(cuMemFree(new_block(4 * MIB))); // the peak is 12 MiB
    CHECK(cuMemRetainAllocationHandle(&again, (void *)range));
    CHECK(cuMemUnmap(range, 16 * MIB));
    CHECK(cuMemFree(new_block(6 * MIB))); // and now 14
    CHECK(cuMemRelease(again));
    CHECK(cuMemFree(new_block(10 * MIB)));

    create(2 * MIB, CU_MEM_LOCATION_TYPE_DEVICE, 1);
    CUmemGenericAllocationHandle on_host = create(4 * MIB, CU_MEM_LOCATION_TYPE_HOST_NUMA, 0);
    CHECK(cuMemMap(range, 4 * MIB, 0, on_host, 0));
    CHECK(cuMemRelease(on_host));
    CHECK(cuMemUnmap(range, 4 * MIB));
}
