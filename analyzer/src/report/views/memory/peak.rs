//! `show peak`: what was alive when the most memory was in use.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use memtrace_format::{Nanos, StackId};
use rustc_hash::FxHashMap;
use serde::{Serialize, Serializer};

use super::moments;
use crate::frameworks::{self, Category, Phase, Shares, Workload};
use crate::measure::holders;
use crate::measure::levels::{Level, Levels};
use crate::measure::tensors::Description;
use crate::replay::Trace;
use crate::replay::{Account, Amount, Block, Event, Observer, Point, Replay, Session, Topics};
use crate::report::PhasePeak;
use crate::report::views::Covered;
use crate::symbols::{Frame, Marks, Site, source_line};

#[derive(Serialize)]
pub(crate) struct PeakView {
    /// The highest first.
    pub devices: Vec<Peak>,
    /// Pinned and managed memory, each at its own peak.
    pub host_memory: Vec<HostPeak>,
    #[serde(skip)]
    pub top: Option<usize>,
}

#[derive(Serialize)]
pub(crate) struct Peak {
    #[serde(flatten)]
    pub process: Covered,
    pub device: u32,
    /// `None` in a snapshot with no times.
    pub time_ns: Option<Nanos>,
    pub step: Option<u64>,
    pub phase: Option<Phase>,
    pub phases: Vec<PhasePeak>,
    /// The allocation that made the peak, and the scopes around it.
    pub reached_by: Option<Site>,
    pub scopes: Vec<String>,
    /// Held from the driver at that moment. The categories add up to it.
    pub total_bytes: u64,
    /// That less the pool's cache. The lines add up to it.
    pub in_use_bytes: u64,
    /// The most held from the driver at any moment.
    pub peak_bytes: u64,
    pub capacity_bytes: Option<u64>,
    #[serde(skip)]
    pub framework: Option<&'static str>,
    pub categories: Vec<Share>,
    /// What makes up `Category::Outside`.
    pub libraries: Vec<Library>,
    pub lines: Vec<Line>,
}

#[derive(Serialize)]
pub(crate) struct Share {
    pub category: Category,
    pub bytes: u64,
    /// The most that it held at any moment: gradients are often not there yet at the peak.
    pub highest_bytes: Option<u64>,
}

#[derive(Serialize)]
pub(crate) struct Library {
    /// `None` for the program's own calls.
    pub library: Option<Arc<str>>,
    pub bytes: u64,
}

/// The innermost line of the user's own code, with the sites that it reached.
#[derive(Serialize)]
pub(crate) struct Line {
    pub label: String,
    pub frame: Option<Frame>,
    pub source: Option<String>,
    pub bytes: u64,
    pub blocks: u64,
    pub sites: Vec<Holder>,
}

#[derive(Serialize)]
pub(crate) struct Holder {
    pub site: Site,
    pub category: Option<Category>,
    pub tensor: Option<Description>,
    pub bytes: u64,
    pub blocks: u64,
}

#[derive(Serialize)]
pub(crate) struct HostPeak {
    #[serde(flatten)]
    pub process: Covered,
    pub memory: &'static str,
    pub time_ns: Nanos,
    pub total_bytes: u64,
    /// A framework's pool made some of it, rounded up to powers of two.
    #[serde(rename = "rounded_by_pytorch", serialize_with = "is_some")]
    pub rounded_by: Option<&'static str>,
    pub lines: Vec<Line>,
}

fn is_some<S: Serializer>(name: &Option<&str>, out: S) -> Result<S::Ok, S::Error> {
    out.serialize_bool(name.is_some())
}

impl PeakView {
    /// With `step`, the peak within that step.
    pub fn build(session: &Session, step: Option<u64>, top: Option<usize>) -> Result<Self> {
        let processes = moments::each_process(session, step, |trace, highs: &Highs, moments| {
            let devices = moments.iter().map(|&(dev, at)| Peak::at(at, dev, trace, highs));
            let apart = [Account::Pinned, Account::Managed].into_iter();
            let apart =
                apart.filter(|kind| step.is_none() && trace.accounts.in_use(*kind).peak > 0);
            let host: Result<Vec<_>> = apart.map(|kind| HostPeak::of(kind, trace)).collect();
            Ok((devices.collect::<Result<Vec<_>>>()?, host?))
        })?;
        let mut view = Self { devices: Vec::new(), host_memory: Vec::new(), top };
        for (devices, host) in processes {
            view.devices.extend(devices);
            view.host_memory.extend(host);
        }
        view.devices.sort_by_key(|peak| !peak.in_use_bytes);
        view.host_memory.sort_by_key(|peak| !peak.total_bytes);
        Ok(view)
    }
}

/// Each category's own high-water mark on each device.
#[derive(Default)]
struct Highs {
    workload: Workload,
    /// Live and highest bytes.
    levels: FxHashMap<(u32, Category), (u64, u64)>,
}

impl Highs {
    fn level(&mut self, block: &Block, trace: &Trace) -> Option<&mut (u64, u64)> {
        let dev = block.account()?.device()?;
        Some(self.levels.entry((dev, self.workload.categories.of(block, trace))).or_default())
    }
}

impl Observer for Highs {
    fn topics(&self) -> Topics {
        Topics::LIFETIMES | self.workload.topics()
    }

    fn observe(&mut self, event: &Event, replay: &Replay) {
        self.workload.observe(event, replay);
    }

    fn prepare(&mut self, trace: &Trace) {
        self.workload.prepare(trace);
    }

    fn on_alloc(&mut self, block: &Block, trace: &Trace) {
        self.workload.on_alloc(block, trace);
        if let Some((live, highest)) = self.level(block, trace) {
            *live = live.saturating_add(block.asked_for());
            *highest = (*highest).max(*live);
        }
    }

