// Points a child graph at one of two blocks before each launch: as a whole, or by its `node`.
#include "driver.h"

static CUDA_KERNEL_NODE_PARAMS touching(CUfunction touch, void **data) {
    return (CUDA_KERNEL_NODE_PARAMS){touch, 1, 1, 1, 32, 1, 1, 0, data};
}

static CUgraph holding(CUDA_KERNEL_NODE_PARAMS *kernel) {
    CUgraph graph;
    CHECK(cuGraphCreate(&graph, 0));
    CHECK(cuGraphAddKernelNode(&(CUgraphNode){0}, graph, NULL, 0, kernel));
    return graph;
}

int main(int count, char **arguments) {
    use_device(0);
    CUdeviceptr a = new_block(4096), b = new_block(4096), block = a;
    SHOW(a), SHOW(b);
    void *data[] = {&block};
    CUDA_KERNEL_NODE_PARAMS kernel = touching(kernel_from(PTX, "touch"), data);
    CUgraph graph, inside;
    CUgraphNode holder, node;
    CUgraphExec exec;
    CHECK(cuGraphCreate(&graph, 0));
    CHECK(cuGraphAddChildGraphNode(&holder, graph, NULL, 0, holding(&kernel)));
    CHECK(cuGraphChildGraphNodeGetGraph(holder, &inside));
    CHECK(cuGraphGetNodes(inside, &node, &(size_t){1}));
    CHECK(cuGraphInstantiate(&exec, graph, 0));

    for (int turn = 0; turn < 200; turn++) {
        block = turn % 2 ? b : a;
        if (strcmp(arguments[1], "node")) {
            CUgraph child = holding(&kernel);
            CHECK(cuGraphExecChildGraphNodeSetParams(exec, holder, child) || cuGraphDestroy(child));
        } else {
            CHECK(cuGraphExecKernelNodeSetParams(exec, node, &kernel));
        }
        CHECK(cuGraphLaunch(exec, NULL));
    }
}
