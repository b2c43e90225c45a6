//! `show hotspots` as text.

use super::cells::{cell, table, time};
use super::page::{BOLD, DIM, Document, PLACE, PLAIN, Page, WARNING};
use crate::base::text::shortened;
use crate::base::units::{Bytes, Count, Duration, counted, percent};
use crate::measure::card::{Gauge, HostSummary};
use crate::report::views::device::hotspots::{DeviceRow, Hotspots};
use crate::report::views::device::kernels::{KernelRow, StackRow};
use crate::report::views::device::{Missing, TimeFigures};
use crate::symbols::short_name;

/// Kernels whose launches are spelt out, and lines for each, unless `--top` is given.
const DETAILED: usize = 5;
const LINES: usize = 3;

impl Document for Hotspots {
    fn draw(&self, page: &mut Page) {
        let top = self.filter.top;
        self.devices.iter().for_each(|device| draw_device(device, page));
        self.hosts.iter().for_each(|host| draw_host(host, page));
        let times = |figures: &TimeFigures| {
            [figures.gpu_time_ns, figures.mean_ns, figures.max_ns].map(time)
        };
        if !self.kernels.is_empty() {
            page.heading("Kernels");
            let headers = [">#", ">Total", ">Mean", ">Max", ">Launches", ">Occupancy", "Kernel"];
            let numbered: Vec<_> = (1..).zip(&self.kernels).collect();
            table(page, &headers, &numbered, top, |(number, kernel): &(u32, _)| {
                let occupancy = cell(kernel.occupancy, |occupancy| percent(occupancy.fraction));
                let rest =
                    [Count(kernel.launches).to_string(), occupancy, name(kernel, &self.kernels)];
                [&[number.to_string()][..], &times(&kernel.times), &rest].concat()
            });
            for (number, kernel) in numbered.into_iter().take(top.unwrap_or(DETAILED)) {
                self.draw_kernel(number, kernel, page);
            }
        }
        if !self.graphs.is_empty() {
            page.heading("Graphs, each timed as a whole");
            table(
                page,
                &[">Total", ">Mean", ">Max", ">Launches", "Launched at"],
                &self.graphs,
                top,
                |graph| {
                    [
                        &times(&graph.times)[..],
                        &[Count(graph.times.calls).to_string(), graph.origin.label()],
                    ]
                    .concat()
                },
            );
        }
        if !self.scopes.is_empty() {
            page.heading("Scopes, with those inside them");
            let headers = [">On the device", ">Mean wait", ">In calls", ">Calls", "Scope"];
            table(page, &headers, &self.scopes, top, |scope| {
                let TimeFigures { gpu_time_ns, mean_queue_ns, api_time_ns, calls, .. } =
                    scope.times;
                let times = [gpu_time_ns, mean_queue_ns, Some(api_time_ns)].map(time);
                [&times[..], &[Count(calls).to_string(), scope.path.join(" > ")]].concat()
            });
        }
        if !self.sites.is_empty() {
            page.heading("Allocation sites");
            let headers = [">At the peak", ">Allocated", ">Blocks", ">In the driver", "Site"];
            table(page, &headers, &self.sites, top, |site| {
                let sort = if site.memory == "device" {
                    String::new()
                } else {
                    format!(" ({})", site.memory)
                };
                let [at_peak, all] =
                    [site.bytes_at_peak, site.bytes_allocated].map(|n| Bytes(n).to_string());
                vec![
                    at_peak,
                    all,
                    Count(site.allocations).to_string(),
                    time(site.api_time_ns),
                    format!("{}{sort}", site.site),
                ]
            });
        }
        Missing::draw(&self.not_measured, page);
    }
}

/// A name of this length fits the table whole.
const SHORT_NAME: usize = 48;
const UNNAMED: &str = "(unnamed)";

/// A framework's kernels are a few templates, so the rarest word among the arguments goes first.
fn name(kernel: &KernelRow, all: &[KernelRow]) -> String {
    if (1..=SHORT_NAME).contains(&kernel.name.len()) {
        return kernel.name.trim_start_matches("void ").into();
    }
    let short = short_name(&kernel.name);
    let function = short.rsplit("::").next().unwrap_or_default();
    if all.iter().filter(|other| other.name.contains(&format!("{function}<"))).count() < 2 {
        return if short.is_empty() { UNNAMED.into() } else { short };
    }
    let arguments = kernel.name.split_once(&format!("{function}<")).unwrap_or_default().1;
    let words = arguments.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    let uses = |word: &&str| all.iter().filter(|other| other.name.contains(word)).count();
    let rarest =
        words.filter(|word| word.len() > 2 && !word.starts_with(char::is_numeric)).min_by_key(uses);
    rarest.map_or_else(|| short.clone(), |word| format!("{word} in {function}"))
}

