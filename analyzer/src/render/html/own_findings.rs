//! Each process's own side of its findings: its figures, and the blocks that each is about.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use anyhow::Result;
use memtrace_format::Nanos;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::budget::Budget;
use super::lives::{Life, Lives};
use crate::findings::{Evidence, Finding, Outcome, Severity};
use crate::measure::series::{Series, Thinned};
use crate::replay::{Block, Trace};
use crate::report::{Report, wording};

const POINTS: usize = 300;
const LIVES: usize = 60;

#[derive(Serialize)]
pub(super) struct OwnFinding {
    key: String,
    device: Option<u32>,
    /// Only for a rank, since a finding that ranks share has the words of the worst.
    words: Option<Words>,
    highlight: Option<Highlight>,
}

#[derive(Serialize)]
struct Words {
    severity: Severity,
    title: String,
    evidence: Vec<Evidence>,
    saving: Option<String>,
}

#[derive(Serialize)]
struct Highlight {
    sites: Vec<String>,
    series: Series,
    lives: Vec<Life>,
    blocks: u64,
}

/// What a finding has in common with its twins in other ranks.
pub(super) fn key(finding: &Finding) -> String {
    format!("{} {}", finding.kind, serde_json::json!(finding.place()))
}

struct Watch {
    bytes: Thinned,
    /// Of the live blocks, each with its time and its size.
    deaths: BinaryHeap<Reverse<(u64, Nanos, u64)>>,
    lives: Lives,
    blocks: u64,
}

impl Watch {
    fn add(&mut self, block: &Block, trace: &Trace) {
        self.reach(block.born.seq);
        self.bytes.change(block.born.t.max(trace.start.t), None, block.size, 1);
        self.deaths.extend(block.is_freed().then_some(Reverse((
            block.died.seq,
            block.died.t,
            block.size,
        ))));
        self.lives.consider(block, trace);
        self.blocks += 1;
    }

    fn reach(&mut self, seq: u64) {
        while let Some(&Reverse((_, t, size))) = self.deaths.peek().filter(|it| it.0.0 <= seq) {
            self.deaths.pop();
            self.bytes.change(t, None, size, -1);
        }
    }
}

/// `report` is the process's alone.
pub(super) fn of(outcome: &Outcome, report: &Report, budget: Budget) -> Result<Vec<OwnFinding>> {
    let trace = &outcome.trace;
    let own_blocks = &outcome.own_blocks[..outcome.findings.len().min(budget.findings())];
    let mut by_site = FxHashMap::<_, Vec<_>>::default();
    for (index, own) in
        own_blocks.iter().enumerate().filter_map(|(at, own)| Some((at, own.as_ref()?)))
    {
        own.sites
            .iter()
            .for_each(|&site| by_site.entry((own.account, site)).or_default().push((index, own)));
    }
    let new = |_| Watch {
        bytes: Thinned::new(POINTS),
        deaths: BinaryHeap::new(),
        lives: Lives::new(LIVES),
        blocks: 0,
    };
    let mut watches: Vec<_> = own_blocks.iter().map(new).collect();
    trace.each_block(|block| {
        let owners = block.account().and_then(|it| by_site.get(&(it, trace.site_of(block))));
        for (index, _) in owners.into_iter().flatten().filter(|(_, own)| own.has(block, trace)) {
            watches[*index].add(block, trace);
        }
    })?;
    let all = outcome.findings.iter().zip(own_blocks).zip(watches);
    let own_findings = all.map(|((finding, own), mut watch)| {
        watch.reach(u64::MAX);
        let sites =
            own.iter().flat_map(|own| &own.sites).map(|&it| trace.sites.get(it).label.clone());
        OwnFinding {
            key: key(finding),
            device: finding.device,
            words: trace.header.rank.map(|_| Words {
                severity: finding.severity,
                title: finding.title.clone(),
                evidence: finding.evidence.clone(),
                saving: wording::saving(report, finding),
            }),
            highlight: watch.bytes.finish().map(|series| Highlight {
                sites: sites.collect(),
                series,
                lives: watch.lives.finish(trace),
                blocks: watch.blocks,
            }),
        }
    });
    Ok(own_findings.collect())
}
