// Whole graphs, and their executable forms.
#include "core/graph.h"
#include "driver.h"

CUresult cuGraphCreate(CUgraph *graph, unsigned flags) { return graph_create(graph); }
CUresult cuGraphClone(CUgraph *clone, CUgraph graph) { return graph_clone(clone, graph); }
CUresult cuGraphDestroy(CUgraph graph) { return graph_destroy(GRAPH, graph); }
CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count) {
    return graph_list_nodes(graph, nodes, count);
}
CUresult cuGraphNodeFindInClone(CUgraphNode *found, CUgraphNode node, CUgraph clone) {
    return graph_find_in_clone(found, node, clone);
}
CUresult cuGraphDestroyNode(CUgraphNode node) { return node_destroy(node); }

CUresult cuGraphAddDependencies(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                                size_t count) {
    return graph_check_nodes(graph, from, count) ?: graph_check_nodes(graph, to, count);
}

CUresult cuGraphAddDependencies_v2(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                                   const CUgraphEdgeData *edges, size_t count) {
    return cuGraphAddDependencies(graph, from, to, count);
}

CUresult cuGraphInstantiate(CUgraphExec *executable, CUgraph graph, CUgraphNode *error_node,
                            char *log, size_t log_size) {
    return executable_create(executable, graph, 0);
}

CUresult cuGraphInstantiate_v2(CUgraphExec *executable, CUgraph graph, CUgraphNode *error_node,
                               char *log, size_t log_size) {
    return executable_create(executable, graph, 0);
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph,
                                     unsigned long long flags) {
    return executable_create(executable, graph, flags);
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
    return graph_destroy(EXECUTABLE, executable);
}
CUresult cuGraphExecGetFlags(CUgraphExec executable, cuuint64_t *flags) {
    return executable_flags(executable, flags);
}

CUresult cuGraphExecUpdate(CUgraphExec executable, CUgraph graph, CUgraphNode *error_node,
                           CUgraphExecUpdateResult *result) {
    give(error_node, NULL);
    return executable_update(executable, graph, result);
}

CUresult cuGraphExecUpdate_v2(CUgraphExec executable, CUgraph graph,
                              CUgraphExecUpdateResultInfo *info) {
    return STORE(info, (CUgraphExecUpdateResultInfo){0})
               ?: executable_update(executable, graph, &info->result);
}

CUresult cuGraphNodeSetEnabled(CUgraphExec executable, CUgraphNode node, unsigned enabled) {
    return executable_enable_node(executable, node, enabled);
}
