//! What a finding says about the Python objects that hold its blocks.

use memtrace_format::Occasion;

use super::Evidence::{self, Sentence};
use super::command::python_command;
use super::{Draft, Kind, Severity};
use crate::base::units::{Bytes, Duration, counted, share};
use crate::frameworks::{self, Holding, NO_HOLDER};
use crate::replay::{Amount, Trace};
use crate::symbols::Marks;

const ROWS_SHOWN: usize = 4;
/// The table leaves out a holder with less of the bytes than this.
const LEAST_SHOWN: f64 = 0.01;

/// For the end of a title.
pub(super) fn in_title(holding: Option<&Holding>) -> String {
    let Some(holding) = holding else { return String::new() };
    let Some((main, _)) = holding.main() else {
        return if holding.is_whole { format!(", with {NO_HOLDER}") } else { String::new() };
    };
    // The items of one container may each have several tensors.
    let alike = holding.holders.iter().filter(|it| it.name() == main.name());
    let alike: Vec<_> = alike.filter(|it| it.is_graph == main.is_graph).collect();
    let amount: Amount = alike.iter().map(|it| it.amount).sum();
    let path = match main.container_path().filter(|_| alike.len() > 1) {
        Some(container) => format!("{container}[*]"),
        None => main.path(),
    };
    format!(", held by {path} ({}, {})", counted(amount.blocks, "tensor"), Bytes(amount.bytes))
}

/// When a census was taken, as in "in step 64".
pub(crate) fn when(holding: &Holding, trace: &Trace) -> String {
    match (holding.occasion, trace.exact_step(holding.at.seq)) {
        (Occasion::Failure, _) => "at the failure".into(),
        (Occasion::Exit, _) => "at the exit".into(),
        (_, Some(step)) => format!("in step {step}"),
        (_, None) => format!("at {}", Duration(holding.at.t)),
    }
}

impl Draft {
    /// Adds the table of its holders, or else how to record them.
    pub(super) fn explain_holders(&mut self, trace: &Trace) {
        match &self.holding {
            Some(holding) => self.evidence.extend(evidence(holding, trace)),
            None if self.severity == Severity::Info || !self.could_have_holders(trace) => {}
            None if !trace.coverage.holders => self.suggestions.push(how_to_record(trace)),
            None => self.evidence.push(Sentence("No census saw these tensors.".into())),
        }
    }

    fn could_have_holders(&self, trace: &Trace) -> bool {
        let is_tensor =
            trace.stacks.has_mark(self.stack, Marks::ALLOCATOR) || self.kind == Kind::OutOfMemory;
        matches!(self.kind, Kind::Leak | Kind::GrowthTrend | Kind::OutOfMemory)
            && is_tensor
            && !trace.coverage.is_snapshot()
            && self.device.is_some_and(|dev| frameworks::can_have_holders(trace, dev))
            && trace.stacks.has_python(self.stack)
    }
}

fn evidence(holding: &Holding, trace: &Trace) -> Vec<Evidence> {
    let all = holding.holders.iter().map(|it| it.amount.bytes).fold(0, u64::saturating_add);
    let shown = holding.holders.iter().take(ROWS_SHOWN);
    let rows = shown.filter(|it| share(it.amount.bytes, all) >= LEAST_SHOWN).map(|holder| {
        let held = holder.held_by();
        let scope =
            held.scope.map(|scope| format!(", from a local of {scope}")).unwrap_or_default();
        Evidence::row(held.bytes, None, &format!("{}{scope}", held.path))
    });
    let mut lines = Evidence::table(&format!("Held by, {}:", when(holding, trace)), rows);
    if holding.main().is_none() {
        lines.push(Sentence(match holding.is_whole {
            true => "Native code holds those, or an operation that was running.".into(),
            false => "That census had no time to search the libraries' own objects.".into(),
        }));
    }
    lines
}

pub(crate) fn how_to_record(trace: &Trace) -> String {
    let lead =
        "To learn which Python object holds the memory, record again with MEMTRACE_HOLDERS=1";
    match python_command(trace) {
        Some(command) => format!(
            "{lead}, and any arguments that the script had: \
             `memtrace-analyze record --holders -- {command}`"
        ),
        None => {
            format!("{lead}: start the job's command with `memtrace-analyze record --holders --`")
        }
    }
}
