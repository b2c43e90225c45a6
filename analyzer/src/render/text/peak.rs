//! The text of `show peak`.

use super::cells::{draw_some, during, phase_peaks};
use super::page::{Document, Page};
use crate::base::units::{Bytes, Count, Duration, counted, percent, share};
use crate::frameworks::Category;
use crate::report::views::memory::peak::{Holder, HostPeak, Line, Peak, PeakView, Share};

const LINES: usize = 15;
const SITES_OF_A_LINE: usize = 5;

impl Document for PeakView {
    fn draw(&self, page: &mut Page) {
        if self.devices.is_empty() {
            page.say("No device memory was allocated.");
        }
        draw_some(page, &self.devices, "device", |peak, page| peak.draw(page, self.top));
        draw_some(page, &self.host_memory, "peak", |peak, page| peak.draw(page, self.top));
    }
}

impl Peak {
    fn draw(&self, page: &mut Page, top: Option<usize>) {
        let (in_use, total) = (Bytes(self.in_use_bytes), Bytes(self.total_bytes));
        let step = self.step.map(|step| format!(" in step {}", Count(step))).unwrap_or_default();
        let (device, process) = (self.device, &self.process.id);
        let phase = during(self.phase);
        page.heading(format!(
            "Device {device} of {process}: {in_use} in use at the peak{step}{phase}"
        ));
        let mut story = match self.time_ns {
            Some(time) => format!("That was {} into the run", Duration(time)),
            None => "That was its highest point".into(),
        };
        if let Some(site) = &self.reached_by {
            story += &format!(", at {}", site.label);
        }
        if !self.scopes.is_empty() {
            story += &format!(", inside {}", self.scopes.join(" > "));
        }
        story += ".";
        if total > in_use {
            story += &format!(" With the pool's cache, the process held {total}.");
        }
        if self.peak_bytes > self.total_bytes {
            story += &format!(" The most that it ever held was {}.", Bytes(self.peak_bytes));
        }
        page.say(story);
        phase_peaks(&self.phases).into_iter().for_each(|words| page.say(words));

        let is_sorted = |one: &Share| one.category != Category::Outside && one.bytes > 0;
        let has_categories = self.categories.iter().any(is_sorted);
        if has_categories {
            self.draw_categories(page);
            self.process.say_if_folded("`highest` covers the peak and", page);
        } else if self.libraries.iter().any(|one| one.library.is_some()) {
            page.heading("By library");
            page.table(&["", ">", ">"], self.library_rows(""));
        }
        let mut holders = self.lines.iter().flat_map(|line| &line.sites);
        let is_all_other = holders.all(|it| it.category == Some(Category::Other));
        let categories = (has_categories && !is_all_other).then_some(self.framework);
        draw_lines(page, &self.lines, self.in_use_bytes, categories, top);
    }

    fn row(&self, name: String, bytes: u64) -> Vec<String> {
        vec![name, Bytes(bytes).to_string(), percent(share(bytes, self.total_bytes))]
    }

    fn library_rows(&self, indent: &str) -> impl Iterator<Item = Vec<String>> {
        self.libraries.iter().map(move |one| {
            let name = one.library.as_deref().unwrap_or("the program");
            self.row(format!("{indent}{name}"), one.bytes)
        })
    }

    fn draw_categories(&self, page: &mut Page) {
        let ever_held = |one: &&Share| one.bytes > 0 || one.highest_bytes > Some(0);
        let rows = self.categories.iter().filter(ever_held).map(|one| {
            let mut row = self.row(one.category.words(self.framework), one.bytes);
            row.push(one.highest_bytes.map(|bytes| Bytes(bytes).to_string()).unwrap_or_default());
            row.push(one.category.meaning().into());
            row
        });
        let total = self.row("total".into(), self.total_bytes);
        page.heading("By category");
        page.table(
            &["", ">at peak", ">share", ">highest", ""],
            rows.chain(self.library_rows("  ")).chain([total]),
        );
    }
}

