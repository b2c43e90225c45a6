//! Which sites' memory grows, and how fast. The report and `top` both take it from here.

mod short_run;
mod survivors;
mod track;
mod windows;

use anyhow::Result;
use memtrace_format::PoolId;

use crate::base::units::share;
use crate::replay::{Account, Block, Flag, Observer, Topics, Trace};
use crate::symbols::SiteId;

pub(crate) use short_run::left_by_every_step;
pub(crate) use track::{Growth, Track};
pub(crate) use windows::Windows;

pub(crate) struct GrowthWatch {
    min_steps: u64,
    windows: Result<Windows>,
    sites: Vec<SiteGrowth>,
    /// For each row of the trace's usages, its index in `sites` and its bytes that were kept.
    rows: Vec<(usize, u64)>,
    /// The program freed something during the windows.
    churns: bool,
}

/// One site in one account.
pub(crate) struct SiteGrowth {
    pub account: Account,
    pub id: SiteId,
    /// Its rows in the trace's usages, each with the bytes that it kept.
    pub rows: Vec<(usize, u64)>,
    /// Set if it allocates tensors.
    pub pool: Option<PoolId>,
    pub track: Track,
    pub growth: Option<Growth>,
}

pub(crate) struct Growths {
    pub windows: Windows,
    pub sites: Vec<SiteGrowth>,
}

/// Bytes gained by several sites together.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Pace {
    pub per_step: f64,
    pub per_second: f64,
}

impl Pace {
    /// The steps and the seconds that it takes to fill `room`.
    pub fn until_full(self, room: Option<u64>) -> [Option<f64>; 2] {
        [self.per_step, self.per_second]
            .map(|rate| Some(room.filter(|_| rate > 0.0)? as f64 / rate))
    }
}

impl GrowthWatch {
    /// A run with fewer steps is not judged.
    pub fn new(min_steps: u64) -> Self {
        let (sites, rows) = Default::default();
        Self { min_steps, windows: Ok(Windows::default()), sites, rows, churns: false }
    }

    pub fn finish(self, trace: &Trace) -> Result<Growths> {
        let (windows, mut sites) = (self.windows?, self.sites);
        for (row, (site, kept)) in self.rows.into_iter().enumerate() {
            sites[site].rows.push((row, kept));
        }
        for site in &mut sites {
            if let Some(fold) = &trace.fold {
                let rows: Vec<_> = site.rows.iter().map(|&(row, _)| row).collect();
                site.track.add_folded(fold, &rows, &windows);
            }
            site.growth = site.track.growth(&windows, self.churns, trace);
        }
        Ok(Growths { windows, sites })
    }
}

impl Observer for GrowthWatch {
    fn topics(&self) -> Topics {
        Topics::LIFETIMES | Topics::WHOLE_LIVES
    }

    fn prepare(&mut self, trace: &Trace) {
        self.windows = Windows::of(trace, self.min_steps);
        let (sites, rows) = trace.site_index();
        self.sites.extend(sites.into_iter().map(|(account, id)| {
            let (rows, pool, track, growth) = Default::default();
            SiteGrowth { account, id, rows, pool, track, growth }
        }));
        for (usage, at) in trace.usages.rows().iter().zip(rows) {
            let track = &mut self.sites[at].track;
            track.last_born = track.last_born.max(usage.last.seq);
            self.rows.push((at, 0));
        }
    }

    #[inline]
    fn on_alloc(&mut self, block: &Block, trace: &Trace) {
        let (Ok(windows), Some(_)) = (&self.windows, block.account()) else { return };
        let (site, kept) = &mut self.rows[trace.usages.row_of(block)];
        let site = &mut self.sites[*site];
        site.track.on_alloc(block, windows);
        if block.has(Flag::Tensor) {
            site.pool = Some(block.pool());
        }
        // What the last step made may only be waiting for the next.
        let is_recent = windows.starts.last().is_some_and(|last| block.born.seq >= last.at.seq);
        if block.died.seq >= windows.end && !is_recent || block.has(Flag::Collected) {
            *kept = kept.saturating_add(block.size);
        }
    }

    #[inline]
    fn on_free(&mut self, block: &Block, trace: &Trace) {
        let (Ok(windows), Some(_)) = (&self.windows, block.account()) else { return };
        let (site, _) = self.rows[trace.usages.row_of(block)];
        self.sites[site].track.on_free(block, windows);
        self.churns =
            self.churns || block.died.seq < windows.end && windows.begun(0, block.died.seq) > 0;
    }
}

impl Growths {
    /// False if the run is too short to tell.
    pub fn are_known(&self) -> bool {
        !self.windows.starts.is_empty()
    }

    /// The sites that grow in an account.
    pub fn of(&self, account: Account) -> impl Iterator<Item = (&SiteGrowth, Growth)> {
        let own = self.sites.iter().filter(move |site| site.account == account);
        own.filter_map(|site| Some((site, site.growth?)))
    }

    pub fn grown_bytes(&self, account: Account) -> u64 {
        self.of(account).map(|(_, growth)| growth.grown_bytes).fold(0, u64::saturating_add)
    }

    pub fn pace(&self, account: Account) -> Pace {
        self.of(account).fold(Pace::default(), |sum, (_, growth)| Pace {
            per_step: sum.per_step + growth.bytes_per_step.unwrap_or(0.0),
            per_second: sum.per_second + growth.bytes_per_second.unwrap_or(0.0),
        })
    }
}

impl SiteGrowth {
    /// Python's cycle collector frees its blocks. Garbage that reaches an old generation waits
    /// long, so a tenth collected is enough.
    pub fn is_collected(&self) -> bool {
        let Track { collected, kept, .. } = self.track;
        collected.blocks > 1 && share(collected.bytes, kept.bytes.max(1)) >= 0.1
    }
}
