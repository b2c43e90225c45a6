//! Keeps a replay of each process up to date with its log.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use memtrace_format::{Header, OUT_OF_MEMORY, Record};

use super::frame::{DeviceRow, Frame, SiteRow};
use super::history::History;
use super::trend::Trend;
use crate::read::Follower;
use crate::replay::{Account, AccountTotals, Amount, Event, Flag, Observer, Observers, Replay};
use crate::replay::{Selection, Topics};
use crate::report::State;
use crate::symbols::{self, SiteId, Sites, Stacks, Symbolizer};

pub(crate) struct Watcher {
    follower: Follower,
    selection: Selection,
    symbolizer: Arc<Symbolizer>,
    /// By their number in the follower's logs.
    processes: BTreeMap<usize, Process>,
}

impl Watcher {
    pub fn open(logs: &[PathBuf], selection: Selection, symbols: symbols::Options) -> Result<Self> {
        let (follower, symbolizer) = (Follower::open(logs)?, Arc::new(Symbolizer::new(symbols)));
        Ok(Self { follower, selection, symbolizer, processes: BTreeMap::new() })
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.follower.logs().iter().map(|log| log.path.as_path())
    }

    /// Reads what is new, and gives the first `rows` sites of each table.
    pub fn frame(&mut self, rows: usize) -> Result<Frame> {
        let Self { follower, selection, symbolizer, processes } = self;
        follower.poll(|number, header, tid, record| {
            if matches!(record, Record::Header(_)) {
                // Its oldest records were folded before they were read, so it begins again.
                processes.remove(&number);
            } else if !header.sampler && (selection.rank.is_none() || header.rank == selection.rank)
            {
                let new = || Process::new(Stacks::new(symbolizer.clone(), header));
                processes.entry(number).or_insert_with(new).apply(tid, record);
            }
        })?;
        let mut devices = Vec::new();
        for (&number, process) in processes {
            let log = &follower.logs()[number];
            devices.extend(process.rows(&log.header, log.is_running(), selection, rows));
        }
        devices.sort_by_key(|row| (row.rank.is_none(), row.rank));
        Ok(Frame { devices })
    }
}

pub(super) struct Process {
    replay: Replay,
    levels: Levels,
    /// With the number of stacks that they were built from.
    sites: Option<(usize, Sites)>,
}

#[derive(Default)]
struct Levels {
    trend: Trend,
    devices: BTreeMap<u32, DeviceLevels>,
}

#[derive(Default)]
struct DeviceLevels {
    in_use: History,
    /// What the card held beyond this process's recorded blocks, at the latest reading.
    others_bytes: u64,
    refused_requests: u64,
}

impl Observer for Levels {
    fn topics(&self) -> Topics {
        Topics::BLOCKS | Topics::RECORDS
    }

    fn observe(&mut self, event: &Event, replay: &Replay) {
        self.trend.observe(event, replay);
        match *event {
            Event::Allocated { block, .. } | Event::Freed { block, .. } => {
                let Some(Account::Device(dev)) = block.account() else { return };
                let Some(totals) = replay.accounts().device(dev) else { return };
                // A pool's new segment counts as in use until its first tensor lands.
                if !totals.has_pool() || block.has(Flag::Tensor) || block.is_freed() {
                    self.devices
                        .entry(dev)
                        .or_default()
                        .in_use
                        .set(replay.now().t, totals.in_use.live);
                }
            }
            Event::Record(Record::Reading(reading)) => {
                let own =
                    replay.accounts().device(reading.dev).map_or(0, |totals| totals.driver.live);
                let used = reading.total.saturating_sub(reading.free);
                self.devices.entry(reading.dev).or_default().others_bytes =
                    used.saturating_sub(own);
            }
            Event::Record(Record::Alloc(alloc)) if alloc.status == OUT_OF_MEMORY => {
                self.devices.entry(alloc.dev).or_default().refused_requests += 1;
            }
            _ => {}
        }
    }
}

impl Process {
    pub fn new(stacks: Stacks) -> Self {
        Self { replay: Replay::live(stacks), levels: Levels::default(), sites: None }
    }

