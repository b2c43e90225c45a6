//! `fit` as text.

use std::collections::BTreeSet;

use super::page::{BAD, BOLD, Document, GOOD, PLAIN, Page};
use super::what_if::card_words;
use crate::base::units::{Bytes, Count, counted, share};
use crate::frameworks::forecast::{AtSize, DeviceFit};
use crate::report::views::pools::fit::{Fit, Row};

/// A category gets a column if it is this share of some size's peak.
const LEAST_SHOWN: f64 = 0.05;

impl Document for Fit {
    fn draw(&self, page: &mut Page) {
        let Some(Row { rank, fit }) = self.devices.first() else { return };
        let rank = rank.map(|rank| format!(" of rank {rank}")).unwrap_or_default();
        let card = card_words(Some(fit.capacity_bytes), fit.overhead_bytes);
        page.heading(format!("Device {}{rank}{card}", fit.device));
        let settings = Some(&fit.alloc_conf).filter(|conf| !conf.is_empty());
        let given: Vec<_> = self.changes.iter().chain(settings).cloned().collect();
        let lead = match given.is_empty() {
            true => "Forecast: ".into(),
            false => format!("Forecast with {}: ", given.join(", ")),
        };
        match fit.largest {
            0 => page.paragraph((BOLD, &lead), BAD, "not even a size of 1 fits."),
            size => page.paragraph(
                (BOLD, &lead),
                GOOD,
                &format!("every size up to {} fits.", Count(size)),
            ),
        }
        match fit.largest_with_expandable_segments.map(|size| (size > fit.largest, Count(size))) {
            Some((true, size)) => page.say(format!(
                "With PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True, up to {size}."
            )),
            Some((false, _)) => page.say("expandable_segments:True would add nothing."),
            None => {}
        }
        if let Some(asked) = &self.asked {
            let verdict = if asked.fits { "fits" } else { "does not fit" };
            let (size, peak) = (Count(asked.size), Bytes(asked.peak_in_use_bytes));
            page.paragraph(
                (PLAIN, ""),
                BOLD,
                &format!("A size of {size} {verdict}: about {peak} in use."),
            );
        }
        page.blank();
        draw_sizes(fit, page);
        page.blank();
        fit.notes.iter().for_each(|note| page.say(note));
        if let others @ 1.. = self.devices.len() as u64 - 1 {
            let others = counted(others, "other device");
            page.say(format!("As much or more fits on the {others}: see --format json."));
        }
    }
}

fn draw_sizes(fit: &DeviceFit, page: &mut Page) {
    let large = |it: &AtSize| {
        let all = it
            .categories
            .iter()
            .filter(|&(_, &bytes)| share(bytes, it.peak_in_use_bytes) >= LEAST_SHOWN);
        all.map(|(&category, _)| category).collect::<Vec<_>>()
    };
    let shown: BTreeSet<_> = fit.sizes.iter().flat_map(large).collect();
    let names = shown.iter().map(|category| format!(">{}", category.word()));
    let headers: Vec<_> = [">Size", "Fits", ">Reserved", ">In use"]
        .map(String::from)
        .into_iter()
        .chain(names)
        .collect();
    let row = |it: &AtSize| {
        let parts = shown.iter().map(|category| it.categories.get(category).copied().unwrap_or(0));
        let bytes = [it.peak_reserved_bytes, it.peak_in_use_bytes].into_iter().chain(parts);
        let head = [Count(it.size).to_string(), if it.fits { "yes" } else { "no" }.into()];
        head.into_iter().chain(bytes.map(|bytes| Bytes(bytes).to_string())).collect()
    };
    let width = std::mem::replace(&mut page.width, 400);
    page.table(&Vec::from_iter(headers.iter().map(String::as_str)), fit.sizes.iter().map(row));
    page.width = width;
}
