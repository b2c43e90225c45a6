//! `invalid_free` and `use_after_free`.

use std::collections::{BTreeMap, VecDeque};

use anyhow::Result;
use memtrace_format::{Address, Direction, Free, INVALID_VALUE, Record, StackId};
use rustc_hash::FxHashSet;
use serde_json::json;

use crate::findings::graph_pool::{GraphPools, Sign};
use crate::findings::{Analysis, Draft, Findings, Severity};
use crate::read::ProcessLog;
use crate::replay::{
    Account, Block, Event, Flag, Mode, Observer, Op, Replay, Study, Topics, Trace,
};
use crate::units::{Bytes, counted};

/// How many of the latest frees are remembered.
const GRAVES: usize = 1 << 14;
/// Most host addresses are far from any device memory, which spares them the search.
const REGION_BITS: u32 = 26;
/// No real block spans this many regions (4 TiB).
const MAX_REGIONS_A_BLOCK: usize = 1 << 16;

#[derive(Default)]
pub(super) struct Misuse {
    graves: VecDeque<Grave>,
    regions: FxHashSet<u64>,
    /// Some of those, by their low bits: most frees are in a region that is known.
    recent_regions: [Option<u64>; 32],
    graph_pools: GraphPools,
    /// By what went wrong, the offending call's stack, and the allocation's.
    cases: BTreeMap<(Fault, StackId, StackId), Case>,
}

#[derive(Clone, Copy)]
struct Grave {
    ptr: Address,
    size: u64,
    account: Account,
    stack: StackId,
    free_stack: StackId,
    is_abandoned: bool,
    sign: Sign,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    DoubleFree,
    FreeAfterContext,
    InteriorFree,
    WrongFunction,
    NeverAllocated,
    ReadAfterFree,
    WriteAfterFree,
}

struct Case {
    count: u64,
    dev: u32,
    ptr: Address,
    block: Option<Grave>,
}

impl Grave {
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
            Event::Freed { block, .. } if !block.has(Flag::HasHandle) => self.bury(block),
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
    fn bury(&mut self, block: &Block) {
        let Some(grave) = Grave::of(block) else { return };
        if self.graves.len() == GRAVES {
            self.graves.pop_front();
        }
        self.graves.push_back(grave);
        let (first, last) = (block.ptr().0 >> REGION_BITS, block.end().0 >> REGION_BITS);
        let recent = &mut self.recent_regions[first as usize % self.recent_regions.len()];
        if recent.replace(first) != Some(first) || last != first {
            self.regions.extend((first..=last).take(MAX_REGIONS_A_BLOCK));
        }
    }

    fn grave_at(&self, ptr: Address) -> Option<Grave> {
        self.regions.get(&(ptr.0 >> REGION_BITS))?;
        self.graves.iter().rfind(|grave| ptr.0.wrapping_sub(grave.ptr.0) < grave.size).copied()
    }

    fn refused(&mut self, free: &Free, replay: &Replay) {
        let live = replay.user_block_at(free.ptr).and_then(|slot| Grave::of(replay.block(slot)));
        let (fault, block) = match (live, self.grave_at(free.ptr)) {
            (Some(block), _) if block.ptr == free.ptr => (Fault::WrongFunction, live),
            (Some(_), _) => (Fault::InteriorFree, live),
            (None, Some(grave)) if grave.is_abandoned => (Fault::FreeAfterContext, Some(grave)),
            (None, Some(grave)) => (Fault::DoubleFree, Some(grave)),
            (None, None) => (Fault::NeverAllocated, None),
        };
        self.count(fault, free.stack, free.dev, free.ptr, block);
    }

