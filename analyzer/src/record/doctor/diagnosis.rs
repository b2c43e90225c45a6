//! What `doctor` prints.

use serde::Serialize;

use crate::render::text::page::{BAD, DIM, Document, GOOD, PLAIN, Page, WARNING};

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Ok,
    /// Recording works, and reports will lack something.
    Limited,
    /// There is nothing here to check.
    Absent,
    Failed,
}

#[derive(Serialize)]
pub(super) struct Check {
    name: &'static str,
    status: Status,
    detail: String,
}

impl Check {
    pub fn ok(name: &'static str, detail: impl Into<String>) -> Self {
        Self { name, status: Status::Ok, detail: detail.into() }
    }

    pub fn limited(name: &'static str, detail: impl Into<String>) -> Self {
        Self { status: Status::Limited, ..Self::ok(name, detail) }
    }

    pub fn absent(name: &'static str, detail: impl Into<String>) -> Self {
        Self { status: Status::Absent, ..Self::ok(name, detail) }
    }

    pub fn failed(name: &'static str, detail: impl Into<String>) -> Self {
        Self { status: Status::Failed, ..Self::ok(name, detail) }
    }
}

#[derive(Serialize)]
pub(crate) struct Diagnosis {
    /// Work on a GPU was recorded, and no check failed.
    pub works: bool,
    checks: Vec<Check>,
}

impl Diagnosis {
    pub(super) fn new(checks: Vec<Check>, recorded: bool) -> Self {
        Self {
            works: recorded && checks.iter().all(|check| check.status != Status::Failed),
            checks,
        }
    }

    fn names_with(&self, status: Status) -> String {
        let with_status = self.checks.iter().filter(|check| check.status == status);
        with_status.map(|check| check.name).collect::<Vec<_>>().join(", ")
    }

    fn verdict(&self) -> String {
        let (failed, limited) = (self.names_with(Status::Failed), self.names_with(Status::Limited));
        if !failed.is_empty() {
            format!("Recording does not work here. What failed: {failed}.")
        } else if !self.works {
            "No GPU was found, so recording was not tried. The rest is checked above.".into()
        } else if !limited.is_empty() {
            format!("Recording works on this machine, with limits: {limited}.")
        } else {
            "Recording works on this machine.".into()
        }
    }
}

impl Document for Diagnosis {
    fn draw(&self, page: &mut Page) {
        let width = self.checks.iter().map(|check| check.name.len()).max().unwrap_or(0);
        for Check { name, status, detail } in &self.checks {
            let (style, word) = match status {
                Status::Ok => (GOOD, "ok"),
                Status::Limited => (WARNING, "limited"),
                Status::Absent => (DIM, "absent"),
                Status::Failed => (BAD, "FAILED"),
            };
            page.paragraph((style, &format!("{word:<8} {name:<width$}  ")), PLAIN, detail);
        }
        page.blank();
        page.say(self.verdict());
    }
}
