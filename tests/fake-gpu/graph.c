// Graphs: lists of nodes that run in the order they were added. An executable graph is a copy of
// its source.
#include "driver.h"

enum { AUTO_FREE_ON_LAUNCH = 1 };
#define BUFFER_POINTER ((void *)1)

int rig_run(const Node *node) {
    const unsigned *grid = node->launch.grid;
    switch (node->type) {
    case KERNEL_NODE: return rig_launch(current_device(), (long)grid[0] * grid[1] * grid[2]);
    case COPY_NODE: return rig_copy(current_device(), node->to, node->from, node->size);
    case ALLOC_NODE: return rig_allocate(&(void *){node->to}, node->size, current_device(), GRAPH);
    case FREE_NODE: return rig_free(node->to);
    default: return 0;
    }
}

// A node owns its arguments: one block of pointers and then values, or none if the layout is
// unknown.
static void **copy_arguments(const Launch *launch) {
    Kernel *kernel = launch->kernel;
    char *buffer = NULL;
    if (kernel->params == LAYOUT_UNREAD) rig_read_layout(kernel);
    for (void **option = launch->extra; option && *option; option += 2)
        if (*option == BUFFER_POINTER) buffer = option[1];
    int count = kernel->params;
    if (count <= 0 || !(buffer || launch->args)) return NULL;
    void **args =
        malloc(count * sizeof *args + kernel->offset[count - 1] + kernel->size[count - 1]);
    for (int i = 0; i < count; i++)
        args[i] = memcpy((char *)(args + count) + kernel->offset[i],
                         buffer ? buffer + kernel->offset[i] : launch->args[i], kernel->size[i]);
    return args;
}
static void assign(Node *node, const Node *value) {
    void **old = node->launch.args;
    Node *origin = node->origin;
    *node = *value, node->origin = origin;
    if (node->type == KERNEL_NODE)
        node->launch.args = copy_arguments(&value->launch), node->launch.extra = NULL;
    free(old);
}
Node *rig_add_node(Graph *graph, const Node *value) {
    graph->nodes = realloc(graph->nodes, (graph->count + 1) * sizeof *graph->nodes);
    Node *node = graph->nodes[graph->count++] = calloc(1, sizeof *node);
    return assign(node, value), node;
}

// The API's descriptions of a node. A three-dimensional copy is taken as one flat run.
typedef struct {
    Launch launch;
    Kernel *kernel;
    Context *context;
} Launch2; // CUDA_KERNEL_NODE_PARAMS_v2
static Node from_launch(const Launch *launch) { return (Node){KERNEL_NODE, *launch}; }
static Node from_launch2(const Launch2 *params) {
    Node node = from_launch(&params->launch);
    node.launch.kernel = node.launch.kernel ?: params->kernel;
    return node;
}
static char *address_of(const CopySide *side) {
    return (side->type == HOST_MEMORY ? side->host : side->device) + side->x;
}
static Node from_copy(const Copy3D *c) {
    return (Node){COPY_NODE, .to = address_of(&c->to), .from = address_of(&c->from),
                  .size = c->width * c->height * c->depth};
}
static CopySide side_at(const void *address) {
    return (CopySide){.type = rig_is_device(address) ? DEVICE_MEMORY : HOST_MEMORY,
                      (char *)address,
                      (char *)address};
}

// Building
static int add(Node **out, Graph *graph, Node node) {
    *out = rig_add_node(graph, &node);
    return 0;
}
int cuGraphCreate(Graph **out) {
    *out = calloc(1, sizeof **out);
    return 0;
}
int cuGraphAddKernelNode(Node **out, Graph *graph, void *after, size_t count,
                         const Launch *params) {
    return add(out, graph, from_launch(params));
}
int cuGraphAddKernelNode_v2(Node **out, Graph *graph, void *after, size_t count,
                            const Launch2 *params) {
    return add(out, graph, from_launch2(params));
}
int cuGraphAddMemcpyNode(Node **out, Graph *graph, void *after, size_t count,
                         const Copy3D *params) {
    return add(out, graph, from_copy(params));
}
int cuGraphDestroy(Graph *graph) {
    if (!graph) return INVALID_VALUE;
    for (size_t i = 0; i < graph->count; i++)
        free(graph->nodes[i]->launch.args), free(graph->nodes[i]);
    return free(graph->nodes), free(graph), 0;
}

// Reading
int cuGraphGetNodes(Graph *graph, Node **nodes, size_t *count) {
    for (size_t i = 0; nodes && i < *count; i++)
        nodes[i] = i < graph->count ? graph->nodes[i] : NULL;
    if (!nodes || *count > graph->count) *count = graph->count;
    return 0;
}
int cuGraphNodeGetType(Node *node, int *type) {
    *type = node->type;
    return 0;
}
int cuGraphKernelNodeGetParams(Node *node, Launch *out) {
    return node->type == KERNEL_NODE ? *out = node->launch, 0 : INVALID_VALUE;
}
int cuGraphKernelNodeGetParams_v2(Node *node, Launch2 *out) {
    *out = (Launch2){.kernel = node->launch.kernel};
    return cuGraphKernelNodeGetParams(node, &out->launch);
}
int cuGraphMemcpyNodeGetParams(Node *node, Copy3D *out) {
    return node->type == COPY_NODE
           ? *out = (Copy3D){side_at(node->from), side_at(node->to), node->size, 1, 1},
             0 : INVALID_VALUE;
}

// Executable graphs
int cuGraphInstantiateWithFlags(Graph **out, Graph *graph, uint64_t flags) {
    if (!graph) return INVALID_VALUE;
    cuGraphCreate(out), (*out)->flags = flags;
    for (size_t i = 0; i < graph->count; i++)
        rig_add_node(*out, graph->nodes[i])->origin = graph->nodes[i];
    return 0;
}
int cuGraphInstantiate(Graph **out, Graph *graph) {
    return cuGraphInstantiateWithFlags(out, graph, 0);
}
int cuGraphInstantiate_v2(Graph **out, Graph *graph) {
    return cuGraphInstantiateWithFlags(out, graph, 0);
}
int cuGraphExecDestroy(Graph *exec) { return cuGraphDestroy(exec); }
static int update(Graph *exec, Node *origin, Node value) {
    for (size_t i = 0; i < exec->count; i++)
        if (exec->nodes[i]->origin == origin && exec->nodes[i]->type == value.type)
            return assign(exec->nodes[i], &value), 0;
    return INVALID_VALUE;
}
int cuGraphExecKernelNodeSetParams(Graph *exec, Node *node, const Launch *params) {
    return update(exec, node, from_launch(params));
}
int cuGraphExecKernelNodeSetParams_v2(Graph *exec, Node *node, const Launch2 *params) {
    return update(exec, node, from_launch2(params));
}
int cuGraphExecMemcpyNodeSetParams(Graph *exec, Node *node, const Copy3D *params) {
    return update(exec, node, from_copy(params));
}
static int launch(Graph *exec, Stream *stream) {
    int error = 0;
    for (size_t i = 0; i < exec->count && exec->flags & AUTO_FREE_ON_LAUNCH; i++)
        if (exec->nodes[i]->type == ALLOC_NODE) rig_free(exec->nodes[i]->to);
    for (size_t i = 0; i < exec->count && !error; i++)
        error = rig_submit(stream, exec->nodes[i]);
    return error;
}
ON_STREAM(cuGraphLaunch, (Graph * exec, Stream *stream),
          exec ? launch(exec, stream) : INVALID_VALUE)
