// Each request takes handles from helpers, through the driver. With an argument, it destroys them.
#include "either.h"

static CUstream open_stream(void) {
    CUstream stream;
    OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING)); // stream
    return stream;
}

static CUlibrary load_code(void) {
    CUlibrary library;
    OK(cuLibraryLoadData(&library, ".entry work() {}", NULL, NULL, 0, NULL, NULL, 0)); // library
    return library;
}

static void serve(int cleans_up) {
    CUstream stream = open_stream();
    CUlibrary library = load_code();
    CUkernel work;
    OK(cuLibraryGetKernel(&work, library, "work"));
    LAUNCH((CUfunction)work, 1, 32, 0, stream);
    if (cleans_up) OK(cuStreamDestroy(stream) || cuLibraryUnload(library));
}

// A cause of its own, at another pace. The capture fills the graph that it is given.
static void plan(CUdeviceptr buffer, CUstream stream, int cleans_up) {
    CUgraph graph;
    OK(cuGraphCreate(&graph, 0)); // graph
    OK(cuStreamBeginCaptureToGraph(stream, graph, NULL, NULL, 0, CU_STREAM_CAPTURE_MODE_RELAXED));
    OK(cuMemsetD8Async(buffer, 0, MIB, stream));
    OK(cuStreamEndCapture(stream, &graph));
    if (cleans_up) OK(cuGraphDestroy(graph));
}

int main(int argc, char **argv) {
    CUcontext context;
    CUdeviceptr buffer;
    OK(cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context));
    OK(cuMemAlloc(&buffer, MIB));
    CUstream planning = open_stream();
    for (int request = 0; request < 300; request++) {
        serve(argc > 1);
        if (request % 3 == 0) plan(buffer, planning, argc > 1);
    }
    OK(cuMemFree(buffer));
}
