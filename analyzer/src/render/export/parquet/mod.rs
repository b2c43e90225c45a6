//! Tables of blocks, launches, copies and stacks. `docs/html.md` lists their columns.

mod ops;
mod table;

use std::path::PathBuf;

use anyhow::{Context, Result};
use memtrace_format::StackId;
use parquet::data_type::ByteArray;
use rustc_hash::FxHashMap;

use self::ops::{Ops, Row, SIDES};
use self::table::Type::{Bool, Int, Text};
use self::table::{Cell, Columns, Table, cells};
use super::{Notes, shows};
use crate::base::destination::cannot_write;
use crate::frameworks::Owners;
use crate::measure::tensors::{Description, Facts};
use crate::replay::{Account, Block, Flag, Point, ScopeId, Session, Trace};
use crate::symbols::{Language, Origin, demangle};

pub(super) const TABLES: [&str; 4] = ["blocks", "launches", "copies", "stacks"];

/// Who did it, and when. The first three tables begin with these.
const EVENT: &Columns = &[
    ("host", Text),
    ("pid", Int),
    ("rank", Int),
    ("device", Int),
    ("stream", Int),
    ("time_ns", Int),
    ("seq", Int),
    ("step", Int),
    ("scope", Text),
    ("stack_id", Int),
];
const BLOCK: &Columns = &[
    ("memory", Text),
    ("role", Text),
    ("site", Text),
    ("category", Text),
    ("address", Int),
    ("bytes", Int),
    ("requested_bytes", Int),
    ("at_peak", Bool),
    ("first_use_ns", Int),
    ("last_use_ns", Int),
    ("freed_ns", Int),
    ("freed_seq", Int),
    ("freed_step", Int),
    ("free_stack_id", Int),
    ("shape", Text),
    ("dtype", Text),
    ("operator", Text),
    ("layer", Text),
];
const TIMES: &Columns =
    &[("in_graph", Bool), ("api_ns", Int), ("gpu_start_ns", Int), ("gpu_time_ns", Int)];
const LAUNCH: &Columns = &[
    ("kernel", Text),
    ("grid_x", Int),
    ("grid_y", Int),
    ("grid_z", Int),
    ("block_x", Int),
    ("block_y", Int),
    ("block_z", Int),
    ("shared_bytes", Int),
];
const COPY: &Columns = &[
    ("bytes", Int),
    ("source", Text),
    ("source_device", Int),
    ("source_address", Int),
    ("destination", Text),
    ("destination_device", Int),
    ("destination_address", Int),
];
const FRAME: &Columns = &[
    ("stack_id", Int),
    ("depth", Int),
    ("function", Text),
    ("file", Text),
    ("line", Int),
    ("module", Text),
    ("module_offset", Int),
    ("language", Text),
    ("origin", Text),
];

pub(super) fn write(session: &Session, files: &[PathBuf], notes: &mut Notes) -> Result<()> {
    if let Some(folder) = files[0].parent() {
        std::fs::create_dir_all(folder).with_context(|| cannot_write(folder))?;
    }
    let mut blocks = Table::create(&files[0], &[EVENT, BLOCK])?;
    let mut launches = Table::create(&files[1], &[EVENT, TIMES, LAUNCH])?;
    let mut copies = Table::create(&files[2], &[EVENT, TIMES, COPY])?;
    let mut stacks = Table::create(&files[3], &[FRAME])?;
    let mut stacks_so_far = 0;
    for log in session.processes() {
        let (mut ops, mut owners) = (Ops::new()?, Owners::default());
        let trace = session.replay(log, &mut [&mut ops, &mut owners])?;
        notes.check(&trace);
        let mut process = Process::new(&trace, stacks_so_far);
        let mut written = Ok(());
        trace.each_block(|block| {
            if written.is_ok() && shows(session, block) {
                written = blocks.push(process.block(block, &owners));
            }
        })?;
        written?;
        ops.each(|row| match row.is_copy {
            _ if !session.selection.shows(row.dev) => Ok(()),
            0 => launches.push(process.launch(row)),
            _ => copies.push(process.copy(row)),
        })?;
        process.write_stacks(&mut stacks)?;
        stacks_so_far += process.stacks.len() as u64;
    }
    [blocks, launches, copies, stacks].into_iter().try_for_each(Table::finish)
}

/// Makes one process's rows. Text that many rows share is made once.
struct Process<'a> {
    trace: &'a Trace,
    host: ByteArray,
    kernels: Vec<ByteArray>,
    scopes: FxHashMap<ScopeId, ByteArray>,
    tensors: FxHashMap<Facts, [Option<ByteArray>; 4]>,
    /// A stack's id is unique in the whole export.
    stacks: FxHashMap<StackId, u64>,
    earlier_stacks: u64,
}

impl<'a> Process<'a> {
    fn new(trace: &'a Trace, earlier_stacks: u64) -> Self {
        let names = trace.kernels.rows().iter().map(|row| demangle(&row.definition.name));
        let kernels = names.map(|name| name.into_bytes().into()).collect();
        let (scopes, tensors, stacks) = Default::default();
        let host = trace.header.host.as_str().into();
        Self { trace, host, kernels, scopes, tensors, stacks, earlier_stacks }
    }

