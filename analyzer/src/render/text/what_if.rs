//! `what-if` as text.

use super::page::{BAD, BOLD, DIM, Document, GOOD, PLAIN, Page, WARNING};
use crate::base::shell::quoted;
use crate::base::units::{Bytes, Count};
use crate::frameworks::Category;
use crate::frameworks::forecast::{Forecast, Scenario};
use crate::report::views::pools::what_if::{Row, WhatIf};

impl Document for WhatIf {
    fn draw(&self, page: &mut Page) {
        for Row { process, forecast } in &self.devices {
            let name = process.device_name(forecast.device, self.devices.len() == 1);
            let card = card_words(forecast.capacity_bytes, forecast.overhead_bytes);
            page.heading(format!("{name}{card}"));
            draw_forecast(forecast, page);
        }
    }
}

/// To follow a device's name.
pub(super) fn card_words(capacity: Option<u64>, overhead: u64) -> String {
    match (capacity.map(Bytes), Bytes(overhead)) {
        (None, _) => String::new(),
        (Some(total), Bytes(0)) => format!(", with {total}"),
        (Some(total), taken) => {
            format!(", with {total}, of which the context and other processes take {taken}")
        }
    }
}

fn draw_changes(forecast: &Forecast, page: &mut Page) {
    let [now, before] =
        [forecast.answer.peak_in_use_bytes, forecast.recorded_peak_in_use_bytes].map(Bytes);
    let lead = format!("Forecast with {}: ", forecast.changes.join(", "));
    let before = if forecast.died { format!("died at {before}") } else { format!("had {before}") };
    page.paragraph(
        (BOLD, &lead),
        PLAIN,
        &format!("about {now} in use at the peak. The run {before}."),
    );
    let mut parts: Vec<_> =
        forecast.categories.iter().filter(|(_, bytes)| **bytes > now.0 / 200).collect();
    parts.sort_by_key(|(_, bytes)| !**bytes);
    let row = |(category, &bytes): (&Category, &u64)| {
        vec![Bytes(bytes).to_string(), category.word().into()]
    };
    page.table(&[">", ""], parts.into_iter().map(row));
    page.blank();
}

fn draw_forecast(forecast: &Forecast, page: &mut Page) {
    if !forecast.changes.is_empty() {
        draw_changes(forecast, page);
    }
    let answer = &forecast.answer;
    let (settings, peak) = (conf_name(&answer.alloc_conf), Bytes(answer.peak_reserved_bytes));
    let when = answer.failed_step.map_or(String::new(), |step| format!(" in step {step}"));
    let (lead, text) = match (answer.fits, answer.failed_request_bytes) {
        (Some(true), _) => ((GOOD, "Fits "), format!("with {settings}: the pool peaks at {peak}.")),
        (Some(false), size) => (
            (BAD, "Does not fit "),
            format!("with {settings}: a request for {} fails{when}.", Bytes(size.unwrap_or(0))),
        ),
        (None, _) => (
            (WARNING, "No verdict "),
            format!("with {settings}. The model's pool peaks at {peak}."),
        ),
    };
    page.paragraph(lead, PLAIN, &text);

    page.blank();
    let row = |it: &Scenario| {
        let verdict = match (it.fits, it.failed_step) {
            (Some(true), _) => "yes".into(),
            (Some(false), Some(step)) => format!("no, step {step}"),
            (Some(false), None) => "no".into(),
            (None, _) => "?".into(),
        };
        let mark = if it.alloc_conf == forecast.recorded_alloc_conf { " (recorded)" } else { "" };
        let [reserved, allocated] = [it.peak_reserved_bytes, it.peak_allocated_bytes].map(Bytes);
        let settings = format!("{}{mark}", conf_name(&it.alloc_conf));
        vec![
            verdict,
            reserved.to_string(),
            allocated.to_string(),
            Count(it.retries).to_string(),
            settings,
        ]
    };
    // Settings are there to be copied, so they are never cut.
    let width = std::mem::replace(&mut page.width, 400);
    page.table(
        &["Fits", ">Reserved", ">In use", ">Retries", "Settings"],
        forecast.scenarios.iter().map(row),
    );

    page.width = width;

    page.blank();
    match forecast.recommended.as_deref() {
        Some("") => {
            page.spans(&[(BOLD, "Recommended: "), (PLAIN, &format!("unset {}", forecast.variable))])
        }
        Some(conf) => page.spans(&[
            (BOLD, "Recommended: "),
            (PLAIN, &format!("{}={}", forecast.variable, quoted(conf))),
        ]),
        None if forecast.trusted && forecast.scenarios.len() > 1 => {
            page.say("No change of settings that was tried is worth making.")
        }
        None => {}
    }
    if let Some(error) = forecast.model_error {
        let recorded = Bytes(forecast.recorded_peak_reserved_bytes);
        let check = format!(
            "On the recorded settings and card, the model is {:.1}% off the {recorded} that the run reserved.",
            100.0 * error
        );
        page.paragraph((PLAIN, ""), DIM, &check);
    }
    forecast.notes.iter().for_each(|note| page.say(note));
}

fn conf_name(conf: &str) -> &str {
    if conf.is_empty() { "default settings" } else { conf }
}
