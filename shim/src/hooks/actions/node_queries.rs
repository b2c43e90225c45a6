//! Which nodes a graph has, and of what kinds.

use std::mem::offset_of;

use memtrace_format::Handle;

use crate::hooks::abi::*;
use crate::hooks::queries::{Api, get};

pub(super) fn nodes_of(api: Api, graph: Handle) -> Option<Vec<Handle>> {
    let mut count = get(|count| api.graph_nodes(graph, std::ptr::null_mut(), count))?;
    let mut nodes = vec![Handle(0); count];
    if count > 0 {
        api.graph_nodes(graph, nodes.as_mut_ptr(), &mut count).ok()?;
    }
    nodes.truncate(count);
    Some(nodes)
}

/// In the driver's numbers. HIP's further kinds of copy are given as the one kind.
#[allow(non_upper_case_globals)]
pub(super) fn node_type(api: Api, node: Handle) -> Option<u32> {
    let kind = get(|kind| api.node_type(node, kind))?;
    Some(match kind {
        _ if api == Api::Cuda => kind,
        // HIP counted from 1 at first, and its copies came next until the memory nodes arrived.
        hipGraphNodeTypeKernel_5..=hipGraphNodeTypeEventRecord_5 if api.is_hip_before(5, 3) => {
            kind - 1
        }
        _ if api.is_hip_before(5, 3) => CU_GRAPH_NODE_TYPE_MEMCPY,
        CU_GRAPH_NODE_TYPE_MEM_ALLOC.. if api.is_hip_before(5, 5) => CU_GRAPH_NODE_TYPE_MEMCPY,
        hipGraphNodeTypeMemcpyFromSymbol | hipGraphNodeTypeMemcpyToSymbol => {
            CU_GRAPH_NODE_TYPE_MEMCPY
        }
        _ => kind,
    })
}

/// The member of a node's tagged union.
pub(super) fn member<T: Copy>(params: In<CUgraphNodeParams>) -> In<T> {
    params.part::<T, { offset_of!(CUgraphNodeParams, reserved1) }>()
}
