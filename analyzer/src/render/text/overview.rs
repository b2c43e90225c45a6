//! The top of the report: the peak, from the card down to the user's own lines.

use console::measure_text_width;

use super::cells::{during, phase_peaks, short_label};
use super::page::*;
use crate::base::units::{Bytes, Duration, counted, percent, share};
use crate::frameworks::{self, Category};
use crate::report::{Device, Holder, Pool};

const LINES: usize = 4;
/// A category with less of the peak than this is left out.
const LEAST_SHOWN: f64 = 0.01;
const LABEL_WIDTH: usize = 56;
/// That of the columns of bytes and of shares together.
const FIGURES_WIDTH: usize = 18;

pub(super) struct Overview<'a> {
    pub device: &'a Device,
    pub name: String,
    pub has_times: bool,
}

/// A line that holds memory.
struct Row<'a> {
    label: &'a str,
    source: Option<&'a str>,
    bytes: u64,
    largest: &'a Holder,
}

impl Overview<'_> {
    pub fn draw(&self, page: &mut Page) {
        let device = self.device;
        let mut rest = format!(" in use on {}", self.name);
        match device.peak_step {
            Some(step) => rest += &format!(", in step {step}"),
            None if self.has_times => rest += &format!(", at {}", Duration(device.peak_ns)),
            None => {}
        }
        rest += &during(device.peak_phase);
        let is_sorted = device.categories.iter().any(|it| it.category != Category::Outside);
        if !is_sorted && device.peak_bytes != device.peak_in_use_bytes {
            rest += &format!("; {} taken from the driver", Bytes(device.peak_bytes));
        }
        if let Some(capacity) = device.capacity_bytes.filter(|_| !is_sorted) {
            let part = percent(share(device.peak_bytes, capacity));
            rest += &format!(" ({part} of {})", Bytes(capacity));
        }
        page.blank();
        page.spans(&[
            (BOLD, &format!("Peak: {}", Bytes(device.peak_in_use_bytes))),
            (PLAIN, &rest),
        ]);
        if is_sorted {
            page.table(&[">", ">", ""], self.levels().into_iter().chain(self.categories()));
            let phases = phase_peaks(&device.phases);
            phases.into_iter().for_each(|words| page.paragraph((PLAIN, "  "), PLAIN, &words));
            page.heading("By line");
        }
        self.lines(page);
    }

    /// Each is the highest that it ever was.
    fn levels(&self) -> Vec<Vec<String>> {
        let device = self.device;
        let whole = device.peak_device_bytes.filter(|&bytes| bytes > device.peak_bytes);
        let mut levels = vec![
            (device.capacity_bytes, "the card".to_owned()),
            (whole, "used on it at most, with contexts and other processes".into()),
            (Some(device.peak_bytes), "taken from the driver at most".into()),
        ];
        if let Some(Pool { framework, peak_reserved_bytes, peak_allocated_bytes, .. }) =
            &device.pool
        {
            let framework = frameworks::of_key(framework);
            let counter = |at: usize| {
                framework.counters().map(|it| format!(": {}", it[at])).unwrap_or_default()
            };
            levels.push((
                Some(*peak_reserved_bytes),
                format!("reserved by {}{}", framework.name(), counter(0)),
            ));
            levels.push((Some(*peak_allocated_bytes), format!("in its tensors{}", counter(1))));
        }
        let row = |(bytes, words): (Option<u64>, String)| {
            Some(vec![Bytes(bytes?).to_string(), String::new(), words])
        };
        levels.into_iter().filter_map(row).collect()
    }

    fn categories(&self) -> impl Iterator<Item = Vec<String>> {
        let framework =
            self.device.pool.as_ref().map(|it| frameworks::of_key(&it.framework).name());
        let all = self.device.categories.iter();
        let tells = all.clone().any(|it| it.category < Category::Other);
        let is_large = move |bytes| share(bytes, self.device.peak_in_use_bytes) >= LEAST_SHOWN;
        let shown =
            all.filter(move |it| is_large(it.bytes) && (tells || it.category != Category::Other));
        shown.map(move |it| self.figures(it.bytes, format!("  {}", it.category.words(framework))))
    }

    fn figures(&self, bytes: u64, words: String) -> Vec<String> {
        vec![Bytes(bytes).to_string(), percent(share(bytes, self.device.peak_in_use_bytes)), words]
    }

    /// A report of an older release has only its holders.
    fn rows(&self) -> (Vec<Row<'_>>, u64) {
        let Device { lines, holders, line_count, holder_count, .. } = self.device;
        let own = lines.iter().map(|it| Row {
            label: &it.label,
            source: it.source.as_deref(),
            bytes: it.bytes,
            largest: &it.largest,
        });
        let sites = holders.iter().map(|it| Row {
            label: &it.site.label,
            source: it.source.as_deref(),
            bytes: it.bytes,
            largest: it,
        });
        if lines.is_empty() {
            (sites.collect(), *holder_count)
        } else {
            (own.collect(), *line_count)
        }
    }

    fn lines(&self, page: &mut Page) {
        let (mut shown, count) = self.rows();
        shown.truncate(if count as usize == LINES + 1 { LINES + 1 } else { LINES });
        let labels = shown.iter().map(|row| measure_text_width(row.label).min(LABEL_WIDTH));
        let room = page.width.max(60) - FIGURES_WIDTH;
        let beside = room.saturating_sub(labels.max().unwrap_or(0) + 2);
        let mut rows = Vec::new();
        for row in &shown {
            let (fitting, long) = match row.source {
                Some(source) if measure_text_width(source) > beside => {
                    ("", Some(format!("| {source}")))
                }
                source => (source.unwrap_or_default(), None),
            };
            rows.push(
                [
                    self.figures(row.bytes, short_label(row.label, LABEL_WIDTH)),
                    vec![fitting.into()],
                ]
                .concat(),
            );
            for words in long.into_iter().chain(row.inside()) {
                let lines = textwrap::wrap(&words, room - 2).into_iter();
                rows.extend(
                    lines.map(|line| vec![String::new(), String::new(), format!("  {line}")]),
                );
            }
        }
        if let others @ 1.. = count.saturating_sub(shown.len() as u64) {
            let rest = shown
                .iter()
                .fold(self.device.peak_in_use_bytes, |rest, it| rest.saturating_sub(it.bytes));
            rows.push(self.figures(rest, counted(others, "other line")));
        }
        page.table(&[">", ">", "", ""], rows);
    }
}

impl Row<'_> {
    /// What its largest site holds, where that adds anything.
    fn inside(&self) -> Option<String> {
        let Holder { site, tensor, bytes, .. } = self.largest;
        let tensor = tensor.as_ref().filter(|it| it.is_worth_showing()).map(ToString::to_string);
        let place = site.label.strip_suffix(self.label).unwrap_or(&site.label);
        let place = place.trim_end_matches(" from ").trim_end_matches(" for ");
        match (place, tensor) {
            ("", tensor) => tensor,
            (place, None) => Some(format!("{} in {place}", Bytes(*bytes))),
            (place, Some(tensor)) => Some(format!("{} in {place}: {tensor}", Bytes(*bytes))),
        }
    }
}