    fn check(&mut self, op: &Op, replay: &Replay) {
        for access in op.accesses.iter().filter(|access| access.block.is_none() && access.size > 0)
        {
            // The host reuses addresses too, so what the log calls host memory is left alone.
            let direction =
                if let Record::Memcpy(copy) = op.record { copy.dir } else { Direction::OnDevice };
            let fault = match (access.mode, direction) {
                (_, Direction::OnHost) | (Mode::Inferred | Mode::Doubtful, _) => continue,
                (Mode::Read, Direction::ToDevice) | (Mode::Write, Direction::ToHost) => continue,
                (Mode::Read, _) => Fault::ReadAfterFree,
                (Mode::Write, _) => Fault::WriteAfterFree,
            };
            if let Some(grave) = self.grave_at(access.ptr).filter(|g| g.account != Account::Pinned)
                && !self.is_kept_for_graph(&grave, access.ptr, replay)
            {
                self.count(fault, op.work.stack, op.work.dev, access.ptr, Some(grave));
            }
        }
    }

    fn is_kept_for_graph(&mut self, grave: &Grave, ptr: Address, replay: &Replay) -> bool {
        replay.has_graphs()
            && replay.driver_block_at(ptr).is_some()
            && self.graph_pools.hold(grave.sign, grave.stack, &replay.stacks)
    }

    fn count(
        &mut self,
        fault: Fault,
        stack: StackId,
        dev: u32,
        ptr: Address,
        block: Option<Grave>,
    ) {
        let key = (fault, stack, block.map_or(StackId::NONE, |block| block.stack));
        self.cases.entry(key).or_insert(Case { count: 0, dev, ptr, block }).count += 1;
    }
}

impl Fault {
    /// Its class, what happened, and the fix.
    fn words(self) -> [&'static str; 3] {
        const KEEP: &str = "Free the block after this access, or use the pointer that replaced it.";
        match self {
            Self::DoubleFree => [
                "double_free",
                "A block is freed a second time",
                "Remove one of the two frees, or set the pointer to null after the first.",
            ],
            Self::FreeAfterContext => [
                "after_context",
                "A block is freed after its context ended",
                "Free it before the reset, or not at all: the reset frees it.",
            ],
            Self::InteriorFree => [
                "interior_pointer",
                "A pointer into the middle of a block is freed",
                "Free the pointer that the allocation returned.",
            ],
            Self::WrongFunction => [
                "wrong_function",
                "A block is freed by a function that does not match its allocation",
                "Free host, device and framework memory each through the API that allocated it.",
            ],
            Self::NeverAllocated => [
                "unknown_pointer",
                "A pointer that is no GPU allocation is freed",
                "Check that the pointer is initialised and is not host memory.",
            ],
            Self::ReadAfterFree => ["read", "A freed block is read", KEEP],
            Self::WriteAfterFree => ["write", "A freed block is written", KEEP],
        }
    }
}

impl Analysis for Misuse {
    const NAME: &'static str = "misuse";
    const ABOUT: &'static str =
        "Frees that the driver refused, and exact accesses to freed blocks.";
    const KINDS: &'static [&'static str] = &["invalid_free", "use_after_free"];

    type Config = ();

    fn new((): (), _: &Study, _: &ProcessLog) -> Self {
        Self::default()
    }

    fn finish(self, trace: &Trace, findings: &mut Findings) -> Result<()> {
        let mut by_line = Vec::<(_, StackId, Case)>::new();
        for ((fault, stack, allocation), case) in self.cases {
            let key = (fault, trace.stacks.user_frame(stack), trace.sites.of(allocation));
            match by_line.iter_mut().find(|(known, ..)| *known == key) {
                Some((.., known)) => known.count += case.count,
                None => by_line.push((key, stack, case)),
            }
        }
        for ((fault, frame, _), stack, Case { count, dev, ptr, block }) in by_line {
            let [class, what, fix] = fault.words();
            let is_use = fault >= Fault::ReadAfterFree;
            let (kind, role) =
                if is_use { ("use_after_free", "used at") } else { ("invalid_free", "refused at") };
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
                evidence: vec![format!(
                    "It happened {}, first with {address}{}.",
                    counted(count, "time"),
                    size.unwrap_or_default()
                )],
                metrics: json!({ "class": class, "address": address }),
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
