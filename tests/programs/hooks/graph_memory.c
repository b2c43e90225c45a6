// Allocation nodes take their memory at each launch, and it can outlive the graph.
#include "driver.h"
#include <pthread.h>

static CUcontext context;

__attribute__((noinline)) static CUgraphExec allocating(size_t size, int flags, CUdeviceptr *at) {
    CUgraph graph;
    CUgraphNode node;
    CUgraphExec exec;
    CUDA_MEM_ALLOC_NODE_PARAMS params = {
        {CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE}},
        .bytesize = size};
    CHECK(cuGraphCreate(&graph, 0));
    CHECK(cuGraphAddMemAllocNode(&node, graph, NULL, 0, &params)); // LEAK
    CHECK(cuGraphInstantiate(&exec, graph, flags));
    *at = params.dptr;
    return exec;
}

static void *launch_and_destroy(void *exec) {
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuGraphLaunch(exec, NULL));
    CHECK(cuGraphExecDestroy(exec));
    return NULL;
}

int main(void) {
    context = use_device(0);
    CUdeviceptr block;
    CUgraphExec exec = allocating(MIB, CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH, &block);
    CHECK(cuGraphLaunch(exec, NULL));
    CHECK(cuGraphLaunch(exec, NULL)); // frees the first launch's block
    CHECK(cuMemFree(block));
    CHECK(cuGraphLaunch(exec, NULL)); // has none to free
    CHECK(cuMemFreeAsync(block, NULL));

    for (int step = 0; step < 20; step++) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, launch_and_destroy, allocating(8 * MIB, 0, &block)));
        CHECK(pthread_join(thread, NULL));
    }
}
