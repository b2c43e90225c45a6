//! `handle_leak`: streams, events, graphs, modules or pools pile up.
//!
//! Each takes memory in the driver that no allocation shows. A set that levels off is no leak, so
//! their number must still be growing as the run's work ends.

mod advice;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use anyhow::Result;
use memtrace_format::{FoldedHandles, HandleKind, StackId};
use rustc_hash::FxHashSet;
use serde_json::json;

use crate::base::units::{Count, counted, percent, share};
use crate::findings::Evidence::{Row, Sentence};
use crate::findings::{Analysis, Draft, Evidence, Findings, Kind, Severity, Subject, config};
use crate::frameworks::{self, Workload};
use crate::input::log::ProcessLog;
use crate::measure::handles::{HandleWatch, Pile};
use crate::replay::{Event, Observer, Replay, Session, Topics, Trace};
use crate::symbols::{Frame, Marks, Stacks};

config! {
    /// Their number must reach a new high this many times, with work between.
    min_rises: u64 = 40,
    /// A set has levelled off if it does not grow in this last share of the work since it began.
    level_share: f64 = 0.1,
    /// Up to this many threads may each keep their own.
    max_threads: u64 = 256,
    /// The most that a cache is taken to hold, such as one of modules with different code.
    max_cached: u64 = 1024,
    /// This many are a leak even with no work between them, if next to none follows.
    min_unused: u64 = 256,
}

/// Growth must go on for this share of the run, or the second if a clean-up destroys them all.
const SHORTEST: [f64; 2] = [0.1, 0.5];
/// A cache fills ever more slowly. A leak keeps this share of its earlier pace.
const STEADY: f64 = 0.6;
/// More than a cache holds are a leak even if other work follows, from this share of the run on.
const MAIN_PHASE: f64 = 0.7;
/// This many times what a cache holds are a leak wherever they stop.
const FAR_MORE: u64 = 16;
const MOST_ROWS: usize = 8;

pub(super) struct HandleLeak {
    config: Config,
    watch: HandleWatch,
}

impl Observer for HandleLeak {
    fn topics(&self) -> Topics {
        self.watch.topics()
    }

    fn observe(&mut self, event: &Event, replay: &Replay) {
        self.watch.observe(event, replay);
    }
}

impl Analysis for HandleLeak {
    const NAME: &'static str = "handle_leak";
    const KINDS: &'static [Kind] = &[Kind::HandleLeak];
    const ABOUT: &'static str = "Streams, events, graphs, modules and pools that pile up.";

    type Config = Config;

    fn new(config: Config, session: &Session, _: &ProcessLog) -> Self {
        Self { config, watch: HandleWatch::new(&session.selection) }
    }

    fn finish(self, trace: &Trace, _: &Workload, findings: &mut Findings) -> Result<()> {
        let (end, rows) = self.watch.finish();
        let creating = rows.iter().map(|row| row.stack).collect();
        let mut leaks = Rule { config: self.config, end }.leaks(rows, &trace.stacks);
        // Such a framework gives each array an event, so those that pile up are the `leak`.
        leaks.retain(|pile| {
            pile.kind != HandleKind::Event
                || !frameworks::of_stack(trace, pile.stack).orders_its_streams()
        });
        for cause in by_cause(leaks, &creating, &trace.stacks) {
            findings.push(draft(&cause, end, trace));
        }
        Ok(())
    }
}

struct Rule {
    config: Config,
    /// The run's progress at its end.
    end: u64,
}

impl Rule {
    fn leaks(&self, mut rows: Vec<FoldedHandles>, stacks: &Stacks) -> Vec<Pile> {
        rows.retain(|row| self.keeps(row));
        // Most runs have too few to be worth naming their frames.
        let high = rows.iter().map(|row| row.high).fold(0, u64::saturating_add);
        if high < self.config.min_rises.min(self.config.min_unused) {
            return Vec::new();
        }
        let (mut leaks, others): (Vec<_>, Vec<_>) =
            Pile::by_path(rows, stacks).into_iter().partition(|pile| self.is_leak(pile, stacks));
        // One line may leak a few for each of many callers.
        let small = others.into_iter().filter(|pile| pile.rises() < self.config.min_rises);
        let lines = Pile::by_line(small.flat_map(|pile| pile.rows).collect(), stacks);
        leaks.extend(lines.into_iter().filter(|pile| self.is_leak(pile, stacks)));
        // A framework's own streams are a fixed pool, which it may fill as they are asked for.
        leaks.retain(|pile| {
            pile.kind != HandleKind::Stream || !stacks.has_mark(pile.stack, Marks::ALLOCATOR)
        });
        leaks
    }

