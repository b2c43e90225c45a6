//! The severity, evidence and figures of one accumulation that goes on to the end of the run.

use serde_json::json;

use super::memory_word;
use crate::base::units::{Bytes, Count, Duration, counted, pace, share};
use crate::findings::Evidence::{self, Sentence};
use crate::findings::accumulation::{Accumulation, Kept, Queue};
use crate::findings::{Draft, Kind, Saving, Severity, Subject, holders};
use crate::frameworks;
use crate::measure::growth::{Growth, Pace, SiteGrowth, Windows};
use crate::replay::Trace;
use crate::replay::savings::Remedy;

const LARGER_BATCHES: &str = "Other lines' tensors get larger too, so the batches probably do. If \
    that is not intended, cap their size. If it is, run the largest first to learn whether it fits.";

/// The settings that decide a severity.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub warning_bytes: Bytes,
    pub critical_bytes: Bytes,
    pub critical_run_lengths: f64,
    pub warning_share: f64,
}

pub(super) struct LeakCandidate<'a> {
    pub limits: Limits,
    pub trace: &'a Trace,
    pub windows: &'a Windows,
    pub accumulation: &'a Accumulation,
    /// Of its members, in their order.
    pub sites: Vec<&'a SiteGrowth>,
    /// Of them all together.
    pub growth: Growth,
    /// Its tensors get larger only as all do, with the batch.
    pub follows_input: bool,
}

/// How soon the device is full, at the pace of all its sites together.
struct Outlook {
    steps_left: Option<f64>,
    seconds_left: Option<f64>,
    /// The same, in lengths of the run so far.
    runs_left: Option<f64>,
    /// This site's part of that pace.
    own_share: f64,
}

