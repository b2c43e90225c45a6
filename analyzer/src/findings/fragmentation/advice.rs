//! Recommends an allocator setting only when a replay of the run shows that it helps.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use anyhow::Result;

use crate::pools::{Forecast, PoolWatch, Question};
use crate::replay::Trace;
use crate::shell::quoted;
use crate::units::{Bytes, counted};

/// Replays a device's requests at most once, and only if a finding asks.
pub(crate) struct Adviser<'a> {
    pub trace: &'a Trace,
    pub watch: &'a PoolWatch,
    forecasts: BTreeMap<u32, Option<Forecast>>,
}

pub(super) struct Advice {
    /// The setting with its effect, or why there is none.
    pub sentence: String,
    pub alloc_conf: Option<String>,
    /// The fall in peak reserved bytes.
    pub saving: Option<u64>,
}

impl<'a> Adviser<'a> {
    pub fn new(trace: &'a Trace, watch: &'a PoolWatch) -> Self {
        Self { trace, watch, forecasts: BTreeMap::new() }
    }

    pub(super) fn advise(&mut self, dev: u32) -> Result<Advice> {
        let forecast = match self.forecasts.entry(dev) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let ask = |is_quick| {
                    Forecast::new(
                        self.trace,
                        self.watch,
                        dev,
                        &Question { is_quick, ..Question::default() },
                    )
                };
                new.insert(match ask(true)? {
                    Some(quick) if quick.trusted && quick.recommended.is_none() => ask(false)?,
                    quick => quick,
                })
            }
        };
        let none =
            |sentence: &str| Advice { sentence: sentence.into(), alloc_conf: None, saving: None };
        let Some(forecast) = forecast.as_ref().filter(|forecast| forecast.trusted) else {
            return Ok(none(
                "No allocator setting is recommended: the model of PyTorch's allocator cannot reproduce this run. `memtrace-analyze what-if` says why.",
            ));
        };
        let Some(best) = forecast.recommended.as_deref().and_then(|conf| forecast.scenario(conf))
        else {
            return Ok(none(
                "None of the usual allocator settings helps when the run is replayed with it.",
            ));
        };
        let change = match best.alloc_conf.as_str() {
            "" => "Unset PYTORCH_CUDA_ALLOC_CONF".into(),
            conf => format!("Set PYTORCH_CUDA_ALLOC_CONF={}", quoted(conf)),
        };
        let (peak, recorded) = (best.peak_reserved_bytes, forecast.recorded_peak_reserved_bytes);
        let effect = match forecast.answer.retries {
            _ if forecast.died => {
                format!("every request up to and including the failed one fits, in {}", Bytes(peak))
            }
            retries if retries == best.retries => {
                format!("the pool peaks at {} instead of {}", Bytes(peak), Bytes(recorded))
            }
            retries => format!(
                "the pool needs {} instead of {retries}, and peaks at {}",
                counted(best.retries, "retry"),
                Bytes(peak)
            ),
        };
        Ok(Advice {
            sentence: format!("{change}: replayed that way, {effect}."),
            alloc_conf: Some(best.alloc_conf.clone()),
            saving: Some(recorded.saturating_sub(peak)),
        })
    }
}
