//! Runs the analyses on a hand-written program, for tests.

use super::{Finding, Settings, Severity, analyze};
use crate::replay::testing::Program;

pub(crate) struct Found {
    pub all: Vec<Finding>,
    pub not_measured: Vec<(String, String)>,
}

pub(crate) fn findings(program: Program) -> Found {
    findings_with(program, &[])
}

/// With `("ANALYZER.KEY", "VALUE")` settings.
pub(crate) fn findings_with(program: Program, set: &[(&str, &str)]) -> Found {
    let mut settings = Settings::default();
    set.iter().for_each(|(name, value)| settings.set(name, value).unwrap());
    let session = program.session();
    let outcome = analyze(&session, &session.run.processes[0], &settings, &mut []).unwrap();
    Found { all: outcome.findings, not_measured: outcome.not_measured }
}

impl Found {
    pub fn of(&self, kind: &str) -> Vec<&Finding> {
        self.all.iter().filter(|finding| finding.kind == kind).collect()
    }

    #[track_caller]
    pub fn one(&self, kind: &str) -> &Finding {
        let found = self.of(kind);
        assert_eq!(
            found.len(),
            1,
            "{kind} in {:#?}",
            self.all.iter().map(brief).collect::<Vec<_>>()
        );
        found[0]
    }

    /// Each warning or worse, in `brief`.
    pub fn warnings(&self) -> Vec<String> {
        self.all.iter().filter(|finding| finding.severity > Severity::Info).map(brief).collect()
    }
}

/// `warning leak at train.py:9 in main: Leaks 1.00 MiB a step`
pub(crate) fn brief(finding: &Finding) -> String {
    let site = finding.site.as_ref().map_or("", |site| &site.label);
    format!("{} {} at {site}: {}", finding.severity, finding.kind, finding.title)
}
