// A context's end frees its own plain memory and nothing else. Only odd sizes are left at the end.
#include "driver.h"

int main(void) {
    CUcontext primary = use_device(0), own;
    CUdeviceptr pooled;
    new_block(1001);

    CHECK(cuCtxCreate(&own, NULL, 0, 0));
    new_block(2000);
    CHECK(cuMemAllocAsync(&pooled, 2001, NULL));
    CHECK(cuCtxDestroy(own));
    CHECK(cuCtxCreate(&own, NULL, 0, 1)); // may have the same handle
    new_block(3001);

    use_device(1);
    use_device(1);
    CUdeviceptr survivor = new_block(4000);
    new_block(5000);
    CHECK(cuDevicePrimaryCtxRelease(1));
    CHECK(cuMemFree(survivor));
    CHECK(cuDevicePrimaryCtxRelease(1));

    use_device(1);
    new_block(6000);
    CHECK(cuDevicePrimaryCtxReset(1));
    use_device(1);
    new_block(7001);

    CHECK(cuCtxSetCurrent(primary));
    new_block(8001);
}
