//! `--only`, `--top` and `--max-stack-depth`.

use super::Report;
use super::merge::recommend;
use crate::findings::{Finding, Kind};
use crate::symbols::{Frame, Origin};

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

    /// Drops inner library frames where that is the only way to keep the user's own.
    pub fn shorten(&self, stack: &mut Vec<Frame>) {
        let Some(depth) = self.max_stack_depth else { return };
        let own = stack.iter().position(|frame| frame.origin != Origin::Library).unwrap_or(0);
        stack.drain(..(own + 1).saturating_sub(depth).min(stack.len()));
        stack.truncate(depth);
    }
}
