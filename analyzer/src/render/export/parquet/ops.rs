//! Keeps a process's launches and copies on disk until its steps are known.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};

use anyhow::{Context, Result};
use bytemuck::{Pod, Zeroable, bytes_of, bytes_of_mut};
use memtrace_format::MOST_AWAITED_TIMES;
use memtrace_format::{Direction, Graph, Handle, KernelId, Nanos, Record};
use rustc_hash::FxHashMap;

use crate::replay::{Event, Observer, Op, Point, Replay, Side, Topics, Work, WorkKind};

const TROUBLE: &str =
    "cannot keep launches in a temporary file; set TMPDIR to a folder with more room";
const UNKNOWN: u64 = u64::MAX;

/// The words for a copy's ends. A graph's copy node does not say whether host memory is pinned.
pub(super) const SIDES: [&str; 5] = ["device", "managed", "pinned", "pageable", "host"];

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Row {
    pub at: Point,
    pub api_ns: Nanos,
    pub stream: u64,
    gpu_start: Nanos,
    gpu_ns: Nanos,
    pub bytes: u64,
    pub addresses: [u64; 2],
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared: u32,
    pub kernel: u32,
    pub stack: u32,
    pub scope: u32,
    pub dev: u32,
    /// Source and destination: an index into `SIDES` or past it, and the device if it is one.
    pub sides: [u16; 2],
    pub side_devices: [u16; 2],
    pub is_copy: u16,
    pub in_graph: u16,
}

impl Row {
    fn of(work: &Work, at: Point) -> Self {
        Self {
            at,
            api_ns: work.dur,
            stream: work.stream.0,
            gpu_start: UNKNOWN,
            gpu_ns: UNKNOWN,
            stack: work.stack.0,
            scope: work.scope.0,
            dev: work.dev,
            ..Self::zeroed()
        }
    }

    pub fn gpu_start(&self) -> Option<Nanos> {
        Some(self.gpu_start).filter(|&ns| ns != UNKNOWN)
    }

    pub fn gpu_ns(&self) -> Option<Nanos> {
        Some(self.gpu_ns).filter(|&ns| ns != UNKNOWN)
    }
}

pub(super) struct Ops {
    file: BufWriter<File>,
    count: u64,
    error: Option<io::Error>,
    /// Rows whose device time is still to come.
    waiting: BTreeMap<(Nanos, u64), (WorkKind, Row)>,
    graphs: FxHashMap<Handle, Box<Graph>>,
    kernels: FxHashMap<KernelId, String>,
    kernel_rows: FxHashMap<KernelId, u32>,
}

impl Ops {
    pub fn new() -> Result<Self> {
        let file = BufWriter::with_capacity(1 << 16, tempfile::tempfile().context(TROUBLE)?);
        let (count, error, waiting, graphs, kernels, kernel_rows) = Default::default();
        Ok(Self { file, count, error, waiting, graphs, kernels, kernel_rows })
    }

    pub fn each(mut self, mut visit: impl FnMut(&Row) -> Result<()>) -> Result<()> {
        std::mem::take(&mut self.waiting).values().for_each(|(_, row)| self.keep(row));
        self.error.map_or_else(|| self.file.rewind(), Err).context(TROUBLE)?;
        let (mut file, mut row) = (BufReader::new(self.file.get_ref()), Row::zeroed());
        for _ in 0..self.count {
            file.read_exact(bytes_of_mut(&mut row)).context(TROUBLE)?;
            visit(&row)?;
        }
        Ok(())
    }

    fn keep(&mut self, row: &Row) {
        self.count += 1;
        if self.error.is_none() {
            self.error = self.file.write_all(bytes_of(row)).err();
        }
    }

    fn called(&mut self, op: &Op, replay: &Replay) {
        let row = Row::of(&op.work, replay.now());
        let (row, timer) = match (op.work.kind, op.record) {
            (WorkKind::Launch { kernel, grid, block, shared }, Record::Launch(launch)) => {
                (Row { kernel: kernel.0, grid, block, shared, ..row }, launch.timer)
            }
            (WorkKind::Copy { from, to, bytes }, Record::Memcpy(copy)) => {
                let (sides, side_devices) = ([from, to].map(side), [from, to].map(side_device));
                let addresses = [copy.src.0, copy.dst.0];
                (Row { is_copy: 1, bytes, addresses, sides, side_devices, ..row }, copy.timer)
            }
            (_, Record::GraphLaunch(launch)) => return self.graph(launch.exec, row, replay),
            _ => return,
        };
        if timer == 0 || self.waiting.len() == MOST_AWAITED_TIMES {
            self.keep(&row);
        } else {
            self.waiting.insert((row.at.t, row.at.seq), (op.work.kind, row));
        }
    }

    /// A row for each of a graph's nodes, as the report counts them.
    fn graph(&mut self, exec: Handle, launch: Row, replay: &Replay) {
        let Some(graph) = self.graphs.remove(&exec) else { return };
        let node = Row { in_graph: 1, ..launch };
        for id in &graph.kernels {
            let kernel = *self.kernel_rows.entry(*id).or_insert_with(|| {
                let name = self.kernels.get(id).map_or("", String::as_str);
                let mut rows = replay.kernels.rows().iter();
                rows.position(|row| row.definition.name == name).unwrap_or_default() as u32
            });
            self.keep(&Row { kernel, ..node });
        }
        for &(direction, bytes) in &graph.copies {
            let sides = match direction {
                Direction::ToDevice => [4, 0],
                Direction::ToHost => [0, 4],
                Direction::OnDevice => [0, 0],
                Direction::OnHost => [4, 4],
                Direction::ByAddress => [u16::MAX; 2],
            };
            let side_devices = [launch.dev as u16; 2];
            self.keep(&Row { is_copy: 1, bytes, sides, side_devices, ..node });
        }
        self.graphs.insert(exec, graph);
    }

    fn timed(&mut self, work: &Work, start: Option<Nanos>, dur: Nanos) {
        let mut same_time = self.waiting.range((work.t, 0)..=(work.t, u64::MAX));
        let found = same_time.find(|(_, (kind, row))| {
            (*kind, row.dev, row.stream) == (work.kind, work.dev, work.stream.0)
        });
        if let Some((&key, &(_, row))) = found {
            self.waiting.remove(&key);
            self.keep(&Row { gpu_start: start.unwrap_or(UNKNOWN), gpu_ns: dur, ..row });
        }
    }
}

fn side(side: Side) -> u16 {
    match side {
        Side::Device(_) => 0,
        Side::Managed => 1,
        Side::Pinned => 2,
        Side::Pageable => 3,
    }
}

fn side_device(side: Side) -> u16 {
    if let Side::Device(dev) = side { dev as u16 } else { 0 }
}

impl Observer for Ops {
    fn topics(&self) -> Topics {
        Topics::OPS | Topics::TIMES | Topics::RECORDS
    }

    fn observe(&mut self, event: &Event, replay: &Replay) {
        match *event {
            Event::Op(op) => self.called(op, replay),
            Event::Timed { work, start, dur } => self.timed(work, start, dur),
            Event::Record(Record::Kernel(kernel)) => {
                self.kernels.insert(kernel.id, kernel.name.clone());
            }
            Event::Record(Record::Graph(graph)) if graph.destroyed => {
                self.graphs.remove(&graph.exec);
            }
            Event::Record(Record::Graph(graph)) => {
                _ = self.graphs.insert(graph.exec, graph.clone())
            }
            _ => {}
        }
    }
}
