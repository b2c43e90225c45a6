//! Writes a program's log by hand, for tests.

use std::collections::HashMap;

use memtrace_format::fold::{Compactor, Emission, Repeats};
use memtrace_format::*;

use super::{Selection, Session};
use crate::input::log::{ProcessLog, Run};

/// A one-threaded program, `train.py`, whose calls are named by their line. Each record takes 1 ms.
pub(crate) struct Program {
    pub header: Header,
    pub records: Vec<(u32, Record)>,
    /// What later records are given.
    pub dev: u32,
    pub stream: Stream,
    pub tid: u32,
    pub pool: PoolId,
    lines: HashMap<u32, StackId>,
    next_address: u64,
    t: Nanos,
}

impl Program {
    /// On a device of 8 GiB.
    pub fn new() -> Self {
        let header = Header {
            pid: 7,
            program: "python train.py".into(),
            handles: true,
            ..Header::default()
        };
        let (records, dev, stream, pool, lines, t) = Default::default();
        let mut program =
            Self { header, records, dev, stream, tid: 7, pool, lines, next_address: 1 << 40, t };
        let (function, file) = ("main".into(), "train.py".into());
        program.push(Code { id: CodeId(1), function, file, ..Code::default() });
        program.push(Fact { key: "torch_version".into(), value: "2.11.0".into() });
        program.push(Kernel { id: KernelId(1), name: "work".into(), ..Kernel::default() });
        program.push(Device { total: Some(8 << 30), api: "cuda".into(), ..Device::default() });
        program
    }

    pub fn push(&mut self, record: impl Into<Record>) {
        self.records.push((self.tid, record.into()));
    }

    /// The time for the next record.
    pub fn tick(&mut self) -> Nanos {
        self.t += 1_000_000;
        self.t
    }

    pub fn stack(&mut self, line: u32) -> StackId {
        let id = StackId(line);
        if self.lines.insert(line, id).is_none() {
            self.push(Stack { id, frames: vec![(CodeId(1), Place(line.into()))] });
        }
        id
    }

    pub fn alloc(&mut self, line: u32, size: u64) -> Address {
        self.alloc_of(Memory::Device, line, size)
    }

    pub fn alloc_of(&mut self, kind: Memory, line: u32, size: u64) -> Address {
        let ptr = Address(self.next_address);
        self.next_address += size.next_multiple_of(512) + 512;
        let (stack, t, dev) = (self.stack(line), self.tick(), self.dev);
        self.push(Alloc { t, stack, dev, kind, ptr, size, ..Alloc::default() });
        ptr
    }

    pub fn free(&mut self, ptr: Address) {
        let (t, dev) = (self.tick(), self.dev);
        self.push(Free { t, dev, ptr, ..Free::default() });
    }

    /// A tensor at `ptr`, inside a block from `alloc`, which so becomes a segment.
    pub fn tensor_at(&mut self, line: u32, ptr: Address, size: u64) -> Address {
        let (stack, t, dev, stream) = (self.stack(line), self.tick(), self.dev, self.stream);
        self.push(Tensor {
            t,
            stack,
            dev,
            stream,
            ptr,
            size,
            pool: self.pool,
            ..Tensor::default()
        });
        ptr
    }

    /// A tensor in a new segment of its own.
    pub fn tensor(&mut self, line: u32, size: u64) -> Address {
        let segment = self.alloc(line, size);
        self.tensor_at(line, segment, size)
    }

    pub fn free_tensor(&mut self, ptr: Address, gc: bool) {
        let (t, dev) = (self.tick(), self.dev);
        self.push(TensorFree { t, dev, ptr, gc, ..TensorFree::default() });
    }

    pub fn launch(&mut self, ptrs: &[Address]) {
        let (t, dev, stream, ptrs) = (self.tick(), self.dev, self.stream, ptrs.into());
        self.push(Launch { t, dev, stream, kernel: KernelId(1), ptrs, ..Launch::default() });
    }

    pub fn copy(&mut self, line: u32, dst: Address, src: Address, size: u64) {
        let (stack, t, dev, stream) = (self.stack(line), self.tick(), self.dev, self.stream);
        self.push(Memcpy { t, stack, dev, stream, dst, src, size, ..Memcpy::default() });
    }

    pub fn set(&mut self, line: u32, dst: Address, size: u64) {
        let (stack, t, dev, stream) = (self.stack(line), self.tick(), self.dev, self.stream);
        self.push(Memset { t, stack, dev, stream, dst, size, ..Memset::default() });
    }

    pub fn create(&mut self, line: u32, kind: HandleKind) {
        let (stack, t, dev) = (self.stack(line), self.tick(), self.dev);
        self.push(Create { t, stack, dev, kind, ..Create::default() });
    }

    /// Destroys some of those that `line` created.
    pub fn destroy(&mut self, line: u32, kind: HandleKind, count: u64) {
        let (made_by, t, dev) = (self.stack(line), self.tick(), self.dev);
        self.push(Destroy { t, made_by, dev, kind, handle: Handle(1), count });
    }

    pub fn scope(&mut self, source: ScopeSource, op: ScopeOp, name: &str) {
        let t = self.tick();
        self.push(Scope { t, op, source, name: name.into(), ..Scope::default() });
    }

    pub fn mark(&mut self, name: &str) {
        self.scope(ScopeSource::Annotation, ScopeOp::Mark, name);
    }

    /// Ends a step, as `memtrace.step()` does.
    pub fn step(&mut self) {
        self.scope(ScopeSource::User, ScopeOp::Mark, "");
    }

    /// Folds this share of its events, as the shim does with a log that is over its budget.
    pub fn fold_first(&mut self, share: f64) {
        let (mut records, events): (Vec<_>, Vec<_>) =
            self.records.drain(..).partition(|(_, record)| record.time().is_none());
        let (old, recent) = events.split_at((events.len() as f64 * share) as usize);
        let mut compactor = Compactor::default();
        records.iter().for_each(|(_, record)| compactor.define(record));
        let emit = |compactor: &mut Compactor, records: &mut Vec<_>| {
            let (mut emission, mut repeats) = (Emission::default(), Repeats::default());
            let mut take = |tid, record| repeats.expand(record, &mut |it| records.push((tid, it)));
            while !compactor.emit(&mut emission, 7, &mut take) {}
        };
        // The shim writes the state again and again, and only the last one counts.
        for round in old.chunks(50) {
            emit(&mut compactor, &mut Vec::new());
            round.iter().for_each(|(tid, record)| compactor.add(*tid, record.clone()));
        }
        emit(&mut compactor, &mut records);
        self.records = [&records, recent].concat();
    }

    /// Its log, after a normal exit.
    pub fn exit(mut self) -> ProcessLog {
        let t = self.tick();
        self.push(End { t, how: Ending::Exit });
        self.kill()
    }

    pub fn kill(self) -> ProcessLog {
        ProcessLog::from_records(self.header, self.records)
    }

    pub fn session(self) -> Session {
        session_of(vec![self.exit()], Selection::default())
    }
}

pub(crate) fn session_of(processes: Vec<ProcessLog>, selection: Selection) -> Session {
    Session::new(
        Run { processes, ..Run::default() },
        selection,
        crate::frameworks::symbol_options(),
    )
}