    fn stack(&mut self, stack: StackId) -> Option<u64> {
        let next = self.earlier_stacks + self.stacks.len() as u64 + 1;
        (stack != StackId::NONE).then(|| *self.stacks.entry(stack).or_insert(next))
    }

    fn step(&self, at: Point) -> Option<u64> {
        let steps = &self.trace.steps;
        Some(steps.of(at.seq)).filter(|step| (1..=steps.last).contains(step))
    }

    fn event(
        &mut self,
        dev: u32,
        stream: u64,
        at: Point,
        scope: ScopeId,
        stack: StackId,
    ) -> [Cell; 10] {
        let Trace { header, scopes, .. } = self.trace;
        let (step, stack) = (self.step(at), self.stack(stack));
        let path = self.scopes.entry(scope);
        let path = path.or_insert_with(|| scopes.path(scope).join(" > ").into_bytes().into());
        let path = (scope != ScopeId::ROOT).then_some(&*path);
        cells![&self.host, header.pid, header.rank, dev, stream, at.t, at.seq, step, path, stack]
    }

    fn block(&mut self, block: &Block, owners: &Owners) -> impl Iterator<Item = Cell> + use<> {
        let trace = self.trace;
        let account = block.home();
        let role = match (block.has(Flag::Tensor), block.has(Flag::Segment)) {
            (true, _) => "tensor",
            (_, true) => "segment",
            _ => "driver",
        };
        let peak = account.map(|account| trace.accounts.in_use(account).peak_at);
        let died = block.is_freed().then_some(block.died);
        let event =
            self.event(block.dev, block.stream().0, block.born, block.scope(), block.stack());
        let facts = Facts { layer: owners.layer_of(block), ..Facts::of(block) };
        let tensor = self.tensors.entry(facts).or_insert_with(|| {
            let it = Description::of(facts, trace);
            [it.dims().as_deref(), it.dtype.as_deref(), it.operator.as_deref(), it.layer.as_deref()]
                .map(|text| text.map(ByteArray::from))
        });
        let tensor = tensor.each_ref().map(|text| Cell::from(text.as_ref()));
        event
            .into_iter()
            .chain(cells![
                account.map_or("imported", Account::word),
                role,
                block.account().map(|_| trace.sites.get(trace.site_of(block)).label.as_str()),
                block.account().map(|_| owners.categories.of(block, trace).word()),
                block.address().map(|address| address.0),
                block.size,
                block.requested,
                peak.map(|peak| block.is_live_at(peak.seq)),
                block.first_use().map(|at| at.t),
                block.last_use().map(|at| at.t),
                died.map(|at| at.t),
                died.map(|at| at.seq),
                died.and_then(|at| self.step(at)),
                self.stack(block.free_stack()),
            ])
            .chain(tensor)
    }

    fn op(&mut self, row: &Row) -> impl Iterator<Item = Cell> + use<> {
        let event = self.event(row.dev, row.stream, row.at, ScopeId(row.scope), StackId(row.stack));
        let in_graph = row.in_graph != 0;
        let api_ns = (!in_graph).then_some(row.api_ns);
        event.into_iter().chain(cells![in_graph, api_ns, row.gpu_start(), row.gpu_ns()])
    }

    fn launch(&mut self, row: &Row) -> impl Iterator<Item = Cell> + use<> {
        let name = self.kernels.get(row.kernel as usize).filter(|name| !name.is_empty());
        let (name, is_known) = (Cell::from(name), row.in_graph == 0);
        let shape = row.grid.into_iter().chain(row.block).chain([row.shared]);
        let shape = shape.map(move |number| is_known.then_some(number).into());
        self.op(row).chain([name]).chain(shape)
    }

    fn copy(&mut self, row: &Row) -> impl Iterator<Item = Cell> + use<> {
        let ends = [0, 1].map(|end| {
            let side = SIDES.get(usize::from(row.sides[end])).copied();
            let device = (side == Some("device")).then_some(u32::from(row.side_devices[end]));
            cells![side, device, Some(row.addresses[end]).filter(|&address| address != 0)]
        });
        self.op(row).chain(cells![row.bytes]).chain(ends.into_iter().flatten())
    }

    fn write_stacks(&self, table: &mut Table) -> Result<()> {
        let mut stacks: Vec<_> = self.stacks.iter().map(|(&stack, &id)| (id, stack)).collect();
        stacks.sort_unstable();
        for (id, stack) in stacks {
            for (depth, frame) in (0u32..).zip(self.trace.stacks.frames(stack).iter()) {
                let language = match frame.language {
                    Language::Python => "python",
                    Language::Native => "native",
                };
                let origin = match frame.origin {
                    Origin::User => "user",
                    Origin::Package => "package",
                    Origin::Library => "library",
                };
                let [function, file, module] =
                    [&frame.function, &frame.file, &frame.module].map(Option::as_deref);
                let (line, offset) = (frame.line, frame.offset);
                table.push(cells![
                    id, depth, function, file, line, module, offset, language, origin
                ])?;
            }
        }
        Ok(())
    }
}
