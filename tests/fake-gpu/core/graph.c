#include "graph.h"
#include "memory.h"
#include "module.h"
#include <stdlib.h>

enum { AUTO_FREE_ON_LAUNCH = 1 };

typedef struct {
    Object object; // owns a child graph
    Work work;
    Handle origin; // the node that this is a copy of
    bool disabled;
} Node;

typedef struct {
    Object object;
    Node **nodes;
    size_t count;
    uint64_t flags;
} Graph;

static Graph *duplicate(Kind kind, const Graph *source, void *owner);

static void clean_up_graph(void *graph) { free(((Graph *)graph)->nodes); }

static void clean_up_node(void *object) {
    Node *node = object;
    if (node->work.type == LAUNCH_WORK) free(node->work.launch.arguments);
}

// A node keeps its own copy of a launch's arguments and of a child graph.
static void assign(Node *node, const Work *work) {
    Work owned = *work;
    Object *old_child = node->object.first_child;
    if (work->type == LAUNCH_WORK) {
        owned.launch.arguments =
            kernel_copy_arguments(work->launch.kernel, work->launch.arguments, work->launch.extra);
        owned.launch.extra = NULL;
    } else if (work->type == CHILD_GRAPH_WORK) {
        owned.graph = duplicate(GRAPH, work->graph, node);
    }
    if (old_child) object_delete(old_child);
    clean_up_node(node);
    node->work = owned;
}

static Node *append(Graph *graph, const Work *work) {
    Node *node = object_new(NODE, sizeof *node, graph, clean_up_node);
    assign(node, work);
    graph->nodes = realloc(graph->nodes, (graph->count + 1) * sizeof(Node *));
    return graph->nodes[graph->count++] = node;
}

static Graph *duplicate(Kind kind, const Graph *source, void *owner) {
    Graph *graph = object_new(kind, sizeof *graph, owner, clean_up_graph);
    for (size_t i = 0; i < source->count; i++)
        append(graph, &source->nodes[i]->work)->origin = source->nodes[i];
    return graph;
}

static Node *copy_of(Handle origin, const Graph *graph) {
    for (size_t i = 0; graph && i < graph->count; i++)
        if (graph->nodes[i]->origin == origin) return graph->nodes[i];
    return NULL;
}

static bool has_memory_nodes(const Graph *graph) {
    for (size_t i = 0; i < graph->count; i++) {
        WorkType type = graph->nodes[i]->work.type;
        if (type == ALLOCATE_WORK || type == FREE_WORK) return true;
    }
    return false;
}

// Graphs

Status graph_create(Out out) { return give(out, duplicate(GRAPH, &(Graph){0}, NULL)); }

Status graph_clone(Out out, Handle handle) {
    LOCKED;
    Graph *graph = object_get(GRAPH, handle);
    return require(graph, INVALID_VALUE) ?: require(!has_memory_nodes(graph), NOT_SUPPORTED)
           ?: give(out, duplicate(GRAPH, graph, NULL));
}

Status graph_destroy(Kind kind, Handle graph) {
    return require(!object_destroy(kind, graph), INVALID_VALUE);
}

Status graph_check_nodes(Handle graph, const void *nodes, size_t count) {
    if (!object_get(GRAPH, graph) || (count && !nodes)) return INVALID_VALUE;
    for (size_t i = 0; i < count; i++) {
        Node *node = object_get(NODE, ((const Handle *)nodes)[i]);
        if (!node || node->object.owner != graph) return INVALID_VALUE;
    }
    return OK;
}

Status graph_add(Out out, Handle graph, const void *after, size_t count, const Work *work) {
    LOCKED;
    return require(out, INVALID_VALUE) ?: graph_check_nodes(graph, after, count) ?: work_check(work)
           ?: give(out, append(object_get(GRAPH, graph), work));
}

Status graph_add_allocation(Out out, Handle graph, const void *after, size_t count, size_t size,
                            int device, Out address) {
    Work work;
    return work_plan_allocation(&work, size, device) ?: graph_add(out, graph, after, count, &work)
           ?: give(address, work.memory.address);
}

Status graph_list_nodes(Handle handle, void *nodes, size_t *count) {
    LOCKED;
    Graph *graph = object_get(GRAPH, handle);
    if (!graph || !count) return INVALID_VALUE;
    for (size_t i = 0; nodes && i < *count; i++)
        ((Handle *)nodes)[i] = i < graph->count ? graph->nodes[i] : NULL;
    if (!nodes || *count > graph->count) *count = graph->count;
    return OK;
}

