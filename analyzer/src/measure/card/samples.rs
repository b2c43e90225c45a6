//! What `record` saw from outside, matched to the devices that the processes name.

use std::sync::atomic::AtomicU64;

use anyhow::Result;
use memtrace_format::{Device, DeviceSample, Header, HostSample, Record};
use serde::Serialize;

use crate::input::log::Run;

/// Nanoseconds since the Unix epoch, which the files of one host share.
pub(crate) type Instant = u64;

pub(crate) fn instant(header: &Header, t: u64) -> Instant {
    header.start_us.saturating_mul(1000).saturating_add(t)
}

/// What tells a card from the others of its host, since each process numbers them its own way.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct CardId {
    uuid: Option<String>,
    pci: Option<[u32; 3]>,
}

impl CardId {
    pub fn new(uuid: &str, pci: &str) -> Self {
        let digits =
            uuid.chars().filter(char::is_ascii_hexdigit).collect::<String>().to_lowercase();
        let hexadecimal = |part| u32::from_str_radix(part, 16).ok();
        let parts: Option<Vec<u32>> = pci.split([':', '.']).take(3).map(hexadecimal).collect();
        Self {
            uuid: Some(digits).filter(|digits| digits.contains(|digit| digit != '0')),
            pci: parts.and_then(|parts| parts.try_into().ok()),
        }
    }

    pub fn of(device: &Device) -> Self {
        Self::new(&device.uuid, &device.pci)
    }
}

/// One card, as one sampler saw it.
#[derive(Debug)]
pub(crate) struct CardSamples {
    id: CardId,
    /// Never empty. `t` is an `Instant`.
    pub samples: Vec<DeviceSample>,
}

#[derive(Debug, Default)]
struct Sampler {
    host: String,
    cards: Vec<CardSamples>,
    machine: Vec<HostSample>,
}

/// The samples of one host.
#[derive(Debug, Default)]
pub(crate) struct Samples {
    /// The earliest first: it alone saw each card before any rank began.
    samplers: Vec<Sampler>,
    /// What the samplers could not measure, and why.
    pub notes: Vec<(String, String)>,
}

/// A mean over time, and the highest sample.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(crate) struct Gauge {
    pub mean: f64,
    pub peak: f64,
}

impl Gauge {
    /// Each sample stands for the time since the one before.
    fn of(samples: impl Iterator<Item = (Instant, Option<f64>)>) -> Option<Self> {
        let mut known = samples.filter_map(|(t, value)| Some((t, value?)));
        let (start, first) = known.next()?;
        let (mut last, mut area, mut peak) = (start, 0.0, first);
        for (t, value) in known {
            area += value * t.saturating_sub(last) as f64;
            (last, peak) = (t.max(last), peak.max(value));
        }
        Some(Self { mean: if last > start { area / (last - start) as f64 } else { first }, peak })
    }
}

/// A whole card, with every process on it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct CardSummary {
    pub samples: usize,
    pub used_bytes: Option<Gauge>,
    pub busy_percent: Option<Gauge>,
    pub memory_busy_percent: Option<Gauge>,
    pub watts: Option<Gauge>,
    pub celsius: Option<Gauge>,
    pub clock_mhz: Option<Gauge>,
    pub memory_clock_mhz: Option<Gauge>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct HostSummary {
    pub host: String,
    pub busy_percent: Option<Gauge>,
    pub used_bytes: Option<Gauge>,
    pub total_bytes: Option<u64>,
    /// Of the command and all that it started.
    pub resident_bytes: Option<Gauge>,
}

impl Samples {
    pub fn read(run: &Run, host: &str) -> Result<Self> {
        let mut logs: Vec<_> = run.samplers.iter().filter(|log| log.header.host == host).collect();
        logs.sort_by_key(|log| log.header.start_us);
        let mut all = Self::default();
        for log in logs {
            all.samplers.push(Sampler { host: log.header.host.clone(), ..Sampler::default() });
            log.read(&AtomicU64::new(0), |_, record| all.add(&log.header, record))?;
        }
        Ok(all)
    }

