//! One process of a running job, as of its latest record.

use std::collections::BTreeMap;

use anyhow::Result;
use memtrace_format::{Header, Nanos, OUT_OF_MEMORY, Record};

use super::frame::{DeviceRow, SiteRow};
use super::growth::{DeviceGrowth, Judgement};
use crate::base::ProcessId;
use crate::findings::Settings;
use crate::input::log::ProcessLog;
use crate::measure::holders;
use crate::measure::levels::Levels;
use crate::measure::series::Highs;
use crate::replay::Topics;
use crate::replay::{Account, AccountTotals, Event, Flag, Observer, Observers, Replay, Session};
use crate::report::State;
use crate::symbols::{Sites, Stacks};

pub(super) struct LiveProcess {
    replay: Replay,
    devices: Devices,
    /// With the number of stacks that they were built from.
    sites: Option<(usize, Sites)>,
    growth: Option<Judgement>,
}

#[derive(Default)]
struct Devices(BTreeMap<u32, Device>);

#[derive(Default)]
struct Device {
    in_use: Option<Highs>,
    /// What the card held beyond this process's recorded blocks, at the latest reading.
    others_bytes: u64,
    refused_requests: u64,
}

impl Device {
    fn note_level(&mut self, dev: u32, replay: &Replay) {
        let (t, level) = (replay.now().t, replay.accounts().in_use(Account::Device(dev)).live);
        self.in_use.get_or_insert_with(|| Highs::new(t, 1)).set(t, level);
    }
}

impl Observer for Devices {
    fn topics(&self) -> Topics {
        Topics::BLOCKS | Topics::RECORDS
    }

    fn observe(&mut self, event: &Event, replay: &Replay) {
        match *event {
            Event::Allocated { block, .. } | Event::Freed { block, .. } => {
                let Some(Account::Device(dev)) = block.account() else { return };
                // A pool's new segment counts as in use until its first tensor lands.
                let has_pool = replay.accounts().device(dev).is_some_and(AccountTotals::has_pool);
                if !has_pool || block.has(Flag::Tensor) || block.is_freed() {
                    self.0.entry(dev).or_default().note_level(dev, replay);
                }
            }
            Event::Record(Record::Reading(reading)) => {
                let own = replay.accounts().driver(Account::Device(reading.dev)).live;
                let used = reading.total.saturating_sub(reading.free);
                self.0.entry(reading.dev).or_default().others_bytes = used.saturating_sub(own);
            }
            Event::Record(Record::Alloc(alloc)) if alloc.status == OUT_OF_MEMORY => {
                self.0.entry(alloc.dev).or_default().refused_requests += 1;
            }
            _ => {}
        }
    }
}

impl LiveProcess {
    pub fn new(header: &Header, session: &Session) -> Self {
        let replay = Replay::live(Stacks::new(session.symbolizer.clone(), header), header);
        Self { replay, devices: Devices::default(), sites: None, growth: None }
    }

    pub fn apply(&mut self, tid: u32, record: &Record) {
        self.replay.apply(tid, record, &mut Observers::new(&mut [&mut self.devices]));
        // Tensors may have woken or gone to sleep. What precedes `folded` is only part of the past.
        let is_fold = matches!(record, Record::Folded(_));
        if is_fold
            || matches!(record, Record::Map(_) | Record::Unmap(_)) && self.replay.has_sleepers()
        {
            for (&dev, device) in &mut self.devices.0 {
                device.in_use.take_if(|_| is_fold);
                device.note_level(dev, &self.replay);
            }
        }
    }