    fn on_free(&mut self, block: &Block, trace: &Trace) {
        self.workload.on_free(block, trace);
        if let Some((live, _)) = self.level(block, trace) {
            *live = live.saturating_sub(block.asked_for());
        }
    }
}

fn add<K: Ord>(totals: &mut BTreeMap<K, u64>, key: K, bytes: u64) {
    let total = totals.entry(key).or_default();
    *total = total.saturating_add(bytes);
}

fn sum(bytes: impl Iterator<Item = u64>) -> u64 {
    bytes.fold(0, u64::saturating_add)
}

impl Peak {
    fn at(at: Point, dev: u32, trace: &Trace, highs: &Highs) -> Result<Self> {
        let (mut shares, mut libraries) = (Shares::default(), BTreeMap::new());
        let (mut held, mut last) = (Held::default(), None);
        let mut levels = Levels::default();
        trace.each_block(|block| {
            let account = block.home();
            if account != Some(Account::Device(dev)) || !block.is_live_at(at.seq) {
                return;
            }
            levels.add(block);
            if !Level::InUse.includes(block) {
                return;
            }
            let category = highs.workload.categories.of(block, trace);
            shares.add(block, category);
            if category == Category::Outside {
                add(
                    &mut libraries,
                    trace.sites.get(trace.site_of(block)).library.clone(),
                    block.size,
                );
            }
            held.entry((block.stack(), Some(category))).or_default().push(*block);
            last = Some(*block);
        })?;
        let in_use_bytes = shares.total();
        shares.add_bytes(Category::PoolCache, levels.driver.saturating_sub(levels.in_use));

        let categories = Category::ALL.map(|category| Share {
            category,
            bytes: shares.of(category),
            highest_bytes: (!matches!(category, Category::Rounding | Category::PoolCache))
                .then(|| highs.levels.get(&(dev, category)).map_or(0, |&(_, highest)| highest))
                .map(|highest| highest.max(shares.of(category))),
        });
        let mut libraries: Vec<_> =
            libraries.into_iter().map(|(library, bytes)| Library { library, bytes }).collect();
        libraries.sort_by_key(|library| !library.bytes);
        let last = last.filter(|block| block.born == at);
        Ok(Self {
            process: Covered::of(trace),
            device: dev,
            time_ns: trace.coverage.times.then_some(at.t),
            step: moments::step_of(at, last.map(|block| block.born), trace),
            phase: highs.workload.phases.at(at.seq),
            phases: PhasePeak::all(&highs.workload, dev, trace),
            reached_by: last.map(|block| trace.sites.get(trace.site_of(&block)).clone()),
            scopes: last.map(|block| trace.scopes.path(block.scope())).unwrap_or_default(),
            total_bytes: shares.total(),
            in_use_bytes,
            peak_bytes: trace.accounts.device(dev).map_or(0, |totals| totals.driver.peak),
            capacity_bytes: trace.totals.capacity(dev),
            framework: frameworks::name_on(trace, dev),
            categories: categories.into(),
            libraries,
            lines: lines(held, trace),
        })
    }
}

impl HostPeak {
    fn of(account: Account, trace: &Trace) -> Result<Self> {
        let (in_use, mut held) = (trace.accounts.in_use(account), Held::default());
        trace.each_block(|block| {
            if block.account() == Some(account) && block.is_live_at(in_use.peak_at.seq) {
                held.entry((block.stack(), None)).or_default().push(*block);
            }
        })?;
        let mut stacks = held.keys().map(|&(stack, _)| stack);
        let pooled = stacks.find(|&stack| trace.stacks.has_mark(stack, Marks::HOST_POOL));
        Ok(Self {
            process: Covered::of(trace),
            memory: account.word(),
            time_ns: in_use.peak_at.t,
            total_bytes: in_use.peak,
            rounded_by: pooled.map(|stack| frameworks::of_stack(trace, stack).name()),
            lines: lines(held, trace),
        })
    }
}

type Held = BTreeMap<(StackId, Option<Category>), Vec<Block>>;

fn lines(held: Held, trace: &Trace) -> Vec<Line> {
    type ByCategory = BTreeMap<Option<Category>, Vec<Block>>;
    let mut by_line = BTreeMap::<_, (Option<Frame>, ByCategory)>::new();
    for ((stack, category), blocks) in held {
        let (label, frame) = holders::own_line(stack, trace);
        let file = frame.as_ref().and_then(|frame| frame.file.clone());
        let (_, stacks) = by_line.entry((label, file)).or_insert((frame, ByCategory::new()));
        stacks.entry(category).or_default().extend(blocks);
    }
    let lines = by_line.into_iter().map(|((label, _), (frame, stacks))| {
        let holders = stacks.into_iter().flat_map(|(category, blocks)| {
            holders::of_blocks(trace, &blocks).into_iter().map(move |holder| {
                let Amount { bytes, blocks } = holder.amount;
                Holder {
                    site: trace.sites.get(holder.site).clone(),
                    category,
                    tensor: holder.tensor,
                    bytes,
                    blocks,
                }
            })
        });
        let mut sites: Vec<_> = holders.collect();
        sites.sort_by_key(|holder| !holder.bytes);
        Line {
            label,
            source: frame.as_ref().and_then(|frame| source_line(frame, &trace.header)),
            frame,
            bytes: sum(sites.iter().map(|holder| holder.bytes)),
            blocks: sum(sites.iter().map(|holder| holder.blocks)),
            sites,
        }
    });
    let mut lines: Vec<_> = lines.collect();
    lines.sort_by_key(|line| !line.bytes);
    lines
}
