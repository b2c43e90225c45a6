//! Applies launches, copies and memsets, and matches what they touch to blocks.

use std::sync::Arc;

use memtrace_format::MOST_AWAITED_TIMES;
use memtrace_format::{Address, Direction, GpuTime, GraphLaunch, Launch, Memcpy, Memset};
use memtrace_format::{Graph, Handle, Nanos, Record, Scope, StackId, Stream};
use rustc_hash::FxHashMap;

use super::event::{Pitch, Side, Work, WorkKind};
use super::marks::{self, Mark};
use super::memory::LiveBlock;
use super::stale::Arguments;
use super::{
    Access, Account, Block, Event, Flag, Mode, Observers, Op, Point, Replay, Slot, Topics,
};

#[derive(Default)]
pub(super) struct Ops {
    /// Launches, copies and memsets so far.
    count: u64,
    arguments: Arguments,
    graphs: FxHashMap<Handle, Arc<Graph>>,
    /// Those of the op that is being applied.
    accesses: Vec<Access>,
    /// `sanitizer-op:` marks that wait for their thread's next launch.
    marks: FxHashMap<u32, Mark>,
    timers: FxHashMap<u32, Work>,
    last_blind_launch: Point,
    last_communication: Point,
}

impl Ops {
    pub fn define_graph(&mut self, graph: &Graph) {
        match graph.destroyed {
            true => self.graphs.remove(&graph.exec),
            false => self.graphs.insert(graph.exec, Arc::new(graph.clone())),
        };
    }

    /// For a block whose life ends: work that may have used it without naming it.
    #[inline]
    pub fn mark_unseen_uses(&self, block: &mut Block) {
        block.set(Flag::SawBlindLaunch, self.last_blind_launch.seq > block.born.seq);
        block.set(Flag::SawCommunication, self.last_communication.seq > block.born.seq);
    }
}

impl Replay {
    /// During an op: the ops between this one and the block's previous use, if it has one.
    #[inline]
    pub fn idle_ops(&self, slot: Slot) -> u64 {
        self.ops.count.saturating_sub(self.memory[slot].data.idle_from)
    }

    /// There is an executable graph, which may yet be launched.
    pub fn has_graphs(&self) -> bool {
        !self.ops.graphs.is_empty()
    }

    pub(super) fn launch(&mut self, launch: &Launch, record: &Record, observers: &mut Observers) {
        if launch.blind {
            self.ops.last_blind_launch = self.now();
        }
        self.read_arguments(launch);
        if launch.captured {
            self.ops.accesses.clear();
            return self.capture(launch.ptrs.iter().copied());
        }
        let kernel = self.kernels.index_of(launch.kernel);
        let Launch { grid, block, shared, stack, dev, stream, dur, .. } = *launch;
        let work =
            self.work(WorkKind::Launch { kernel, grid, block, shared }, stack, dev, stream, dur);
        self.totals.launches += 1;
        self.totals.blind_launches += u64::from(launch.blind);
        let totals = self.kernels.get_mut(kernel);
        totals.launches += 1;
        totals.api_ns = totals.api_ns.saturating_add(dur);
        totals.stack = work.stack;
        if totals.communicates && !self.names_user_block() {
            self.ops.last_communication = self.now();
        }
        let mark = if self.ops.marks.is_empty() { None } else { self.ops.marks.remove(&self.tid) };
        self.run(work, launch.timer, record, mark, observers);
    }

    pub(super) fn copy(&mut self, copy: &Memcpy, record: &Record, observers: &mut Observers) {
        for &ptr in &copy.ptrs {
            if let Some(slot) = self.user_block_at(ptr) {
                self.block_mut(slot).set(Flag::InPointerTable, true);
            }
        }
        if copy.captured {
            return self.capture([copy.src, copy.dst].into_iter());
        }
        let (from_device, to_device) = match copy.dir {
            Direction::ByAddress | Direction::OnHost => (false, false),
            Direction::ToDevice => (false, true),
            Direction::ToHost => (true, false),
            Direction::OnDevice => (true, true),
        };
        let from = self.side(copy.src, from_device.then_some(copy.dev));
        let to = self.side(copy.dst, to_device.then_some(copy.dev));
        let kind = WorkKind::Copy { from, to, bytes: copy.size };
        let work = self.work(kind, copy.stack, copy.dev, copy.stream, copy.dur);
        self.totals.copies += 1;
        self.exact(Access {
            pitch: pitch(&copy.shape, 4),
            ..Access::new(copy.src, copy.size, Mode::Read)
        });
        self.exact(Access {
            pitch: pitch(&copy.shape, 2),
            ..Access::new(copy.dst, copy.size, Mode::Write)
        });
        self.run(work, copy.timer, record, None, observers);
    }