    /// One for each selected device, with the first `top` sites of each table.
    pub fn rows(
        &mut self,
        log: &ProcessLog,
        session: &Session,
        settings: &Settings,
        top: usize,
    ) -> Result<Vec<DeviceRow>> {
        let now = self.replay.now().t;
        if self.growth.as_ref().is_none_or(|known| known.is_stale(now)) {
            self.growth = Some(Judgement::of(log, session, settings)?);
        }
        let stacks = self.replay.usages.rows().iter().filter(|usage| usage.has_blocks()).count();
        let kept = self.sites.take().filter(|(count, _)| *count == stacks);
        let sites = kept.map_or_else(|| self.replay.sites(), |kept| kept.1);

        let rows = self.replay.accounts().iter().filter_map(|(account, totals)| {
            let dev = account.device().filter(|&dev| session.selection.shows(dev))?;
            let growth = self.growth.as_ref().and_then(|it| it.devices.as_ref()?.get(&dev));
            let mut row = self.row(log, dev, totals, now);
            row.largest = self.site_rows(account, &sites, growth);
            growth.into_iter().for_each(|growth| add_growth(&mut row, growth));
            row.largest.truncate(top);
            row.growing.truncate(top);
            Some(row)
        });
        let rows = rows.collect();
        self.sites = Some((stacks, sites));
        Ok(rows)
    }

    fn row(&self, log: &ProcessLog, dev: u32, totals: &AccountTotals, now: Nanos) -> DeviceRow {
        let (replay, levels, none) = (&self.replay, Levels::now(totals), Device::default());
        let device = self.devices.0.get(&dev).unwrap_or(&none);
        let (peak, capacity) = (totals.in_use.peak.max(levels.in_use), replay.totals.capacity(dev));
        let history = device.in_use.clone().unwrap_or_else(|| Highs::new(0, 1));
        DeviceRow {
            process: ProcessId::of(&log.header),
            program: log.header.program.clone(),
            state: State::of(replay.health.ending.is_some(), log.is_running()),
            time_ns: now,
            steps: replay.stated_steps(),
            phase: self.growth.as_ref().and_then(|it| it.phase),
            device: dev,
            name: replay.totals.device_name(dev),
            capacity_bytes: capacity,
            in_use_bytes: levels.in_use,
            peak_in_use_bytes: peak,
            live_bytes: levels.driver,
            peak_bytes: totals.driver.peak,
            reserved_bytes: totals.has_pool().then_some(levels.reserved),
            room_bytes: capacity
                .map(|all| all.saturating_sub(peak).saturating_sub(device.others_bytes)),
            refused_requests: device.refused_requests,
            history_start_ns: history.start,
            history: history.up_to(now).into_iter().map(|high| high.min(peak)).collect(),
            ..DeviceRow::default()
        }
    }

    fn site_rows(
        &self,
        account: Account,
        sites: &Sites,
        growth: Option<&DeviceGrowth>,
    ) -> Vec<SiteRow> {
        let own = self.replay.usages.rows().iter().filter(|usage| usage.account == account);
        let holders = holders::by_site(sites, own.map(|usage| (usage.stack, usage.live)));
        let row = |holder: holders::Holder| {
            let site = sites.get(holder.site).label.clone();
            let growth = growth.and_then(|growth| growth.sites.get(&site));
            SiteRow {
                site,
                bytes: holder.amount.bytes,
                blocks: holder.amount.blocks,
                bytes_per_step: growth.and_then(|growth| growth.bytes_per_step),
                bytes_per_second: growth.and_then(|growth| growth.bytes_per_second),
            }
        };
        holders.into_iter().map(row).collect()
    }
}

/// `row.largest` must have every site.
fn add_growth(row: &mut DeviceRow, growth: &DeviceGrowth) {
    let in_pool = growth.limit.map(|limit| limit.saturating_sub(row.peak_in_use_bytes));
    row.room_bytes = row.room_bytes.min(in_pool);
    let [steps, seconds] = growth.pace.until_full(row.room_bytes);
    row.bytes_per_step = growth.has_steps.then_some(growth.pace.per_step);
    row.bytes_per_second = Some(growth.pace.per_second);
    (row.steps_until_oom, row.seconds_until_oom) = (steps.map(|steps| steps as u64), seconds);
    row.growing = row.largest.iter().filter(|it| it.bytes_per_second.is_some()).cloned().collect();
    let rate = |site: &SiteRow| site.bytes_per_second.unwrap_or(0.0);
    row.growing.sort_by(|a, b| rate(b).total_cmp(&rate(a)));
}
