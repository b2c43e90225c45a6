// One thread captures again and again while another launches. A call of the shim's own at the wrong
// moment would invalidate a capture.
#include "driver.h"
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

static CUcontext context;
static CUfunction touch;
static atomic_int launched, done;

static void *keep_launching(void *stream) {
    CHECK(cuCtxSetCurrent(context));
    for (; !done; launched++) {
        launch(touch, 1, 0, stream);
        if (launched % 8 == 0) usleep(50);
    }
    return NULL;
}

static void let_it_launch(void) {
    for (int until = launched + 3; launched < until;)
        usleep(50);
}

int main(void) {
    context = use_device(0);
    touch = kernel_from(PTX, "touch");
    new_block(1);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, keep_launching, new_stream(CU_STREAM_NON_BLOCKING)));
    for (int i = 0; i < 200; i++) {
        CUgraph graph;
        let_it_launch();
        CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
        launch(touch, 1, 0, stream);
        // Once for long enough that a memory reading falls due.
        if (i == 0) usleep(250000);
        let_it_launch();
        CHECK(cuStreamEndCapture(stream, &graph));
        CHECK(cuGraphDestroy(graph));
    }
    done = 1;
    CHECK(pthread_join(thread, NULL));
}
