//! `unfreed_at_exit`: memory that was never freed, and does not grow.

use std::collections::BTreeMap;

use anyhow::Result;

use super::memory_word;
use crate::base::units::{Bytes, counted};
use crate::findings::accumulation::free_function;
use crate::findings::{Analysis, Draft, Findings, Kind, Subject};
use crate::frameworks::Workload;
use crate::input::log::ProcessLog;
use crate::replay::{Account, Amount, Block, Flag, Observer, Session, Topics, Trace};
use crate::symbols::{Marks, SiteId};

#[derive(Default)]
pub(super) struct Unfreed {
    sites: BTreeMap<(Account, SiteId), (Amount, Block)>,
}

impl Observer for Unfreed {
    fn topics(&self) -> Topics {
        Topics::ALLOCS
    }

    #[inline]
    fn on_alloc(&mut self, block: &Block, trace: &Trace) {
        let is_unfreed = !block.is_freed() || block.has(Flag::Abandoned);
        // A framework need not free its tensors: it never gives their segments back either.
        if is_unfreed
            && !block.has(Flag::Tensor)
            && !block.has(Flag::FreedInTeardown)
            && let Some(account) = block.account()
        {
            let site = self.sites.entry((account, trace.site_of(block)));
            site.or_insert((Amount::default(), *block)).0 += Amount::of(block);
        }
    }
}

impl Analysis for Unfreed {
    const NAME: &'static str = "unfreed_at_exit";
    const KINDS: &'static [Kind] = &[Kind::UnfreedAtExit];
    const ABOUT: &'static str = "Memory that the program never freed, and that is no leak.";

    type Config = ();

    fn new((): (), _: &Session, _: &ProcessLog) -> Self {
        Self::default()
    }

    fn finish(self, trace: &Trace, _: &Workload, findings: &mut Findings) -> Result<()> {
        if trace.health.ending.is_none() || trace.is_cut {
            return Ok(());
        }
        for ((account, site), (Amount { bytes, blocks }, first)) in self.sites {
            let stack = first.stack();
            let tags = trace.stacks.tags(stack);
            let is_cache = tags.workspace
                || tags.framework_pool
                || tags.opaque_pool.is_some()
                || trace.sites.get(site).is_opaque_pool
                || trace.stacks.has_mark(stack, Marks::HOST_POOL);
            if is_cache || findings.piles_up(account, site) {
                continue;
            }
            let (size, of, count) = (Bytes(bytes), memory_word(account), counted(blocks, "block"));
            let draft = Draft {
                bytes: Some(bytes),
                count: blocks,
                moment: Some(trace.last_work.seq),
                subject: Subject::memory(account),
                suggestions: vec![format!(
                    "The driver takes it back at exit. Call {} if this code can run again in one process.",
                    free_function(trace, first.kind())
                )],
                ..Draft::new(Kind::UnfreedAtExit, format!("{size}{of} in {count} never freed"))
            };
            findings.push(draft.at(trace, account, stack));
        }
        Ok(())
    }
}
