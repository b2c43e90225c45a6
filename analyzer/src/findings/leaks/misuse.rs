//! `invalid_free` and `use_after_free`.

use std::collections::BTreeMap;

use anyhow::Result;
use memtrace_format::StackId;
use memtrace_format::memory::misuse::{FreedBlocks, Target};
use memtrace_format::{Address, Direction, Fault, FoldedMisuse, Free, INVALID_VALUE, Record};
use serde_json::json;

use crate::base::units::{Bytes, counted};
use crate::findings::Evidence::Sentence;
use crate::findings::{Analysis, Draft, Findings, Kind, Severity, Subject};
use crate::frameworks::Workload;
use crate::input::log::ProcessLog;
use crate::measure::pools::graphs::{GraphPools, Sign};
use crate::replay::{Access, Account, Block, Event, Flag, Mode, Observer, Op, Replay, Session};
use crate::replay::{Topics, Trace};

#[derive(Default)]
pub(super) struct Misuse {
    freed_blocks: FreedBlocks<KnownBlock>,
    graph_pools: GraphPools,
    cases: BTreeMap<Key, Case>,
}

/// What went wrong, the offending call's stack, and the allocation's.
type Key = (Fault, StackId, StackId);

#[derive(Clone, Copy)]
struct KnownBlock {
    ptr: Address,
    size: u64,
    account: Account,
    stack: StackId,
    free_stack: StackId,
    is_abandoned: bool,
    sign: Sign,
}

struct Case {
    count: u64,
    dev: u32,
    ptr: Address,
    block: Option<KnownBlock>,
}

impl KnownBlock {
    fn of(block: &Block) -> Option<Self> {
        Some(Self {
            ptr: block.ptr(),
            size: block.size,
            account: block.account()?,
            stack: block.stack(),
            free_stack: block.free_stack(),
            is_abandoned: block.has(Flag::Abandoned),
            sign: Sign::of(block),
        })
    }
}

impl Observer for Misuse {
    fn topics(&self) -> Topics {
        Topics::BLOCKS | Topics::OTHER_OPS | Topics::RECORDS
    }

    fn observe(&mut self, event: &Event, replay: &Replay) {
        match event {
            Event::Freed { block, .. } if !block.has(Flag::HasHandle) => {
                if let Some(freed) = KnownBlock::of(block) {
                    self.freed_blocks.add(freed.ptr, freed.size, freed);
                }
            }
            Event::Record(Record::Free(free))
                if free.status == INVALID_VALUE && replay.in_stretch() && !replay.is_exiting() =>
            {
                self.refused(free, replay);
            }
            Event::Op(op) => self.check(op, replay),
            _ => {}
        }
    }
}

impl Misuse {
    fn refused(&mut self, free: &Free, replay: &Replay) {
        let live =
            replay.user_block_at(free.ptr).and_then(|slot| KnownBlock::of(replay.block(slot)));
        let (target, block) = match (live, self.freed_blocks.at(free.ptr)) {
            (Some(block), _) => (Target::Live(block.ptr), live),
            (None, Some(&freed)) if freed.is_abandoned => (Target::Abandoned, Some(freed)),
            (None, Some(&freed)) => (Target::Freed, Some(freed)),
            (None, None) => (Target::Nothing, None),
        };
        self.count(Fault::of_free(free.ptr, target), free.stack, free.dev, free.ptr, block);
    }

    fn check(&mut self, op: &Op, replay: &Replay) {
        let direction =
            if let Record::Memcpy(copy) = op.record { copy.dir } else { Direction::OnDevice };
        let is_stray = |it: &&Access| it.block.is_none() && it.size > 0 && !it.mode.is_inferred();
        for access in op.accesses.iter().filter(is_stray) {
            if let Some(fault) = Fault::of_access(direction, access.mode == Mode::Write)
                && let Some(&freed) = self.freed_blocks.at(access.ptr)
                && freed.account != Account::Pinned
                && !self.is_kept_for_graph(&freed, access.ptr, replay)
            {
                self.count(fault, op.work.stack, op.work.dev, access.ptr, Some(freed));
            }
        }
    }

