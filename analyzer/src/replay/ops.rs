//! Applies launches, copies and memsets, and matches what they touch to blocks.

use memtrace_format::{Address, Direction, GpuTime, GraphLaunch, Launch, Memcpy, Memset};
use memtrace_format::{Nanos, Record, Scope, StackId, Stream};

use super::event::{Pitch, Side, Work, WorkKind};
use super::live::{LiveBlock, Slot};
use super::marks::{self, Mark};
use super::{Access, Account, Audience, Block, Event, Flag, Mode, Op, Replay, Topics};

/// Timers that never fire must not pile up.
const MAX_PENDING_TIMERS: usize = 1 << 18;

impl Replay {
    pub(super) fn launch(&mut self, launch: &Launch, record: &Record, audience: &mut Audience) {
        if launch.blind {
            self.last_blind_launch = self.now;
        }
        self.read_arguments(launch);
        if launch.captured {
            self.accesses.clear();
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
            self.last_communication = self.now;
        }
        let mark = if self.marks.is_empty() { None } else { self.marks.remove(&self.tid) };
        self.run(work, launch.timer, record, mark, audience);
    }

    pub(super) fn copy(&mut self, copy: &Memcpy, record: &Record, audience: &mut Audience) {
        for &ptr in &copy.ptrs {
            if let Some(slot) = self.user_block_at(ptr) {
                self.live[slot].block.set(Flag::InPointerTable, true);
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
        self.run(work, copy.timer, record, None, audience);
    }

    pub(super) fn set(&mut self, set: &Memset, record: &Record, audience: &mut Audience) {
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
        self.run(work, 0, record, None, audience);
    }

    pub(super) fn graph_launch(
        &mut self,
        launch: &GraphLaunch,
        record: &Record,
        to: &mut Audience,
    ) {
        let work = self.work(WorkKind::Graph, launch.stack, launch.dev, launch.stream, launch.dur);
        let graph = self.graphs.get(&launch.exec).cloned();
        if graph.as_ref().is_none_or(|graph| graph.blind) {
            self.last_blind_launch = self.now;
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
            for slot in self.accesses.iter().filter_map(|access| access.block) {
                self.live[slot].block.set(Flag::InGraph, true);
            }
        }
        self.run(work, launch.timer, record, None, to);
    }

    /// Applies a `sanitizer-op:` mark, given the text after that prefix.
    pub(super) fn mark(&mut self, scope: &Scope, text: &str, record: &Record, to: &mut Audience) {
        match marks::parse(text) {
            Ok(mark @ Mark { stream: Some(stream), .. }) => {
                let block = mark.accesses.iter().find_map(|access| self.user_block_at(access.ptr));
                let dev = block.map_or(0, |slot| self.block(slot).dev);
                let work = self.work(WorkKind::Mark, scope.stack, dev, stream, 0);
                self.run(work, 0, record, Some(mark), to);
            }
            Ok(mark) => match self.marks.get_mut(&self.tid) {
                Some(earlier) => earlier.accesses.extend(mark.accesses),
                None => _ = self.marks.insert(self.tid, mark),
            },
            Err(why) => {
                self.health.note("the accesses of a malformed `sanitizer-op:` mark", &why);
            }
        }
    }

    pub(super) fn timed(&mut self, time: &GpuTime, audience: &mut Audience) {
        let Some(work) = self.timers.remove(&time.timer) else { return };
        if let WorkKind::Launch { kernel, .. } = work.kind {
            let total = self.kernels.get_mut(kernel).gpu_ns.get_or_insert(0);
            *total = total.saturating_add(time.dur);
        }
        let event = Event::Timed { work: &work, start: time.start, dur: time.dur };
        audience.tell(Topics::TIMES, &event, self);
    }

    /// The tensor, else the driver block that is no segment, in which an address lies.
    #[inline(always)]
    pub fn user_block_at(&self, ptr: Address) -> Option<Slot> {
        // Kernels name the same addresses again and again, and the search is most of their cost.
        let hint = self.hints.at(ptr);
        let holds = |block: &Block| {
            let is_users = !block.has(Flag::Segment) && !block.has(Flag::HasHandle);
            is_users && !block.is_freed() && (block.ptr()..block.end()).contains(&ptr)
        };
        if self.live.get(hint.get()).is_some_and(|live| holds(&live.block)) {
            return Some(hint.get());
        }
        self.search_user_block(ptr).inspect(|&slot| hint.set(slot))
    }

    fn search_user_block(&self, ptr: Address) -> Option<Slot> {
        let driver = || self.driver_block_at(ptr).filter(|&at| !self.block(at).has(Flag::Segment));
        self.tensor_ranges.containing(ptr).or_else(driver)
    }

    pub fn driver_block_at(&self, ptr: Address) -> Option<Slot> {
        self.driver_ranges.containing(ptr)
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
        Work { kind, stack, scope, dev, stream, t: self.now.t, dur }
    }

    /// `device` is where the call itself places an address that no known block holds.
    fn side(&self, ptr: Address, device: Option<u32>) -> Side {
        let slot = self.driver_block_at(ptr);
        let Some(block) = slot.map(|slot| self.block(slot)) else {
            return device.map_or(Side::Pageable, Side::Device);
        };
        match Account::of(block.kind(), block.dev) {
            Some(Account::Pinned) => Side::Pinned,
            Some(Account::Managed) => Side::Managed,
            Some(Account::Device(_)) | None => Side::Device(block.dev),
        }
    }

    #[inline]
    fn read_arguments(&mut self, launch: &Launch) {
        let mut arguments = std::mem::take(&mut self.arguments);
        let mut accesses = std::mem::take(&mut self.accesses);
        let block_at = |ptr| self.user_block_at(ptr).map(|slot| (slot, self.block(slot)));
        arguments.judge(launch, block_at, |ptr, slot, mode| {
            accesses.push(Access { block: Some(slot), ..Access::new(ptr, 0, mode) });
        });
        (self.arguments, self.accesses) = (arguments, accesses);
    }

    fn infer(&mut self, ptrs: &[Address]) {
        for &ptr in ptrs {
            if let block @ Some(_) = self.user_block_at(ptr) {
                self.accesses.push(Access { block, ..Access::new(ptr, 0, Mode::Inferred) });
            }
        }
    }

    /// The log has no address for an array or a HIP symbol.
    fn exact(&mut self, access: Access) {
        if access.ptr == Address(0) {
            return;
        }
        let block = self.user_block_at(access.ptr);
        self.accesses.push(Access { block, ..access });
    }

    /// A communication kernel always names its library's own state, which tells nothing.
    fn names_user_block(&self) -> bool {
        let mut blocks = self.accesses.iter().filter_map(|access| access.block);
        blocks.any(|slot| {
            let block = self.block(slot);
            block.has(Flag::Tensor) || !self.stacks.traits(block.stack()).communication
        })
    }

    /// Captured work does not run, but the graph will use these blocks' addresses.
    fn capture(&mut self, ptrs: impl Iterator<Item = Address>) {
        for ptr in ptrs {
            if let Some(slot) = self.user_block_at(ptr) {
                self.live[slot].block.set(Flag::InGraph, true);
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
        to: &mut Audience,
    ) {
        let label = mark.map(|mark| {
            mark.accesses.into_iter().for_each(|access| self.exact(access));
            mark.name
        });
        self.ops += u64::from(work.kind != WorkKind::Mark);
        self.worked();
        if self.in_stretch() {
            if timer != 0 && self.timers.len() < MAX_PENDING_TIMERS {
                self.timers.insert(timer, work);
            }
            let op = Op { work, record, accesses: &self.accesses, label: label.as_deref() };
            let topic =
                if op.is_plain_launch() { Topics::PLAIN_LAUNCHES } else { Topics::OTHER_OPS };
            to.tell(topic, &Event::Op(&op), self);
        }
        for index in (0..self.accesses.len()).rev() {
            if let Access { block: Some(slot), mode, .. } = self.accesses[index] {
                self.touch(slot, mode);
            }
        }
        self.accesses.clear();
    }

    #[inline(always)]
    fn touch(&mut self, slot: Slot, mode: Mode) {
        let LiveBlock { block, idle_from } = &mut self.live[slot];
        if mode != Mode::Doubtful {
            block.set(Flag::SurelyUsed, true);
        }
        if block.last_use.seq == self.now.seq {
            return;
        }
        if block.last_use().is_none() {
            block.first_use = self.now;
            block.set(Flag::FirstUseInferred, mode.is_inferred());
            if let Some(account) = block.account() {
                block.set(Flag::Early, self.totals.demand_on(account).last_fall > block.born.seq);
            }
        }
        block.last_use = self.now;
        block.set(Flag::LastUseInferred, mode.is_inferred());
        *idle_from = self.ops + 1;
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
