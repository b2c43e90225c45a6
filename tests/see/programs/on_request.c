// Runs ten steps for each line on stdin. Each step leaks 4 MiB.
#include "../../programs/hooks/driver.h"
#include <nvtx3/nvToolsExt.h>

int main(void) {
    use_device(0);
    CUdeviceptr block;
    CHECK(cuMemAlloc(&block, 100 << 20));
    puts("ready");
    fflush(stdout);
    while (getchar() != EOF) {
        for (int step = 0; step < 10; step++) {
            nvtxRangePushA("step");
            CHECK(cuMemAlloc(&block, 4 << 20)); // leaks
            CHECK(cuMemFree(new_block(20 << 20)));
            nvtxRangePop();
        }
    }
}
