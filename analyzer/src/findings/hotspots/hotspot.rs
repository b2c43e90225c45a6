//! `hotspot`: the sites and kernels that account for most of the memory, calls or time.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::json;

use crate::base::units::{Bytes, Duration, counted, percent, share};
use crate::findings::Evidence::Sentence;
use crate::findings::{Analysis, Draft, Findings, Kind, Subject, config};
use crate::frameworks::Workload;
use crate::input::log::ProcessLog;
use crate::replay::{Account, KernelTotals, Observer, Session, SiteUsage, Topics, Trace};
use crate::symbols::{demangle, short_name};

config! {
    /// How many sites and kernels each measure may name.
    top: usize = 3,
    /// A hotspot has at least this share of a measure's total.
    min_share: f64 = 0.1,
}

pub(super) struct Hotspots {
    config: Config,
}

/// A way to rank things: its name in the metrics, its figure, and the words for figure and share.
struct Measure<T> {
    name: &'static str,
    of: fn(&T) -> u64,
    words: fn(u64, &str) -> String,
    advice: &'static str,
}

static SITE_MEASURES: &[Measure<SiteUsage>] = &[
    Measure {
        name: "bytes_at_peak",
        of: |site| site.at_peak.bytes,
        words: |bytes, share| format!("Holds {} at the peak ({share} of it)", Bytes(bytes)),
        advice: "A smaller size or precision here lowers the peak most directly.",
    },
    Measure {
        name: "bytes_allocated",
        of: |site| site.allocated.bytes,
        words: |bytes, share| {
            format!("Allocates {} in all, summed over time ({share})", Bytes(bytes))
        },
        advice: "If its sizes repeat, allocate once and reuse the buffer.",
    },
    Measure {
        name: "allocations",
        of: |site| if site.allocated.blocks > 1 { site.allocated.blocks } else { 0 },
        words: |calls, share| format!("Makes {} ({share} of all)", counted(calls, "allocation")),
        advice: "Fewer, larger blocks would cost fewer calls.",
    },
    Measure {
        name: "api_time_ns",
        of: |site| if site.allocated.blocks > 1 { site.api_ns } else { 0 },
        words: |ns, share| {
            format!("Spends {} allocating and freeing ({share} of all)", Duration(ns))
        },
        advice: "Reuse the buffers, or take them from a stream-ordered pool.",
    },
];

const KERNEL_MEASURES: &[Measure<KernelTotals>] = &[
    Measure {
        name: "gpu_time_ns",
        of: |kernel| kernel.gpu_ns.unwrap_or(0),
        words: |ns, share| format!("{} of device time ({share} of all)", Duration(ns)),
        advice: "`memtrace-analyze show hotspots` gives its occupancy and launch stacks.",
    },
    Measure {
        name: "launches",
        of: |kernel| if kernel.launches > 1 { kernel.launches } else { 0 },
        words: |calls, share| format!("{} ({share} of all)", counted(calls, "launch")),
        advice: "Fusing or batching these launches, or capturing them in a graph, cuts their overhead.",
    },
];

/// The measures by which a site or kernel is among the top, each with its words.
type Leads<'m, T> = Vec<(&'m Measure<T>, String)>;

