// One of each call that orders work.
#include "driver.h"

int main(void) {
    use_device(0);
    CUstream first = new_stream(0), second;
    CUevent event;
    CHECK(cuStreamCreateWithPriority(&second, CU_STREAM_NON_BLOCKING, 0));
    CHECK(cuEventCreate(&event, 0));
    SHOW(first), SHOW(second), SHOW(event);
    CHECK(cuEventRecord(event, first));
    CHECK(cuStreamWaitEvent(second, event, 0));
    CHECK(cuEventSynchronize(event));
    CHECK(cuEventQuery(event));
    CHECK(cuStreamSynchronize(second));
    CHECK(cuStreamQuery(CU_STREAM_PER_THREAD));
    CHECK(cuCtxSynchronize());
    CHECK(cuStreamWriteValue32(first, new_block(4), 1, 0));
    CHECK(cuEventDestroy(event));
    CHECK(cuStreamDestroy(first));
}
