//! All that is particular to a framework, behind one trait.
//!
//! A lower layer that needs such knowledge declares a small trait or table, which is filled here.

mod advice;
mod categories;
mod category;
mod change;
mod cupy;
pub(crate) mod forecast;
mod framework;
mod holding;
mod intent;
mod jax;
mod opaque;
mod owners;
mod phase;
mod phases;
pub(crate) mod pytorch;
mod shares;
mod sized_runs;
mod tensorflow;
mod workload;

use std::collections::BTreeSet;

use memtrace_format::{PoolId, StackId};

use crate::input::foreign::Format;
use crate::measure::pools::{PoolRules, PoolWatch};
use crate::replay::Trace;
use crate::symbols::{self, FrameRules};

pub(crate) use advice::{Maker, Situation, Topic};
pub(crate) use categories::Categories;
pub use category::Category;
pub(crate) use change::{Change, Dtype, Optimizer};
pub(crate) use framework::Framework;
use framework::General;
pub use holding::HeldBy;
pub(crate) use holding::{Holding, NO_HOLDER, Tally};
pub(crate) use owners::Owners;
pub use phase::Phase;
pub(crate) use shares::Shares;
pub(crate) use sized_runs::SizedRun;
pub(crate) use workload::Workload;

/// The owner of `PoolId::DEFAULT`.
const DEFAULT: &dyn Framework = &pytorch::PyTorch;
const ALL: [&dyn Framework; 6] =
    [DEFAULT, &cupy::CuPy, &jax::Jax, &tensorflow::TensorFlow, &opaque::OnnxRuntime, &opaque::Rmm];

pub(crate) const FORMATS: &[Format] = &[pytorch::snapshot::FORMAT];

/// Options with which each framework's frames are known.
pub(crate) fn symbol_options() -> symbols::Options {
    let frameworks = ALL.map(|it| it as &dyn FrameRules).into();
    symbols::Options { frameworks, ..Default::default() }
}

pub(crate) fn pool_watch() -> PoolWatch {
    PoolWatch::new(pool_rules)
}

pub(crate) fn pool_rules(trace: &Trace, pool: PoolId) -> &'static PoolRules {
    of_pool(trace, pool).pool_rules()
}

/// What the log and the report call a pool's framework, even one that memtrace does not know.
pub(crate) fn key_of(trace: &Trace, pool: PoolId) -> &str {
    match pool {
        PoolId::DEFAULT => DEFAULT.key(),
        _ => trace.pool_frameworks.get(&pool).map_or(General.key(), String::as_str),
    }
}

pub(crate) fn of_pool(trace: &Trace, pool: PoolId) -> &'static dyn Framework {
    of_key(key_of(trace, pool))
}

pub(crate) fn of_key(key: &str) -> &'static dyn Framework {
    ALL.into_iter().find(|it| it.key() == key).unwrap_or(&General)
}

/// The name of the framework that a device is used through, if any.
pub(crate) fn name_on(trace: &Trace, dev: u32) -> Option<&'static str> {
    let pool = trace.accounts.device(dev).and_then(|totals| Some(totals.main_pool()?.0));
    let pool = pool.or(trace.health.has_default_framework.then_some(PoolId::DEFAULT));
    pool.map(|pool| of_pool(trace, pool).name())
}

/// The framework that a call went through, else the one that its process has loaded.
pub(crate) fn of_stack(trace: &Trace, stack: StackId) -> &'static dyn Framework {
    let frames = trace.stacks.frames(stack);
    let owner = frames.iter().find_map(|frame| ALL.into_iter().find(|it| it.owns(frame)));
    let has_default = trace.health.has_default_framework
        || trace.accounts.iter().any(|(_, totals)| totals.pools.get(&PoolId::DEFAULT).is_some());
    owner.unwrap_or(if has_default { DEFAULT } else { &General })
}

/// The framework in whose terms a line can be changed. Their advice is all for Python.
pub(crate) fn of_line(trace: &Trace, stack: StackId) -> &'static dyn Framework {
    if trace.stacks.has_python(stack) { of_stack(trace, stack) } else { &General }
}

pub(crate) fn maker(trace: &Trace, stack: StackId) -> Maker {
    of_stack(trace, stack).maker(&trace.stacks.frames(stack))
}

/// The fix in the terms of the libraries in a stack, if there is one.
pub(crate) fn advice(trace: &Trace, stack: StackId, topic: Topic) -> Option<String> {
    advice_for_holder(trace, stack, topic, None)
}

/// The same. A row has its words for an unknown holder in `«»`, where a known one's path goes.
pub(crate) fn advice_for_holder(
    trace: &Trace,
    stack: StackId,
    topic: Topic,
    holder: Option<&str>,
) -> Option<String> {
    let row = of_line(trace, stack).advice(topic, stack, trace)?;
    let parts = row.split(['«', '»']).enumerate().map(|(index, words)| match holder {
        Some(path) if index % 2 == 1 => format!("`{path}`"),
        _ => words.to_owned(),
    });
    Some(parts.collect())
}

pub(crate) fn can_have_holders(trace: &Trace, dev: u32) -> bool {
    let pools = trace.accounts.device(dev).into_iter().flat_map(|totals| totals.pools.keys());
    pools.into_iter().any(|&pool| of_pool(trace, pool).has_holders())
}

/// The most that can be in use on a device: its size, or the pool's that took most of it at once.
pub(crate) fn room_on(trace: &Trace, dev: u32) -> Option<u64> {
    let capacity = trace.totals.capacity(dev)?;
    let pool = trace.accounts.device(dev).and_then(|totals| totals.main_pool());
    let fixed = pool.filter(|&(id, _)| pool_rules(trace, id).preallocates);
    Some(
        fixed
            .map(|(_, pool)| pool.peak_reserved)
            .filter(|&it| it > capacity / 2)
            .unwrap_or(capacity),
    )
}

/// Names the pools of a process that no forecast covers, if it has any.
pub(crate) fn without_a_model(trace: &Trace) -> Option<String> {
    let ids = trace.accounts.iter().flat_map(|(_, totals)| totals.pools.keys());
    let others = ids.filter(|&&id| id != PoolId::DEFAULT);
    let others = others.map(|&id| format!("{}'s pool", of_pool(trace, id).name()));
    let opaque = trace.sites.opaque_pools().map(|site| site.label.clone());
    let names = Vec::from_iter(BTreeSet::from_iter(others.chain(opaque)));
    (!names.is_empty()).then(|| format!("there is no model of {}", names.join(", or of ")))
}