    fn add(&mut self, header: &Header, record: &Record) {
        let Some(sampler) = self.samplers.last_mut() else { return };
        match record {
            Record::DeviceSample(sample) => {
                let id = CardId::new(&sample.uuid, &sample.pci);
                let (uuid, pci) = Default::default();
                let sample =
                    DeviceSample { t: instant(header, sample.t), uuid, pci, ..*sample.clone() };
                match sampler.cards.iter_mut().find(|card| card.id == id) {
                    Some(card) => card.samples.push(sample),
                    None => sampler.cards.push(CardSamples { id, samples: vec![sample] }),
                }
            }
            Record::HostSample(sample) => {
                sampler.machine.push(HostSample { t: instant(header, sample.t), ..sample.clone() });
            }
            Record::Note(note) if !self.notes.iter().any(|(what, _)| *what == note.what) => {
                self.notes.push((note.what.clone(), note.why.clone()));
            }
            _ => {}
        }
    }

    pub fn is_empty(&self) -> bool {
        self.samplers.is_empty()
    }

    /// By UUID, else by PCI address: AMD spells its UUIDs two ways, and a MIG slice has its own.
    pub fn card(&self, id: &CardId) -> Option<&CardSamples> {
        let mut cards = self.samplers.iter().flat_map(|sampler| &sampler.cards);
        let by_uuid = cards.clone().find(|card| id.uuid.is_some() && card.id.uuid == id.uuid);
        by_uuid.or_else(|| cards.find(|card| id.pci.is_some() && card.id.pci == id.pci))
    }

    /// The host's own samples, from the earliest sampler that has any then.
    pub fn machine_within(&self, from: Instant, until: Instant) -> &[HostSample] {
        let mut all =
            self.samplers.iter().map(|it| within(&it.machine, from, until, |sample| sample.t));
        all.find(|samples| !samples.is_empty()).unwrap_or_default()
    }

    /// One for each sampler that has samples from `from` to `until`.
    pub fn hosts(&self, from: Instant, until: Instant) -> Vec<HostSummary> {
        let summary = |sampler: &Sampler| {
            let samples = within(&sampler.machine, from, until, |sample| sample.t);
            let gauge = |value: fn(&HostSample) -> Option<u64>| {
                Gauge::of(samples.iter().map(|one| (one.t, value(one).map(|n| n as f64))))
            };
            Some(HostSummary {
                host: sampler.host.clone(),
                total_bytes: samples.last()?.total,
                busy_percent: gauge(|sample| sample.busy_percent.map(u64::from)),
                used_bytes: gauge(|sample| sample.used),
                resident_bytes: gauge(|sample| sample.resident),
            })
        };
        self.samplers.iter().filter_map(summary).collect()
    }
}

fn within<T>(samples: &[T], from: Instant, until: Instant, time: fn(&T) -> Instant) -> &[T] {
    let samples = &samples[samples.partition_point(|sample| time(sample) < from)..];
    &samples[..samples.partition_point(|sample| time(sample) <= until)]
}

impl CardSamples {
    pub fn within(&self, from: Instant, until: Instant) -> &[DeviceSample] {
        within(&self.samples, from, until, |sample| sample.t)
    }

    pub fn summary(&self, from: Instant, until: Instant) -> Option<CardSummary> {
        let samples = self.within(from, until);
        let gauge = |value: fn(&DeviceSample) -> Option<f64>| {
            Gauge::of(samples.iter().map(|sample| (sample.t, value(sample))))
        };
        (!samples.is_empty()).then(|| CardSummary {
            samples: samples.len(),
            used_bytes: gauge(|sample| sample.used.map(|bytes| bytes as f64)),
            busy_percent: gauge(|sample| sample.busy_percent.map(f64::from)),
            memory_busy_percent: gauge(|sample| sample.memory_busy_percent.map(f64::from)),
            watts: gauge(|sample| sample.milliwatts.map(|power| f64::from(power) / 1000.0)),
            celsius: gauge(|sample| sample.celsius.map(f64::from)),
            clock_mhz: gauge(|sample| sample.clock_mhz.map(f64::from)),
            memory_clock_mhz: gauge(|sample| sample.memory_clock_mhz.map(f64::from)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_card_are_equal() {
        assert_eq!(
            CardId::new("GPU-0A0b-ff", "00000000:3B:00.0"),
            CardId::new("0a0bff", "0000:3b:00")
        );
        assert_eq!(CardId::new("0000-00", ""), CardId::default());
    }

    #[test]
    fn a_mean_is_over_time_and_not_over_samples() {
        let samples = [(0, Some(0.0)), (1, Some(100.0)), (2, None), (10, Some(0.0))];
        assert_eq!(Gauge::of(samples.into_iter()), Some(Gauge { mean: 10.0, peak: 100.0 }));
    }
}
