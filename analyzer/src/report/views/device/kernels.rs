//! The kernels of a run, merged by name over its processes and devices.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use memtrace_format::Kernel;
use serde::Serialize;

use super::{Origin, TimeFigures};
use crate::input::ncu::Figures;
use crate::measure::occupancy::{Limiter, Multiprocessor, Occupancy, Resources};
use crate::measure::timing::{Shape, Times, Timing};
use crate::replay::{KernelIndex, Selection, Trace};
use crate::report::Filter;
use crate::symbols::demangle;

#[derive(Serialize)]
pub(crate) struct KernelRow {
    pub name: String,
    /// With those inside graphs, which `calls` and the times leave out.
    pub launches: u64,
    #[serde(flatten)]
    pub times: TimeFigures,
    /// Of its commonest launch.
    pub grid: Option<[u32; 3]>,
    pub block: Option<[u32; 3]>,
    pub dynamic_shared_bytes: Option<u32>,
    pub distinct_shapes: usize,
    pub registers: Option<u32>,
    pub static_shared_bytes: Option<u32>,
    /// For each thread. Any at all means that registers spilled, or that an array is not in them.
    pub local_bytes: Option<u32>,
    pub constant_bytes: Option<u32>,
    /// The mean over its launches, with the commonest limiter.
    pub occupancy: Option<Occupancy>,
    pub counters: Option<Figures>,
    pub stacks: Vec<StackRow>,
}

#[derive(Serialize)]
pub(crate) struct StackRow {
    #[serde(flatten)]
    pub times: TimeFigures,
    #[serde(flatten)]
    pub origin: Origin,
}

/// Work by the line that queued it.
#[derive(Default)]
pub(crate) struct ByLine(BTreeMap<Option<String>, (Times, Origin)>);

impl ByLine {
    pub fn add(&mut self, times: &Times, origin: Origin) {
        self.0.entry(origin.line.clone()).or_insert((Times::default(), origin)).0.add(times);
    }

    pub fn total(&self) -> Times {
        let mut total = Times::default();
        self.0.values().for_each(|(times, _)| total.add(times));
        total
    }

    pub fn merge(&mut self, other: Self) {
        other.0.into_values().for_each(|(times, origin)| self.add(&times, origin));
    }

    pub fn rows(self) -> Vec<StackRow> {
        let row = |(times, origin): (Times, Origin)| StackRow { times: times.into(), origin };
        let mut rows: Vec<_> = self.0.into_values().map(row).collect();
        rows.sort_by_key(|row| Reverse((row.times.gpu_time_ns, row.times.calls)));
        rows
    }
}

#[derive(Default)]
struct KernelSum {
    definition: Kernel,
    launches: u64,
    lines: ByLine,
    shapes: BTreeMap<Shape, u64>,
    /// Each with its launches.
    occupancies: Vec<(Occupancy, u64)>,
}

/// By mangled name.
#[derive(Default)]
pub(crate) struct Kernels(BTreeMap<String, KernelSum>);

impl Kernels {
    pub fn of(trace: &Trace, timing: &Timing, selection: &Selection, filter: &Filter) -> Self {
        let mut sums: Vec<KernelSum> = (trace.kernels.rows().iter())
            .map(|row| KernelSum {
                definition: row.definition.clone(),
                launches: row.launches,
                ..Default::default()
            })
            .collect();
        let mut on_devices: Vec<_> = timing.kernels.iter().collect();
        on_devices.sort_by_key(|(key, _)| **key);
        for (&(dev, KernelIndex(index)), timing) in on_devices {
            let sum = &mut sums[index as usize];
            if !selection.shows(dev) {
                sum.launches = sum.launches.saturating_sub(timing.shapes.values().sum());
                continue;
            }
            for (stack, times) in BTreeMap::from_iter(&timing.by_stack) {
                sum.lines.add(times, Origin::of(trace, *stack, filter));
            }
            let device = trace.totals.devices.get(&dev);
            let multiprocessor =
                device.and_then(|device| Multiprocessor::new(&device.api, &device.limits));
            for (shape, &launches) in BTreeMap::from_iter(&timing.shapes) {
                *sum.shapes.entry(*shape).or_default() += launches;
                let found = multiprocessor
                    .and_then(|one| one.occupancy(resources(&sum.definition, shape)?));
                sum.occupancies.extend(found.map(|occupancy| (occupancy, launches)));
            }
        }
        let launched = sums.into_iter().filter(|sum| sum.launches > 0);
        Self(launched.map(|sum| (sum.definition.name.clone(), sum)).collect())
    }

    pub fn merge(&mut self, other: Self) {
        for (name, more) in other.0 {
            let new = || KernelSum { definition: more.definition, ..Default::default() };
            let sum = self.0.entry(name).or_insert_with(new);
            sum.launches += more.launches;
            sum.lines.merge(more.lines);
            more.shapes
                .into_iter()
                .for_each(|(shape, n)| *sum.shapes.entry(shape).or_default() += n);
            sum.occupancies.extend(more.occupancies);
        }
    }

    pub fn total(&self) -> Times {
        let mut total = Times::default();
        self.0.values().for_each(|sum| total.add(&sum.lines.total()));
        total
    }

    /// By device time, then by launches.
    pub fn rows(self) -> Vec<KernelRow> {
        let mut rows: Vec<_> = self.0.into_values().map(KernelSum::row).collect();
        rows.sort_by_key(|row| Reverse((row.times.gpu_time_ns, row.launches)));
        rows
    }
}

fn resources(kernel: &Kernel, shape: &Shape) -> Option<Resources> {
    Some(Resources {
        threads: shape.block.iter().try_fold(1_u32, |all, side| all.checked_mul(*side))?.into(),
        registers: kernel.registers?.into(),
        shared_bytes: u64::from(kernel.static_shared?) + u64::from(shape.dynamic_shared),
    })
}

impl KernelSum {
    fn row(self) -> KernelRow {
        let commonest =
            self.shapes.iter().max_by_key(|(_, launches)| **launches).map(|(shape, _)| *shape);
        KernelRow {
            name: demangle(&self.definition.name),
            launches: self.launches,
            times: self.lines.total().into(),
            grid: commonest.and_then(|shape| shape.grid),
            block: commonest.map(|shape| shape.block),
            dynamic_shared_bytes: commonest.map(|shape| shape.dynamic_shared),
            distinct_shapes: self.shapes.len(),
            registers: self.definition.registers,
            static_shared_bytes: self.definition.static_shared,
            local_bytes: self.definition.local_bytes,
            constant_bytes: self.definition.constant_bytes,
            occupancy: self.mean_occupancy(),
            counters: None,
            stacks: self.lines.rows(),
        }
    }

    fn mean_occupancy(&self) -> Option<Occupancy> {
        let all = || self.occupancies.iter();
        let launches = |limiter: Limiter| -> u64 {
            all().filter(|(one, _)| one.limiter == limiter).map(|(_, launches)| launches).sum()
        };
        let (usual, _) = all().max_by_key(|(one, count)| (launches(one.limiter), *count))?;
        let total: f64 = all().map(|(_, launches)| *launches as f64).sum();
        let mean = |part: fn(&Occupancy) -> f64| {
            all().map(|(one, n)| part(one) * *n as f64).sum::<f64>() / total
        };
        Some(Occupancy {
            fraction: mean(|one| one.fraction),
            by_warps: mean(|one| one.by_warps),
            by_registers: mean(|one| one.by_registers),
            by_shared_memory: mean(|one| one.by_shared_memory),
            by_blocks: mean(|one| one.by_blocks),
            ..*usual
        })
    }
}