impl Hotspots {
    fn draw_kernel(&self, number: u32, kernel: &KernelRow, page: &mut Page) {
        page.blank();
        let full = if kernel.name.is_empty() { UNNAMED } else { &kernel.name };
        page.spans(&[(BOLD, &format!("{number}. ")), (BOLD, &shortened(full, 2 * page.width - 8))]);
        let mut say = |style, parts: Vec<String>| {
            if !parts.is_empty() {
                page.paragraph((PLAIN, "   "), style, &parts.join(", "));
            }
        };
        let size = |bytes: u32| Bytes(bytes.into());
        let sides = |what, [x, y, z]: [u32; 3]| format!("{what} {x}×{y}×{z}");
        let shared = kernel.static_shared_bytes.zip(kernel.dynamic_shared_bytes);
        let in_graphs = kernel.launches.saturating_sub(kernel.times.calls);
        let launch = [
            kernel.grid.map(|grid| sides("grid", grid)),
            kernel.block.map(|block| sides("block", block)),
            (kernel.distinct_shapes > 1)
                .then(|| format!("one of {} shapes", kernel.distinct_shapes)),
            kernel.registers.map(|count| counted(count.into(), "register")),
            shared.map(|(fixed, dynamic)| {
                format!("shared {} + {} dynamic", size(fixed), size(dynamic))
            }),
            (in_graphs > 0).then(|| format!("{} inside graphs", counted(in_graphs, "launch"))),
        ];
        say(PLAIN, launch.into_iter().flatten().collect());
        say(PLAIN, Vec::from_iter(kernel.occupancy.map(|one| {
            let parts = [one.by_warps, one.by_registers, one.by_shared_memory, one.by_blocks].map(percent);
            match one.fraction < 1.0 {
                true => format!(
                    "occupancy {}, limited by {} (warps {}, registers {}, shared memory {}, blocks {})",
                    percent(one.fraction), one.limiter.word(), parts[0], parts[1], parts[2], parts[3],
                ),
                false => "occupancy 100%".into(),
            }
        })));
        let local = kernel.local_bytes.filter(|bytes| *bytes > 0);
        say(
            WARNING,
            Vec::from_iter(local.map(|bytes| {
                format!("{} of local memory a thread: registers may have spilled", size(bytes))
            })),
        );
        if let Some(figures) = &kernel.counters {
            let measured = [
                ("achieved occupancy", figures.achieved_occupancy_percent),
                ("compute", figures.compute_throughput_percent),
                ("memory", figures.memory_throughput_percent),
                ("L1 hits", figures.l1_hit_percent),
                ("L2 hits", figures.l2_hit_percent),
            ];
            say(
                PLAIN,
                measured
                    .iter()
                    .filter_map(|(what, value)| Some(format!("{what} {:.0}%", (*value)?)))
                    .collect(),
            );
        }
        for StackRow { times, origin } in kernel.stacks.iter().take(LINES) {
            let spent =
                times.gpu_time_ns.map(|ns| format!(", {}", Duration(ns))).unwrap_or_default();
            let figures = format!(" ({}{spent})", counted(times.calls, "launch"));
            page.spans(&[(PLAIN, "   from "), (PLACE, &origin.label()), (DIM, &figures)]);
            for frame in origin.stack.iter().filter(|_| self.filter.max_stack_depth.is_some()) {
                page.spans(&[(DIM, &format!("     at {frame}"))]);
            }
        }
        if kernel.stacks.len() > LINES {
            page.spans(&[(
                DIM,
                &format!("   and {}", counted((kernel.stacks.len() - LINES) as u64, "more line")),
            )]);
        }
    }
}

fn gauge(what: &str, gauge: Option<Gauge>, show: fn(f64) -> String) -> Option<String> {
    gauge.map(|Gauge { mean, peak }| format!("{what} {} (peak {})", show(mean), show(peak)))
}

fn as_bytes(value: f64) -> String {
    Bytes(value as u64).to_string()
}

fn as_percent(value: f64) -> String {
    percent(value / 100.0)
}

fn draw_means(lead: &str, means: &[Option<String>], page: &mut Page) {
    let known: Vec<&str> = means.iter().flatten().map(String::as_str).collect();
    if !known.is_empty() {
        page.paragraph((PLAIN, lead), PLAIN, &known.join(", "));
    }
}

fn draw_device(device: &DeviceRow, page: &mut Page) {
    let name = if device.name.is_empty() { String::new() } else { format!(" ({})", device.name) };
    let title = format!("Device {}{name}, {}: ", device.device, device.process);
    let busy = device.busy_ns.zip(device.utilisation);
    let busy = busy.map(|(ns, share)| format!(", busy {} ({})", Duration(ns), percent(share)));
    let figures = format!(
        "{}{}, peak {}",
        Duration(device.duration_ns),
        busy.unwrap_or_default(),
        Bytes(device.peak_bytes)
    );
    page.spans(&[(BOLD, &title), (PLAIN, &figures)]);
    if let Some(card) = &device.card {
        let means = [
            gauge("memory", card.used_bytes, as_bytes),
            gauge("busy", card.busy_percent, as_percent),
            gauge("power", card.watts, |watts| format!("{watts:.0} W")),
            gauge("temperature", card.celsius, |degrees| format!("{degrees:.0} °C")),
            gauge("clock", card.clock_mhz, |clock| format!("{clock:.0} MHz")),
        ];
        draw_means("  Whole card: ", &means, page);
    }
}

fn draw_host(host: &HostSummary, page: &mut Page) {
    let means = [
        gauge("processors", host.busy_percent, as_percent),
        gauge("memory", host.used_bytes, as_bytes),
        gauge("resident", host.resident_bytes, as_bytes),
    ];
    draw_means(&format!("Host {}: ", host.host), &means, page);
}
