//! Folds random programs, and checks that the state tells the same story as the whole log.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::ledger::{Ledger, Released};
use crate::*;

fn state(folder: &mut Folder) -> Vec<(u32, Record)> {
    let (mut emission, mut repeats, mut records) =
        (Emission::default(), Repeats::default(), vec![]);
    let mut take = |tid, record| repeats.expand(record, &mut |whole| records.push((tid, whole)));
    while !folder.emit(&mut emission, 7, &mut take) {}
    records
}

fn fold(log: &[Record]) -> Vec<Record> {
    let mut folder = Folder::default();
    for (index, record) in log.iter().enumerate() {
        folder.add(1, record.clone());
        if index % 50 == 0 {
            state(&mut folder);
        }
    }
    state(&mut folder).into_iter().map(|(_, record)| record).collect()
}

/// Birth time, stack and size.
type Holders = Vec<(Nanos, StackId, u64)>;

/// The live blocks at the driver's peak and at the end, by a plain replay.
fn replay(log: &[Record]) -> (Holders, Holders) {
    let (mut ledger, mut live, mut peak) = (Ledger::default(), BTreeMap::new(), Holders::new());
    let bytes = |holders: &Holders| holders.iter().map(|(.., size)| size).sum::<u64>();
    for record in log {
        let dead = match record {
            Record::Alloc(alloc) => {
                assert_eq!(ledger.allocate(alloc, alloc.t), ledger::Taken::New);
                live.insert(alloc.t, (alloc.t, alloc.stack, alloc.size));
                vec![]
            }
            Record::Free(free) => match ledger.free(free) {
                Released::Freed(born) => vec![born],
                Released::StillHeld => vec![],
                Released::Unknown => panic!("{free:?} frees nothing"),
            },
            Record::Map(map) => ledger.map(map).map(|_| vec![]).expect("a known handle"),
            Record::Unmap(it) => ledger.unmap(it).into_iter().filter_map(|(_, it)| it).collect(),
            Record::Context(end) => ledger.end_context(end.dev, end.ctx),
            _ => vec![],
        };
        dead.iter().for_each(|born| _ = live.remove(born));
        let holders: Holders = live.values().copied().collect();
        if bytes(&holders) > bytes(&peak) {
            peak = holders;
        }
    }
    (peak, live.into_values().collect())
}

/// Each choice toggles one of a few plain blocks, handles or mappings, or ends the context.
fn program(choices: &[(u8, u64, u64)]) -> Vec<Record> {
    let (mut log, mut plain, mut handles, mut maps) = (vec![], [false; 8], [false; 8], [false; 8]);
    for (t, &(what, slot, size)) in (1..).zip(choices) {
        let (i, stack, size) = (slot as usize, StackId(size as u32), size << 10);
        let (ptr, at) = (Address((slot + 1) << 20), Address((slot + 9) << 20));
        let mut toggle = |live: &mut bool, kind| {
            *live = !*live;
            log.push(match *live {
                true => Alloc { t, stack, kind, ptr, size, ..Default::default() }.into(),
                false => Free { t, kind, ptr, ..Default::default() }.into(),
            });
        };
        match what {
            0..8 => toggle(&mut plain[i], Memory::Device),
            8..10 => toggle(&mut handles[i], Memory::Physical),
            10..19 if handles[i] && !maps[i] => {
                maps[i] = true;
                log.push(Map { t, ptr: at, size, handle: ptr, dur: 0 }.into());
            }
            10..19 => {
                maps[i..8.min(i + 2)].fill(false);
                log.push(Unmap { t, ptr: at, size: 2 << 20, dur: 0 }.into());
            }
            _ => {
                plain.fill(false);
                log.push(Context { t, ..Default::default() }.into());
            }
        }
    }
    log
}

macro_rules! rows {
    ($state:expr, $name:ident) => {
        $state.iter().filter_map(|it| if let Record::$name(row) = it { Some(row) } else { None })
    };
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        cases: 128,
        ..Config::default()
    })]

    #[test]
    fn a_folded_log_has_the_same_peak_holders_and_live_blocks(
        choices in prop::collection::vec((0..20u8, 0..8u64, 1..4u64), 1..400),
        cut in 0.0..1.0,
    ) {
        let log = program(&choices);
        let (old, recent) = log.split_at((log.len() as f64 * cut) as usize);
        let state = fold(old);
        prop_assert_eq!(replay(&[&state, recent].concat()), replay(&log));
        let counted: u64 = rows!(state, FoldedAccount).map(|row| row.allocations).sum();
        prop_assert_eq!(counted, rows!(old, Alloc).count() as u64);
        prop_assert!(rows!(state, Alloc).count() <= 3 * 24);
    }
}

fn tensor(t: Nanos, stack: u32, ptr: u64, size: u64) -> Record {
    Tensor { t, stack: StackId(stack), ptr: Address(ptr), size, ..Default::default() }.into()
}

fn tensor_free(t: Nanos, ptr: u64) -> Record {
    TensorFree { t, ptr: Address(ptr), ..Default::default() }.into()
}