    /// False for a stack that has destroyed most of its handles at some time before the clean-up.
    fn keeps(&self, row: &FoldedHandles) -> bool {
        let after = self.end.saturating_sub(row.changed);
        let lasted = share(after, self.end) <= self.config.level_share;
        row.fall <= row.high / 2 && (row.live >= row.high.div_ceil(2) || lasted)
    }

    fn is_leak(&self, pile: &Pile, stacks: &Stacks) -> bool {
        let Config { min_rises, max_threads, max_cached, min_unused, .. } = self.config;
        let (rises, count) = (pile.rises(), pile.count());
        // A process group's events return to its cache only when a watchdog wakes, in 100 ms.
        let is_cache = has_distinct_code(pile)
            || pile.kind == HandleKind::Event && stacks.has_mark(pile.stack, Marks::COMMUNICATION);
        // The compilers that keep hundreds of kernels are driven from Python.
        let is_native = is_code(pile.kind) && !stacks.has_python(pile.stack);
        if is_cache && count <= if is_native { max_cached / 2 } else { max_cached } {
            return false;
        }
        if rises < min_rises {
            let ops_after = self.end.saturating_sub(pile.reached(1));
            return !is_cache
                && pile.outlives_run()
                && count >= min_unused
                && ops_after <= count / 100;
        }
        let threads = pile.sum(|row| row.threads);
        if rises / 2 <= threads && threads <= max_threads {
            return false;
        }
        // The first rises may be of a set that was made long before a leak began.
        let start = pile.reached(rises / 10);
        let is_large = rises > max_cached && pile.outlives_run();
        let until = if self.may_stop(pile, start, is_large) { pile.last_rise() } else { self.end };
        let span = until.saturating_sub(start);
        let shortest = SHORTEST[usize::from(!pile.outlives_run())];
        (is_large || share(span, self.end) >= shortest) && self.grows_through(pile, start, span)
    }

    /// Whether a pile that stops growing is still unlike a cache that is full.
    fn may_stop(&self, pile: &Pile, start: u64, is_large: bool) -> bool {
        let (last_rise, count) = (pile.last_rise(), pile.count());
        if destroys_most(pile) {
            // A ring would go on creating and destroying. Here the loop itself has ended.
            let since = pile.last_change().saturating_sub(last_rise);
            return pile.outlives_run()
                && share(since, last_rise.saturating_sub(start)) <= self.config.level_share;
        }
        let is_huge = pile.rises() / FAR_MORE > self.config.max_cached;
        is_large
            && pile.sum(|row| row.created) <= count.saturating_add(count / 20)
            && (is_huge || share(last_rise, self.end) >= MAIN_PHASE)
    }

    fn grows_through(&self, pile: &Pile, start: u64, span: u64) -> bool {
        let [none, quarter, half] = [0, span / 4, span / 2].map(|at| pile.rises_by(start + at));
        let early = quarter.saturating_sub(none).min(half.saturating_sub(quarter));
        let late = pile.rises().saturating_sub(half);
        share((start + span).saturating_sub(pile.last_rise()), span) <= self.config.level_share
            && late >= (self.config.min_rises / 4).max(pile.rises() / 20)
            && late as f64 >= STEADY * 2.0 * early as f64
    }
}

/// Modules that are each loaded once and kept, as a compiler's cache keeps them.
fn has_distinct_code(pile: &Pile) -> bool {
    is_code(pile.kind) && pile.sum(|row| row.reloads) < pile.count() / 2 && !destroys_most(pile)
}

fn is_code(kind: HandleKind) -> bool {
    matches!(kind, HandleKind::Module | HandleKind::Library)
}

fn destroys_most(pile: &Pile) -> bool {
    pile.sum(|row| row.created) / 2 >= pile.count()
}

/// Joins the leaks of one function, and those of helpers that one loop calls. The first of each
/// cause stands for it.
fn by_cause(leaks: Vec<Pile>, creating: &FxHashSet<StackId>, stacks: &Stacks) -> Vec<Vec<Pile>> {
    let function = |frame: &Frame| (frame.file.clone(), frame.function.clone());
    let others = stacks.ids().filter(|id| leaks.len() > 1 && !creating.contains(id));
    let working: FxHashSet<_> =
        others.flat_map(|id| stacks.outside_libraries(id)).map(function).collect();
    let frames = |pile: &Pile| stacks.outside_libraries(pile.stack);
    let maker = |pile: &Pile| frames(pile).next().map(function);
    // The innermost function that does more than create handles.
    let owner = |pile: &Pile| frames(pile).map(function).find(|it| working.contains(it));
    let is_one_cause = |a: &Pile, b: &Pile| {
        let keep_pace = a.rises().abs_diff(b.rises()) <= a.rises() / 20;
        maker(a) == maker(b) || (keep_pace && owner(a) == owner(b))
    };
    let mut causes = Vec::<Vec<Pile>>::new();
    for leak in leaks {
        match causes.iter_mut().find(|cause| cause.iter().any(|it| is_one_cause(it, &leak))) {
            Some(cause) => cause.push(leak),
            None => causes.push(vec![leak]),
        }
    }
    for cause in &mut causes {
        let most = cause.iter().map(Pile::rises).max().unwrap_or(0);
        cause.sort_by_key(|pile| (pile.rises() < most / 2, pile.kind));
    }
    causes
}

