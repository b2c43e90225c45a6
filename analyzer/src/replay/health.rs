//! Whether a log is complete, and what it says that it could not measure.

use std::collections::BTreeMap;

use memtrace_format::{Ending, Nanos, OUT_OF_MEMORY, Record};

use crate::input::log::Damage;

/// So that a damaged log cannot fill the report with notes.
const MAX_NOTES: usize = 64;

#[derive(Debug, Default)]
pub(crate) struct Health {
    /// How the process ended, if it said.
    pub ending: Option<Ending>,
    pub exited_with_error: bool,
    pub running: bool,
    /// It had loaded the framework whose pool is the default one.
    pub has_default_framework: bool,
    /// Some request failed, even if a retry then succeeded.
    pub ran_out_of_memory: bool,
    pub damage: Damage,
    /// Why the shim lost events.
    pub lost: Option<String>,
    /// Why some calls are not in the log, though recording went on.
    pub missed: Vec<String>,
    /// Successful frees of blocks that the log never saw allocated.
    pub unknown_frees: u64,
    /// Blocks whose address was handed out again with no free in the log.
    pub missed_frees: u64,
    /// What was not measured, and why.
    pub notes: Vec<(String, String)>,
    pub facts: BTreeMap<String, String>,
    ended_at: Nanos,
}

impl Health {
    /// Events are missing from the stretch that the log covers.
    pub fn has_holes(&self) -> bool {
        self.lost.is_some()
            || !self.missed.is_empty()
            || self.damage.cut_short
            || self.damage.skipped_lines + self.unknown_frees + self.missed_frees > 0
    }

    pub(super) fn note(&mut self, what: &str, why: &str) {
        let is_new = !self.notes.iter().any(|note| note.0 == what && note.1 == why);
        if is_new && self.notes.len() < MAX_NOTES {
            self.notes.push((what.to_owned(), why.to_owned()));
        }
    }

    #[inline]
    pub(super) fn apply(&mut self, record: &Record) {
        match record {
            Record::End(end) => (self.ending, self.ended_at) = (Some(end.how), end.t),
            Record::Lost(lost) => _ = self.lost.get_or_insert_with(|| lost.why.clone()),
            Record::Missed(missed) if self.missed.len() < MAX_NOTES => {
                self.missed.push(missed.why.clone());
            }
            Record::Note(note) => self.note(&note.what, &note.why),
            Record::Fact(fact) => {
                self.has_default_framework |= fact.shows_default_framework();
                self.exited_with_error |= fact.key == "exit_status" && fact.value != "0";
                self.facts.insert(fact.key.clone(), fact.value.clone());
            }
            Record::Alloc(alloc) => {
                self.ran_out_of_memory |= alloc.status == OUT_OF_MEMORY;
                // Work after an `exec` shows that it failed.
                self.ending.take_if(|how| *how == Ending::Exec && alloc.t > self.ended_at);
            }
            Record::TensorOom(_) | Record::CallOom(_) => self.ran_out_of_memory = true,
            _ => {}
        }
    }
}
