//! Completes the step in which a run died, where the rest of it is known.

use rustc_hash::FxHashMap;

use super::optimizer;
use crate::frameworks::Category;
use crate::frameworks::pytorch::forecast::script::{NEVER, Need, Script, Slot, Tick};
use crate::replay::Trace;

/// Returns the assumption that this took.
pub(super) fn complete(script: &mut Script, trace: &Trace) -> Option<String> {
    let failure = script.failure.clone()?;
    let assumption = if failure.is_optimizers {
        let (name, recorded) = optimizer::recorded(trace)?;
        optimizer::replace(script, recorded, trace).ok()?;
        format!("The run died in `{name}`, which is taken to have its default options.")
    } else {
        repeat_the_step_before(script, &failure)?;
        "The step in which the run died is taken to end as the one before it did.".into()
    };
    script.failure = None;
    Some(assumption)
}

fn repeat_the_step_before(script: &mut Script, failure: &Need) -> Option<()> {
    let (step, now) = (failure.slot.step, failure.born);
    let before = script.needs.iter().filter(|need| need.slot.step + 1 == step);
    let before: FxHashMap<_, _> =
        before.map(|need| (Slot { step, ..need.slot }, need.clone())).collect();
    let twin = before.get(&failure.slot).filter(|twin| twin.size() == failure.size())?;
    let shift = now.0.checked_sub(twin.born.0)?;
    let later = |tick: Tick| if tick == NEVER { NEVER } else { (tick.0 + shift, tick.1) };

    let step_end = before.values().map(|need| need.born.0).max()?;
    for calls in [&mut script.backward, &mut script.optimizer] {
        let rest = calls.iter().filter(|&&(_, end)| end >= twin.born.0 && end < now.0);
        let rest: Vec<_> = rest.map(|&(start, end)| (start + shift, end + shift)).collect();
        calls.retain(|&(_, end)| end < now.0);
        calls.extend(rest);
    }
    let next_backward = script.backward.iter().find(|&&(start, _)| start > now.0);
    let next_backward = next_backward.map_or(NEVER, |&(start, _)| (start, 0));
    for need in script.needs.iter_mut().filter(|need| need.dies > now) {
        match before.get(&need.slot) {
            Some(twin) => need.dies = later(twin.dies).max(now),
            // The step before left it, and this one replaces it.
            None if need.born.0 <= step_end && need.slot.step + 1 == step && recurs(need) => {
                need.dies = next_backward;
            }
            None => {}
        }
    }
    let rest = before.values().filter(|need| need.born > twin.born && recurs(need));
    let mut rest: Vec<_> = rest
        .map(|need| Need {
            born: later(need.born),
            dies: later(need.dies),
            last_use: need.last_use.map(|seq| seq + shift),
            slot: Slot { step, ..need.slot },
            ..need.clone()
        })
        .collect();
    // Gradients that were never freed are added to, and not made again.
    let keeps_gradients =
        |need: &Need| need.category == Category::Gradients && need.is_live_at(now);
    if next_backward == NEVER
        && script.needs.iter().any(|it| it.slot.step < step && keeps_gradients(it))
    {
        rest.retain(|need| need.category != Category::Gradients);
    }
    script.add(rest);
    Some(())
}

/// The others are made once, in the first step.
fn recurs(need: &Need) -> bool {
    use Category::*;
    matches!(
        need.category,
        Activations | Inputs | Gradients | Temporaries | AutocastWeights | KvCache
    )
}
