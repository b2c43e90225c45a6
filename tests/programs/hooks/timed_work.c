// Work whose time on the simulator's clock is known. Nothing waits for the last launch.
#include "driver.h"

int main(void) {
    use_device(0);
    CUfunction touch = kernel_from(PTX, "touch");
    CUstream stream = new_stream(0);
    CUdeviceptr block = new_block(2000000);
    CUgraph graph;
    CUgraphExec exec;
    launch(touch, 100000, block, stream);
    CHECK(cuMemcpyDtoD(block, block + 1000000, 1000000));

    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    launch(touch, 20, block, stream);
    launch(touch, 30, block, stream);
    CHECK(cuStreamEndCapture(stream, &graph));
    CHECK(cuGraphInstantiate(&exec, graph, 0));
    CHECK(cuGraphLaunch(exec, stream));
    CHECK(cuStreamSynchronize(stream));

    CUcontext own;
    CHECK(cuCtxCreate(&own, NULL, 0, 0));
    launch(kernel_from(PTX, "touch"), 4, 0, NULL);
    CHECK(cuCtxDestroy(own));
    use_device(0);
    launch(touch, 7, block, NULL);
}
