// Twelve steps on two devices, with a graph, copies, pinned memory, overlapping ranges and a leak.
// Its source file and one of its ranges have names that would be markup if they were not escaped.
#include "../../programs/hooks/driver.h"
#include <nvtx3/nvToolsExt.h>

#define MIB ((size_t)1 << 20)

static CUdeviceptr leak(void);

static CUgraphExec capture(CUfunction kernel, CUdeviceptr block, CUstream stream) {
    CUgraph graph;
    CUgraphExec exec;
    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    launch(kernel, 20, block, stream);
    CHECK(cuMemcpyDtoDAsync(block, block + MIB, MIB, stream));
    launch(kernel, 30, block, stream);
    CHECK(cuStreamEndCapture(stream, &graph));
    CHECK(cuGraphInstantiate(&exec, graph, 0));
    return exec;
}

int main(void) {
    use_device(1);
    CHECK(cuMemsetD8(new_block(7 * MIB), 0, MIB));
    use_device(0);
    CUfunction touch = kernel_from(PTX, "touch");
    CUstream stream = new_stream(0);
    CUdeviceptr weights = new_block(100 * MIB);
    void *staging;
    CHECK(cuMemAllocHost(&staging, 2 * MIB));
    CUgraphExec exec = capture(touch, weights, stream);
    for (int step = 1; step <= 12; step++) {
        nvtxRangePushA("step");
        nvtxRangeId_t loading = nvtxRangeStartA("</script><img src=x onerror=alert(1)>");
        CUdeviceptr scratch = new_block((step == 5 ? 400 : 50) * MIB);
        CHECK(cuMemcpyHtoD(scratch, staging, 2 * MIB));
        nvtxRangePushA("compute");
        nvtxRangeEnd(loading);
        launch(touch, 1000, scratch, NULL);
        CHECK(cuGraphLaunch(exec, stream));
        launch(touch, 10, leak(), stream);
        CHECK(cuStreamSynchronize(stream));
        nvtxRangePop();
        CHECK(cuMemFree(scratch));
        nvtxRangePop();
    }
}

#line 1 "/</script>/<img src=x onerror=alert(2)>;.c"
static __attribute__((noinline)) CUdeviceptr leak(void) {
    CUdeviceptr block;
    CHECK(cuMemAlloc(&block, 10 * MIB));
    return block;
}
