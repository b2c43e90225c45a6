//! The text of `show steps`.

use std::collections::BTreeSet;

use super::cells::{draw_some, phase_peaks, time};
use super::page::{Document, Page};
use crate::base::units::{Bytes, Count, change, counted, signed};
use crate::replay::StepSource;
use crate::report::views::memory::NO_STEPS;
use crate::report::views::memory::steps::{Comparison, DeviceSteps, Step, StepsView};

const STEPS: usize = 24;
const SITES: usize = 10;

impl Document for StepsView {
    fn draw(&self, page: &mut Page) {
        if self.devices.is_empty() {
            page.say(format!("There are no steps with device memory: {NO_STEPS}."));
        }
        draw_some(page, &self.devices, "device", |device, page| {
            device.draw(page, self.top.unwrap_or(STEPS));
            device.comparison.iter().for_each(|one| one.draw(page, self.top.unwrap_or(SITES)));
        });
    }
}

impl DeviceSteps {
    fn draw(&self, page: &mut Page, limit: usize) {
        let count = self.steps.iter().map(|step| step.last_step - step.step + 1).sum();
        let (device, process) = (self.device, &self.process.id);
        page.heading(format!("Device {device} of {process}: {}", counted(count, "step")));
        let meaning = match &self.step_source {
            StepSource::Annotation(name) => format!("Steps follow `{name}`."),
            StepSource::Execution(name) => format!("A step begins at each call of `{name}`."),
            StepSource::Allocation(site) => format!("A step begins at the allocation in {site}."),
            StepSource::Optimizer => {
                "A step ends with `optimizer.step()`, so step 1 includes the set-up.".into()
            }
            _ => "A step ends at `memtrace.step()`, so step 1 includes the set-up.".into(),
        };
        page.say(format!("{meaning} `allocated` is a sum over the step, and only `from driver` counts a pool's cache."));
        phase_peaks(&self.phases).into_iter().for_each(|words| page.say(words));
        self.process.say_if_folded("these steps are", page);
        page.blank();

        let chosen = choose(&self.steps, limit);
        let (mut rows, mut next) = (Vec::new(), 0);
        for &index in &chosen {
            rows.extend((index > next).then(|| vec!["…".to_owned()]));
            rows.push(self.steps[index].row());
            next = index + 1;
        }
        let headers = [
            ">step",
            ">time",
            ">allocations",
            ">allocated",
            ">peak",
            ">at end",
            ">change",
            ">from driver",
            "peak in",
        ];
        let columns = headers.len() - usize::from(self.phases.is_empty());
        page.table(&headers[..columns], rows);
        if chosen.len() < self.steps.len() {
            page.blank();
            page.say(
                "These are the first, the last, the highest, the slowest and evenly spaced steps. \
                 --top, --from and --until show others.",
            );
        }
    }
}

/// The indices of at most `limit` steps that together give the shape of the run.
fn choose(steps: &[Step], limit: usize) -> BTreeSet<usize> {
    let count = steps.len();
    if count <= limit {
        return (0..count).collect();
    }
    let most = |figure: fn(&Step) -> u64| (1..count).rev().max_by_key(|&i| figure(&steps[i]));
    let notable =
        [Some(0), Some(count - 1), most(|s| s.peak_bytes), most(|s| s.duration_ns.unwrap_or(0))];
    let mut chosen: BTreeSet<_> = notable.into_iter().flatten().take(limit).collect();
    let room = limit - chosen.len();
    chosen.extend((0..room).map(|index| 1 + index * (count - 1) / room));
    chosen
}

impl Step {
    fn row(&self) -> Vec<String> {
        let figures = [
            match self.last_step > self.step {
                true => format!("{} to {}", Count(self.step), Count(self.last_step)),
                false => Count(self.step).to_string(),
            },
            time(self.duration_ns),
            Count(self.allocations).to_string(),
            Bytes(self.allocated_bytes).to_string(),
            Bytes(self.peak_bytes).to_string(),
            Bytes(self.end_bytes).to_string(),
            signed(self.change_bytes),
            Bytes(self.driver_bytes).to_string(),
        ];
        let others = self.phases.iter().filter(|&&phase| Some(phase) != self.peak_phase);
        let phases =
            self.peak_phase.map(|peak| match Vec::from_iter(others.map(ToString::to_string)) {
                others if others.is_empty() => peak.to_string(),
                others => format!("{peak} (also {})", others.join(", ")),
            });
        figures.into_iter().chain(phases).collect()
    }
}

impl Comparison {
    fn draw(&self, page: &mut Page, limit: usize) {
        let [a, b] = self.steps.map(Count);
        page.heading(format!("From step {a} to step {b}, by site (--compare A,B)"));
        let differing = self.sites.iter().take_while(|site| site.difference() > 0).count();
        if differing == 0 {
            return page.say("Every site allocates and holds the same bytes in both.");
        }
        let rows = self.sites.iter().take(differing.min(limit)).map(|one| {
            let text = format!("{}  {}", one.site.label, one.source.as_deref().unwrap_or_default());
            one.figures().map(|[a, b]| signed(change(a, b))).into_iter().chain([text]).collect()
        });
        page.table(&[">at end", ">at peak", ">allocated", "site"], rows);
        if differing > limit {
            page.line(format!("  and {}", counted((differing - limit) as u64, "more site")));
        }
    }
}