    pub fn apply(&mut self, tid: u32, record: &Record) {
        self.replay.apply(tid, record, &mut Observers::new(&mut [&mut self.levels]));
        if matches!(record, Record::Map(_) | Record::Unmap(_)) {
            // Tensors may have woken or gone to sleep.
            for (&dev, device) in &mut self.levels.devices {
                let live = self.replay.accounts().in_use(Account::Device(dev)).live;
                device.in_use.set(self.replay.now().t, live);
            }
        }
        if matches!(record, Record::Folded(_)) {
            // What came before is only a part of what happened.
            self.levels.trend = Trend::default();
            for (&dev, device) in &mut self.levels.devices {
                device.in_use = History::default();
                let live = self.replay.accounts().in_use(Account::Device(dev)).live;
                device.in_use.set(self.replay.now().t, live);
            }
        }
        self.levels.trend.advance(record, &self.replay);
    }

    pub fn rows(
        &mut self,
        header: &Header,
        runs: bool,
        shown: &Selection,
        top: usize,
    ) -> Vec<DeviceRow> {
        let usages = self.replay.usages.rows().iter().filter(|usage| usage.has_blocks());
        let stacks: Vec<_> = usages.map(|usage| usage.stack).collect();
        let kept = self.sites.take().filter(|(count, _)| *count == stacks.len());
        let sites = kept.map_or_else(|| Sites::build(&self.replay.stacks, &stacks), |kept| kept.1);
        let state = match self.replay.health.ending {
            Some(_) => State::Finished,
            None if runs => State::Running,
            None => State::Unfinished,
        };
        let rows = self.replay.accounts().iter().filter_map(|(account, totals)| {
            let dev = account.device().filter(|&dev| shown.shows(dev))?;
            let mut row = DeviceRow { state, ..self.row(header, dev, totals) };
            row.set_sites(self.site_rows(account, &sites), top);
            Some(row)
        });
        let rows = rows.collect();
        self.sites = Some((stacks.len(), sites));
        rows
    }

    fn row(&self, header: &Header, dev: u32, totals: &AccountTotals) -> DeviceRow {
        let Self { replay, levels, .. } = self;
        let (none, AccountTotals { driver, in_use: demand, .. }) =
            (DeviceLevels::default(), totals);
        let device = levels.devices.get(&dev).unwrap_or(&none);
        let peak = demand.peak.max(demand.live);
        let capacity = replay.totals.capacity(dev);
        let name = replay.totals.devices.get(&dev).map(|device| device.name.clone());
        DeviceRow {
            host: header.host.clone(),
            pid: header.pid,
            rank: header.rank,
            program: header.program.clone(),
            time_ns: replay.now().t,
            steps: levels.trend.steps,
            device: dev,
            name: name.filter(|name| !name.is_empty()),
            capacity_bytes: capacity,
            in_use_bytes: demand.live,
            peak_in_use_bytes: peak,
            live_bytes: driver.live,
            peak_bytes: driver.peak,
            reserved_bytes: totals.main_pool().map(|(_, pool)| pool.reserved),
            room_bytes: capacity
                .map(|all| all.saturating_sub(peak).saturating_sub(device.others_bytes)),
            refused_requests: device.refused_requests,
            growth_is_known: levels.trend.is_known(),
            history_start_ns: device.in_use.start(),
            history: device
                .in_use
                .highs(replay.now().t)
                .iter()
                .map(|&high| high.min(peak))
                .collect(),
            ..DeviceRow::default()
        }
    }

    fn site_rows(&self, account: Account, sites: &Sites) -> Vec<SiteRow> {
        let mut by_site = BTreeMap::<SiteId, (Amount, Vec<usize>)>::new();
        for (row, usage) in self.replay.usages.rows().iter().enumerate() {
            if usage.account == account && usage.has_blocks() {
                let (live, rows) = by_site.entry(sites.of(usage.stack)).or_default();
                *live += usage.live;
                rows.push(row);
            }
        }
        let row = |(site, (live, rows)): (SiteId, (Amount, Vec<usize>))| {
            let rate = self.levels.trend.rate(&rows);
            SiteRow {
                site: sites.get(site).label.clone(),
                bytes: live.bytes,
                blocks: live.blocks,
                bytes_per_step: rate.and_then(|rate| rate.per_step),
                bytes_per_second: rate.map(|rate| rate.per_second),
            }
        };
        by_site.into_iter().map(row).collect()
    }
}
