//! `--from` and `--until`.

use std::fmt;
use std::str::FromStr;

use anyhow::{Result, anyhow};
use memtrace_format::Nanos;

use super::Trace;
use crate::base::units::{Duration, parse_duration};

/// A moment of a run: `step:1200`, `90m` after its start, or `-10m` before its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    Step(u64),
    AfterStart(Nanos),
    BeforeEnd(Nanos),
}

impl FromStr for When {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Some(step) = text.strip_prefix("step:") {
            return step.parse().map(Self::Step).map_err(|_| format!("`{step}` is no step number"));
        }
        match text.strip_prefix('-') {
            Some(span) => parse_duration(span).map(Self::BeforeEnd),
            None => parse_duration(text).map(Self::AfterStart),
        }
    }
}

impl fmt::Display for When {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Step(step) => write!(f, "step {step}"),
            Self::AfterStart(ns) => write!(f, "{} after the start", Duration(ns)),
            Self::BeforeEnd(ns) => write!(f, "{} before the end", Duration(ns)),
        }
    }
}

impl When {
    /// Its first and last instant in a whole run. A step past the last is the run's end.
    pub(super) fn resolve(self, run: &Trace) -> Result<(Nanos, Nanos)> {
        let instant = |t| Ok((t, t));
        match self {
            Self::AfterStart(t) => instant(t),
            Self::BeforeEnd(span) => instant(run.end.t.saturating_sub(span)),
            Self::Step(_) if run.steps.last == 0 => Err(anyhow!(
                "no steps were found in process {}; choose the stretch by time, such as 90s",
                run.header.pid
            )),
            Self::Step(step) => match run.steps.span(step) {
                Some(span) if span.end == run.end => Ok((span.start.t, Nanos::MAX)),
                Some(span) => Ok((span.start.t, span.end.t.saturating_sub(1))),
                None if step > run.steps.last => instant(Nanos::MAX),
                None => Ok((0, run.steps.start().t.saturating_sub(1))),
            },
        }
    }
}
