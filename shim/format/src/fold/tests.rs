//! What the state keeps. The analyzer tests that replaying it equals replaying the whole log.

use super::*;
use crate::{Teardown, *};

fn state(compactor: &mut Compactor) -> Vec<(u32, Record)> {
    let (mut emission, mut repeats, mut records) =
        (Emission::default(), Repeats::default(), vec![]);
    let mut take = |tid, record| repeats.expand(record, &mut |whole| records.push((tid, whole)));
    while !compactor.emit(&mut emission, 7, &mut take) {}
    records
}

fn fold(log: &[Record]) -> Vec<Record> {
    let mut compactor = Compactor::default();
    for (index, record) in log.iter().enumerate() {
        compactor.add(1, record.clone());
        if index % 50 == 0 {
            state(&mut compactor);
        }
    }
    state(&mut compactor).into_iter().map(|(_, record)| record).collect()
}

/// How many blocks are live after these records.
fn live_after(log: &[Record]) -> usize {
    let mut compactor = Compactor::default();
    log.iter().for_each(|record| compactor.add(1, record.clone()));
    compactor.blocks.memory.live_slots().count()
}

macro_rules! rows {
    ($state:expr, $name:ident) => {
        $state.iter().filter_map(|it| if let Record::$name(row) = it { Some(row) } else { None })
    };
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
    let mut compactor = Compactor::default();
    for t in [10, 20, 30] {
        compactor.add(1, scope(t, ScopeOp::Push, ScopeSource::Backward, ""));
        compactor.add(2, tensor(t + 1, 1, t << 10, 100 - t));
        if t != 20 {
            compactor.add(2, tensor_free(t + 2, t << 10));
        }
        compactor.add(1, scope(t + 3, ScopeOp::Pop, ScopeSource::Backward, ""));
    }
    compactor.add(1, tensor(40, 2, 1, 500));
    compactor.add(1, tensor_free(41, 1));

    let kept = state(&mut compactor).into_iter().skip(1).take(4);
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
    assert_eq!(live_after(&state), 1);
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
        assert_eq!(live_after(&[&state, &end[..calls]].concat()), live);
    }
}

#[test]
fn leaked_handles_leave_a_small_state_that_has_the_graph_in_use() {
    let mut compactor = Compactor::default();
    compactor.set_budget(1 << 20);
    let busy = Handle(1);
    compactor.add(1, Graph { exec: busy, ..Default::default() }.into());
    for t in 2..20_000 {
        let turn: [Record; 4] = [
            Order { t, op: Ordering::StreamCreate, stream: Stream(t), ..Default::default() }.into(),
            Create { t, handle: Handle(t), ..Default::default() }.into(),
            Graph { t, exec: Handle(t), ..Default::default() }.into(),
            GraphLaunch { t, exec: busy, ..Default::default() }.into(),
        ];
        turn.into_iter().for_each(|record| compactor.add(1, record));
    }
    let state: Vec<_> = state(&mut compactor).into_iter().map(|(_, record)| record).collect();

    assert!(state.len() < 500);
    assert!(rows!(state, Graph).any(|graph| graph.exec == busy));
    assert_eq!(rows!(state, FoldedHandles).map(|row| row.live).collect::<Vec<_>>(), [19_998]);
}