fn draft(cause: &[Pile], end: u64, trace: &Trace) -> Draft {
    let main = &cause[0];
    let mut counts = BTreeMap::<_, u64>::new();
    for pile in cause {
        let count = counts.entry((pile.kind != main.kind, pile.kind)).or_default();
        *count = count.saturating_add(pile.count());
    }
    let amounts: Vec<_> =
        counts.iter().map(|(&(_, kind), &count)| counted(count, advice::noun(kind))).collect();
    let ended = if cause.iter().all(|pile| is_code(pile.kind)) { "unloaded" } else { "destroyed" };
    let fate = match main.outlives_run() {
        true => format!("never {ended}"),
        false if main.ends_with_context() => format!("{ended} only with their context"),
        false => format!("{ended} only at the end"),
    };
    let title = format!("{} pile up, and are {fate}", advice::listed(&amounts));
    let live: BTreeMap<_, _> = counts.iter().map(|(key, count)| (key.1.word(), count)).collect();
    let mut lines = vec![trace.stacks.user_frame(main.stack)];
    let other_lines = cause.iter().filter(|pile| {
        let line = trace.stacks.user_frame(pile.stack);
        let is_new = !lines.contains(&line);
        lines.push(line);
        is_new
    });
    Draft {
        severity: Severity::Warning,
        confidence: if main.outlives_run() && !has_distinct_code(main) { 0.9 } else { 0.7 },
        device: cause.iter().all(|pile| pile.dev == main.dev).then_some(main.dev),
        subject: Subject::class(main.kind.word()),
        count: counts[&(false, main.kind)],
        stack: main.stack,
        related: other_lines.take(MOST_ROWS).map(|pile| ("also created at", pile.stack)).collect(),
        evidence: evidence(cause, end, &trace.stacks),
        metrics: json!({
            "handles": live,
            "created": main.sum(|row| row.created),
            "destroyed_at_end": !main.outlives_run(),
        }),
        suggestions: advice::fixes(
            cause,
            advice::Habit {
                destroys_most: destroys_most(main),
                is_new_code: has_distinct_code(main),
            },
            trace,
        ),
        ..Draft::new(Kind::HandleLeak, title)
    }
}

fn evidence(cause: &[Pile], end: u64, stacks: &Stacks) -> Vec<Evidence> {
    let main = &cause[0];
    let span = main.last_rise().saturating_sub(main.reached(2.min(main.rises())));
    let growth = match span {
        0 => "They are created with no work between them, and next to none after.".into(),
        _ => format!(
            "Their number grows through {} of the run's GPU work.",
            percent(share(span, end))
        ),
    };
    let mut evidence = vec![Sentence(format!(
        "{growth} Each takes memory in the driver that no allocation shows."
    ))];
    if destroys_most(main) {
        let created = counted(main.sum(|row| row.created), advice::noun(main.kind));
        let kept = Count(main.count());
        evidence.push(Sentence(format!("This line creates {created}, and {kept} of them stay.")));
    }
    let amount = |pile: &Pile| counted(pile.count(), advice::noun(pile.kind));
    let width = cause.iter().map(|pile| amount(pile).len()).max().unwrap_or(0);
    let row = |pile: &Pile| {
        let mut frames = stacks.outside_libraries(pile.stack);
        let mut place = frames.next().map_or("unknown site".into(), Frame::to_string);
        let line = |pile: &Pile| stacks.user_frame(pile.stack);
        let twins = || cause.iter().filter(|it| it.kind == pile.kind && line(it) == line(pile));
        if twins().any(|twin| twin.dev != pile.dev) {
            place += &format!(", on device {}", pile.dev);
        } else if let Some(caller) = frames.next().filter(|_| twins().count() > 1) {
            place += &format!(", called from {caller}");
        }
        Row(format!("  {:>width$}  {place}", amount(pile)))
    };
    let rows = cause.iter().filter(|_| cause.len() > 1).take(MOST_ROWS).map(row);
    evidence.extend(Evidence::table("They pile up together:", rows));
    evidence
}
