//! `unfreed_at_exit`: memory that was never freed, and does not grow.

use std::collections::BTreeMap;

use anyhow::Result;
use memtrace_format::StackId;
use serde_json::json;

use super::advice::free_function;
use super::leak::memory_word;
use crate::findings::{Analysis, Draft, Findings};
use crate::read::ProcessLog;
use crate::replay::{Account, Amount, Block, Flag, Observer, Study, Topics, Trace};
use crate::symbols::SiteId;
use crate::units::{Bytes, counted};

#[derive(Default)]
pub(super) struct Unfreed {
    sites: BTreeMap<(Account, SiteId), (Amount, StackId)>,
}

impl Observer for Unfreed {
    fn topics(&self) -> Topics {
        Topics::BIRTHS
    }

    #[inline]
    fn born(&mut self, block: &Block, trace: &Trace) {
        let is_unfreed = !block.is_freed() || block.has(Flag::Abandoned);
        // A framework need not free its tensors: it never gives their segments back either.
        if is_unfreed
            && !block.has(Flag::Tensor)
            && !block.has(Flag::FreedInTeardown)
            && let Some(account) = block.account()
        {
            let site = self.sites.entry((account, trace.site_of(block)));
            site.or_insert((Amount::default(), block.stack())).0 += Amount::of(block);
        }
    }
}

impl Analysis for Unfreed {
    const NAME: &'static str = "unfreed_at_exit";
    const ABOUT: &'static str = "Memory that the program never freed, and that is no leak.";

    type Config = ();

    fn new((): (), _: &Study, _: &ProcessLog) -> Self {
        Self::default()
    }

    fn finish(self, trace: &Trace, findings: &mut Findings) -> Result<()> {
        if trace.health.ending.is_none() || trace.is_cut {
            return Ok(());
        }
        for ((account, site), (Amount { bytes, blocks }, stack)) in self.sites {
            let traits = trace.stacks.traits(stack);
            let is_cache =
                traits.workspace || traits.framework_pool || traits.opaque_pool.is_some();
            if is_cache || findings.piles_up(account, site) {
                continue;
            }
            let (size, of, count) = (Bytes(bytes), memory_word(account), counted(blocks, "block"));
            let draft = Draft {
                bytes: Some(bytes),
                count: blocks,
                metrics: json!({ "memory": account.word() }),
                suggestions: vec![format!(
                    "The driver takes it back at exit. Call {} if this code can run again in one process.",
                    free_function(trace, account)
                )],
                ..Draft::new(Self::NAME, format!("{size}{of} in {count} never freed"))
            };
            findings.push(draft.at(trace, account, stack));
        }
        Ok(())
    }
}