    /// The cases of a folded stretch. It does not say which tensors a graph named, so any may be.
    fn folded(&mut self, trace: &Trace) -> Vec<(Key, Case)> {
        let rows = trace.fold.iter().flat_map(|fold| &fold.misuses).filter(|row| {
            !(row.beside_graphs && self.graph_pools.hold(Sign::Named, row.made_by.0, &trace.stacks))
        });
        let case = |row: &FoldedMisuse| {
            let account = Account::of(row.kind, row.block_dev).filter(|_| row.size > 0);
            let block = account.map(|account| KnownBlock {
                ptr: row.ptr,
                size: row.size,
                account,
                stack: row.made_by.0,
                free_stack: row.freed_by.0,
                is_abandoned: row.fault == Fault::FreeAfterContext,
                sign: Sign::Nothing,
            });
            let case = Case { count: row.count, dev: row.dev, ptr: row.ptr, block };
            ((row.fault, row.call.0, row.made_by.0), case)
        };
        rows.map(case).collect()
    }

    fn is_kept_for_graph(&mut self, freed: &KnownBlock, ptr: Address, replay: &Replay) -> bool {
        replay.has_graphs()
            && replay.driver_block_at(ptr).is_some()
            && self.graph_pools.hold(freed.sign, freed.stack, &replay.stacks)
    }

    fn count(
        &mut self,
        fault: Fault,
        stack: StackId,
        dev: u32,
        ptr: Address,
        block: Option<KnownBlock>,
    ) {
        let key = (fault, stack, block.map_or(StackId::NONE, |block| block.stack));
        self.cases.entry(key).or_insert(Case { count: 0, dev, ptr, block }).count += 1;
    }
}

/// What happened, and the fix.
fn words(fault: Fault) -> [&'static str; 2] {
    const KEEP: &str = "Free the block after this access, or use the pointer that replaced it.";
    match fault {
        Fault::DoubleFree => [
            "A block is freed a second time",
            "Remove one of the two frees, or set the pointer to null after the first.",
        ],
        Fault::FreeAfterContext => [
            "A block is freed after its context ended",
            "Free it before the reset, or not at all: the reset frees it.",
        ],
        Fault::InteriorFree => [
            "A pointer into the middle of a block is freed",
            "Free the pointer that the allocation returned.",
        ],
        Fault::WrongFunction => [
            "A block is freed by a function that does not match its allocation",
            "Free host, device and framework memory each through the API that allocated it.",
        ],
        Fault::NeverAllocated => [
            "A pointer that is no GPU allocation is freed",
            "Check that the pointer is initialised and is not host memory.",
        ],
        Fault::ReadAfterFree => ["A freed block is read", KEEP],
        Fault::WriteAfterFree => ["A freed block is written", KEEP],
    }
}

impl Analysis for Misuse {
    const NAME: &'static str = "misuse";
    const ABOUT: &'static str =
        "Frees that the driver refused, and exact accesses to freed blocks.";
    const KINDS: &'static [Kind] = &[Kind::InvalidFree, Kind::UseAfterFree];

    type Config = ();

    fn new((): (), _: &Session, _: &ProcessLog) -> Self {
        Self::default()
    }

    fn finish(mut self, trace: &Trace, _: &Workload, findings: &mut Findings) -> Result<()> {
        let mut by_line = Vec::<(_, StackId, Case)>::new();
        for ((fault, stack, allocation), case) in self.folded(trace).into_iter().chain(self.cases) {
            let key = (fault, trace.stacks.user_frame(stack), trace.sites.of(allocation));
            match by_line.iter_mut().find(|(known, ..)| *known == key) {
                Some((.., known)) => known.count = known.count.saturating_add(case.count),
                None => by_line.push((key, stack, case)),
            }
        }
        for ((fault, frame, _), stack, Case { count, dev, ptr, block }) in by_line {
            let ([what, fix], is_use) = (words(fault), fault.is_access());
            let (kind, role) = if is_use {
                (Kind::UseAfterFree, "used at")
            } else {
                (Kind::InvalidFree, "refused at")
            };
            let title = frame.map_or(what.into(), |frame| format!("{what} at {frame}"));
            let address = format!("{:#x}", ptr.0);
            let size = block.map(|block| format!(", in a block of {}", Bytes(block.size)));
            let draft = Draft {
                severity: Severity::Critical,
                device: Some(dev),
                bytes: block.map(|block| block.size),
                count,
                stack,
                related: vec![
                    (role, stack),
                    ("freed at", block.map_or(StackId::NONE, |b| b.free_stack)),
                ],
                evidence: vec![Sentence(format!(
                    "It happened {}, first with {address}{}.",
                    counted(count, "time"),
                    size.unwrap_or_default()
                ))],
                subject: Subject::class(fault.word()),
                metrics: json!({ "address": address }),
                suggestions: vec![fix.into()],
                ..Draft::new(kind, title)
            };
            findings.push(match block {
                Some(block) => draft.at(trace, block.account, block.stack),
                None => draft,
            });
        }
        Ok(())
    }
}
