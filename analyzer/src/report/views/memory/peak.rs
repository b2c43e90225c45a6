//! `show peak`: what was alive when the most memory was in use.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use memtrace_format::{Nanos, StackId};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::step_totals::{self, StepTotals, Wanted};
use super::{Categories, Category, Process, shown_devices};
use crate::replay::{Account, Amount, Block, Event, Flag, Observer, Point, Replay};
use crate::replay::{Study, Topics, Trace};
use crate::source::source_line;
use crate::symbols::{Frame, Site, SiteId};

#[derive(Serialize)]
pub(crate) struct PeakView {
    /// The highest first.
    pub(super) devices: Vec<Peak>,
    /// Pinned and managed memory, each at its own peak.
    pub(super) host_memory: Vec<HostPeak>,
    #[serde(skip)]
    pub(super) top: Option<usize>,
}

#[derive(Serialize)]
pub(super) struct Peak {
    #[serde(flatten)]
    pub process: Process,
    pub device: u32,
    pub time_ns: Nanos,
    pub step: Option<u64>,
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
    pub categories: Vec<Share>,
    /// What makes up `outside_pytorch`.
    pub libraries: Vec<Library>,
    pub lines: Vec<Line>,
}

#[derive(Serialize)]
pub(super) struct Share {
    pub category: Category,
    pub bytes: u64,
    /// The most that it held at any moment: gradients are often not there yet at the peak.
    pub highest_bytes: Option<u64>,
}

#[derive(Serialize)]
pub(super) struct Library {
    /// `None` for the program's own calls.
    pub library: Option<Arc<str>>,
    pub bytes: u64,
}

/// The innermost line of the user's own code, with the sites that it reached.
#[derive(Serialize)]
pub(super) struct Line {
    pub label: String,
    pub frame: Option<Frame>,
    pub source: Option<String>,
    pub bytes: u64,
    pub blocks: u64,
    pub sites: Vec<Holder>,
}

#[derive(Serialize)]
pub(super) struct Holder {
    pub site: Site,
    pub category: Option<Category>,
    pub bytes: u64,
    pub blocks: u64,
}

#[derive(Serialize)]
pub(super) struct HostPeak {
    #[serde(flatten)]
    pub process: Process,
    pub memory: &'static str,
    pub time_ns: Nanos,
    pub total_bytes: u64,
    /// PyTorch's host allocator made some of it, rounded up to powers of two.
    pub rounded_by_pytorch: bool,
    pub lines: Vec<Line>,
}

impl PeakView {
    /// With `step`, the peak within that step.
    pub fn build(study: &Study, step: Option<u64>, top: Option<usize>) -> Result<Self> {
        let processes = study.map(|log| {
            let mut highs = Highs::default();
            let mut steps = StepTotals::new(Wanted::Only(Vec::from_iter(step)));
            let mut trace = study.replay(log, &mut [&mut highs, &mut steps])?;
            // The folded part of a log keeps the blocks that were live at its peak.
            trace.start = trace.origin();
            let mut devices = Vec::new();
            for dev in shown_devices(&trace, study) {
                let at = match step {
                    Some(step) => step_totals::find(&steps.take(dev), step).map(|s| s.peak_at),
                    None => Some(trace.accounts.in_use(Account::Device(dev)).peak_at),
                };
                devices.extend(at.map(|at| Peak::at(at, dev, &trace, &highs)).transpose()?);
            }
            let apart = [Account::Pinned, Account::Managed].into_iter();
            let apart =
                apart.filter(|kind| step.is_none() && trace.accounts.in_use(*kind).peak > 0);
            let host: Result<Vec<_>> = apart.map(|kind| HostPeak::of(kind, &trace)).collect();
            Ok((devices, host?, step_totals::range_of(&trace)))
        })?;
        let mut view = Self { devices: Vec::new(), host_memory: Vec::new(), top };
        let mut ranges = Vec::new();
        for (devices, host, range) in processes {
            view.devices.extend(devices);
            view.host_memory.extend(host);
            ranges.extend(range);
        }
        if let Some(step) = step
            && !ranges.iter().any(|&(first, last)| (first..=last).contains(&step))
        {
            return Err(step_totals::no_such_step(step, ranges.into_iter()));
        }
        view.devices.sort_by_key(|peak| !peak.in_use_bytes);
        view.host_memory.sort_by_key(|peak| !peak.total_bytes);
        Ok(view)
    }
}

/// Each category's own high-water mark on each device.
#[derive(Default)]
struct Highs {
    categories: Categories,
    /// Live and highest bytes.
    levels: FxHashMap<(u32, Category), (u64, u64)>,
}

impl Highs {
    fn level(&mut self, block: &Block, trace: &Trace) -> Option<&mut (u64, u64)> {
        let dev = block.account()?.device()?;
        Some(self.levels.entry((dev, self.categories.of(block, trace))).or_default())
    }
}

impl Observer for Highs {
    fn topics(&self) -> Topics {
        Topics::SWEEP | self.categories.topics()
    }

    fn observe(&mut self, event: &Event, replay: &Replay) {
        self.categories.observe(event, replay);
    }

    fn prepare(&mut self, trace: &Trace) {
        self.categories.prepare(trace);
    }