Status graph_find_in_clone(Out out, Handle node, Handle clone) {
    LOCKED;
    Node *found = copy_of(node, object_get(GRAPH, clone));
    return found ? give(out, found) : INVALID_VALUE;
}

Status graph_submit_nodes(Handle handle, Handle stream) {
    const Graph *graph = handle;
    Status error = OK;
    for (size_t i = 0; i < graph->count && !error; i++)
        if (!graph->nodes[i]->disabled) error = work_submit(stream, &graph->nodes[i]->work);
    return error;
}

// Nodes

Status node_type(Handle handle, WorkType *out) {
    Node *node = object_get(NODE, handle);
    return node ? STORE(out, node->work.type) : INVALID_VALUE;
}

const Work *node_work(Handle handle, WorkType type) {
    Node *node = object_get(NODE, handle);
    return node && node->work.type == type ? &node->work : NULL;
}

Status node_set(Handle node, const Work *work) {
    LOCKED;
    Status error = require(node_work(node, work->type), INVALID_VALUE) ?: work_check(work);
    if (!error) assign(object_get(NODE, node), work);
    return error;
}

Status node_destroy(Handle handle) {
    LOCKED;
    Node *node = object_get(NODE, handle);
    if (!node) return INVALID_VALUE;
    Graph *graph = (Graph *)node->object.owner;
    size_t kept = 0;
    for (size_t i = 0; i < graph->count; i++)
        if (graph->nodes[i] != node) graph->nodes[kept++] = graph->nodes[i];
    graph->count = kept;
    object_delete(node);
    return OK;
}

// Executable graphs

Status executable_create(Out out, Handle handle, uint64_t flags) {
    LOCKED;
    Graph *source = object_get(GRAPH, handle);
    if (!source || !out) return INVALID_VALUE;
    Graph *executable = duplicate(EXECUTABLE, source, NULL);
    executable->flags = flags;
    return give(out, executable);
}

Status executable_flags(Handle handle, void *out) {
    Graph *executable = object_get(EXECUTABLE, handle);
    return executable ? STORE((uint64_t *)out, executable->flags) : INVALID_VALUE;
}

Status executable_upload(Handle executable, Handle handle) {
    Stream *stream;
    return require(object_get(EXECUTABLE, executable), INVALID_VALUE)
               ?: stream_resolve(handle, &stream);
}

Status executable_launch(Handle handle, Handle stream) {
    Status error = executable_upload(handle, stream);
    if (error) return error;
    const Graph *executable = handle;
    for (size_t i = 0; executable->flags & AUTO_FREE_ON_LAUNCH && i < executable->count; i++) {
        const Work *work = &executable->nodes[i]->work;
        if (work->type == ALLOCATE_WORK) memory_free_ordered(work->memory.address);
    }
    return graph_submit_nodes(executable, stream);
}

Status executable_set_node(Handle executable, Handle node, const Work *work) {
    LOCKED;
    return node_set(copy_of(node, object_get(EXECUTABLE, executable)), work);
}

Status executable_enable_node(Handle executable, Handle origin, bool enabled) {
    LOCKED;
    Node *node = copy_of(origin, object_get(EXECUTABLE, executable));
    if (!node || node->work.type > FILL_WORK) return INVALID_VALUE;
    node->disabled = !enabled;
    return OK;
}

Status executable_update(Handle executable_handle, Handle graph_handle, void *result) {
    enum { UPDATED = 0, TOPOLOGY_CHANGED = 2, NODE_TYPE_CHANGED = 3 };
    LOCKED;
    Graph *executable = object_get(EXECUTABLE, executable_handle);
    Graph *graph = object_get(GRAPH, graph_handle);
    if (!executable || !graph) return INVALID_VALUE;
    int outcome = executable->count == graph->count ? UPDATED : TOPOLOGY_CHANGED;
    for (size_t i = 0; outcome == UPDATED && i < graph->count; i++)
        if (executable->nodes[i]->work.type != graph->nodes[i]->work.type)
            outcome = NODE_TYPE_CHANGED;
    for (size_t i = 0; outcome == UPDATED && i < graph->count; i++)
        assign(executable->nodes[i], &graph->nodes[i]->work);
    STORE_OPTIONAL((int *)result, outcome);
    return require(outcome == UPDATED, GRAPH_UPDATE_FAILED);
}
