//! `show scopes` as text.

use super::cells::draw_some;
use super::page::{Document, Page};
use crate::base::units::{Bytes, Count, Duration, counted, signed};
use crate::report::views::memory::scopes::{ProcessScopes, Scope, ScopesView};

const CHILDREN: usize = 12;

impl Document for ScopesView {
    fn draw(&self, page: &mut Page) {
        if self.processes.is_empty() {
            return page.say(
                "There are no scopes. They come from NVTX and ROCTX ranges, a framework's \
                 `record_function` and `memtrace.scope()`.",
            );
        }
        let limit = self.top.unwrap_or(CHILDREN);
        draw_some(page, &self.processes, "process", |process, page| process.draw(page, limit));
    }
}

impl ProcessScopes {
    fn draw(&self, page: &mut Page, limit: usize) {
        let mut lines = Vec::new();
        flatten(&self.scopes, 0, limit, &mut lines);
        let table = |page: &mut Page, headers: &[&str], cells: fn(&Scope) -> Vec<String>| {
            let rows = lines.iter().map(|(name, scope)| {
                let blank = || vec![String::new(); headers.len() - 1];
                scope.map_or_else(blank, cells).into_iter().chain([name.clone()]).collect()
            });
            page.blank();
            page.table(headers, rows);
        };
        page.heading(format!("Scopes of {}", &self.process.id));
        page.say(
            "Figures are totals over all calls, with the scopes inside. `kept` is what was added to \
             memory in use, and `rise` is the most that one call added for a moment.",
        );
        self.process.say_if_folded("they cover", page);
        table(page, &[">calls", ">time", ">allocated", ">kept", ">rise", "scope"], Scope::memory);
        if self.scopes.iter().any(|scope| scope.launches > Some(0)) {
            let headers = [">launches", ">launching", ">on device", ">mean wait", "scope"];
            table(page, &headers, Scope::work);
            if self.scopes.iter().all(|scope| scope.gpu_time_ns.is_none()) {
                page.blank();
                page.say("Time on the device and in its queue needs MEMTRACE_GPU_TIME=1.");
            }
        }
    }
}

/// Indented names, in the order shown. A line with no scope says how many were left out.
fn flatten<'a>(
    scopes: &'a [Scope],
    depth: usize,
    limit: usize,
    lines: &mut Vec<(String, Option<&'a Scope>)>,
) {
    let indent = "  ".repeat(depth);
    for scope in scopes.iter().take(limit) {
        let state = if scope.calls == 0 { " (never ended)" } else { "" };
        lines.push((format!("{indent}{}{state}", scope.name), Some(scope)));
        flatten(&scope.children, depth + 1, limit, lines);
    }
    if let Some(more @ 1..) = scopes.len().checked_sub(limit) {
        lines.push((format!("{indent}{}", counted(more as u64, "shorter scope")), None));
    }
}

impl Scope {
    fn memory(&self) -> Vec<String> {
        let cells = [
            Count(self.calls).to_string(),
            Duration(self.time_ns).to_string(),
            Bytes(self.allocated_bytes).to_string(),
            signed(self.kept_bytes),
            Bytes(self.peak_rise_bytes).to_string(),
        ];
        cells.map(|cell| if self.calls == 0 { "-".into() } else { cell }).into()
    }

    fn work(&self) -> Vec<String> {
        let times = [self.launch_time_ns, self.gpu_time_ns, self.queue_latency_ns];
        let times = times.map(|time| time.map_or("-".into(), |time| Duration(time).to_string()));
        [Count(self.launches.unwrap_or(0)).to_string()].into_iter().chain(times).collect()
    }
}
