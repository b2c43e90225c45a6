//! The peak, the steps and the scopes.

mod categories;
mod category;
mod peak;
mod peak_text;
mod purpose;
mod scopes;
mod step_totals;
mod steps;
mod steps_text;

use memtrace_format::{Header, Nanos};
use serde::Serialize;

pub(crate) use categories::Categories;
pub(crate) use category::Category;
pub(crate) use peak::PeakView;
pub(crate) use scopes::ScopesView;
pub(crate) use steps::StepsView;

use crate::replay::{Study, Trace};
use crate::report::page::{Page, process_name};
use crate::units::{Bytes, Duration, counted};

/// Text shows this many devices or processes. JSON has them all.
const MAX_SHOWN: usize = 4;

#[derive(Clone, Debug, Serialize)]
struct Process {
    host: String,
    pid: u32,
    rank: Option<u32>,
    /// Set when the log outgrew its budget, and has full detail only from this time on.
    detail_from_ns: Option<Nanos>,
}

impl Process {
    fn of(trace: &Trace) -> Self {
        let Header { host, pid, rank, .. } = &trace.header;
        let detail_from_ns = trace.fold.as_ref().map(|fold| fold.end().t);
        Self { host: host.clone(), pid: *pid, rank: *rank, detail_from_ns }
    }

    /// `subject` is what leaves out the folded part of the log, with its verb.
    fn say_if_folded(&self, subject: &str, page: &mut Page) {
        if let Some(from) = self.detail_from_ns.map(Duration) {
            page.say(format!(
                "The log outgrew MEMTRACE_MAX_SIZE, so {subject} only the run from {from} on."
            ));
        }
    }

    fn name(&self) -> String {
        process_name(self.rank, self.pid)
    }
}

fn shown_devices<'a>(trace: &'a Trace, study: &'a Study) -> impl Iterator<Item = u32> + 'a {
    let devices = trace.accounts.devices();
    devices.filter(|&dev| study.selection.shows(dev))
}

/// Draws the first few of `all`, and says how to see the others.
fn draw_some<T>(page: &mut Page, all: &[T], noun: &str, draw: impl Fn(&T, &mut Page)) {
    all.iter().take(MAX_SHOWN).for_each(|one| draw(one, page));
    if let Some(more @ 1..) = all.len().checked_sub(MAX_SHOWN) {
        page.blank();
        let more = counted(more as u64, &format!("more {noun}"));
        page.say(format!("{more}: choose with --rank or --device, or use --format json."));
    }
}

fn change(from: u64, to: u64) -> i64 {
    to.wrapping_sub(from).cast_signed()
}

/// `+1.50 MiB`, `-512 B` or `0`.
fn signed(bytes: i64) -> String {
    match bytes {
        0 => "0".into(),
        _ => format!("{}{}", if bytes < 0 { '-' } else { '+' }, Bytes(bytes.unsigned_abs())),
    }
}