    pub(super) fn set(&mut self, set: &Memset, record: &Record, observers: &mut Observers) {
        if set.captured {
            return self.capture([set.dst].into_iter());
        }
        let kind = WorkKind::Set { bytes: set.size };
        let work = self.work(kind, set.stack, set.dev, set.stream, set.dur);
        self.totals.sets += 1;
        self.exact(Access {
            pitch: pitch(&set.shape, 2),
            ..Access::new(set.dst, set.size, Mode::Write)
        });
        self.run(work, 0, record, None, observers);
    }

    pub(super) fn graph_launch(
        &mut self,
        launch: &GraphLaunch,
        record: &Record,
        to: &mut Observers,
    ) {
        let work = self.work(WorkKind::Graph, launch.stack, launch.dev, launch.stream, launch.dur);
        let graph = self.ops.graphs.get(&launch.exec).cloned();
        if graph.as_ref().is_none_or(|graph| graph.blind) {
            self.ops.last_blind_launch = self.now();
        }
        if graph.is_none() && self.fold.is_some() {
            let why = "more graphs were live than a log of this MEMTRACE_MAX_SIZE can describe";
            self.health.note("the work in some graph launches", why);
        }
        if let Some(graph) = graph {
            for &id in &graph.kernels {
                let kernel = self.kernels.index_of(id);
                let totals = self.kernels.get_mut(kernel);
                (totals.launches, totals.stack) = (totals.launches + 1, work.stack);
            }
            self.totals.launches += graph.kernels.len() as u64;
            self.totals.copies += graph.copies.len() as u64;
            self.totals.sets += u64::from(graph.sets);
            self.infer(&graph.ptrs);
            for slot in self.ops.accesses.iter().filter_map(|access| access.block) {
                self.memory[slot].data.block.set(Flag::InGraph, true);
            }
        }
        self.run(work, launch.timer, record, None, to);
    }

    /// Applies a `sanitizer-op:` mark, given the text after that prefix.
    pub(super) fn mark(&mut self, scope: &Scope, text: &str, record: &Record, to: &mut Observers) {
        match marks::parse(text) {
            Ok(mark @ Mark { stream: Some(stream), .. }) => {
                let block = mark.accesses.iter().find_map(|access| self.user_block_at(access.ptr));
                let dev = block.map_or(0, |slot| self.block(slot).dev);
                let work = self.work(WorkKind::Mark, scope.stack, dev, stream, 0);
                self.run(work, 0, record, Some(mark), to);
            }
            Ok(mark) => match self.ops.marks.get_mut(&self.tid) {
                Some(earlier) => earlier.accesses.extend(mark.accesses),
                None => _ = self.ops.marks.insert(self.tid, mark),
            },
            Err(why) => {
                self.health.note("the accesses of a malformed `sanitizer-op:` mark", &why);
            }
        }
    }

    pub(super) fn timed(&mut self, time: &GpuTime, observers: &mut Observers) {
        let Some(work) = self.ops.timers.remove(&time.timer) else { return };
        if let WorkKind::Launch { kernel, .. } = work.kind {
            let total = self.kernels.get_mut(kernel).gpu_ns.get_or_insert(0);
            *total = total.saturating_add(time.dur);
        }
        let event = Event::Timed { work: &work, start: time.start, dur: time.dur };
        observers.notify(Topics::TIMES, &event, self);
    }

    fn work(
        &mut self,
        kind: WorkKind,
        stack: StackId,
        dev: u32,
        stream: Stream,
        dur: Nanos,
    ) -> Work {
        let (stack, scope) = (self.whole_stack(stack), self.scope());
        Work { kind, stack, scope, dev, stream, t: self.now().t, dur }
    }

    /// `device` is where the call itself places an address that no known block holds.
    fn side(&self, ptr: Address, device: Option<u32>) -> Side {
        let slot = self.driver_block_at(ptr);
        let Some(block) = slot.map(|slot| self.block(slot)) else {
            return device.map_or(Side::Pageable, Side::Device);
        };
        match block.home() {
            Some(Account::Pinned) => Side::Pinned,
            Some(Account::Managed) => Side::Managed,
            Some(Account::Device(_)) | None => Side::Device(block.dev),
        }
    }

