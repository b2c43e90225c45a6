//! Graphs: their work counts when they are launched, and their memory is taken then.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use memtrace_format::{
    Address, Alloc, AllocNode, Free, Graph, GraphLaunch, Handle, HandleKind, Memory, StackId,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::addresses::ON_DEVICE;
use super::hip_copies;
use super::launches::Launches;
use super::node_queries::member;
use super::nodes::{Parameters, Reader, Work};
use super::transfers::Describes;
use crate::hooks::abi::*;
use crate::hooks::call::{Call, logs_work};
use crate::hooks::device::{DeviceContext, devices};
use crate::lane::{self, Lane};
use crate::sync::{PerProcess, lock};

static GRAPHS: PerProcess<Mutex<Graphs>> = PerProcess::new();
/// Whether any launch has taken memory. Until one has, a free need not take the lock.
static ALLOCATED: AtomicBool = AtomicBool::new(false);

#[derive(Default)]
struct Graphs {
    drafts: FxHashMap<Handle, Draft>,
    execs: FxHashMap<Handle, Exec>,
    /// The addresses of allocation nodes whose memory is taken now.
    live: FxHashSet<Address>,
}

/// What is gathered while a graph is built, because reading its nodes would not give it.
#[derive(Default)]
struct Draft {
    /// In the order of their making, which respects their dependencies.
    memory: Vec<MemoryNode>,
    ptrs: Vec<Address>,
}

#[derive(Clone, Copy)]
enum MemoryNode {
    Alloc { ptr: Address, size: u64, dev: u32, stack: StackId },
    Free { ptr: Address },
}

#[derive(Default)]
struct Exec {
    /// Updates name a node of the graph that was first instantiated.
    positions: FxHashMap<Handle, usize>,
    nodes: Vec<Work>,
    disabled: FxHashSet<usize>,
    memory: Arc<[MemoryNode]>,
    ptrs: Vec<Address>,
    frees_on_launch: bool,
    /// Its last `graph` record still holds.
    logged: bool,
}

impl Exec {
    fn whole(&self) -> Work {
        let enabled = self.nodes.iter().enumerate().filter(|(i, _)| !self.disabled.contains(i));
        let start = Work { ptrs: self.ptrs.clone(), ..Work::default() };
        enabled.fold(start, |whole, (_, work)| whole.and(work))
    }
}

pub(super) fn note_used(graph: Handle, ptrs: impl IntoIterator<Item = Address>) {
    lock(&GRAPHS).drafts.entry(graph).or_default().ptrs.extend(ptrs);
}

#[inline]
pub(super) fn note_freed(ptr: Address) {
    if ALLOCATED.load(Relaxed) {
        lock(&GRAPHS).live.remove(&ptr);
    }
}

/// Building.
impl Call {
    /// Also for a new graph, which may have the handle of one that a failed capture dropped.
    pub(in crate::hooks) fn forget_graph(&mut self, graph: Option<Handle>) {
        if let Some(graph) = graph {
            lock(&GRAPHS).drafts.remove(&graph);
            hip_copies::forget(graph);
        }
    }

    pub(in crate::hooks) fn start_captured_graph(&mut self, stream: RawStream) {
        self.forget_graph(Some(self.captured_graph(self.normalise(stream))));
    }

    pub(in crate::hooks) fn add_node(&mut self, graph: Handle, params: In<CUgraphNodeParams>) {
        match params.get().map(|params| params.r#type) {
            Some(CU_GRAPH_NODE_TYPE_MEM_ALLOC) => self.add_alloc_node(graph, member(params)),
            Some(CU_GRAPH_NODE_TYPE_MEM_FREE) => {
                self.add_free_node(graph, member(params).get().unwrap_or_default());
            }
            _ => {}
        }
    }

    pub(in crate::hooks) fn add_alloc_node(
        &mut self,
        graph: Handle,
        params: In<CUDA_MEM_ALLOC_NODE_PARAMS>,
    ) {
        if let Some(params) = params.get() {
            self.add_alloc(graph, params.dptr, params.bytesize, params.poolProps.location.device());
        }
    }