impl Hotspots {
    fn leaders<'m, T>(
        &self,
        all: &[&T],
        measures: &'m [Measure<T>],
    ) -> BTreeMap<usize, Leads<'m, T>> {
        let mut leaders = BTreeMap::<_, Leads<T>>::new();
        for measure in measures {
            let mut ranked: Vec<_> =
                all.iter().map(|item| (measure.of)(item)).enumerate().collect();
            let total = ranked.iter().fold(0u64, |sum, (_, value)| sum.saturating_add(*value));
            ranked.sort_by_key(|&(_, value)| !value);
            for (place, &(index, value)) in ranked.iter().take(self.config.top).enumerate() {
                if value > 0 && (place == 0 || share(value, total) >= self.config.min_share) {
                    let words = (measure.words)(value, &percent(share(value, total)));
                    leaders.entry(index).or_default().push((measure, words));
                }
            }
        }
        leaders
    }

    fn sites(&self, trace: &Trace, findings: &mut Findings) {
        let mut by_account = BTreeMap::<Account, Vec<&SiteUsage>>::new();
        let sites = trace.by_site();
        sites
            .iter()
            .for_each(|((account, _), site)| by_account.entry(*account).or_default().push(site));
        for (account, sites) in by_account {
            for (index, leads) in self.leaders(&sites, SITE_MEASURES) {
                let site = sites[index];
                let mut draft = draft(&leads, "");
                if account.device().is_none() {
                    draft.title += &format!(", in {} memory", account.word());
                }
                if !trace.sites.get(trace.sites.of(site.stack)).is_users() {
                    draft.suggestions.clear();
                }
                draft.subject = Subject::memory(account);
                draft.metrics["bytes_at_peak"] = json!(site.at_peak.bytes);
                draft.metrics["bytes_allocated"] = json!(site.allocated.bytes);
                draft.metrics["allocations"] = json!(site.allocated.blocks);
                draft.metrics["api_time_ns"] = json!((site.api_ns > 0).then_some(site.api_ns));
                let by_peak = std::ptr::eq(leads[0].0, &SITE_MEASURES[0]);
                let bytes = Some(if by_peak { site.at_peak.bytes } else { site.allocated.bytes });
                let draft =
                    Draft { bytes, count: site.allocated.blocks, is_peak_holder: by_peak, ..draft };
                findings.push(draft.at(trace, account, site.stack));
            }
        }
    }

    fn kernels(&self, trace: &Trace, findings: &mut Findings) {
        let kernels: Vec<_> = trace.kernels.rows().iter().collect();
        for (index, leads) in self.leaders(&kernels, KERNEL_MEASURES) {
            let kernel = kernels[index];
            let name = demangle(&kernel.definition.name);
            if name.is_empty() {
                continue;
            }
            let mut draft = draft(&leads, &format!(": kernel {}", short_name(&name)));
            draft.subject.kernel = Some(name);
            draft.metrics["launches"] = json!(kernel.launches);
            draft.metrics["api_time_ns"] = json!(kernel.api_ns);
            draft.metrics["gpu_time_ns"] = json!(kernel.gpu_ns);
            findings.push(Draft {
                bytes: Some(0),
                count: kernel.launches,
                stack: kernel.stack,
                ..draft
            });
        }
    }
}

fn draft<T>(leads: &Leads<T>, subject: &str) -> Draft {
    let names: Vec<_> = leads.iter().map(|(measure, _)| measure.name).collect();
    Draft {
        evidence: leads[1..]
            .iter()
            .map(|(_, words)| Sentence(format!("{words}{subject}.")))
            .collect(),
        metrics: json!({ "leads_by": names }),
        suggestions: vec![leads[0].0.advice.into()],
        ..Draft::new(Kind::Hotspot, format!("{}{subject}", leads[0].1))
    }
}

impl Observer for Hotspots {
    fn topics(&self) -> Topics {
        Topics::empty()
    }
}

impl Analysis for Hotspots {
    const NAME: &'static str = "hotspot";
    const KINDS: &'static [Kind] = &[Kind::Hotspot];
    const ABOUT: &'static str = "The sites and kernels with the most bytes, calls or time.";

    type Config = Config;

    fn new(config: Config, _: &Session, _: &ProcessLog) -> Self {
        Self { config }
    }

    fn finish(self, trace: &Trace, _: &Workload, findings: &mut Findings) -> Result<()> {
        if self.config.top == 0 {
            findings.cannot_find(Self::KINDS, "hotspot.top is 0");
        }
        self.sites(trace, findings);
        self.kernels(trace, findings);
        Ok(())
    }
}
