//! Recommends an allocator setting only when a replay of the run shows that it helps.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use anyhow::Result;

use crate::base::shell::quoted;
use crate::base::units::{Bytes, counted};
use crate::frameworks;
use crate::frameworks::forecast::{Forecast, Question};
use crate::measure::pools::{DevicePool, PoolWatch};
use crate::replay::Trace;

/// Replays a pool's requests at most once, and only if a finding asks.
pub(crate) struct Adviser<'a> {
    pub trace: &'a Trace,
    pub watch: &'a PoolWatch,
    forecasts: BTreeMap<DevicePool, Option<Forecast>>,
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

    pub(super) fn advise(&mut self, pool: DevicePool) -> Result<Advice> {
        let framework = frameworks::of_pool(self.trace, pool.id);
        let forecast = match self.forecasts.entry(pool) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let ask = |is_quick| {
                    let question = Question { is_quick, ..Question::default() };
                    framework.forecast(self.trace, (self.watch, None), pool, &question)
                };
                new.insert(match ask(true)? {
                    Some(quick) if quick.trusted && quick.recommended.is_none() => ask(false)?,
                    quick => quick,
                })
            }
        };
        let none =
            |sentence: &str| Advice { sentence: sentence.into(), alloc_conf: None, saving: None };
        let (lead, name) = ("No allocator setting is recommended", framework.name());
        let Some(forecast) = forecast else {
            return Ok(none(&format!("{lead}: there is no model of {name}'s allocator.")));
        };
        if !forecast.trusted {
            return Ok(none(&format!(
                "{lead}: the model of {name}'s allocator cannot reproduce this run. `memtrace-analyze what-if` says why."
            )));
        }
        let Some(best) = forecast.recommended.as_deref().and_then(|conf| forecast.scenario(conf))
        else {
            return Ok(none(
                "None of the usual allocator settings helps when the run is replayed with it.",
            ));
        };
        let change = match best.alloc_conf.as_str() {
            "" => format!("Unset {}", forecast.variable),
            conf => format!("Set {}={}", forecast.variable, quoted(conf)),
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