    pub(super) fn add_alloc(&mut self, graph: Handle, ptr: Address, size: u64, dev: Option<u32>) {
        if ptr.0 == 0 {
            return;
        }
        ON_DEVICE.add(ptr, size);
        self.record(|call, lane, place| {
            let (dev, stack) = (dev.unwrap_or(place.dev), lane.stack());
            devices::describe(call.api, dev, lane);
            lane.write(&AllocNode { t: call.end(), stack, ptr, size });
            let node = MemoryNode::Alloc { ptr, size, dev, stack };
            lock(&GRAPHS).drafts.entry(graph).or_default().memory.push(node);
        });
    }

    pub(in crate::hooks) fn add_free_node(&mut self, graph: Handle, ptr: Address) {
        lock(&GRAPHS).drafts.entry(graph).or_default().memory.push(MemoryNode::Free { ptr });
    }
}

/// Instantiating and updating.
impl Call {
    pub(in crate::hooks) fn instantiate(&mut self, exec: Out<Handle>, graph: Handle, flags: u64) {
        self.create(HandleKind::GraphExec, exec);
        let frees_on_launch =
            flags & u64::from(CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH) != 0;
        let new = Exec { frees_on_launch, ..self.read_graph(graph) };
        lock(&GRAPHS).execs.extend(exec.get().map(|exec| (exec, new)));
    }

    pub(in crate::hooks) fn update_graph(&mut self, exec: Handle, graph: Handle) {
        let Exec { nodes, memory, ptrs, .. } = self.read_graph(graph);
        change(exec, |exec| (exec.nodes, exec.memory, exec.ptrs) = (nodes, memory, ptrs));
    }

    fn read_graph(&mut self, graph: Handle) -> Exec {
        let nodes = self.read(|reader| reader.graph(graph)).unwrap_or_default();
        let positions = nodes.iter().enumerate().map(|(i, (node, _))| (*node, i)).collect();
        let nodes: Vec<_> = nodes.into_iter().map(|(_, work)| work).collect();
        let graphs = lock(&GRAPHS);
        let family = nodes.iter().flat_map(|work| &work.children).chain([&graph]);
        let drafts: Vec<_> = family.filter_map(|graph| graphs.drafts.get(graph)).collect();
        let memory = drafts.iter().flat_map(|draft| draft.memory.iter().copied()).collect();
        let ptrs = drafts.iter().flat_map(|draft| draft.ptrs.iter().copied()).collect();
        Exec { positions, nodes, memory, ptrs, ..Exec::default() }
    }

    fn read<R>(&mut self, read: impl FnOnce(&mut Reader) -> R) -> Option<R> {
        let mut result = None;
        if logs_work() {
            self.record(|call, lane, DeviceContext { dev, .. }| {
                result = Some(read(&mut Reader { api: call.api, dev, lane }));
            });
        }
        result
    }

    pub(in crate::hooks) fn update_node(
        &mut self,
        exec: Handle,
        node: Handle,
        params: Option<impl Parameters>,
    ) {
        let Some(work) = params.and_then(|params| self.read(|reader| params.work(reader))) else {
            return;
        };
        change(exec, |exec| match exec.positions.get(&node).and_then(|&i| exec.nodes.get_mut(i)) {
            Some(old) => *old = work,
            // A node of a child graph. What it used before stays, as if still in use.
            None => {
                exec.ptrs.extend(work.ptrs);
                exec.ptrs.sort_unstable();
                exec.ptrs.dedup();
            }
        });
    }

    pub(in crate::hooks) fn update_copy_node(
        &mut self,
        exec: Handle,
        node: Handle,
        copy: impl Describes,
    ) {
        self.update_node(exec, node, Some(copy.transfer(self.api)));
    }

    pub(in crate::hooks) fn enable_node(&mut self, exec: Handle, node: Handle, enabled: bool) {
        change(exec, |exec| match exec.positions.get(&node) {
            Some(position) if enabled => drop(exec.disabled.remove(position)),
            position => exec.disabled.extend(position),
        });
    }

    pub(in crate::hooks) fn destroy_exec(&mut self, exec: Handle) {
        self.destroy(HandleKind::GraphExec, exec);
        if lock(&GRAPHS).execs.remove(&exec).is_some() && logs_work() {
            let record = Graph { t: lane::now(), exec, destroyed: true, ..Default::default() };
            lane::with(|lane| lane.write(&record));
        }
    }
}

