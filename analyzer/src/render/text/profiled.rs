//! `show stalls`, `show samples` and `show counters` as text.

use super::cells::{ROWS, cell, rate, table, time};
use super::page::{Document, PLAIN, Page, WARNING};
use crate::base::text::shortened;
use crate::base::units::{Bytes, Count, Duration, counted};
use crate::input::ncu::{Figures, Spot, explain_stall};
use crate::report::views::device::Missing;
use crate::report::views::device::profiled::{Profiled, Row, Which};

/// A stall reason is explained from this percentage, and left out below `MINOR_STALL`.
const MAJOR_STALL: f64 = 20.0;
const MINOR_STALL: f64 = 1.0;
/// Below these, warps diverge, and accesses are not coalesced.
const LOW_WARP_EFFICIENCY: f64 = 90.0;
const LOW_MEMORY_EFFICIENCY: f64 = 50.0;

fn percent(value: Option<f64>) -> String {
    cell(value, |value| format!("{value:.1}%"))
}

impl Document for Profiled {
    fn draw(&self, page: &mut Page) {
        let shown = self.top.unwrap_or(ROWS);
        for kernel in self.kernels.iter().take(shown) {
            self.introduce(kernel, page);
            match self.which {
                Which::Stalls => draw_stalls(kernel, page),
                Which::Samples => {
                    draw_efficiency(&kernel.figures, page);
                    self.draw_spots("Line", kernel.lines.as_deref(), page);
                    self.draw_spots("Address", kernel.hottest_instructions.as_deref(), page);
                }
                Which::Counters => draw_counters(&kernel.figures, page),
            }
        }
        if self.kernels.len() > shown {
            page.blank();
            page.line(format!(
                "and {}; --top N shows them",
                counted((self.kernels.len() - shown) as u64, "more kernel")
            ));
        }
        if let (Some(overall), Which::Counters, 2..) =
            (&self.overall, self.which, self.kernels.len())
        {
            page.heading(format!(
                "All kernels: {}, {}",
                counted(overall.launches, "launch"),
                time(overall.duration_ns)
            ));
            draw_counters(overall, page);
        }
        Missing::draw(&self.not_measured, page);
    }
}

impl Profiled {
    fn introduce(&self, kernel: &Row, page: &mut Page) {
        page.heading(shortened(&kernel.name, 2 * page.width));
        let mut words = format!("  Profiled: {}", counted(kernel.figures.launches, "launch"));
        words.extend(kernel.figures.duration_ns.map(|ns| format!(", {}", Duration(ns))));
        words.extend(kernel.samples.map(|samples| format!(", {}", counted(samples, "sample"))));
        match kernel.run {
            Some(run) => {
                words += &format!(". In the run: {}", counted(run.launches, "launch"));
                words.extend(run.gpu_time_ns.map(|ns| format!(", {}", Duration(ns))));
            }
            None if self.has_run => words += ". The run has no kernel of this name",
            None => {}
        }
        page.line(words + ".");
    }

    fn draw_spots(&self, place: &str, spots: Option<&[Spot]>, page: &mut Page) {
        let Some(spots) = spots.filter(|spots| !spots.is_empty()) else { return };
        page.blank();
        table(page, &[">Share", ">Samples", "Mostly", place, "Code"], spots, self.top, |spot| {
            let place = spot.place.rsplit('/').next().unwrap_or_default().into();
            let stall = cell(spot.top_stall.clone(), |reason| reason);
            vec![
                percent(Some(spot.percent)),
                Count(spot.samples).to_string(),
                stall,
                place,
                spot.code.clone(),
            ]
        });
    }
}

fn draw_stalls(kernel: &Row, page: &mut Page) {
    let stalls = kernel.stalls.iter().filter(|stall| stall.percent >= MINOR_STALL);
    page.table(
        &[">", "", ""],
        stalls.map(|stall| {
            let meaning = explain_stall(&stall.reason).filter(|_| stall.percent >= MAJOR_STALL);
            vec![
                percent(Some(stall.percent)),
                stall.reason.clone(),
                meaning.unwrap_or_default().into(),
            ]
        }),
    );
    if kernel.stalls.first().is_some_and(|stall| stall.samples.is_none()) {
        page.line("  These are shares of cycles: the export has no samples.");
    }
}

fn draw_efficiency(figures: &Figures, page: &mut Page) {
    let mut say = |what: String, is_low: bool, hint: &str| match is_low {
        true => page.spans(&[(PLAIN, &what), (WARNING, hint)]),
        false => page.line(what),
    };
    if let Some(warps) = figures.warp_efficiency_percent {
        let what = format!("  Warp efficiency {}", percent(Some(warps)));
        say(what, warps < LOW_WARP_EFFICIENCY, ": threads of a warp diverge");
    }
    if let (Some(memory), Some(moved), Some(ideal)) =
        (figures.memory_efficiency_percent, figures.sectors, figures.ideal_sectors)
    {
        let what = format!(
            "  Memory efficiency {} ({} sectors, {} ideal)",
            percent(Some(memory)),
            Count(moved),
            Count(ideal)
        );
        say(what, memory < LOW_MEMORY_EFFICIENCY, ": accesses are not coalesced");
    }
}

fn draw_counters(figures: &Figures, page: &mut Page) {
    let named =
        |what: &str, value: Option<f64>| value.map(|_| format!("{what} {}", percent(value)));
    let moved =
        |what: &str, bytes: Option<u64>| bytes.map(|bytes| format!("{} {what}", Bytes(bytes)));
    let conflicts =
        figures.bank_conflict_ways.filter(|ways| *ways > 1.0).map(|ways| format!("{ways:.1}-way"));
    let lines = [
        (
            "Of peak throughput:",
            vec![
                named("compute", figures.compute_throughput_percent),
                named("memory", figures.memory_throughput_percent),
                named("tensor cores", figures.tensor_active_percent),
            ],
        ),
        (
            "Cache hits:",
            vec![named("L1", figures.l1_hit_percent), named("L2", figures.l2_hit_percent)],
        ),
        (
            "DRAM:",
            vec![
                moved("read", figures.dram_read_bytes),
                moved("written", figures.dram_written_bytes),
                figures.dram_bytes_per_second.map(|speed| rate(Some(speed))),
            ],
        ),
        ("Shared memory:", vec![named("bank conflicts", figures.bank_conflict_percent), conflicts]),
        ("Achieved", vec![named("occupancy", figures.achieved_occupancy_percent)]),
    ];
    for (lead, parts) in lines {
        let known: Vec<String> = parts.into_iter().flatten().collect();
        if !known.is_empty() {
            page.line(format!("  {lead} {}", known.join(", ")));
        }
    }
    draw_efficiency(figures, page);
}
