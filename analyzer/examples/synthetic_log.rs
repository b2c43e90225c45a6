//! Writes large logs that are shaped like a PyTorch training run, for `scripts/bench`.
//!
//! A step runs a forward pass on one thread and a backward pass on another, and has 1000 events.

use std::fs::File;
use std::io::{BufWriter, Result, Write};
use std::path::{Path, PathBuf};

use clap::Parser;
use memtrace_format::*;

#[derive(Parser)]
struct Shape {
    /// The first rank's log. The others' go beside it.
    log: PathBuf,
    /// Events for each rank.
    #[arg(long, default_value_t = 1_000_000)]
    events: u64,
    /// Blocks that live for the whole run.
    #[arg(long, default_value_t = 1000)]
    live: u64,
    /// Those blocks come and go in no order of address.
    #[arg(long)]
    scattered: bool,
    /// Distinct stacks. One in ten is a new site.
    #[arg(long, default_value_t = 200)]
    stacks: u32,
    #[arg(long, default_value_t = 1)]
    ranks: u32,
}

const CHUNK: usize = 256 << 10;
const LAYERS: u64 = 166;
const KERNELS: u32 = 40;
const WEIGHT: u64 = 4 << 10;
const ACTIVATION: u64 = 1 << 20;
const POOL: u64 = 0x7f00_0000_0000;

/// One thread's chunk, laid out as the shim does it.
#[derive(Default)]
struct Lane {
    chunks: u32,
    bytes: Vec<u8>,
}

struct Log {
    file: BufWriter<File>,
    lanes: [Lane; 2],
    t: Nanos,
    events: u64,
    stacks: u32,
}

impl Log {
    fn write(&mut self, number: usize, record: impl Line) -> Result<()> {
        if self.lanes[number].bytes.len() > CHUNK - 2048 {
            self.flush(number)?;
        }
        let Lane { chunks, bytes } = &mut self.lanes[number];
        if bytes.is_empty() {
            let (lane, length) = (number as u32, CHUNK as u64);
            Chunk { t: self.t, lane, index: *chunks, tid: 7 + lane, length, ..Chunk::default() }
                .write(bytes);
            *chunks += 1;
        }
        self.t += 2000;
        self.events += u64::from(record.time().is_some());
        bytes.push(b'\n');
        record.write_at(self.t, bytes);
        Ok(())
    }

    fn flush(&mut self, number: usize) -> Result<()> {
        let bytes = &mut self.lanes[number].bytes;
        if !bytes.is_empty() {
            bytes.resize(CHUNK - 1, b' ');
            bytes.push(b'\n');
            self.file.write_all(bytes)?;
            bytes.clear();
        }
        Ok(())
    }

    fn stack(&self, choice: u64) -> StackId {
        StackId(1 + (choice % u64::from(self.stacks)) as u32)
    }

    fn define(&mut self) -> Result<()> {
        let (torch, model) = (CodeId(1), CodeId(2));
        let file = "/env/site-packages/torch/nn/modules/module.py".into();
        self.write(0, Code { id: torch, function: "call".into(), file, ..Code::default() })?;
        let file = "/job/model.py".into();
        self.write(0, Code { id: model, function: "forward".into(), file, ..Code::default() })?;
        for id in 0..self.stacks {
            let inner = (0..38).map(|depth| (torch, Place(1 + depth * 10 + u64::from(id % 10))));
            let frames = inner.chain([(model, Place(u64::from(1 + id / 10)))]).collect();
            self.write(0, Stack { id: StackId(id + 1), frames })?;
        }
        for id in (1..=KERNELS).map(KernelId) {
            self.write(0, Kernel { id, name: format!("kernel_{}", id.0), ..Kernel::default() })?;
        }
        Ok(())
    }

    fn tensor(&mut self, lane: usize, stack: StackId, ptr: Address, size: u64) -> Result<()> {
        self.write(lane, Tensor { stack, ptr, size, requested: size, ..Tensor::default() })
    }