fn scope(t: Nanos, op: ScopeOp, source: ScopeSource, name: &str) -> Record {
    Scope { t, op, source, name: name.into(), stack: StackId(9), ..Default::default() }.into()
}

#[test]
fn a_segment_keeps_the_tensor_that_shows_what_it_is() {
    let segment = Alloc { t: 1, ptr: Address(4096), size: 4096, ..Default::default() };
    let mut log = vec![segment.into()];
    for (t, size) in [(10, 100), (20, 100), (30, 900), (40, 100)] {
        log.extend([tensor(t, 1, 4096, size), tensor_free(t + 1, 4096)]);
    }
    let state = fold(&log);

    let kept: Vec<_> = rows!(state, Tensor).map(|it| (it.t, it.reserved)).collect();
    assert_eq!(kept, [(10, Some(4096)), (30, Some(4096))]);
    let totals = rows!(state, FoldedAccount).next().unwrap();
    assert_eq!((totals.tensors, totals.tensor_frees, totals.reserved), (4, 4, Some(4096)));
}

#[test]
fn a_growing_block_leaves_its_lows_and_steps_their_counts() {
    let mut log = vec![tensor(0, 1, 1 << 30, 1)];
    for step in 1..1024 {
        let (t, name) = (step * 4, format!("step {step}"));
        log.push(scope(t, ScopeOp::Push, ScopeSource::Annotation, &name));
        log.extend([tensor(t + 1, 1, (step + 1) << 30, step + 1), tensor_free(t + 2, step << 30)]);
        log.push(scope(t + 3, ScopeOp::Pop, ScopeSource::Annotation, ""));
    }
    let state = fold(&log);

    assert!(state.len() < 16);
    assert_eq!(rows!(state, Folded).next().unwrap().window, 128);
    let lows = &rows!(state, FoldedStack).next().unwrap().lows;
    assert_eq!(lows[1..], (1..32).map(|window| (32 * window, 1)).collect::<Vec<_>>());
    let counts: Vec<_> = rows!(state, FoldedScope).map(|row| row.counts.clone()).collect();
    assert_eq!(counts, [[vec![31], vec![32; 31]].concat()]);
}

#[test]
fn a_block_of_the_autograd_thread_keeps_its_backward_pass() {
    let mut folder = Folder::default();
    for t in [10, 20, 30] {
        folder.add(1, scope(t, ScopeOp::Push, ScopeSource::Backward, ""));
        folder.add(2, tensor(t + 1, 1, t << 10, 100 - t));
        if t != 20 {
            folder.add(2, tensor_free(t + 2, t << 10));
        }
        folder.add(1, scope(t + 3, ScopeOp::Pop, ScopeSource::Backward, ""));
    }
    folder.add(1, tensor(40, 2, 1, 500));
    folder.add(1, tensor_free(41, 1));

    let kept = state(&mut folder).into_iter().skip(1).take(4);
    let kept: Vec<_> = kept.map(|(tid, record)| (tid, record.time().unwrap())).collect();
    assert_eq!(kept, [(1, 20), (2, 21), (1, 23), (1, 40)]);
}

#[test]
fn the_interpreters_teardown_frees_nothing() {
    let state = fold(&[tensor(1, 1, 512, 8), Teardown { t: 2 }.into(), tensor_free(3, 512)]);
    assert_eq!((rows!(state, Tensor).count(), rows!(state, TensorFree).count()), (1, 0));
    assert_eq!(state.last(), Some(&Teardown { t: 2 }.into()));
}

#[test]
fn a_block_that_is_mapped_again_and_again_stays_small() {
    let (handle, size) = (Address(7), 4096);
    let mut log =
        vec![Alloc { kind: Memory::Physical, ptr: handle, size, ..Default::default() }.into()];
    for t in 1..100 {
        let places = [Address(1 << 20), Address(2 << 20)];
        log.extend(places.map(|ptr| Map { t, ptr, size, handle, dur: 0 }.into()));
        log.extend(places.map(|ptr| Unmap { t, ptr, size, dur: 0 }.into()));
    }
    let state = fold(&log);
    assert!(state.len() < 20);
    assert_eq!(replay(&state), replay(&log));
}

#[test]
fn a_block_that_is_mapped_anew_before_it_is_unmapped_stays_small() {
    let (handle, size, place) = (Address(7), 4096, |t| Address(t << 20));
    let mut log =
        vec![Alloc { kind: Memory::Physical, ptr: handle, size, ..Default::default() }.into()];
    for t in 1..100 {
        log.push(Map { t, ptr: place(t), size, handle, dur: 0 }.into());
        log.push(Unmap { t, ptr: place(t - 1), size, dur: 0 }.into());
    }
    let state = fold(&log);
    assert!(state.len() < 20);

    let end = [
        Free { t: 100, kind: Memory::Physical, ptr: handle, ..Default::default() }.into(),
        Unmap { t: 100, ptr: place(99), size, dur: 0 }.into(),
    ];
    for (calls, live) in [(0, 1), (1, 1), (2, 0)] {
        assert_eq!(replay(&[&state, &end[..calls]].concat()).1.len(), live);
    }
}
