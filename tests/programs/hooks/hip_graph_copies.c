// Copies that reach a HIP graph in each way. Every graph is launched once, and sizes tell them
// apart.
#include "check.h"
#include <hip/hip_runtime_api.h>

static char host[4096], *a, *b;
static hipStream_t stream;

static void launch(hipGraph_t graph) {
    hipGraphExec_t exec;
    CHECK(hipGraphInstantiate(&exec, graph, NULL, NULL, 0));
    CHECK(hipGraphLaunch(exec, stream));
}

static hipGraph_t captured(void) {
    hipGraph_t graph;
    CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    CHECK(hipMemcpyAsync(b, a, 100, hipMemcpyDeviceToDevice, stream));
    CHECK(hipMemcpyPeerAsync(b, 0, a, 0, 7, stream)); // runs now, and makes no node
    CHECK(hipMemcpy2DAsync(host, 64, a + 512, 64, 50, 4, hipMemcpyDeviceToHost, stream));
    CHECK(hipStreamEndCapture(stream, &graph));
    return graph;
}

static hipMemcpy3DParms rows_of(size_t width) {
    return (hipMemcpy3DParms){.srcPtr = {a, 512, 512, 2},
                              .dstPtr = {b, 512, 512, 2},
                              .extent = {width, 2, 1},
                              .kind = hipMemcpyDeviceToDevice};
}

static void built(void) {
    hipGraph_t graph;
    hipGraphNode_t plain, solid, dropped;
    hipMemcpy3DParms first = rows_of(200), second = rows_of(300);
    CHECK(hipGraphCreate(&graph, 0));
    CHECK(hipGraphAddMemcpyNode1D(&dropped, graph, NULL, 0, b, a, 9, hipMemcpyDefault));
    CHECK(hipGraphDestroyNode(dropped));
    CHECK(hipGraphAddMemcpyNode1D(&plain, graph, NULL, 0, a, host, 300, hipMemcpyHostToDevice));
    CHECK(hipGraphAddMemcpyNode(&solid, graph, NULL, 0, &first));
    launch(graph);
    CHECK(hipGraphMemcpyNodeSetParams1D(plain, a, host, 500, hipMemcpyHostToDevice));
    CHECK(hipGraphMemcpyNodeSetParams(solid, &second));
    launch(graph);
}

// Each outlives the graph that it was made from.
static void nested(hipGraph_t original) {
    hipGraph_t parent, clone;
    hipGraphNode_t child;
    CHECK(hipGraphCreate(&parent, 0));
    CHECK(hipGraphAddChildGraphNode(&child, parent, NULL, 0, original));
    CHECK(hipGraphDestroy(original));
    launch(parent);
    CHECK(hipGraphClone(&clone, parent));
    CHECK(hipGraphDestroy(parent));
    launch(clone);
}

int main(void) {
    CHECK(hipMalloc((void **)&a, MIB) || hipMalloc((void **)&b, MIB) || hipStreamCreate(&stream));
    SHOW(a), SHOW(b);
    hipGraph_t graph = captured();
    launch(graph);
    built();
    nested(graph);
}
