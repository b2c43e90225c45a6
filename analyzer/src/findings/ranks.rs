//! `rank_outlier`: one rank's peak or growth stands out from the rest.

use serde_json::json;

use super::Evidence::Sentence;
use super::{Entry, Finding, Kind, Severity, Subject, config};
use crate::base::units::{Bytes, MIB, percent, share};

/// An outlier needs another rank to stand out from.
pub(crate) const MIN_RANKS: usize = 2;

pub(crate) const KIND: Kind = Kind::RankOutlier;

pub(crate) const ENTRY: Entry = Entry::settings::<Config>(
    KIND.word(),
    "Ranks whose peak or growth stands out from the others'.",
    &[KIND],
);

config! {
    /// An outlier is at least this far above the other ranks' median.
    min_bytes: Bytes = Bytes(32 * MIB),
    /// An outlier is above that median by at least this share of the median peak.
    min_share: f64 = 0.2,
}

/// One rank, on the device where its peak is highest.
pub(crate) struct Rank {
    pub rank: u32,
    pub peak: u64,
    pub growth: u64,
}

/// The index of each rank that stands out, with a finding that lacks only its process and site.
pub(crate) fn outliers(ranks: &[Rank], config: &Config) -> Vec<(usize, Finding)> {
    if ranks.len() < MIN_RANKS {
        return Vec::new();
    }
    // The lower median, so that of two ranks the higher is compared with the lower.
    let median = |of: fn(&Rank) -> u64| {
        let mut values: Vec<_> = ranks.iter().map(of).collect();
        *values.select_nth_unstable((ranks.len() - 1) / 2).1
    };
    let (usual_peak, usual_growth) = (median(|rank| rank.peak), median(|rank| rank.growth));
    let stands_out = |excess: u64| {
        excess >= config.min_bytes.0.max(1) && share(excess, usual_peak.max(1)) >= config.min_share
    };
    let mut found = Vec::new();
    for (index, &Rank { rank, peak, growth }) in ranks.iter().enumerate() {
        let (above, grown) = (peak.saturating_sub(usual_peak), growth.saturating_sub(usual_growth));
        let (class, excess, severity, title) = if grown >= config.min_bytes.0.max(1)
            && grown >= usual_growth
        {
            let title = format!(
                "Rank {rank} grows by {}, and the others by {}",
                Bytes(growth),
                Bytes(usual_growth)
            );
            ("growth", grown, Severity::Warning, title)
        } else if stands_out(above) {
            // Pipeline stages and a rank 0 that evaluates differ by design.
            let title =
                format!("Rank {rank} peaks {} above the others", percent(share(above, usual_peak)));
            ("peak", above, Severity::Info, title)
        } else {
            continue;
        };
        let metrics = json!({
            "peak_bytes": peak,
            "median_peak_bytes": usual_peak,
            "growth_bytes": growth,
            "median_growth_bytes": usual_growth,
        });
        let finding = Finding {
            kind: KIND,
            subject: Subject::class(class),
            severity,
            confidence: if ranks.len() > 2 { 0.9 } else { 0.6 },
            title,
            ranks: vec![rank],
            bytes: Some(excess),
            count: 1,
            peak_saving_bytes: Some(0),
            evidence: vec![Sentence(format!(
                "Its peak is {}; the median of {} ranks is {}.",
                Bytes(peak),
                ranks.len(),
                Bytes(usual_peak)
            ))],
            metrics: Subject::class(class).with_figures(&metrics),
            suggestions: vec![format!(
                "The job fails when its fullest rank does. `--rank {rank}` shows what this one holds: look for work that only it does, or for a larger share of the data."
            )],
            ..Finding::default()
        };
        found.push((index, finding));
    }
    found
}
