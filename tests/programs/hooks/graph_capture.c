// Captured work counts at each launch of its graph, and not before.
#include "driver.h"

int main(void) {
    use_device(0);
    CUfunction touch = kernel_from(PTX, "touch");
    CUstream origin = new_stream(CU_STREAM_NON_BLOCKING), fork = new_stream(CU_STREAM_NON_BLOCKING);
    CUstream other = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr in_kernel = new_block(64 * MIB), in_copy = new_block(64 * MIB);
    CUdeviceptr in_memset = new_block(64 * MIB), scratch;
    CUevent event;
    CUgraph graph;
    CUgraphExec exec;
    CHECK(cuEventCreate(&event, 0));

    CHECK(cuStreamBeginCapture(origin, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK(cuMemAllocAsync(&scratch, 3 * MIB, origin));
    launch(touch, 1, scratch, origin);
    CHECK(cuEventRecord(event, origin));
    CHECK(cuStreamWaitEvent(fork, event, 0));
    launch(touch, 2, in_kernel + 4096, fork);
    launch(touch, 3, 0, other); // this stream is no part of the capture
    CHECK(cuEventRecord(event, fork));
    CHECK(cuStreamWaitEvent(origin, event, 0));
    CHECK(cuMemcpyDtoDAsync(in_copy, scratch, MIB, origin));
    CHECK(cuMemsetD8Async(in_memset, 0, MIB, origin));
    CHECK(cuMemFreeAsync(scratch, origin));
    CHECK(cuStreamEndCapture(origin, &graph));

    CHECK(cuGraphInstantiate(&exec, graph, 0));
    CHECK(cuGraphDestroy(graph));
    for (int i = 0; i < 5; i++)
        CHECK(cuGraphLaunch(exec, origin));
    CHECK(cuGraphExecDestroy(exec));
    CHECK(cuMemFree(in_kernel) | cuMemFree(in_copy) | cuMemFree(in_memset));
}
