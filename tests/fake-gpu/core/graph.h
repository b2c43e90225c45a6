// Graphs: nodes that run in the order in which they were added, with no edges between them.
// An executable graph is a copy of its source.
#pragma once
#include "work.h"

Status graph_create(Out out);
Status graph_clone(Out out, Handle graph);
// The kind is GRAPH or EXECUTABLE.
Status graph_destroy(Kind kind, Handle graph);
// `after` is an array of `count` nodes, which are checked and then ignored.
Status graph_add(Out out, Handle graph, const void *after, size_t count, const Work *work);
Status graph_add_allocation(Out out, Handle graph, const void *after, size_t count, size_t size,
                            int device, Out address);
Status graph_check_nodes(Handle graph, const void *nodes, size_t count);
Status graph_list_nodes(Handle graph, void *nodes, size_t *count);
Status graph_find_in_clone(Out out, Handle node, Handle clone);
Status graph_submit_nodes(Handle graph, Handle stream);

Status node_type(Handle node, WorkType *out);
// Null unless the node is of this type. A kernel node's arguments are null if its layout is
// unknown.
const Work *node_work(Handle node, WorkType type);
Status node_set(Handle node, const Work *work);
Status node_destroy(Handle node);

Status executable_create(Out out, Handle graph, uint64_t flags);
Status executable_flags(Handle executable, void *out);
Status executable_launch(Handle executable, Handle stream);
Status executable_upload(Handle executable, Handle stream);
// `node` is the source graph's.
Status executable_set_node(Handle executable, Handle node, const Work *work);
Status executable_enable_node(Handle executable, Handle node, bool enabled);
// Takes new parameters from a graph of the same shape. `result` is either API's enum.
Status executable_update(Handle executable, Handle graph, void *result);