    fn born(&mut self, block: &Block, trace: &Trace) {
        if let Some((live, highest)) = self.level(block, trace) {
            *live = live.saturating_add(asked_for(block));
            *highest = (*highest).max(*live);
        }
    }

    fn died(&mut self, block: &Block, trace: &Trace) {
        if let Some((live, _)) = self.level(block, trace) {
            *live = live.saturating_sub(asked_for(block));
        }
    }
}

fn asked_for(block: &Block) -> u64 {
    block.requested.min(block.size)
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
        let (mut bytes, mut libraries) = (BTreeMap::new(), BTreeMap::new());
        let (mut held, mut last) = (Held::default(), None);
        let (mut reserved, mut tensors) = (Amount::default(), Amount::default());
        trace.each_block(|block| {
            let account = Account::of(block.kind(), block.dev);
            if account != Some(Account::Device(dev)) || !block.is_live_at(at.seq) {
                return;
            } else if block.has(Flag::Segment) {
                return reserved += Amount::of(block);
            } else if block.has(Flag::Tensor) {
                tensors += Amount::of(block);
            }
            let category = highs.categories.of(block, trace);
            add(&mut bytes, category, asked_for(block));
            add(&mut bytes, Category::Rounding, block.size - asked_for(block));
            if category == Category::OutsidePytorch {
                add(
                    &mut libraries,
                    trace.sites.get(trace.site_of(block)).library.clone(),
                    block.size,
                );
            }
            *held.entry((block.stack(), Some(category))).or_default() += Amount::of(block);
            last = Some(*block);
        })?;
        let in_use_bytes = sum(bytes.values().copied());
        add(&mut bytes, Category::PoolCache, reserved.bytes.saturating_sub(tensors.bytes));

        let bytes_of = |category| bytes.get(&category).copied().unwrap_or(0);
        let categories = Category::ALL.map(|category| Share {
            category,
            bytes: bytes_of(category),
            highest_bytes: (!matches!(category, Category::Rounding | Category::PoolCache))
                .then(|| highs.levels.get(&(dev, category)).map_or(0, |&(_, highest)| highest))
                .map(|highest| highest.max(bytes_of(category))),
        });
        let mut libraries: Vec<_> =
            libraries.into_iter().map(|(library, bytes)| Library { library, bytes }).collect();
        libraries.sort_by_key(|library| !library.bytes);
        let last = last.filter(|block| block.born == at);
        let step = trace.steps.of(at.seq + u64::from(last.is_none()));
        Ok(Self {
            process: Process::of(trace),
            device: dev,
            time_ns: at.t,
            step: (1..=trace.steps.last).contains(&step).then_some(step),
            reached_by: last.map(|block| trace.sites.get(trace.site_of(&block)).clone()),
            scopes: last.map(|block| trace.scopes.path(block.scope())).unwrap_or_default(),
            total_bytes: sum(bytes.values().copied()),
            in_use_bytes,
            peak_bytes: trace.accounts.device(dev).map_or(0, |totals| totals.driver.peak),
            capacity_bytes: trace.totals.capacity(dev),
            categories: categories.into(),
            libraries,
            lines: lines(held, trace),
        })
    }
}

impl HostPeak {
    fn of(account: Account, trace: &Trace) -> Result<Self> {
        let (demand, mut held) = (trace.accounts.in_use(account), Held::default());
        trace.each_block(|block| {
            if block.account() == Some(account) && block.is_live_at(demand.peak_at.seq) {
                *held.entry((block.stack(), None)).or_default() += Amount::of(block);
            }
        })?;
        let is_pytorchs = |frame: &Frame| {
            frame.function.as_deref().is_some_and(|name| name.contains("CachingHostAllocator"))
        };
        let mut stacks = held.keys().map(|&(stack, _)| trace.stacks.frames(stack));
        Ok(Self {
            process: Process::of(trace),
            memory: account.word(),
            time_ns: demand.peak_at.t,
            total_bytes: demand.peak,
            rounded_by_pytorch: stacks.any(|frames| frames.iter().any(is_pytorchs)),
            lines: lines(held, trace),
        })
    }
}

type Held = BTreeMap<(StackId, Option<Category>), Amount>;

fn lines(held: Held, trace: &Trace) -> Vec<Line> {
    type Sites = BTreeMap<(SiteId, Option<Category>), Amount>;
    let mut by_line = BTreeMap::<_, (Option<Frame>, Sites)>::new();
    for ((stack, category), amount) in held {
        let site = trace.sites.of(stack);
        let frame = trace.stacks.called_from(stack).or_else(|| trace.sites.get(site).frame.clone());
        let label =
            frame.as_ref().map_or_else(|| trace.sites.get(site).label.clone(), Frame::to_string);
        let file = frame.as_ref().and_then(|frame| frame.file.clone());
        let (_, sites) = by_line.entry((label, file)).or_insert((frame, Sites::new()));
        *sites.entry((site, category)).or_default() += amount;
    }
    let lines = by_line.into_iter().map(|((label, _), (frame, sites))| {
        let holders = sites.into_iter().map(|((site, category), Amount { bytes, blocks })| {
            Holder { site: trace.sites.get(site).clone(), category, bytes, blocks }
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
