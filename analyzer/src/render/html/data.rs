//! The JSON that the page's script reads.

use std::collections::BTreeMap;

use anyhow::Result;
use memtrace_format::Nanos;
use rustc_hash::FxHashMap;
use serde::Serialize;
use serde_json::{Value, json};

use super::budget::NAME_LETTERS;
use super::budget::{CHANGED_SITES, FINDING_STACK_BYTES, FINDINGS, FLAME_BYTES, KERNELS};
use super::charts::{Charts, ProcessCharts};
use super::frames::FrameTree;
use super::own_findings;
use crate::base::text::shortened;
use crate::findings::Finding;
use crate::frameworks::Category;
use crate::measure::series;
use crate::report::diff::{Diff, FindingGroup};
use crate::report::flame::{Branch, Measure, leaks_at};
use crate::report::{Filter, Kernel, Report, Timeline, wording};
use crate::symbols::{Site, short_name};

/// The small timelines of a run with more devices than this are halved until they fit.
const TIMELINES: usize = 64;
/// The stacks that were not kept are drawn by site, up to this many for each view.
const SUMMED_SITES: usize = 50;

#[derive(Serialize)]
pub(super) struct Data<'a> {
    /// With no stacks, and cut to the page's budget.
    report: Report,
    omitted_findings: usize,
    omitted_kernels: usize,
    kernel_names: Vec<String>,
    /// For each process in `charts`: an index into the kernels, its own launches and its own time.
    own_kernels: Vec<Vec<(usize, u64, Option<Nanos>)>>,
    /// How many findings the first screen has.
    leading: usize,
    category_words: BTreeMap<Category, String>,
    /// Why some blocks have no site.
    unknown_site: Option<String>,
    /// For each finding.
    finding_words: Vec<FindingWords>,
    combined_saving: Option<String>,
    /// For each finding, its stack and then the related ones.
    finding_stacks: Vec<Vec<Option<u32>>>,
    charts: &'a [ProcessCharts],
    /// For each view of each process in `charts`.
    flames: Vec<Vec<Vec<Leaf<'a>>>>,
    tree: FrameTree,
}

#[derive(Serialize)]
struct FindingWords {
    key: String,
    tensor: Option<String>,
    whereabouts: Vec<String>,
    saving: Option<String>,
}

#[derive(Serialize)]
struct Leaf<'a> {
    stack: Option<u32>,
    site: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    maker: Option<&'a str>,
    /// By each `Measure`.
    bytes: [u64; 4],
}

impl<'a> Data<'a> {
    pub fn new(whole: &Report, charts: &'a Charts, filter: &Filter) -> Self {
        let (mut report, mut tree) = (whole.clone(), FrameTree::default());
        let omitted_findings = cut(&mut report.findings, FINDINGS);
        let words = |finding| FindingWords {
            key: own_findings::key(finding),
            tensor: wording::tensor(finding),
            whereabouts: wording::whereabouts(whole, finding),
            saving: wording::saving(whole, finding),
        };
        let finding_words = report.findings.iter().map(words).collect();
        let leading = wording::leading(whole, filter);
        let combined_saving = wording::combined_saving(whole, leading)
            .filter(|_| !wording::are_chosen(whole, filter));
        let mut gaps = whole.not_measured.iter();
        let unknown_site =
            gaps.find(|gap| gap.what.split(' ').any(|it| it == "sites" || it == "stacks"));
        let finding_stacks =
            report.findings.iter_mut().map(|it| take_stacks(it, &mut tree)).collect();
        report.recommendations.clear();
        report.processes.iter_mut().for_each(|process| process.unmeasured_kinds.clear());
        let omitted_kernels = cut(&mut report.kernels, KERNELS);
        let places: FxHashMap<_, _> =
            whole.kernels.iter().map(|it| &it.name).zip(0..KERNELS).collect();
        let own = |it: &Kernel| Some((*places.get(&it.name)?, it.launches, it.gpu_time_ns));
        let own_kernels =
            charts.processes.iter().map(|it| it.kernels.iter().filter_map(own).collect()).collect();
        let names = report.kernels.iter().map(|it| shortened(&short_name(&it.name), NAME_LETTERS));
        let kernel_names = names.collect();
        for kernel in &mut report.kernels {
            (kernel.name, kernel.counters) = (shortened(&kernel.name, NAME_LETTERS), None);
        }
        let count = report.devices.len();
        for device in &mut report.devices {
            coarsen(&mut device.timeline, count.div_ceil(TIMELINES));
            let most = (20 * TIMELINES / count).max(1);
            device.holders.truncate(if device.lines.is_empty() { most } else { 0 });
            device.lines.truncate(most);
            for holder in
                device.holders.iter_mut().chain(device.lines.iter_mut().map(|it| &mut it.largest))
            {
                holder.site =
                    Site { label: std::mem::take(&mut holder.site.label), ..Site::default() };
            }
        }
        let flames = flames(&charts.processes, &whole.findings, filter, &mut tree);
        let charts = &charts.processes;
        Self {
            report,
            omitted_findings,
            omitted_kernels,
            kernel_names,
            own_kernels,
            leading: leading.len(),
            unknown_site: unknown_site.map(|gap| gap.why.clone()),
            category_words: Category::ALL.map(|it| (it, it.words(None))).into(),
            finding_words,
            combined_saving,
            finding_stacks,
            charts,
            flames,
            tree,
        }
    }
}

