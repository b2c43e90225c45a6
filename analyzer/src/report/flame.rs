//! The measures that a flame graph can show, for the page and for `export`.

use std::sync::Arc;

use crate::base::units::share;
use crate::findings::{Finding, Kind, MemoryKind, Severity};
use crate::replay::{Account, Amount, Trace, Usage};
use crate::symbols::{Frame, Origin, Site, short_name};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Measure {
    Peak,
    /// Live at the end, at the sites that leak or grow.
    Leaks,
    Live,
    Allocated,
}

impl Measure {
    /// In the order in which the page has them.
    pub(crate) const ALL: [Self; 4] = [Self::Peak, Self::Leaks, Self::Live, Self::Allocated];

    pub fn title(self) -> &'static str {
        match self {
            Self::Peak => "Memory at the peak",
            Self::Leaks => "Leaked memory",
            Self::Live => "Memory live at the end",
            Self::Allocated => "Memory allocated",
        }
    }

    /// `is_leak` says that the stack's site leaks.
    pub fn of(self, usage: &Usage, is_leak: bool) -> Amount {
        match (self, is_leak) {
            (Self::Peak, _) => usage.at_peak,
            (Self::Allocated, _) => usage.allocated,
            (Self::Leaks, false) => Amount::default(),
            (Self::Leaks | Self::Live, _) => usage.live,
        }
    }
}

pub(crate) fn leaks_at(finding: &Finding, account: Account, site: &str) -> bool {
    // A finding that ranks share names the device of only one.
    let is_here = match account {
        Account::Device(dev) => {
            finding.device.is_some_and(|it| it == dev || finding.ranks.len() > 1)
        }
        apart => finding.device.is_none() && finding.subject.memory == Some(MemoryKind::of(apart)),
    };
    // Blocks that get larger with the input, or a queue that fills, are no leak.
    let is_harmless = finding.kind == Kind::GrowthTrend
        && finding.severity == Severity::Info
        && finding.part_of.is_none();
    finding.kind.is_leak()
        && !is_harmless
        && finding.site.as_ref().is_some_and(|leaking| leaking.label == site)
        && is_here
}

/// A narrow box has room for little, so a function with no source line is only its name.
pub(crate) fn frame_label(frame: &Frame) -> String {
    match (&frame.function, frame.line) {
        (Some(function), None) if frame.origin == Origin::Library => short_name(function),
        _ => frame.to_string(),
    }
}

/// What stands for a stack's library frames where they are hidden.
pub(crate) fn maker(site: &Site) -> Option<String> {
    site.library.as_deref().or(site.node.as_deref()).map(str::to_owned)
}

/// One stack's blocks in one account.
pub(crate) struct Branch {
    pub usage: Usage,
    pub site: String,
    pub maker: Option<String>,
    /// `None` for a stack that is too small to be among those kept.
    pub frames: Option<Arc<[Frame]>>,
    /// Its largest share of the account by any measure.
    pub weight: f64,
}

pub(crate) fn branches(trace: &Trace, account: Account, most_stacks: usize) -> Vec<Branch> {
    let rows = trace.usages.rows().iter();
    let usages: Vec<_> = rows.filter(|it| it.account == account && it.has_blocks()).collect();
    let bytes = |usage: &Usage| Measure::ALL.map(|measure| measure.of(usage, false).bytes);
    let totals = usages.iter().fold([0; 4], |sums: [u64; 4], usage| {
        std::array::from_fn(|index| sums[index].saturating_add(bytes(usage)[index]))
    });
    let weight = |usage: &Usage| {
        bytes(usage).into_iter().zip(totals).map(|(part, all)| share(part, all)).fold(0.0, f64::max)
    };
    let mut weighed: Vec<_> = usages.into_iter().map(|usage| (weight(usage), usage)).collect();
    weighed.sort_by(|a, b| b.0.total_cmp(&a.0));
    let branch = |(place, (weight, usage)): (usize, (f64, &Usage))| {
        let site = trace.sites.get(trace.sites.of(usage.stack));
        let frames = (place < most_stacks).then(|| trace.stacks.frames(usage.stack));
        Branch {
            usage: usage.clone(),
            site: site.label.clone(),
            maker: maker(site),
            frames,
            weight,
        }
    };
    weighed.into_iter().enumerate().map(branch).collect()
}
