//! `dead_write`: bytes that a copy or memset overwrites before anything has read them.

use std::collections::BTreeMap;
use std::ops::Range;

use memtrace_format::StackId;
use rustc_hash::FxHashMap;
use serde_json::json;

use super::Verdict;
use super::sites::{Cases, SiteFacts};
use crate::base::units::{Bytes, counted};
use crate::findings::Evidence::Sentence;
use crate::findings::{Draft, Kind};
use crate::replay::savings::is_seen;
use crate::replay::{Access, Block, Mode, Op, Point, Replay, Slot, Trace, WorkKind};

#[derive(Default)]
pub(super) struct DeadWrites {
    /// A write is still unread if it is its block's last use.
    latest: FxHashMap<Slot, Write>,
    /// By row of the usages.
    rows: FxHashMap<usize, Wasted>,
}

struct Write {
    at: Point,
    bytes: Range<u64>,
    stack: StackId,
    blind_launches: u64,
}

#[derive(Clone, Copy)]
struct Wasted {
    block: Block,
    written_at: StackId,
    overwritten_at: StackId,
    count: u64,
    bytes: u64,
}

impl DeadWrites {
    pub fn used(&mut self, slot: Slot, access: &Access, op: &Op, replay: &Replay) {
        let is_transfer = matches!(op.work.kind, WorkKind::Copy { .. } | WorkKind::Set { .. });
        if !is_transfer || access.mode != Mode::Write || access.pitch.is_some() || access.size == 0
        {
            return;
        }
        let (block, blind_launches) = (replay.block(slot), replay.totals.blind_launches);
        let bytes = access.ptr.0..access.ptr.0.saturating_add(access.size);
        let write =
            Write { at: replay.now(), bytes: bytes.clone(), stack: op.work.stack, blind_launches };
        let Some(earlier) = self.latest.insert(slot, write) else { return };
        let reads_too = op.accesses.iter().any(|a| a.block == Some(slot) && a.mode == Mode::Read);
        let is_unread =
            block.last_use() == Some(earlier.at) && earlier.blind_launches == blind_launches;
        let is_covered = bytes.start <= earlier.bytes.start && earlier.bytes.end <= bytes.end;
        if is_unread && is_covered && !reads_too && is_seen(block) {
            let (written_at, overwritten_at) = (earlier.stack, op.work.stack);
            let new = Wasted { block: *block, written_at, overwritten_at, count: 0, bytes: 0 };
            let wasted = self.rows.entry(replay.usages.row_of(block)).or_insert(new);
            wasted.count += 1;
            wasted.bytes = wasted.bytes.saturating_add(earlier.bytes.end - earlier.bytes.start);
        }
    }

    pub fn verdicts(self, sites: &SiteFacts, trace: &Trace) -> Vec<Verdict> {
        let mut by_site = BTreeMap::<_, Wasted>::new();
        for wasted in BTreeMap::from_iter(self.rows).into_values() {
            let known = by_site.entry(sites.index_of(&wasted.block, trace));
            let known = known.or_insert(Wasted { count: 0, bytes: 0, ..wasted });
            known.count += wasted.count;
            known.bytes = known.bytes.saturating_add(wasted.bytes);
        }
        by_site.into_iter().map(|(site, wasted)| wasted.verdict(site)).collect()
    }
}

impl Wasted {
    fn verdict(self, site: usize) -> Verdict {
        let mut cases = Cases::new(site, &self.block);
        cases.add(&self.block, 0);
        cases.count = self.count;
        let draft = Draft {
            confidence: 0.9,
            related: vec![("written at", self.written_at), ("overwritten at", self.overwritten_at)],
            evidence: vec![Sentence(format!(
                "{}, a copy or memset replaced every byte of the one before, with no use between them.",
                counted(self.count, "time")
            ))],
            metrics: json!({ "wasted_bytes": self.bytes }),
            suggestions: vec!["Remove the first write. It costs time, not memory.".into()],
            ..Draft::new(Kind::DeadWrite, format!("{} written and never read", Bytes(self.bytes)))
        };
        Verdict { cases, draft, may_warn: false }
    }
}