    fn launch(&mut self, lane: usize, stack: StackId, ptrs: [Address; 3]) -> Result<()> {
        let (kernel, ptrs) = (KernelId(1 + stack.0 % KERNELS), ptrs.into_iter().collect());
        let (grid, block) = ([512, 1, 1], [128, 1, 1]);
        self.write(
            lane,
            Launch { dur: 1400, stack, kernel, grid, block, ptrs, ..Launch::default() },
        )
    }

    fn step(&mut self, number: u64, live: u64) -> Result<()> {
        let activation = |layer: u64| Address(POOL + live * WEIGHT + layer * ACTIVATION);
        let weight = |layer: u64| Address(POOL + (number * LAYERS + layer) * 7919 % live * WEIGHT);
        let operands =
            |layer: u64| [activation(layer), activation(layer.saturating_sub(1)), weight(layer)];
        for layer in 0..LAYERS {
            let stack = self.stack(number * LAYERS + layer);
            self.tensor(0, stack, activation(layer), ACTIVATION)?;
            self.launch(0, stack, operands(layer))?;
            self.launch(0, stack, operands(layer))?;
        }
        for layer in (0..LAYERS).rev() {
            let stack = self.stack(number * LAYERS + layer);
            self.launch(1, stack, operands(layer))?;
            self.launch(1, stack, operands(layer))?;
            self.write(1, TensorFree { stack, ptr: activation(layer), ..TensorFree::default() })?;
        }
        let (source, name) = (ScopeSource::Torch, "Optimizer.step#SGD.step".into());
        self.write(0, Scope { op: ScopeOp::Push, source, name, ..Scope::default() })?;
        self.launch(0, StackId(1), [weight(0), weight(1), weight(2)])?;
        self.write(0, Scope { op: ScopeOp::Pop, source, ..Scope::default() })?;
        self.write(0, Order { dur: 900, ..Order::default() })
    }
}

fn write_rank(path: &Path, rank: u32, shape: &Shape) -> Result<()> {
    let header = Header {
        format: FORMAT.into(),
        version: VERSION,
        run: format!("synthetic {}", shape.log.display()),
        pid: 1000 + rank,
        rank: (shape.ranks > 1).then_some(rank),
        program: "synthetic".into(),
        ..Header::default()
    };
    let mut line = Vec::new();
    header.write(&mut line);
    line.push(b'\n');
    let (file, lanes) = (BufWriter::new(File::create(path)?), Default::default());
    let mut log = Log { file, lanes, t: 0, events: 0, stacks: shape.stacks };
    log.file.write_all(&line)?;
    log.define()?;

    let size = shape.live * WEIGHT + LAYERS * ACTIVATION;
    log.write(0, Alloc { stack: StackId(1), ptr: Address(POOL), size, ..Alloc::default() })?;
    // Multiplying by a prime that is larger than the count takes each place once.
    let place = |block: u64, prime: u64| Address(POOL + block * prime % shape.live * WEIGHT);
    for block in 0..shape.live {
        let ptr = place(block, if shape.scattered { 2_654_435_761 } else { 1 });
        log.tensor(0, log.stack(block), ptr, WEIGHT)?;
    }
    let mut steps = 0..;
    while let Some(number) = steps.next().filter(|_| log.events < shape.events) {
        log.step(number, shape.live)?;
    }
    for block in (0..shape.live).filter(|_| shape.scattered) {
        log.write(0, TensorFree { ptr: place(block, 2_246_822_519), ..TensorFree::default() })?;
    }
    log.write(0, End::default())?;
    log.flush(1)?;
    log.flush(0)?;
    log.file.flush()
}

fn main() -> Result<()> {
    let shape = Shape::parse();
    write_rank(&shape.log, 0, &shape)?;
    for rank in 1..shape.ranks {
        write_rank(&run::beside(&shape.log, &format!("rank{rank}")), rank, &shape)?;
    }
    Ok(())
}
