//! Kernels, transfers and hardware counters.

mod hotspots;
mod hotspots_text;
mod kernels;
mod profiled;
mod profiled_text;
mod transfers;

use memtrace_format::{Nanos, StackId};
use serde::Serialize;

pub(crate) use hotspots::Hotspots;
pub(crate) use profiled::{Profiled, Which};
pub(crate) use transfers::Transfers;

use crate::device::Times;
use crate::replay::{Study, Trace};
use crate::report::Filter;
use crate::report::page::{PLAIN, Page};
use crate::shell::quoted;
use crate::symbols::Frame;
use crate::units::{Count, Duration};

/// Rows of a table in text, unless `--top` is given. JSON has them all.
const ROWS: usize = 10;

/// Calls, and the device's time for those that were timed.
#[derive(Clone, Copy, Debug, Serialize)]
struct TimeFigures {
    calls: u64,
    timed_calls: u64,
    gpu_time_ns: Option<Nanos>,
    mean_ns: Option<Nanos>,
    min_ns: Option<Nanos>,
    max_ns: Option<Nanos>,
    /// From a call's return to the start of its work on the device.
    mean_queue_ns: Option<Nanos>,
    /// In the calls themselves, on the host.
    api_time_ns: Nanos,
}

impl From<Times> for TimeFigures {
    fn from(times: Times) -> Self {
        Self {
            calls: times.calls,
            timed_calls: times.timed,
            gpu_time_ns: times.total_ns(),
            mean_ns: times.mean_ns(),
            min_ns: times.min_ns(),
            max_ns: times.max_ns(),
            mean_queue_ns: times.mean_queue_ns(),
            api_time_ns: times.api_ns,
        }
    }
}

/// Where in the program work was queued.
#[derive(Clone, Debug, Default, Serialize)]
struct Origin {
    /// The user's own frame in `stack`.
    line: Option<String>,
    stack: Vec<Frame>,
}

impl Origin {
    fn of(trace: &Trace, stack: StackId, filter: &Filter) -> Self {
        let mut frames = trace.stacks.frames(stack).to_vec();
        filter.shorten(&mut frames);
        let line = trace.stacks.user_frame(stack).map(|frame| frame.to_string());
        Self { line, stack: frames }
    }

    fn label(&self) -> String {
        self.line.clone().unwrap_or_else(|| "(no stack)".into())
    }
}

/// What a view lacks, and the commands that would fill it.
#[derive(Clone, Debug, Serialize)]
struct Missing {
    what: &'static str,
    why: String,
    commands: Vec<String>,
}

impl Missing {
    fn draw(all: &[Self], page: &mut Page) {
        for Self { what, why, commands } in all {
            page.blank();
            page.paragraph((PLAIN, ""), PLAIN, &format!("No {what}: {why}"));
            commands.iter().for_each(|command| page.line(format!("  {command}")));
        }
    }

    /// For a process whose log outgrew its budget. `whole` is what still covers all of its run.
    fn of_fold(trace: &Trace, whole: &str) -> Option<Self> {
        trace.fold.as_ref()?;
        let stretch = trace.stretch_in_words();
        let why = format!("the log outgrew MEMTRACE_MAX_SIZE, so this covers {stretch}. {whole}");
        Some(Self { what: "early detail", why, commands: Vec::new() })
    }

    /// For a view of launches or copies: `work` names them, and `times` is their total. `folded` is
    /// from `of_fold`.
    fn of_work(
        study: &Study,
        work: &'static str,
        times: &Times,
        in_graphs: u64,
        folded: Option<Self>,
    ) -> Vec<Self> {
        let are_all_folded = folded.is_some() && times.calls + in_graphs == 0;
        let lacking = Self::lacking(study, work, times, in_graphs).filter(|_| !are_all_folded);
        folded.into_iter().chain(lacking).collect()
    }

    fn lacking(study: &Study, work: &'static str, times: &Times, in_graphs: u64) -> Option<Self> {
        let rerun = |settings| {
            vec![format!("{settings} memtrace-analyze record -- {}", command(Some(study)))]
        };
        let setting = |name: &str, value: &str| {
            let mut settings = study.processes().flat_map(|log| &log.header.env);
            settings.any(|(key, given)| key == name && given == value)
        };
        let (what, why, commands) = if times.calls + in_graphs == 0 {
            let why = match setting("MEMTRACE_EVENTS", "memory") {
                true => "MEMTRACE_EVENTS=memory left them out. To record and time them:",
                false => "this input has none. To record and time a program's:",
            };
            (work, why.into(), rerun("MEMTRACE_EVENTS=all MEMTRACE_GPU_TIME=1"))
        } else if times.timed == 0 && !setting("MEMTRACE_GPU_TIME", "1") {
            (
                "device time",
                "time in a call is not time on the device. To measure it:".into(),
                rerun("MEMTRACE_GPU_TIME=1"),
            )
        } else if times.timed < times.calls {
            let (untimed, all) = (Count(times.calls - times.timed), Count(times.calls));
            let why = format!(
                "{untimed} of {all} calls came during a capture, or had not finished when the log ended. Times leave them out."
            );
            ("device time for some calls", why, Vec::new())
        } else {
            return None;
        };
        Some(Self { what, why, commands })
    }
}

/// The command that made the run, for a hint. A log leaves out arguments, which may hold secrets.
fn command(study: Option<&Study>) -> String {
    let program = study.and_then(|study| study.processes().next()).map(|log| &*log.header.program);
    program
        .filter(|program| !program.is_empty())
        .map_or("CMD".into(), |program| format!("{} ARGS", quoted(program)))
}

/// A figure that was not measured is a dash.
fn cell<T>(value: Option<T>, show: impl FnOnce(T) -> String) -> String {
    value.map_or_else(|| "-".into(), show)
}

fn time(nanoseconds: Option<Nanos>) -> String {
    cell(nanoseconds, |ns| Duration(ns).to_string())
}

/// In powers of 1000, as links are rated.
fn rate(bytes_per_second: Option<f64>) -> String {
    cell(bytes_per_second, |rate| match rate / 1e9 {
        giga @ 0.1.. => format!("{giga:.1} GB/s"),
        _ => format!("{:.1} MB/s", rate / 1e6),
    })
}

/// The rows that text shows, then a line for the rest.
fn table<T>(
    page: &mut Page,
    headers: &[&str],
    rows: &[T],
    top: Option<usize>,
    row: impl Fn(&T) -> Vec<String>,
) {
    let shown = top.unwrap_or(ROWS);
    page.table(headers, rows.iter().take(shown).map(row));
    if rows.len() > shown {
        page.line(format!("  and {} more; --top N shows them", Count((rows.len() - shown) as u64)));
    }
}