    #[inline]
    fn read_arguments(&mut self, launch: &Launch) {
        let mut arguments = std::mem::take(&mut self.ops.arguments);
        let mut accesses = std::mem::take(&mut self.ops.accesses);
        let block_at = |ptr| self.user_block_at(ptr).map(|slot| (slot, self.block(slot)));
        arguments.judge(launch, block_at, |ptr, slot, mode| {
            accesses.push(Access { block: Some(slot), ..Access::new(ptr, 0, mode) });
        });
        (self.ops.arguments, self.ops.accesses) = (arguments, accesses);
    }

    fn infer(&mut self, ptrs: &[Address]) {
        for &ptr in ptrs {
            if let block @ Some(_) = self.user_block_at(ptr) {
                self.ops.accesses.push(Access { block, ..Access::new(ptr, 0, Mode::Inferred) });
            }
        }
    }

    /// The log has no address for an array or a HIP symbol.
    fn exact(&mut self, access: Access) {
        if access.ptr == Address(0) {
            return;
        }
        let block = self.user_block_at(access.ptr);
        self.ops.accesses.push(Access { block, ..access });
    }

    /// A communication kernel always names its library's own state, which tells nothing.
    fn names_user_block(&self) -> bool {
        let mut blocks = self.ops.accesses.iter().filter_map(|access| access.block);
        blocks.any(|slot| {
            let block = self.block(slot);
            block.has(Flag::Tensor) || !self.stacks.tags(block.stack()).communication
        })
    }

    /// Captured work does not run, but the graph will use these blocks' addresses.
    fn capture(&mut self, ptrs: impl Iterator<Item = Address>) {
        for ptr in ptrs {
            if let Some(slot) = self.user_block_at(ptr) {
                self.block_mut(slot).set(Flag::InGraph, true);
                self.touch(slot, Mode::Inferred);
            }
        }
    }

    #[inline]
    fn run(
        &mut self,
        work: Work,
        timer: u32,
        record: &Record,
        mark: Option<Mark>,
        to: &mut Observers,
    ) {
        let label = mark.map(|mark| {
            mark.accesses.into_iter().for_each(|access| self.exact(access));
            mark.name
        });
        self.ops.count += u64::from(work.kind != WorkKind::Mark);
        self.worked();
        if self.in_stretch() {
            if timer != 0 && self.ops.timers.len() < MOST_AWAITED_TIMES {
                self.ops.timers.insert(timer, work);
            }
            let op = Op { work, record, accesses: &self.ops.accesses, label: label.as_deref() };
            let topic =
                if op.is_plain_launch() { Topics::PLAIN_LAUNCHES } else { Topics::OTHER_OPS };
            to.notify(topic, &Event::Op(&op), self);
        }
        for index in (0..self.ops.accesses.len()).rev() {
            if let Access { block: Some(slot), mode, .. } = self.ops.accesses[index] {
                self.touch(slot, mode);
            }
        }
        self.ops.accesses.clear();
    }

    #[inline(always)]
    fn touch(&mut self, slot: Slot, mode: Mode) {
        let now = self.now();
        let LiveBlock { block, .. } = &mut self.memory[slot].data;
        if mode != Mode::Doubtful {
            block.set(Flag::SurelyUsed, true);
        }
        if block.last_use.seq == now.seq {
            return;
        }
        if block.last_use().is_none() {
            block.first_use = now;
            block.set(Flag::FirstUseInferred, mode.is_inferred());
            let (account, born) = (block.account(), block.born.seq);
            let is_early = account.is_some_and(|it| self.accounts().in_use(it).last_fall > born);
            self.block_mut(slot).set(Flag::Early, is_early);
        }
        let LiveBlock { block, idle_from } = &mut self.memory[slot].data;
        block.last_use = now;
        block.set(Flag::LastUseInferred, mode.is_inferred());
        *idle_from = self.ops.count + 1;
    }
}

/// One side of a record's `shape`, whose pitches begin at `at`.
fn pitch(shape: &[u64], at: usize) -> Option<Pitch> {
    let (&[width, rows], &[row_pitch, layer_pitch]) = (shape.get(..2)?, shape.get(at..at + 2)?)
    else {
        return None;
    };
    let is_one_run = row_pitch == width && [0, width.saturating_mul(rows)].contains(&layer_pitch);
    (!is_one_run).then_some(Pitch { width, rows, row_pitch, layer_pitch })
}
