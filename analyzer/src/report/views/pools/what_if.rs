//! `what-if`: each pool under other settings, on another card, or after a change to the program.

use anyhow::{Result, ensure};
use serde::Serialize;

use crate::frameworks::forecast::{Forecast, Question};
use crate::frameworks::{self, Workload};
use crate::replay::Session;
use crate::report::views::Covered;

#[derive(Serialize)]
pub(crate) struct WhatIf {
    /// Whether every device fits.
    pub fits: Option<bool>,
    /// The highest of any device, as is the error.
    pub peak_reserved_bytes: u64,
    pub peak_in_use_bytes: u64,
    pub model_error: Option<f64>,
    pub devices: Vec<Row>,
}

#[derive(Serialize)]
pub(crate) struct Row {
    #[serde(flatten)]
    pub process: Covered,
    #[serde(flatten)]
    pub forecast: Forecast,
}

impl WhatIf {
    pub fn new(session: &Session, question: &Question) -> Result<Self> {
        let by_process = session.map(|log| {
            let mut watch = frameworks::pool_watch();
            let mut workload = Workload::default();
            let trace = match question.changes.is_empty() {
                true => session.replay(log, &mut [&mut watch])?,
                false => session.replay(log, &mut [&mut watch, &mut workload])?,
            };
            let mut rows = Vec::new();
            for pool in watch.stats.pools().filter(|pool| session.selection.shows(pool.dev)) {
                let forecast = frameworks::of_pool(&trace, pool.id).forecast(
                    &trace,
                    (&watch, Some(&workload)),
                    pool,
                    question,
                )?;
                rows.extend(
                    forecast.map(|forecast| Row { process: Covered::of(&trace), forecast }),
                );
            }
            Ok((rows, frameworks::without_a_model(&trace)))
        })?;
        let (rows, unmodelled): (Vec<_>, Vec<_>) = by_process.into_iter().unzip();
        let devices: Vec<_> = rows.into_iter().flatten().collect();
        ensure!(
            !devices.is_empty(),
            "what-if replays PyTorch's caching allocator, and this input has no tensors from it{}",
            match (unmodelled.into_iter().flatten().next(), session.selection.device) {
                (Some(why), _) => format!(": {why}"),
                (_, Some(dev)) => format!(" on device {dev}"),
                _ => ": the program is not PyTorch, or ran with backend:cudaMallocAsync or no caching".into(),
            }
        );
        let answers = || devices.iter().map(|row| &row.forecast.answer);
        let fails = answers().any(|answer| answer.fits == Some(false));
        Ok(Self {
            fits: (fails || answers().all(|answer| answer.fits.is_some())).then_some(!fails),
            peak_reserved_bytes: answers().map(|it| it.peak_reserved_bytes).max().unwrap_or(0),
            peak_in_use_bytes: answers().map(|it| it.peak_in_use_bytes).max().unwrap_or(0),
            model_error: devices.iter().filter_map(|row| row.forecast.model_error).reduce(f64::max),
            devices,
        })
    }
}
