//! Kernels, transfers and hardware counters.

pub(crate) mod hotspots;
pub(crate) mod kernels;
pub(crate) mod profiled;
pub(crate) mod transfers;

use memtrace_format::{Nanos, StackId};
use serde::Serialize;

use crate::base::shell::quoted;
use crate::base::units::Count;
use crate::input::Coverage;
use crate::measure::timing::Times;
use crate::replay::{Session, Trace};
use crate::report::Filter;
use crate::symbols::Frame;

pub(crate) use hotspots::Hotspots;
pub(crate) use profiled::{Profiled, Which};
pub(crate) use transfers::Transfers;

/// Calls, and the device's time for those that were timed.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct TimeFigures {
    pub calls: u64,
    pub timed_calls: u64,
    pub gpu_time_ns: Option<Nanos>,
    pub mean_ns: Option<Nanos>,
    pub min_ns: Option<Nanos>,
    pub max_ns: Option<Nanos>,
    /// From a call's return to the start of its work on the device.
    pub mean_queue_ns: Option<Nanos>,
    /// In the calls themselves, on the host.
    pub api_time_ns: Nanos,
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
pub(crate) struct Origin {
    /// The user's own frame in `stack`.
    pub line: Option<String>,
    pub stack: Vec<Frame>,
}

impl Origin {
    fn of(trace: &Trace, stack: StackId, filter: &Filter) -> Self {
        let mut frames = trace.stacks.frames(stack).to_vec();
        filter.shorten(&mut frames);
        let line = trace.stacks.user_frame(stack).map(|frame| frame.to_string());
        Self { line, stack: frames }
    }

    pub fn label(&self) -> String {
        self.line.clone().unwrap_or_else(|| "(no stack)".into())
    }
}

/// What a view lacks, and the commands that would fill it.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Missing {
    pub what: &'static str,
    pub why: String,
    pub commands: Vec<String>,
}

impl Missing {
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
        session: &Session,
        work: &'static str,
        times: &Times,
        in_graphs: u64,
        folded: Option<Self>,
    ) -> Vec<Self> {
        let are_all_folded = folded.is_some() && times.calls + in_graphs == 0;
        let lacking = Self::lacking(session, work, times, in_graphs).filter(|_| !are_all_folded);
        folded.into_iter().chain(lacking).collect()
    }

    fn lacking(
        session: &Session,
        work: &'static str,
        times: &Times,
        in_graphs: u64,
    ) -> Option<Self> {
        let rerun = |settings| {
            vec![format!("{settings} memtrace-analyze record -- {}", command(Some(session)))]
        };
        let any = |has: fn(Coverage) -> bool| {
            session.processes().any(|log| has(Coverage::of(&log.header)))
        };
        let (what, why, commands) = if times.calls + in_graphs == 0 {
            let why = match any(Coverage::leaves_out_ops) {
                true => "MEMTRACE_EVENTS=memory left them out. To record and time them:",
                false => "this input has none. To record and time a program's:",
            };
            (work, why.into(), rerun("MEMTRACE_EVENTS=all MEMTRACE_GPU_TIME=1"))
        } else if times.timed == 0 && !any(|it| it.device_times) {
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
fn command(session: Option<&Session>) -> String {
    let program =
        session.and_then(|session| session.processes().next()).map(|log| &*log.header.program);
    program
        .filter(|program| !program.is_empty())
        .map_or("CMD".into(), |program| format!("{} ARGS", quoted(program)))
}