fn change(exec: Handle, edit: impl FnOnce(&mut Exec)) {
    if let Some(exec) = lock(&GRAPHS).execs.get_mut(&exec) {
        edit(exec);
        exec.logged = false;
    }
}

/// What a launch has to log.
#[derive(Default)]
struct Run {
    /// What the graph does, if that has changed.
    work: Option<Work>,
    /// What its previous launch left, and this one frees first.
    leftovers: Vec<Address>,
    memory: Arc<[MemoryNode]>,
}

impl Graphs {
    fn run(&mut self, exec: Handle) -> Run {
        let blind =
            || Exec { nodes: vec![Work { blind: true, ..Work::default() }], ..Exec::default() };
        let exec = self.execs.entry(exec).or_insert_with(blind);
        let mut leftovers = Vec::new();
        for node in exec.memory.iter() {
            if let MemoryNode::Alloc { ptr, .. } = *node {
                ALLOCATED.store(true, Relaxed);
                if exec.frees_on_launch && self.live.remove(&ptr) {
                    leftovers.push(ptr);
                }
            }
        }
        for node in exec.memory.iter() {
            match *node {
                MemoryNode::Alloc { ptr, .. } => self.live.insert(ptr),
                MemoryNode::Free { ptr } => self.live.remove(&ptr),
            };
        }
        let work = (!std::mem::replace(&mut exec.logged, true)).then(|| exec.whole());
        Run { work, leftovers, memory: Arc::clone(&exec.memory) }
    }
}

/// Launching.
impl Call {
    pub(in crate::hooks) fn launch_graph(&mut self, exec: Handle) {
        if !logs_work() {
            self.count_op(self.stream);
        }
        let timer = self.stop_timer();
        // The capture's graph gains its nodes, and they are read from there.
        if self.captures(self.stream) {
            return;
        }
        let Run { work, leftovers, memory } = lock(&GRAPHS).run(exec);
        if work.as_ref().is_some_and(|work| work.orders) {
            self.unfollowed();
        }
        self.record(|call, lane, place| {
            let (t, dur, dev, stream, stack) =
                (call.start, call.dur, place.dev, call.stream, lane.stack());
            let kind = Memory::Graph;
            let free = Free { t, stack, dev, kind, stream: Some(stream), ..Default::default() };
            let write = |node: &MemoryNode, lane: &mut Lane| match *node {
                MemoryNode::Free { ptr } => lane.write(&Free { ptr, ..free }),
                MemoryNode::Alloc { ptr, size, dev, stack } => {
                    let stream = Some(stream);
                    lane.write(&Alloc {
                        t,
                        stack,
                        dev,
                        kind,
                        stream,
                        ptr,
                        size,
                        ..Default::default()
                    });
                }
            };
            leftovers.into_iter().for_each(|ptr| lane.write(&Free { ptr, implied: true, ..free }));
            // Its work comes before any free, since it may use that memory first.
            let first_free = memory.iter().position(|node| matches!(node, MemoryNode::Free { .. }));
            let (before, after) = memory.split_at(first_free.unwrap_or(memory.len()));
            before.iter().for_each(|node| write(node, lane));
            if logs_work() {
                if let Some(work) = work {
                    call.describe_graph(exec, work, dev, lane);
                }
                lane.write(&GraphLaunch { t, dur, stack, dev, stream, exec, timer });
            }
            after.iter().for_each(|node| write(node, lane));
            call.read_memory_if_due(place, lane);
        });
    }

    fn describe_graph(&self, exec: Handle, work: Work, dev: u32, lane: &mut Lane) {
        let Work { kernels, copies, sets, mut ptrs, blind, .. } = work;
        let kernels = lane.with_slot(|state: &mut Launches, lane| {
            kernels
                .into_iter()
                .map(|kernel| state.kernels.get(self.api, kernel, dev, self.stream, lane).id)
                .collect()
        });
        ptrs.sort_unstable();
        ptrs.dedup();
        lane.write(&Graph {
            t: self.start,
            exec,
            kernels,
            copies,
            sets,
            ptrs,
            blind,
            destroyed: false,
        });
    }
}
