// A graph that is built node by node, and changed between launches.
#include "driver.h"

static CUfunction touch;

static CUDA_KERNEL_NODE_PARAMS touching(void **data) {
    return (CUDA_KERNEL_NODE_PARAMS){touch, 1, 1, 1, 32, 1, 1, 0, data};
}

static CUDA_MEMCPY3D copying(CUdeviceptr to, CUdeviceptr from, size_t size) {
    return (CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                           .srcDevice = from,
                           .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                           .dstDevice = to,
                           .WidthInBytes = size,
                           .Height = 1,
                           .Depth = 1};
}

// A kernel, a copy, and a child graph that holds a memset.
static CUgraph build(CUcontext context, CUdeviceptr block, CUgraphNode nodes[3]) {
    CUgraph graph, child;
    CUDA_KERNEL_NODE_PARAMS kernel = touching((void *[]){&block});
    CUDA_MEMCPY3D copy = copying(block, block + 512, 100);
    CUDA_MEMSET_NODE_PARAMS set = {block + 1024, 0, 0, 1, 64, 1};
    CHECK(cuGraphCreate(&graph, 0) | cuGraphCreate(&child, 0));
    CHECK(cuGraphAddMemsetNode(&nodes[2], child, NULL, 0, &set, context));
    CHECK(cuGraphAddKernelNode(&nodes[0], graph, NULL, 0, &kernel));
    CHECK(cuGraphAddMemcpyNode(&nodes[1], graph, &nodes[0], 1, &copy, context));
    CHECK(cuGraphAddChildGraphNode(&nodes[2], graph, &nodes[1], 1, child));
    return graph;
}

int main(void) {
    CUcontext context = use_device(0);
    touch = kernel_from(PTX, "touch");
    CUdeviceptr a = new_block(4096), b = new_block(4096), c = new_block(4096);
    SHOW(a), SHOW(b), SHOW(c);
    CUgraphNode nodes[3], unused[3];
    CUgraphExec exec;
    CHECK(cuGraphInstantiate(&exec, build(context, a, nodes), 0));
    CHECK(cuGraphLaunch(exec, NULL) | cuGraphLaunch(exec, NULL));

    CUDA_KERNEL_NODE_PARAMS kernel = touching((void *[]){&b});
    CUDA_MEMCPY3D copy = copying(b + 8, b + 512, 200);
    CHECK(cuGraphExecKernelNodeSetParams(exec, nodes[0], &kernel));
    CHECK(cuGraphExecMemcpyNodeSetParams(exec, nodes[1], &copy, context));
    CHECK(cuGraphLaunch(exec, NULL));

    CHECK(cuGraphExecUpdate(exec, build(context, c, unused), &(CUgraphExecUpdateResultInfo){0}));
    CHECK(cuGraphLaunch(exec, NULL));

    CHECK(cuGraphNodeSetEnabled(exec, nodes[0], 0));
    CHECK(cuGraphLaunch(exec, NULL));

    CUgraphNodeParams any = {CU_GRAPH_NODE_TYPE_KERNEL,
                             .kernel = {touch, 1, 1, 1, 32, 1, 1, 0, (void *[]){&a}}};
    CHECK(cuGraphNodeSetEnabled(exec, nodes[0], 1));
    CHECK(cuGraphExecNodeSetParams(exec, nodes[0], &any));
    CHECK(cuGraphLaunch(exec, NULL));
}
