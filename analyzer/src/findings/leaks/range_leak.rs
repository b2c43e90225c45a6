//! `range_leak`: allocated between two occurrences of a mark, and still live at the third.

use std::collections::BTreeMap;

use anyhow::Result;
use memtrace_format::{Record, ScopeOp};
use serde_json::{Value, json};

use super::memory_word;
use crate::base::units::{Bytes, counted};
use crate::findings::Evidence::Sentence;
use crate::findings::config;
use crate::findings::{Analysis, Draft, Findings, Kind, Saving, Severity, Subject, Unmeasured};
use crate::frameworks::Workload;
use crate::input::log::ProcessLog;
use crate::replay::savings::{Remedy, Waste};
use crate::replay::{Account, Amount, Block, Event, Observer, Replay, Session, Topics, Trace};
use crate::symbols::SiteId;

const BLOCKS_LISTED: usize = 100;

config! {
    /// The text of the NVTX or ROCTX mark or range, as `--between` gives it.
    mark: Option<String> = None,
    /// Look only between this occurrence, counted from 0, and the next. By default, between all.
    start_index: Option<usize> = None,
}

pub(super) struct RangeLeaks {
    config: Config,
    marks: Vec<u64>,
    sites: BTreeMap<(Account, SiteId), Survivors>,
}

struct Survivors {
    first: Block,
    amount: Amount,
    /// The first and last occurrence that began a leaking range.
    ranges: (usize, usize),
    listed: Vec<Value>,
    wastes: Vec<Waste>,
}

impl Observer for RangeLeaks {
    fn topics(&self) -> Topics {
        if self.config.mark.is_some() {
            Topics::RECORDS | Topics::ALLOCS | Topics::WHOLE_LIVES
        } else {
            Topics::empty()
        }
    }

    fn observe(&mut self, event: &Event, replay: &Replay) {
        if let Event::Record(Record::Scope(scope)) = event
            && !matches!(scope.op, ScopeOp::Pop | ScopeOp::End)
            && self.config.mark.as_ref() == Some(&scope.name)
            && replay.in_stretch()
        {
            self.marks.push(replay.now().seq);
        }
    }

    fn on_alloc(&mut self, block: &Block, trace: &Trace) {
        let begun = self.marks.partition_point(|&mark| mark < block.born.seq);
        let (Some(range), Some(account)) = (begun.checked_sub(1), block.account()) else { return };
        let is_chosen = self.config.start_index.is_none_or(|chosen| chosen == range);
        if !is_chosen || !self.marks.get(range + 2).is_some_and(|&third| block.is_live_at(third)) {
            return;
        }
        let survivors = self.sites.entry((account, trace.site_of(block))).or_insert_with(|| {
            let (amount, listed, wastes) = Default::default();
            Survivors { first: *block, amount, ranges: (range, range), listed, wastes }
        });
        survivors.amount += Amount::of(block);
        survivors.ranges.1 = range;
        let done = block.last_use().unwrap_or(block.born).seq + 1;
        survivors.wastes.push(Waste { moments: done..block.died.seq, bytes: block.size });
        if survivors.listed.len() < BLOCKS_LISTED {
            let address = format!("{:#x}", block.ptr().0);
            survivors
                .listed
                .push(json!({ "address": address, "bytes": block.size, "range": range }));
        }
    }
}

impl Analysis for RangeLeaks {
    const NAME: &'static str = "range_leak";
    const KINDS: &'static [Kind] = &[Kind::RangeLeak];
    const ABOUT: &'static str = "Blocks allocated between two marks and still live at the third.";
    const ALIASES: &'static [&'static str] = &["leaks"];

    type Config = Config;

    fn new(config: Config, _: &Session, _: &ProcessLog) -> Self {
        Self { config, marks: Vec::new(), sites: BTreeMap::new() }
    }

    fn finish(self, trace: &Trace, _: &Workload, findings: &mut Findings) -> Result<()> {
        let Some(mark) = self.config.mark else {
            findings.cannot_find(Self::KINDS, "it needs --between MARK");
            return Ok(());
        };
        let needed = self.config.start_index.unwrap_or(0).saturating_add(3);
        if self.marks.len() < needed {
            let seen = counted(self.marks.len() as u64, "time");
            let why = format!("`{mark}` occurs {seen}, and {needed} are needed");
            findings.not_measured("range leaks", &why);
            findings.unmeasured.push((Kind::RangeLeak, None, Unmeasured { why, requested: true }));
        }
        for ((account, _), Survivors { first, amount, ranges, listed, wastes }) in self.sites {
            if trace.stacks.tags(first.stack()).workspace {
                continue;
            }
            let (size, of) = (Bytes(amount.bytes), memory_word(account));
            let draft = Draft {
                severity: Severity::Warning,
                bytes: Some(amount.bytes),
                count: amount.blocks,
                scope: first.scope(),
                evidence: vec![Sentence(format!(
                    "{} allocated between occurrences {} and {} of `{mark}` outlived the whole next range.",
                    counted(amount.blocks, "block"),
                    ranges.0,
                    ranges.1 + 1,
                ))],
                subject: Subject::memory(account),
 metrics: json!({ "mark": mark, "blocks": listed }),
                suggestions: vec![
                    "Free it before the range ends, or allocate it before the first mark if it is meant to last."
                        .into(),
                ],
                saving: Saving::ReplayAlone(Remedy::Remove(wastes)),
                ..Draft::new(Kind::RangeLeak, format!("{size}{of} left behind between marks"))
            };
            findings.push(draft.at(trace, account, first.stack()));
        }
        Ok(())
    }
}
