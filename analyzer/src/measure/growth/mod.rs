//! Which sites' memory grows, and how fast. The report and `top` both take it from here.

mod climbs;
mod opaque;
mod survivors;
mod track;
mod windows;

use anyhow::Result;

use self::opaque::PoolRises;
use crate::base::units::share;
use crate::replay::{Account, Block, Observer, Topics, Trace, TurnCursor};
use crate::symbols::SiteId;

pub(crate) use climbs::Climb;
pub(crate) use track::{Growth, Track};
pub(crate) use windows::Windows;

pub(crate) struct GrowthWatch {
    min_steps: u64,
    windows: Result<Windows>,
    sites: Vec<SiteGrowth>,
    /// For each row of the trace's usages, its index in `sites`.
    rows: Vec<usize>,
    turns: TurnCursor,
    /// The program freed something during the windows.
    churns: bool,
}

/// One site in one account.
pub(crate) struct SiteGrowth {
    pub account: Account,
    pub id: SiteId,
    /// Its rows in the trace's usages.
    pub rows: Vec<usize>,
    pub track: Track,
    /// Only for an opaque pool.
    pool: Option<PoolRises>,
    pub growth: Option<Growth>,
}

#[derive(Default)]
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
        let (sites, rows, turns) = Default::default();
        Self { min_steps, windows: Ok(Windows::default()), sites, rows, turns, churns: false }
    }

    pub fn finish(self, trace: &Trace) -> Result<Growths> {
        let (windows, mut sites) = (self.windows?, self.sites);
        for (row, site) in self.rows.into_iter().enumerate() {
            sites[site].rows.push(row);
        }
        for site in &mut sites {
            if let Some(fold) = &trace.fold {
                site.track.add_folded(fold, &site.rows, &windows);
            }
            let of_blocks = site.track.growth(&windows, self.churns, trace);
            site.growth =
                site.pool.as_ref().map_or(of_blocks, |pool| pool.growth(self.min_steps, trace));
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
            let (rows, track, growth) = Default::default();
            let pool = trace.sites.get(id).is_opaque_pool.then(PoolRises::default);
            SiteGrowth { account, id, rows, track, pool, growth }
        }));
        for (usage, at) in trace.usages.rows().iter().zip(rows) {
            let track = &mut self.sites[at].track;
            track.last_born = track.last_born.max(usage.last.seq);
            self.rows.push(at);
        }
    }

    #[inline]
    fn on_alloc(&mut self, block: &Block, trace: &Trace) {
        let (Ok(windows), Some(_)) = (&self.windows, block.account()) else { return };
        let site = &mut self.sites[self.rows[trace.usages.row_of(block)]];
        site.track.on_alloc(block, self.turns.turn_of(block, trace), windows);
        if let Some(pool) = site.pool.as_mut().filter(|_| windows.keep(block)) {
            pool.add(block);
        }
    }

    #[inline]
    fn on_free(&mut self, block: &Block, trace: &Trace) {
        let (Ok(windows), Some(_)) = (&self.windows, block.account()) else { return };
        let site = self.rows[trace.usages.row_of(block)];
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

    pub fn site(&self, account: Account, id: SiteId) -> Option<&SiteGrowth> {
        self.sites.iter().find(|site| (site.account, site.id) == (account, id))
    }

    /// The sites that grow in an account.
    pub fn of(&self, account: Account) -> impl Iterator<Item = (&SiteGrowth, Growth)> {
        let own = self.sites.iter().filter(move |site| site.account == account);
        own.filter_map(|site| Some((site, site.growth?)))
    }

    /// Whether a site's blocks get larger as other sites' do, which is what larger batches do.
    pub fn scales_with_others(&self, account: Account, site: SiteId) -> bool {
        let mut others = self.sites.iter().filter(|it| it.account == account && it.id != site);
        others.any(|other| other.track.blocks_get_larger())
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
