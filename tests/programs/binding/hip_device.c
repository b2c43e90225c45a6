// A library that takes memory from the HIP that it is linked to: 5 on device 1, or 6 on device 0.
#include "../hooks/check.h"
#include <hip/hip_runtime_api.h>

int work(void) {
    int version;
    void *block;
    CHECK(hipRuntimeGetVersion(&version));
    // Each copy has its own current device.
    CHECK(hipSetDevice(version < 60000000));
    CHECK(hipMalloc(&block, version < 60000000 ? 5000 : 6000));
    return 0;
}