impl HostPeak {
    fn draw(&self, page: &mut Page, top: Option<usize>) {
        let kind = if self.memory == "pinned" { "Pinned host" } else { "Managed" };
        let (process, total) = (&self.process.id, Bytes(self.total_bytes));
        page.heading(format!("{kind} memory of {process}: {total} at its peak"));
        if let Some(framework) = self.rounded_by {
            page.say(format!(
"{framework} rounds each pinned tensor up to a power of two, and keeps a freed block for reuse. A block is listed under the line that first needed it."));
        }
        draw_lines(page, &self.lines, self.total_bytes, None, top);
    }
}

/// `categories` is `None` for no such column, and otherwise holds the framework.
fn draw_lines(
    page: &mut Page,
    lines: &[Line],
    total: u64,
    categories: Option<Option<&str>>,
    top: Option<usize>,
) {
    let row = |bytes, blocks, holder: Option<&Holder>, text: String| {
        let category = holder.and_then(|holder| holder.category);
        let category = categories.map(|of| category.map(|it| it.words(of)).unwrap_or_default());
        let figures =
            [Bytes(bytes).to_string(), percent(share(bytes, total)), Count(blocks).to_string()];
        figures.into_iter().chain(category).chain([text]).collect()
    };
    let rest = |parts: &mut dyn Iterator<Item = (u64, u64)>, indent: &str, noun: &str| {
        let add = |(count, bytes, blocks), (more_bytes, more_blocks)| {
            (count + 1, u64::saturating_add(bytes, more_bytes), blocks + more_blocks)
        };
        let (count, bytes, blocks) = parts.fold((0, 0, 0), add);
        (count > 0).then(|| row(bytes, blocks, None, format!("{indent}{}", counted(count, noun))))
    };
    let (line_limit, site_limit) = (top.unwrap_or(LINES), top.unwrap_or(SITES_OF_A_LINE));
    let mut rows: Vec<Vec<String>> = Vec::new();
    for line in lines.iter().take(line_limit) {
        let only = line.sites.first().filter(|_| line.sites.len() == 1).map(|one| &one.site.label);
        let only = only.filter(|site| site.ends_with(&line.label));
        let text = format!(
            "{}  {}",
            only.unwrap_or(&line.label),
            line.source.as_deref().unwrap_or_default()
        );
        let first = line.sites.first();
        let shared = first.filter(|first| line.sites.iter().all(|s| s.category == first.category));
        rows.push(row(line.bytes, line.blocks, shared, text));
        if only.is_some() {
            let blank = vec![String::new(); 3 + usize::from(categories.is_some())];
            rows.extend(first.and_then(shape).map(|shape| [blank, vec![shape]].concat()));
            continue;
        }
        for holder in line.sites.iter().take(site_limit) {
            let text = format!(
                "  {}{}",
                within(&holder.site.label, &line.label),
                shape(holder).unwrap_or_default()
            );
            rows.push(row(holder.bytes, holder.blocks, Some(holder), text));
        }
        let mut others = line.sites.iter().skip(site_limit).map(|one| (one.bytes, one.blocks));
        rows.extend(rest(&mut others, "  ", "more site"));
    }
    let mut others = lines.iter().skip(line_limit).map(|line| (line.bytes, line.blocks));
    rows.extend(rest(&mut others, "", "more line"));
    let category = categories.map(|_| "category");
    let headers: Vec<_> =
        [">bytes", ">share", ">blocks"].into_iter().chain(category).chain(["line"]).collect();
    page.heading("By line");
    page.table(&headers, rows);
}

fn shape(holder: &Holder) -> Option<String> {
    let tensor = holder.tensor.as_ref().filter(|it| it.is_worth_showing())?;
    Some(format!("  {} {}", tensor.dims()?, tensor.dtype.as_deref().unwrap_or_default()))
}

/// A site's label without the line that it is listed under.
fn within<'a>(site: &'a str, line: &str) -> &'a str {
    match site.strip_suffix(line) {
        Some("") => "the line itself",
        Some(start) => start.trim_end_matches(" from ").trim_end_matches(" for "),
        None => site,
    }
}
