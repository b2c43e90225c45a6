//! What `top` knows at one moment, and its wording.

use memtrace_format::Nanos;
use serde::Serialize;

use super::history::fit;
use crate::report::State;
use crate::report::page::{BOLD, Document, PLAIN, Page, WARNING, process_name};
use crate::units::{Bytes, Count, Duration, counted, percent, share};

const SPARK_WIDTH: usize = 72;

#[derive(Serialize)]
pub(crate) struct Frame {
    /// One for each device of each process.
    pub(super) devices: Vec<DeviceRow>,
}

/// Fields that the report has too mean the same here.
#[derive(Default, Serialize)]
pub(super) struct DeviceRow {
    pub host: String,
    pub pid: u32,
    pub rank: Option<u32>,
    pub program: String,
    pub state: State,
    /// Of the latest event.
    pub time_ns: Nanos,
    pub steps: Option<u64>,
    pub device: u32,
    pub name: Option<String>,
    pub capacity_bytes: Option<u64>,
    pub in_use_bytes: u64,
    pub peak_in_use_bytes: u64,
    pub live_bytes: u64,
    pub peak_bytes: u64,
    pub reserved_bytes: Option<u64>,
    /// What the card has beyond the peak and beyond what others use of it.
    pub room_bytes: Option<u64>,
    pub refused_requests: u64,
    pub bytes_per_step: Option<f64>,
    pub bytes_per_second: Option<f64>,
    pub steps_until_oom: Option<u64>,
    pub seconds_until_oom: Option<f64>,
    pub largest: Vec<SiteRow>,
    pub growing: Vec<SiteRow>,
    #[serde(skip)]
    pub growth_is_known: bool,
    #[serde(skip)]
    pub history_start_ns: Nanos,
    /// The highest bytes in use in equal spans up to `time_ns`.
    #[serde(skip)]
    pub history: Vec<u64>,
}

#[derive(Clone, Serialize)]
pub(super) struct SiteRow {
    pub site: String,
    pub bytes: u64,
    pub blocks: u64,
    pub bytes_per_step: Option<f64>,
    pub bytes_per_second: Option<f64>,
}

impl DeviceRow {
    /// Also sets the device's growth, which is that of its sites together.
    pub fn set_sites(&mut self, mut sites: Vec<SiteRow>, top: usize) {
        let sum = |rate: fn(&SiteRow) -> Option<f64>| {
            sites.iter().filter_map(rate).fold(0.0, |a, b| a + b)
        };
        let is_known = self.growth_is_known;
        self.bytes_per_step = self.steps.filter(|_| is_known).map(|_| sum(|it| it.bytes_per_step));
        self.bytes_per_second = is_known.then(|| sum(|it| it.bytes_per_second));
        let until_full =
            |rate: Option<f64>| Some(self.room_bytes? as f64 / rate.filter(|&it| it > 0.0)?);
        self.steps_until_oom = until_full(self.bytes_per_step).map(|steps| steps as u64);
        self.seconds_until_oom = until_full(self.bytes_per_second);

        sites.sort_by_key(|site| !site.bytes);
        self.largest = sites.iter().filter(|site| site.blocks > 0).take(top).cloned().collect();
        sites.retain(|site| site.bytes_per_second.is_some());
        let rate = |site: &SiteRow| site.bytes_per_second.unwrap_or(0.0);
        sites.sort_by(|a, b| rate(b).total_cmp(&rate(a)));
        sites.truncate(top);
        self.growing = sites;
    }

    pub fn title(&self) -> String {
        format!("{}, device {}", process_name(self.rank, self.pid), self.device)
    }

    pub fn state_word(&self) -> &'static str {
        match self.state {
            State::Running => "running",
            State::Finished => "finished",
            State::Unfinished => "killed or crashed",
        }
    }

    pub fn progress(&self) -> String {
        let steps = self.steps.map(|steps| format!(", {}", counted(steps, "step")));
        format!("{}, {}{}", self.state_word(), Duration(self.time_ns), steps.unwrap_or_default())
    }

    pub fn levels(&self) -> String {
        let (now, peak) = (Bytes(self.in_use_bytes), Bytes(self.peak_in_use_bytes));
        let mut words =
            format!("In use {now}, peak {peak}. From the driver {}", Bytes(self.live_bytes));
        if let Some(all) = self.capacity_bytes {
            words += &format!(" of {} ({})", Bytes(all), percent(share(self.live_bytes, all)));
        }
        if self.refused_requests > 0 {
            words += &format!("; it refused {}", counted(self.refused_requests, "request"));
        }
        words + "."
    }

    /// A trickle that would take a thousand times the run's length to fill the card is no alarm.
    pub fn is_filling(&self) -> bool {
        self.seconds_until_oom.is_some_and(|left| left * 1e9 < 1000.0 * self.time_ns as f64)
    }

    pub fn pace(&self) -> String {
        pace(self.bytes_per_step, self.bytes_per_second.filter(|&rate| rate > 0.0))
    }

    pub fn time_left(&self) -> Option<String> {
        let time = Duration((self.seconds_until_oom? * 1e9) as u64);
        Some(match self.steps_until_oom {
            Some(steps) => format!("{} ({time})", counted(steps, "step")),
            None => time.to_string(),
        })
    }

    pub fn outlook(&self) -> String {
        match (self.bytes_per_second, self.time_left()) {
            (None, _) => "Too early to tell whether memory grows.".into(),
            (Some(0.0), _) => "Memory is not growing.".into(),
            (_, None) => format!("Growing by {}.", self.pace()),
            (_, Some(left)) => {
                format!("Growing by {}: at this pace, out of memory in {left}.", self.pace())
            }
        }
    }
}

impl SiteRow {
    pub fn pace(&self) -> String {
        pace(self.bytes_per_step, self.bytes_per_second)
    }
}

fn pace(per_step: Option<f64>, per_second: Option<f64>) -> String {
    match (per_step, per_second) {
        (_, None) => String::new(),
        (Some(rate), _) => format!("{} a step", Bytes(rate as u64)),
        (None, Some(rate)) => format!("{} a second", Bytes(rate as u64)),
    }
}

pub(super) const NO_MEMORY_YET: &str = "No device memory has been allocated.";

impl Document for Frame {
    fn draw(&self, page: &mut Page) {
        if self.devices.is_empty() {
            page.line(NO_MEMORY_YET);
        }
        for row in &self.devices {
            page.blank();
            page.spans(&[(BOLD, &row.title()), (PLAIN, &format!(": {}", row.progress()))]);
            page.line(row.levels());
            page.spans(&[(if row.is_filling() { WARNING } else { PLAIN }, &row.outlook())]);
            let bar = |high| match high {
                0 => ' ',
                _ => ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█']
                    [(share(high, row.peak_in_use_bytes) * 7.0).round() as usize],
            };
            page.line(fit(&row.history, SPARK_WIDTH).into_iter().map(bar).collect::<String>());
            let cells = |site: &SiteRow| {
                vec![
                    Bytes(site.bytes).to_string(),
                    Count(site.blocks).to_string(),
                    site.site.clone(),
                ]
            };
            if !row.largest.is_empty() {
                page.heading("Largest sites");
                page.table(&[">Live", ">Blocks", "Site"], row.largest.iter().map(cells));
            }
            if !row.growing.is_empty() {
                page.heading("Fastest-growing sites");
                let rows = row.growing.iter().map(|site| [vec![site.pace()], cells(site)].concat());
                page.table(&[">Growth", ">Live", ">Blocks", "Site"], rows);
            }
        }
    }
}
