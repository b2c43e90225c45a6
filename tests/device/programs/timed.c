// Kernels, a graph and copies whose cost on the simulated clock is known. Needs two devices.
#include "either.h"

int main(void) {
    OK(GPU(SetDevice)(1));
    char *far = on_device(8 * MIB);
    OK(GPU(SetDevice)(0));
    Function wide = kernel("wide"), narrow = kernel("narrow");
    char *near = on_device(16 * MIB), *locked = pinned(8 * MIB), *plain = calloc(8, MIB);
    Stream stream = new_stream(1);

    PUSH("solve");
    for (int turn = 1; turn <= 4; turn++)
        LAUNCH(wide, 100 * turn, 256, 0, stream); // launches wide
    POP();
    LAUNCH(narrow, 7, 32, 0, stream);

    GPU(Graph_t) graph;
    GPU(GraphExec_t) executable;
    OK(GPU(StreamBeginCapture)(stream, GPU(StreamCaptureModeGlobal)));
    LAUNCH(narrow, 20, 32, 0, stream);
    LAUNCH(narrow, 30, 32, 0, stream);
    OK(GPU(StreamEndCapture)(stream, &graph));
    OK(GPU(GraphInstantiateWithFlags)(&executable, graph, 0));
    for (int turn = 0; turn < 2; turn++)
        OK(GPU(GraphLaunch)(executable, stream));

    for (int turn = 0; turn < 3; turn++)
        OK(GPU(Memcpy)(near, plain, 8000000, GPU(MemcpyHostToDevice))); // copies pageable
    OK(GPU(MemcpyAsync)(near, locked, 5000000, GPU(MemcpyHostToDevice), stream));
    OK(GPU(MemcpyAsync)(locked, near, 2500000, GPU(MemcpyDefault), stream));
    OK(GPU(MemcpyAsync)(near + 8 * MIB, near, 4000000, GPU(MemcpyDeviceToDevice), stream));
    OK(GPU(MemcpyPeer)(far, 1, near, 0, 6000000));
    OK(GPU(DeviceSynchronize)());
    OK(GPU(Free)(near));
    OK(GPU(Free)(far));
}
