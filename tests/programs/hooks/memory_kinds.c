// One block of each kind that the driver gives. Those of an odd size are never freed.
#include "driver.h"

static void plain(void) {
    CUdeviceptr pitched, managed, refused = 7;
    size_t pitch;
    CHECK(cuMemFree(new_block(1000)));
    new_block(1001);
    CHECK(cuMemAllocPitch(&pitched, &pitch, 1000, 10, 4));
    SHOW(pitch);
    CHECK(cuMemFree(pitched));
    CHECK(cuMemAllocManaged(&managed, 3001, CU_MEM_ATTACH_GLOBAL));
    EXPECT(CUDA_ERROR_OUT_OF_MEMORY, cuMemAlloc(&refused, MIB * MIB));
    cuMemFree(0);
}

static void host(void) {
    static char own[8192];
    void *first, *second;
    CHECK(cuMemAllocHost(&first, 4000));
    CHECK(cuMemHostAlloc(&second, 4001, CU_MEMHOSTALLOC_DEVICEMAP));
    CHECK(cuMemFreeHost(first));
    CHECK(cuMemHostRegister(own, sizeof own, 0));
    CHECK(cuMemHostUnregister(own));
}

static void arrays(void) {
    CUarray flat, solid;
    CUmipmappedArray pyramid;
    CUDA_ARRAY3D_DESCRIPTOR volume = {16, 8, 4, CU_AD_FORMAT_HALF, 2, 0};
    CHECK(cuArrayCreate(&flat, &(CUDA_ARRAY_DESCRIPTOR){64, 32, CU_AD_FORMAT_FLOAT, 4}));
    CHECK(cuArray3DCreate(&solid, &volume));
    CHECK(cuMipmappedArrayCreate(&pyramid, &volume, 4));
    CHECK(cuArrayDestroy(flat));
    CHECK(cuArrayDestroy(solid));
    CHECK(cuMipmappedArrayDestroy(pyramid));
}

int main(void) {
    use_device(0);
    plain();
    host();
    arrays();
}
