//! What had been piling up when a request failed.

use crate::findings::accumulation::{Accumulation, Gatherer, Kept};
use crate::frameworks::{Maker, Workload};
use crate::measure::growth::{Climb, Growths};
use crate::measure::pools::Failure;
use crate::replay::{Block, Trace};

/// A large leak ends the run before there are turns enough for a finding of its own.
const FEWEST_TURNS: u64 = 3;

/// The largest first. `live` are the blocks at the failure.
pub(super) fn at(
    live: &[Block],
    failure: &Failure,
    growths: &Growths,
    trace: &Trace,
    workload: &Workload,
) -> Vec<Accumulation> {
    let (now, mut gatherer) = (failure.at.seq, Gatherer::new(trace, workload));
    let mut rising = Vec::new();
    for site in growths.sites.iter().filter(|site| site.account == failure.account) {
        // Requests that are served side by side are demand.
        let is_alone =
            |climb: &Climb| climb.from.seq <= now && !trace.passes.overlap(climb.from.seq, now);
        match (site.growth, site.track.climbs.lasting(FEWEST_TURNS).find(is_alone)) {
            (Some(growth), _) => gatherer.watch(site.account, site.id, 0, growth.in_blocks),
            (None, Some(climb)) => {
                gatherer.watch(site.account, site.id, climb.from.seq, climb.is_in_blocks())
            }
            (None, None) => continue,
        }
        let mut climbs = site.track.climbs.lasting(FEWEST_TURNS);
        rising.extend(
            (site.growth.is_some() || climbs.any(|it| it.goes_on_at(now))).then_some(site.id),
        );
    }
    live.iter().for_each(|block| gatherer.add(block));
    let mut all = gatherer.finish();
    // A queue that has filled up is bounded. Graphs that no backward pass will free are never of use.
    all.retain(|it| it.kept == Kept::Graphs || rising.contains(&it.lead().site));
    all.retain(|it| !it.is_needed(trace, workload) && !it.follows_input(growths));
    // A few larger blocks in a row may be chance, unless each is the last one with more added.
    all.retain(|it| {
        it.is_in_blocks || it.lead().maker == Maker::Concatenation || has_grown_long(it, growths)
    });
    all
}

fn has_grown_long(accumulation: &Accumulation, growths: &Growths) -> bool {
    let site = growths.site(accumulation.account, accumulation.lead().site);
    site.is_some_and(|it| {
        it.growth.is_some() || it.track.climbs.lasting(2 * FEWEST_TURNS).count() > 0
    })
}
