//! What the copy nodes of HIP's graphs do, kept from the calls that made them.
//!
//! HIP cannot be asked. Its plain, 3D, symbol and driver-style copy nodes share one node type, and
//! `hipGraphMemcpyNodeGetParams` takes each for a 3D one: it succeeds, and gives memory that was
//! never set or has another layout. Even a 3D node may name an array that has been freed since.

use std::sync::Mutex;

use memtrace_format::{Handle, Stream};
use rustc_hash::FxHashMap;

use super::node_queries::{member, node_type, nodes_of};
use super::transfers::{Describes, Transfer};
use crate::hooks::abi::*;
use crate::hooks::call::{Call, logs_work};
use crate::hooks::queries::{Api, get};
use crate::sync::{PerProcess, lock};

const HIP: Api = Api::Hip;

/// By node.
static COPIES: PerProcess<Mutex<FxHashMap<Handle, Known>>> = PerProcess::new();

struct Known {
    /// The graph whose end frees the node. For a node of a child graph, that is the parent.
    owner: Handle,
    copy: Transfer,
}

pub(super) fn of(node: Handle) -> Option<Transfer> {
    Some(lock(COPIES.if_used()?).get(&node)?.copy.clone())
}

pub(super) fn forget(graph: Handle) {
    if let Some(copies) = COPIES.if_used() {
        lock(copies).retain(|_, known| known.owner != graph);
    }
}

/// A new node comes with its `owner`. Without one, this is a change to a node.
fn keep(node: Handle, owner: Option<Handle>, copy: impl Describes) {
    if logs_work() {
        let copy = copy.transfer(HIP);
        let mut copies = lock(&COPIES);
        if let Some(owner) = owner.or_else(|| Some(copies.get(&node)?.owner)) {
            copies.insert(node, Known { owner, copy });
        }
    }
}

/// HIP lists a clone's nodes in the same order as the original's.
fn keep_clone(clone: Handle, owner: Option<Handle>, original: Handle) -> Option<()> {
    COPIES.if_used()?;
    for (new, old) in std::iter::zip(nodes_of(HIP, clone)?, nodes_of(HIP, original)?) {
        match node_type(HIP, old) {
            Some(CU_GRAPH_NODE_TYPE_MEMCPY) => of(old).map(|copy| keep(new, owner, copy)),
            Some(CU_GRAPH_NODE_TYPE_GRAPH) => {
                child_of(old).and_then(|child| keep_child(new, owner, child))
            }
            _ => None,
        };
    }
    Some(())
}

/// A child node holds a clone of the graph that it was given.
fn keep_child(node: Handle, owner: Option<Handle>, original: Handle) -> Option<()> {
    keep_clone(child_of(node)?, owner, original)
}

fn child_of(node: Handle) -> Option<Handle> {
    get(|child| HIP.child_graph(node, child))
}

fn keep_any(node: Handle, owner: Option<Handle>, params: In<hipGraphNodeParams>) -> Option<()> {
    match params.get()?.r#type {
        CU_GRAPH_NODE_TYPE_MEMCPY => {
            member(params).get().map(|p: hipMemcpyNodeParams| keep(node, owner, p.copyParams))
        }
        CU_GRAPH_NODE_TYPE_GRAPH => keep_child(node, owner, member(params).get()?),
        _ => None,
    }
}

/// After a copy on a capturing stream, whose node is then the one that the stream's next work
/// depends on. False if it made none: `hipMemcpyPeerAsync` may run at once, even under capture.
pub(super) fn keep_captured(stream: Stream, copy: &Transfer) -> bool {
    let (mut graph, mut last, mut count) = (Handle(0), Nodes::NULL, 0);
    if HIP.capture_info(stream, &mut 0, &mut 0, &mut graph, &mut last, &mut count).is_err() {
        return true;
    }
    let is_new = |&node: &Handle| {
        node_type(HIP, node) == Some(CU_GRAPH_NODE_TYPE_MEMCPY)
            && lock(&COPIES).get(&node).is_none_or(|known| known.owner != graph)
    };
    let made = (count == 1).then(|| last.get()).flatten().filter(is_new);
    made.map(|node| keep(node, Some(graph), copy.clone())).is_some()
}

impl Call {
    pub(in crate::hooks) fn add_hip_copy(
        &mut self,
        node: Out<Handle>,
        graph: Handle,
        copy: impl Describes,
    ) {
        if let Some(node) = node.get() {
            keep(node, Some(graph), copy);
        }
    }

    pub(in crate::hooks) fn change_hip_copy(&mut self, node: Handle, copy: impl Describes) {
        keep(node, None, copy);
    }

    pub(in crate::hooks) fn add_hip_child(
        &mut self,
        node: Out<Handle>,
        graph: Handle,
        child: Handle,
    ) {
        node.get().and_then(|node| keep_child(node, Some(graph), child));
    }

    pub(in crate::hooks) fn add_hip_node(
        &mut self,
        node: Out<Handle>,
        graph: Handle,
        params: In<hipGraphNodeParams>,
    ) {
        node.get().and_then(|node| keep_any(node, Some(graph), params));
    }

    pub(in crate::hooks) fn change_hip_node(
        &mut self,
        node: Handle,
        params: In<hipGraphNodeParams>,
    ) {
        keep_any(node, None, params);
    }

    pub(in crate::hooks) fn clone_hip_graph(&mut self, clone: Out<Handle>, original: Handle) {
        clone.get().and_then(|clone| keep_clone(clone, Some(clone), original));
    }

    pub(in crate::hooks) fn destroy_hip_node(&mut self, node: Handle) {
        COPIES.if_used().map(|copies| lock(copies).remove(&node));
    }
}
