//! Reads what a graph's nodes do.

use memtrace_format::{Address, Direction, Handle, Pointers, Stream};

use super::hip_copies;
use super::kernels::{self, Kernel};
use super::launches::{Arguments, Launches};
use super::node_queries::{member, node_type, nodes_of};
use super::transfers::{ARRAY, Describes, Transfer};
use crate::hooks::abi::*;
use crate::hooks::queries::{Api, get};
use crate::lane::Lane;

/// What one node does at a launch, or several together.
#[derive(Clone, Default)]
pub(in crate::hooks) struct Work {
    pub kernels: Vec<Kernel>,
    pub copies: Vec<(Direction, u64)>,
    pub sets: u32,
    pub ptrs: Vec<Address>,
    pub blind: bool,
    /// It orders itself with work outside the graph.
    pub orders: bool,
    /// The child graphs that it holds.
    pub children: Vec<Handle>,
}

impl Work {
    pub(super) fn and(mut self, other: &Self) -> Self {
        self.kernels.extend(&other.kernels);
        self.copies.extend(&other.copies);
        self.sets += other.sets;
        self.ptrs.extend(&other.ptrs);
        self.blind |= other.blind;
        self.orders |= other.orders;
        self.children.extend(&other.children);
        self
    }

    fn set(dst: Option<Address>) -> Self {
        Self { sets: 1, ptrs: dst.into_iter().collect(), ..Self::default() }
    }
}

pub(in crate::hooks) struct Reader<'a> {
    pub api: Api,
    pub dev: u32,
    pub lane: &'a mut Lane,
}

impl Reader<'_> {
    pub(super) fn graph(&mut self, graph: Handle) -> Vec<(Handle, Work)> {
        match nodes_of(self.api, graph) {
            Some(nodes) => nodes.into_iter().map(|node| (node, self.node(node))).collect(),
            None => vec![(Handle(0), self.unreadable())],
        }
    }

    fn node(&mut self, node: Handle) -> Work {
        let api = self.api;
        let work = match (api, node_type(api, node)) {
            (Api::Cuda, Some(CU_GRAPH_NODE_TYPE_KERNEL)) => match get(|p| api.kernel_node(node, p))
            {
                Some(params) => Some(params.work(self)),
                None => get(|p| api.kernel_node_v1(node, p)).map(|params| params.work(self)),
            },
            (Api::Hip, Some(CU_GRAPH_NODE_TYPE_KERNEL)) => {
                get(|p| api.hip_kernel_node(node, p)).map(|params| params.work(self))
            }
            (_, Some(CU_GRAPH_NODE_TYPE_MEMCPY)) => {
                let copy = match api {
                    Api::Cuda => get(|p| api.copy_node(node, p)).map(|copy| copy.transfer(api)),
                    Api::Hip => hip_copies::of(node),
                };
                Some(match copy {
                    Some(copy) => copy.work(self),
                    None => self.unknown_copy(),
                })
            }
            (_, Some(CU_GRAPH_NODE_TYPE_MEMSET)) => Some(Work::set(match api {
                Api::Cuda => get(|p| api.set_node(node, p)).map(|params| params.dst),
                Api::Hip => get(|p| api.hip_set_node(node, p)).map(|params| params.dst),
            })),
            (_, Some(CU_GRAPH_NODE_TYPE_GRAPH)) => {
                get(|child| api.child_graph(node, child)).map(|child| child.work(self))
            }
            (_, kind) => kind.and_then(|kind| self.plain(kind)),
        };
        work.unwrap_or_else(|| self.unreadable())
    }

    /// A node that has no parameters to read.
    fn plain(&mut self, kind: u32) -> Option<Work> {
        match kind {
            CU_GRAPH_NODE_TYPE_EMPTY
            | CU_GRAPH_NODE_TYPE_MEM_ALLOC
            | CU_GRAPH_NODE_TYPE_MEM_FREE => Some(Work::default()),
            CU_GRAPH_NODE_TYPE_HOST
            | CU_GRAPH_NODE_TYPE_WAIT_EVENT..=CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT => {
                Some(Work { orders: true, ..Work::default() })
            }
            _ => None,
        }
    }

    fn unknown_copy(&mut self) -> Work {
        let why =
            "some copies in graphs could not be read, so they are counted without their bytes";
        self.lane.note("graph copies", why);
        Work { copies: vec![(Direction::ByAddress, 0)], blind: true, ..Work::default() }
    }

    fn unreadable(&mut self) -> Work {
        let why = "some graphs hold nodes that could not be read, such as conditional ones, so \
                   their launches and copies are not all counted";
        self.lane.note("graph nodes", why);
        Work { blind: true, orders: true, ..Work::default() }
    }

    fn kernel(&mut self, kernel: Kernel, arguments: Arguments) -> Work {
        let (api, dev, mut ptrs) = (self.api, self.dev, Pointers::new());
        let blind = self.lane.with_slot(|state: &mut Launches, lane| {
            let layout =
                state.kernels.get(api, kernel, dev, Stream::LEGACY, lane).layout.as_deref();
            // A node gives its arguments back only where the driver knows their layout.
            let is_withheld = arguments.params.is_null() && arguments.extra.is_null();
            let readable = match is_withheld {
                true => layout.is_some_and(<[_]>::is_empty),
                false => arguments.scan(api, layout, &mut ptrs),
            };
            !readable
        });
        if blind {
            kernels::note_unreadable(api, self.lane);
        }
        Work { kernels: vec![kernel], ptrs: ptrs.into_vec(), blind, ..Work::default() }
    }
}

