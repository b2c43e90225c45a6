// A double free, a graph whose memory does not fit, and a capture that fails.
#include "driver.h"

int main(void) {
    use_device(0);
    CUdeviceptr block = new_block(1000);
    CHECK(cuMemFree(block));
    EXPECT(CUDA_ERROR_INVALID_VALUE, cuMemFree(block));

    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUgraph graph;
    CUgraphExec exec;
    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK(cuMemAllocAsync(&block, 900 * MIB, stream));
    CHECK(cuStreamEndCapture(stream, &graph));
    CHECK(cuGraphInstantiate(&exec, graph, 0));
    EXPECT(CUDA_ERROR_OUT_OF_MEMORY, cuGraphLaunch(exec, stream));

    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    EXPECT(CUDA_ERROR_ILLEGAL_STATE, cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    EXPECT(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, cuStreamSynchronize(stream));
    EXPECT(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, cuStreamEndCapture(stream, &graph));
    launch(kernel_from(PTX, "touch"), 1, 0, stream);
}
