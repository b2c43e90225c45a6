//! `--only`, `--top` and `--max-stack-depth`.

use super::Report;
use super::merge::recommend;
use crate::findings::{Finding, Kind};
use crate::symbols::{Frame, Language, Origin};

#[derive(Clone, Debug, Default)]
pub(crate) struct Filter {
    /// Empty for all.
    pub kinds: Vec<Kind>,
    pub top: Option<usize>,
    pub max_stack_depth: Option<usize>,
}

impl Filter {
    /// Leaves the summary and its score as they are.
    pub fn apply(&self, report: &mut Report) {
        let all = report.findings.len();
        self.choose(&mut report.findings);
        report.filtered |= report.findings.len() < all;
        report.recommendations = recommend(&report.findings);
    }

    pub fn wants(&self, finding: &Finding) -> bool {
        self.kinds.is_empty() || self.kinds.contains(&finding.kind)
    }

    pub fn choose(&self, findings: &mut Vec<Finding>) {
        findings.retain(|finding| self.wants(finding));
        findings.truncate(self.top.unwrap_or(usize::MAX));
        for finding in findings {
            self.shorten(&mut finding.stack);
            finding.related.iter_mut().for_each(|related| self.shorten(&mut related.stack));
        }
    }

    /// Keeps the user's own frame, and then those nearest to the site. Native library frames give
    /// way to Python's.
    pub fn shorten(&self, stack: &mut Vec<Frame>) {
        let Some(depth) = self.max_stack_depth else { return };
        let site = stack.iter().position(|frame| frame.origin != Origin::Library).unwrap_or(0);
        let own = stack.iter().position(|frame| frame.origin == Origin::User).unwrap_or(site);
        let has_python = stack.iter().any(|frame| frame.language == Language::Python);
        let mut kept: Vec<_> = (0..stack.len()).collect();
        kept.sort_by_key(|&at| {
            let is_native_library =
                (stack[at].language, stack[at].origin) == (Language::Native, Origin::Library);
            (at != own, at != site, has_python && is_native_library, at > site, at.abs_diff(site))
        });
        kept.truncate(depth);
        kept.sort_unstable();
        *stack = kept.into_iter().map(|at| stack[at].clone()).collect();
    }
}
