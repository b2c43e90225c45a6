//! `what-if`: each pool under other settings, or on another card.

use anyhow::{Result, ensure};
use serde::Serialize;

use super::Owner;
use crate::pools::{Forecast, PoolWatch, Question, Scenario};
use crate::replay::Study;
use crate::report::page::{BAD, BOLD, DIM, Document, GOOD, PLAIN, Page, WARNING};
use crate::shell::quoted;
use crate::units::{Bytes, Count};

#[derive(Serialize)]
pub(crate) struct WhatIf {
    /// Whether every device fits.
    fits: Option<bool>,
    /// The highest of any device, as is the error.
    peak_reserved_bytes: u64,
    model_error: Option<f64>,
    devices: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    #[serde(flatten)]
    owner: Owner,
    #[serde(flatten)]
    forecast: Forecast,
}

impl WhatIf {
    pub fn new(study: &Study, question: &Question) -> Result<Self> {
        let by_process = study.map(|log| {
            let mut watch = PoolWatch::default();
            let trace = study.replay(log, &mut [&mut watch])?;
            let mut rows = Vec::new();
            for (dev, _) in watch.survey.devices().filter(|(dev, _)| study.selection.shows(*dev)) {
                let forecast = Forecast::new(&trace, &watch, dev, question)?;
                rows.extend(forecast.map(|forecast| Row { owner: Owner::of(&trace), forecast }));
            }
            Ok(rows)
        })?;
        let devices: Vec<_> = by_process.into_iter().flatten().collect();
        ensure!(
            !devices.is_empty(),
            "what-if replays PyTorch's caching allocator, and this input has no tensors from it{}",
            match study.selection.device {
                Some(dev) => format!(" on device {dev}"),
                None => ": the program is not PyTorch, or ran with backend:cudaMallocAsync or no caching".into(),
            }
        );
        let answers = || devices.iter().map(|row| &row.forecast.answer);
        let fails = answers().any(|answer| answer.fits == Some(false));
        Ok(Self {
            fits: (fails || answers().all(|answer| answer.fits.is_some())).then_some(!fails),
            peak_reserved_bytes: answers().map(|it| it.peak_reserved_bytes).max().unwrap_or(0),
            model_error: devices.iter().filter_map(|row| row.forecast.model_error).reduce(f64::max),
            devices,
        })
    }
}

impl Document for WhatIf {
    fn draw(&self, page: &mut Page) {
        for Row { owner, forecast } in &self.devices {
            let name = owner.device_name(forecast.device, self.devices.len() == 1);
            let card = match (forecast.capacity_bytes, forecast.overhead_bytes) {
                (None, _) => String::new(),
                (Some(total), 0) => format!(", with {}", Bytes(total)),
                (Some(total), taken) => format!(
                    ", with {}, of which the context and other processes take {}",
                    Bytes(total),
                    Bytes(taken)
                ),
            };
            page.heading(format!("{name}{card}"));
            draw_forecast(forecast, page);
        }
    }
}

fn draw_forecast(forecast: &Forecast, page: &mut Page) {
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
            page.spans(&[(BOLD, "Recommended: "), (PLAIN, "unset PYTORCH_CUDA_ALLOC_CONF")])
        }
        Some(conf) => page.spans(&[
            (BOLD, "Recommended: "),
            (PLAIN, &format!("PYTORCH_CUDA_ALLOC_CONF={}", quoted(conf))),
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
