// Every way to get and give up memory in HIP.
#include "check.h"
#include <hip/hip_runtime_api.h>

static void linear(void) {
    void *block;
    size_t pitch;
    hipPitchedPtr solid;
    CHECK(hipMalloc(&block, 1000) || hipFree(block));
    CHECK(hipMalloc(&block, 0) || hipFree(block));
    CHECK(hipExtMallocWithFlags(&block, 1001, 0));
    CHECK(hipMallocPitch(&block, &pitch, 1000, 10) || hipFree(block));
    CHECK(hipMemAllocPitch(&block, &pitch, 1000, 20, 4));
    CHECK(hipMalloc3D(&solid, (hipExtent){100, 10, 5}));
    CHECK(hipMallocManaged(&block, 3000, hipMemAttachGlobal));
    CHECK(hipHostMalloc(&block, 4000, 0) || hipHostFree(block));
    CHECK(hipHostMalloc(&block, 4001, 0));
    CHECK(hipMallocAsync(&block, 5000, NULL) || hipFreeAsync(block, NULL));
}

static void arrays(void) {
    hipArray_t array;
    hipMipmappedArray_t pyramid;
    hipChannelFormatDesc two_halves = {16, 16, 0, 0, hipChannelFormatKindFloat};
    CHECK(hipMallocArray(&array, &two_halves, 64, 32, 0) || hipFreeArray(array));
    CHECK(hipMalloc3DArray(&array, &two_halves, (hipExtent){16, 8, 4}, 0));
    CHECK(hipArrayCreate(&array, &(HIP_ARRAY_DESCRIPTOR){64, 0, HIP_AD_FORMAT_FLOAT, 4}));
    CHECK(hipArrayDestroy(array));
    CHECK(hipMallocMipmappedArray(&pyramid, &two_halves, (hipExtent){16, 8, 0}, 3, 0));
}

static void virtual_memory(void) {
    hipMemAllocationProp prop = {.type = hipMemAllocationTypePinned,
                                 .location = {hipMemLocationTypeDevice, 1}};
    hipMemGenericAllocationHandle_t handle;
    void *range, *block;
    CHECK(hipMemAddressReserve(&range, 8 * MIB, 0, NULL, 0));
    CHECK(hipMemCreate(&handle, 2 * MIB, &prop, 0));
    CHECK(hipMemMap(range, 2 * MIB, 0, handle, 0) || hipMemRelease(handle));
    CHECK(hipSetDevice(1) || hipMalloc(&block, 6000));
    CHECK(hipMemUnmap(range, 2 * MIB));
}

// The shim's own queries must neither clear an error nor leave one.
static void errors(void) {
    void *block;
    EXPECT(hipErrorOutOfMemory, hipMalloc(&block, MIB * MIB));
    EXPECT(hipErrorOutOfMemory, hipGetLastError());
    CHECK(hipMalloc(&block, 7000));
    CHECK(hipGetLastError());
}

int main(void) {
    errors();
    linear();
    arrays();
    virtual_memory();
    CHECK(hipDeviceReset());
    errors();
}
