//! `show pools` as text.

use super::page::{BOLD, Document, PLACE, PLAIN, Page, WARNING};
use crate::base::units::{Bytes, Count, Duration, counted, percent};
use crate::measure::pools::DriverPoolUse;
use crate::report::views::pools::usage::{Pool, Pools, Sample};

impl Document for Pools {
    fn draw(&self, page: &mut Page) {
        if self.pools.is_empty() {
            page.say("No device memory was allocated.");
        }
        for pool in &self.pools {
            let name = pool.process.device_name(pool.device, self.pools.len() == 1);
            let score = pool
                .figures
                .score
                .map_or(String::new(), |score| format!(", score {score:.0} of 100"));
            let verdict = if pool.needs_attention { ", needs attention" } else { "" };
            let kind = if pool.has_pool {
                &format!("{}'s pool", pool.framework_name)
            } else {
                "no framework pool, so these are the driver's calls"
            };
            page.heading(format!("{name}: {kind}{score}{verdict}"));
            page.table(
                &["", ""],
                figures(pool).into_iter().map(|(name, text)| vec![name.into(), text]),
            );
            pool.process.say_if_folded("all but the counts of requests and the peaks cover", page);
            draw_history(pool, page);
            draw_driver_pools(&pool.driver_pools, page);
            for recommendation in &pool.recommendations {
                page.blank();
                page.paragraph((WARNING, "! "), BOLD, &recommendation.title);
                recommendation
                    .site
                    .iter()
                    .for_each(|site| page.spans(&[(PLAIN, "  "), (PLACE, site)]));
                recommendation
                    .suggestions
                    .iter()
                    .for_each(|fix| page.paragraph((BOLD, "  Fix: "), PLAIN, fix));
            }
        }
    }
}

/// The rows whose figures were measured.
fn figures(pool: &Pool) -> Vec<(&'static str, String)> {
    let it = &pool.figures;
    let mean = it
        .mean_allocation_bytes
        .map_or(String::new(), |mean| format!(", {} on average", Bytes(mean)));
    let level = |peak, now| format!("{} at the peak, {} at the end", Bytes(peak), Bytes(now));
    let hits = || {
        let (hits, misses) = (counted(it.hits?, "hit"), counted(it.misses?, "miss"));
        Some(format!("{hits}, {misses}, {} of them with enough free", Count(it.avoidable_misses?)))
    };
    let flushes = || {
        let time = it
            .flush_time_ns
            .map_or(String::new(), |ns| format!(", {} in the driver", Duration(ns)));
        Some(format!(
            "{} to retry a request, {} on demand{time}",
            Count(it.retries?),
            Count(it.flushes?)
        ))
    };
    let fragmentation = |worst: &Sample| {
        let when = if pool.died { "failure" } else { "peak" };
        format!(
            "{} of reserved lay free between tensors at the {when}",
            percent(worst.fragmentation)
        )
    };
    let rows = [
        (
            "Requests",
            Some(format!(
                "{}, {}{mean}",
                counted(it.allocations, "allocation"),
                counted(it.frees, "free")
            )),
        ),
        ("Cache", hits()),
        ("Hit rate", it.hit_rate.map(|rate| format!("{rate:.1}% once warm"))),
        ("Allocated", Some(level(it.peak_allocated_bytes, it.allocated_bytes))),
        (
            "Reserved",
            it.peak_reserved_bytes.zip(it.reserved_bytes).map(|(peak, now)| level(peak, now)),
        ),
        (
            "On the device",
            it.peak_on_device_bytes.filter(|&bytes| bytes < it.peak_allocated_bytes).map(|bytes| {
                format!(
                    "{} at the peak; the pool also counts unmapped and other memory",
                    Bytes(bytes)
                )
            }),
        ),
        (
            "Efficiency",
            it.efficiency
                .map(|share| format!("{}, peak allocated over peak reserved", percent(share))),
        ),
        ("Fragmentation", pool.worst.as_ref().map(fragmentation)),
        ("Rounding", it.rounding_bytes.map(|bytes| format!("{} at the peak", Bytes(bytes)))),
        ("Pressure", Some(counted(it.pressure_events, "event"))),
        ("Flushes", flushes()),
    ];
    rows.into_iter().filter_map(|(name, text)| Some((name, text?))).collect()
}

fn draw_history(pool: &Pool, page: &mut Page) {
    if pool.over_time.len() > 1 {
        let trend = pool.fragmentation_trend.map_or(String::new(), |trend| format!(": {trend}"));
        page.heading(format!("Fragmentation at each stretch's peak{trend}"));
        let row = |Sample { time_ns, step, split, fragmentation, .. }: &Sample| {
            let bytes = [
                split.allocated_bytes,
                split.reserved_bytes,
                split.cache_bytes,
                split.largest_free_block_bytes,
                split.fragment_bytes,
            ];
            let when = [
                Duration(*time_ns).to_string(),
                step.map_or("-".into(), |step| Count(step).to_string()),
            ];
            when.into_iter()
                .chain(bytes.map(|it| Bytes(it).to_string()))
                .chain([percent(*fragmentation)])
                .collect()
        };
        let headers = [
            ">Time",
            ">Step",
            ">Allocated",
            ">Reserved",
            ">Idle cache",
            ">Largest free",
            ">Fragments",
            ">Ratio",
        ];
        page.table(&headers, pool.over_time.iter().map(row));
    }
    if let Some(worst) = pool.worst.as_ref().filter(|worst| !worst.free_block_sizes.is_empty()) {
        page.heading(format!("Free blocks at the {}", if pool.died { "failure" } else { "peak" }));
        let rows = worst.free_block_sizes.iter().map(|class| {
            vec![
                Bytes(class.up_to_bytes).to_string(),
                Count(class.blocks).to_string(),
                Bytes(class.bytes).to_string(),
            ]
        });
        page.table(&[">Up to", ">Blocks", ">CombinedSaving"], rows);
    }
}

fn draw_driver_pools(pools: &[DriverPoolUse], page: &mut Page) {
    if pools.is_empty() {
        return;
    }
    page.heading("The driver's stream-ordered pools");
    let size = |bytes: Option<u64>| match bytes {
        None => "?".into(),
        Some(u64::MAX) => "never".into(),
        Some(bytes) => Bytes(bytes).to_string(),
    };
    let row = |pool: &DriverPoolUse| {
        let sizes = [pool.peak_reserved_bytes, pool.peak_used_bytes, pool.release_threshold];
        sizes.map(size).into_iter().chain([Count(pool.refills).to_string()]).collect()
    };
    page.table(
        &[">Peak reserved", ">Peak used", ">Releases above", ">Refills"],
        pools.iter().map(row),
    );
}