/// The diff's own JSON, without the stacks, which its page does not show.
pub(super) fn of_diff(diff: &Diff) -> Result<Value> {
    fn drop_stacks(value: &mut Value) {
        match value {
            Value::Object(fields) => {
                fields.retain(|name, _| {
                    !matches!(name.as_str(), "stack" | "related" | "frame" | "called_from")
                });
                fields.values_mut().for_each(drop_stacks);
            }
            Value::Array(items) => items.iter_mut().for_each(drop_stacks),
            _ => {}
        }
    }
    let mut data = serde_json::to_value(diff)?;
    data["omitted_sites"] =
        data["sites"].as_array_mut().map(|sites| cut(sites, CHANGED_SITES)).into();
    let mut groups: Vec<_> = diff.findings.groups().collect();
    let cut_group =
        |it: &mut FindingGroup| cut(&mut it.listed, FINDINGS) + cut(&mut it.minor, FINDINGS);
    data["omitted_findings"] = groups.iter_mut().map(cut_group).sum::<usize>().into();
    data["findings"] = serde_json::to_value(groups)?;
    drop_stacks(&mut data);
    Ok(json!({ "diff": data }))
}

fn cut<T>(items: &mut Vec<T>, most: usize) -> usize {
    items.drain(most.min(items.len())..).count()
}

fn take_stacks(finding: &mut Finding, tree: &mut FrameTree) -> Vec<Option<u32>> {
    let related = finding.related.iter_mut().map(|related| &mut related.stack);
    let stacks = std::iter::once(&mut finding.stack).chain(related).map(std::mem::take);
    stacks.map(|stack| (tree.bytes() < FINDING_STACK_BYTES).then(|| tree.add(&stack))?).collect()
}

fn coarsen(timeline: &mut Timeline, factor: usize) {
    timeline.interval_ns = timeline.interval_ns.saturating_mul(factor as u64);
    for highs in [&mut timeline.in_use_bytes, &mut timeline.driver_bytes] {
        *highs = series::coarsen(highs, factor);
    }
}

/// Gives stacks to the heaviest branches of any view, until the budget is spent.
fn flames<'a>(
    charts: &'a [ProcessCharts],
    findings: &[Finding],
    filter: &Filter,
    tree: &mut FrameTree,
) -> Vec<Vec<Vec<Leaf<'a>>>> {
    let mut all = Vec::new();
    for (process, drawn_process) in charts.iter().enumerate() {
        for (view, drawn) in drawn_process.views.iter().enumerate() {
            all.extend(drawn.branches.iter().map(|branch| (process, view, branch)));
        }
    }
    all.sort_by(|a, b| b.2.weight.total_cmp(&a.2.weight));
    let mut flames: Vec<Vec<Vec<Leaf>>> =
        charts.iter().map(|it| it.views.iter().map(|_| Vec::new()).collect()).collect();
    let (mut summed, mut leaf_bytes) = (BTreeMap::<_, BTreeMap<_, [u64; 4]>>::new(), 0);
    let limit = tree.bytes() + FLAME_BYTES;
    for (process, view, branch) in all {
        let bytes = weigh(branch, &charts[process], findings);
        let (site, maker) = (branch.site.as_str(), branch.maker.as_deref());
        if let Some(frames) = branch.frames.as_ref().filter(|_| tree.bytes() + leaf_bytes < limit) {
            let mut frames = frames.to_vec();
            filter.shorten(&mut frames);
            leaf_bytes += 70 + site.len();
            flames[process][view].push(Leaf { stack: tree.add(&frames), site, maker, bytes });
        } else {
            let sites = summed.entry((process, view)).or_default();
            let is_named = sites.len() < SUMMED_SITES || sites.contains_key(site);
            let sums = sites.entry(if is_named { site } else { "other sites" }).or_default();
            *sums = std::array::from_fn(|index| sums[index].saturating_add(bytes[index]));
        }
    }
    for ((process, view), sites) in summed {
        let leaf = |(site, bytes)| Leaf { stack: None, site, maker: None, bytes };
        flames[process][view].extend(sites.into_iter().map(leaf));
    }
    flames
}

fn weigh(branch: &Branch, process: &ProcessCharts, findings: &[Finding]) -> [u64; 4] {
    let mut own = findings.iter().filter(|finding| finding.is_in(&process.id));
    let is_leak = own.any(|finding| leaks_at(finding, branch.usage.account, &branch.site));
    Measure::ALL.map(|measure| measure.of(&branch.usage, is_leak).bytes)
}