/// A node's parameters.
pub(in crate::hooks) trait Parameters {
    fn work(self, reader: &mut Reader) -> Work;
}

impl Parameters for CUDA_KERNEL_NODE_PARAMS_v1 {
    fn work(self, reader: &mut Reader) -> Work {
        reader.kernel(
            Kernel::Handle(self.func),
            Arguments { params: self.kernelParams, extra: self.extra },
        )
    }
}

impl Parameters for CUDA_KERNEL_NODE_PARAMS_v2 {
    fn work(self, reader: &mut Reader) -> Work {
        let handle = if self.func.0 == 0 { self.kern } else { self.func };
        reader.kernel(
            Kernel::Handle(handle),
            Arguments { params: self.kernelParams, extra: self.extra },
        )
    }
}

impl Parameters for hipKernelNodeParams {
    fn work(self, reader: &mut Reader) -> Work {
        reader.kernel(
            Kernel::Either(self.func),
            Arguments { params: self.kernelParams, extra: self.extra },
        )
    }
}

impl Parameters for Transfer {
    fn work(self, _: &mut Reader) -> Work {
        let ptrs = [self.dst, self.src].into_iter().filter(|&side| side != ARRAY).collect();
        Work { copies: vec![(self.likely_direction(), self.size)], ptrs, ..Work::default() }
    }
}

impl Parameters for CUDA_MEMSET_NODE_PARAMS {
    fn work(self, _: &mut Reader) -> Work {
        Work::set(Some(self.dst))
    }
}

impl Parameters for hipMemsetParams {
    fn work(self, _: &mut Reader) -> Work {
        Work::set(Some(self.dst))
    }
}

/// A child graph.
impl Parameters for Handle {
    fn work(self, reader: &mut Reader) -> Work {
        let whole = Work { children: vec![self], ..Work::default() };
        reader.graph(self).iter().fold(whole, |whole, (_, work)| whole.and(work))
    }
}

impl Parameters for In<CUgraphNodeParams> {
    fn work(self, reader: &mut Reader) -> Work {
        fn read<T: Parameters + Copy>(
            params: In<CUgraphNodeParams>,
            to: &mut Reader,
        ) -> Option<Work> {
            Some(member::<T>(params).get()?.work(to))
        }
        let api = reader.api;
        let work = self.get().and_then(|params| match (api, params.r#type) {
            (Api::Cuda, CU_GRAPH_NODE_TYPE_KERNEL) => {
                read::<CUDA_KERNEL_NODE_PARAMS_v2>(self, reader)
            }
            (Api::Hip, CU_GRAPH_NODE_TYPE_KERNEL) => read::<hipKernelNodeParams>(self, reader),
            (Api::Cuda, CU_GRAPH_NODE_TYPE_MEMCPY) => Some(
                member::<CUDA_MEMCPY_NODE_PARAMS>(self)
                    .get()?
                    .copyParams
                    .transfer(api)
                    .work(reader),
            ),
            (Api::Hip, CU_GRAPH_NODE_TYPE_MEMCPY) => Some(
                member::<hipMemcpyNodeParams>(self).get()?.copyParams.transfer(api).work(reader),
            ),
            (_, CU_GRAPH_NODE_TYPE_MEMSET) => Some(Work::set(member(self).get())),
            (_, CU_GRAPH_NODE_TYPE_GRAPH) => read::<Handle>(self, reader),
            (_, kind) => reader.plain(kind),
        });
        work.unwrap_or_else(|| reader.unreadable())
    }
}