impl LeakCandidate<'_> {
    /// `all` is the pace of the whole account.
    pub fn draft(&self, all: Pace) -> Draft {
        let Self { trace, accumulation, growth, .. } = *self;
        let outlook = self.outlook(all);
        let (severity, is_worth_a_forecast) = self.judge(&outlook);
        let mut evidence = self.evidence();
        evidence.extend(outlook.sentence().filter(|_| is_worth_a_forecast));
        let doubts = [!self.windows.are_stated, growth.is_freed_later, growth.period.is_some()];
        let draft = Draft {
            severity,
            confidence: [0.95, 0.85, 0.75, 0.65][doubts.iter().filter(|&&doubt| doubt).count()],
            subject: Subject::memory(accumulation.account),
            bytes: Some(accumulation.amount().bytes),
            grown_bytes: Some(growth.grown_bytes),
            count: accumulation.amount().blocks,
            scope: self.sites[0].track.kept_scope,
            other_sites: accumulation.other_sites(),
            related: accumulation.related(),
            holding: accumulation.holding.clone(),
            evidence,
            metrics: json!({
                "grown_bytes": growth.grown_bytes,
                "bytes_per_step": growth.bytes_per_step.map(|rate| rate.round() as u64),
                "bytes_per_second": growth.bytes_per_second.map(|rate| rate.round() as u64),
                "steps_until_oom": outlook.steps_left.map(|steps| steps as u64),
                "seconds_until_oom": outlook.seconds_left,
                "period_steps": growth.period,
                "allocations": self.allocations(),
            }),
            suggestions: match self.follows_input {
                true => vec![LARGER_BATCHES.into()],
                false => accumulation.fixes(trace),
            },
            ..self.headline()
        };
        draft.at(trace, accumulation.account, accumulation.lead().stack)
    }

    fn peak(&self) -> u64 {
        self.trace.accounts.in_use(self.accumulation.account).peak
    }

    fn allocations(&self) -> u64 {
        let rows = self.sites.iter().flat_map(|site| &site.rows);
        let all = rows.map(|&row| self.trace.usages.rows()[row].allocated.blocks);
        all.fold(0, u64::saturating_add).max(self.accumulation.amount().blocks)
    }

    fn outlook(&self, all: Pace) -> Outlook {
        let Self { trace, growth, .. } = *self;
        let capacity =
            self.accumulation.account.device().and_then(|dev| frameworks::room_on(trace, dev));
        let [steps_left, seconds_left] =
            all.until_full(capacity.map(|capacity| capacity.saturating_sub(self.peak())));
        let length = (trace.end.t - trace.origin().t).max(1) as f64;
        let (runs_left, own_share) = match growth.bytes_per_step {
            Some(rate) => {
                (steps_left.map(|steps| steps / trace.steps.count() as f64), rate / all.per_step)
            }
            None => (
                seconds_left.map(|seconds| seconds * 1e9 / length),
                growth.bytes_per_second.unwrap_or(0.0) / all.per_second,
            ),
        };
        Outlook { steps_left, seconds_left, runs_left, own_share }
    }

    /// The severity, and whether the growth is large or fills the device.
    fn judge(&self, outlook: &Outlook) -> (Severity, bool) {
        let Self { limits, growth, .. } = *self;
        if self.follows_input {
            return (Severity::Info, false);
        }
        if let Some(queue) = self.accumulation.queue() {
            let overflows = self.is_too_large(queue);
            return (if overflows { Severity::Warning } else { Severity::Info }, overflows);
        }
        // What adds under a tenth of the pace is not blamed when the device fills.
        let fills = outlook.own_share >= 0.1
            && outlook.runs_left.is_some_and(|runs| runs <= limits.critical_run_lengths);
        let is_large = growth.grown_bytes >= limits.warning_bytes.0;
        let is_much_of_peak = share(growth.grown_bytes, self.peak()) >= limits.warning_share;
        let is_leak = growth.in_blocks && self.accumulation.kept != Kept::Pool;
        let severity = match is_leak {
            true if growth.grown_bytes >= limits.critical_bytes.0 || fills => Severity::Critical,
            _ if is_large && (is_leak || is_much_of_peak) => Severity::Warning,
            _ => Severity::Info,
        };
        (severity, is_large || fills)
    }

    /// Whether the device is full before the queue is.
    fn is_too_large(&self, queue: Queue) -> bool {
        let device = self.accumulation.account.device();
        let to_come = queue.full_bytes.saturating_sub(self.accumulation.amount().bytes);
        let capacity = device.and_then(|dev| self.trace.totals.capacity(dev));
        capacity.is_some_and(|capacity| self.peak().saturating_add(to_come) > capacity)
    }

    fn evidence(&self) -> Vec<Evidence> {
        let kept = self.accumulation.amount();
        if self.accumulation.kept == Kept::Pool {
            let (bytes, blocks) = (Bytes(kept.bytes), counted(kept.blocks, "block"));
            return vec![Sentence(format!(
                "It took {bytes} from the driver, in {blocks}. Who uses them cannot be seen."
            ))];
        }
        let mut lines = vec![Sentence(format!(
            "{} of the {} allocated {} {} still live at the end of the last {}: {}.",
            Count(kept.blocks),
            counted(self.allocations(), "block"),
            if self.sites.len() == 1 { "here" } else { "at its lines" },
            if kept.blocks == 1 { "was" } else { "were" },
            if self.windows.follow_steps { "step" } else { "allocation" },
            Bytes(kept.bytes),
        ))];
        let period = self.growth.period;
        lines.extend(period.map(|steps| Sentence(format!("It grows once every {steps} steps."))));
        lines.extend(self.accumulation.table(self.trace));
        lines
    }

    /// Its kind, title and saving.
    fn headline(&self) -> Draft {
        let Self { accumulation, growth, .. } = *self;
        let (track, of) = (&self.sites[0].track, memory_word(accumulation.account));
        let pace = match (growth.bytes_per_step, growth.bytes_per_second) {
            (None, None) => format!("{} in all", Bytes(growth.grown_bytes)),
            (by_step, by_second) => pace(by_step, by_second.unwrap_or(0.0)),
        };
        let held = holders::in_title(accumulation.holding.as_ref());
        if let Some(Queue { limit, full_bytes }) = accumulation.queue() {
            let (limit, bytes) = (Count(limit), Bytes(full_bytes));
            let title = format!("A queue of {limit} fills by {pace}, up to {bytes}{held}");
            return Draft { saving: Saving::NotMeasured, ..Draft::new(Kind::GrowthTrend, title) };
        }
        if accumulation.kept == Kept::Pool {
            let title = format!("An opaque pool grows by {pace}{of}");
            return Draft { saving: Saving::NotMeasured, ..Draft::new(Kind::GrowthTrend, title) };
        }
        if !growth.in_blocks {
            return Draft {
                saving: Saving::Replay(Remedy::CapSize(track.early_size)),
                ..Draft::new(
                    Kind::GrowthTrend,
                    format!("Its blocks get larger by {pace}{of}{held}"),
                )
            };
        }
        let uses = self.sites.iter().map(|site| site.track.longest_real_use());
        let (kept, longest_use) = (self.windows.kept(), uses.max().unwrap_or(0));
        let what = accumulation.noun().map(|noun| format!(", in {noun}")).unwrap_or_default();
        Draft {
            saving: Saving::Replay(Remedy::StopLeaking { kept, longest_use }),
            ..Draft::new(Kind::Leak, format!("Leaks {pace}{of}{what}{held}"))
        }
    }
}

impl Outlook {
    fn sentence(&self) -> Option<Evidence> {
        let left = match self.steps_left {
            Some(..1.0) => return None,
            Some(steps) => counted(steps as u64, "more step"),
            None => Duration((self.seconds_left? * 1e9) as u64).to_string(),
        };
        Some(Sentence(format!("At this pace the device is full in {left}.")))
    }
}
