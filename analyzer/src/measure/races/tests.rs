use memtrace_format::{Handle, Stream};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

/// Stream 0 is the legacy stream, 1 and 2 are blocking, and 3 and 4 are not.
const STREAMS: usize = 5;

fn queue(stream: usize) -> Queue {
    Queue::new(Stream(0x10 * stream as u64), 0, 0)
}

#[derive(Clone, Debug)]
enum Call {
    Access { stream: usize, bytes: Range<u64>, writes: bool },
    Launch(usize),
    Record(usize, u64),
    Wait(usize, u64),
    SyncEvent(u64),
    SyncStream(usize),
    SyncDevice,
}

fn call() -> impl Strategy<Value = Call> {
    let access = (0..STREAMS, 0..40_u64, 1..6_u64, any::<bool>());
    prop_oneof![
        6 => access.prop_map(|(stream, at, n, writes)| Call::Access { stream, bytes: at..at + n, writes }),
        2 => (0..STREAMS).prop_map(Call::Launch),
        3 => (0..STREAMS, 0..2_u64).prop_map(|(stream, event)| Call::Record(stream, event)),
        3 => (0..STREAMS, 0..2_u64).prop_map(|(stream, event)| Call::Wait(stream, event)),
        1 => (0..2_u64).prop_map(Call::SyncEvent),
        2 => (0..STREAMS).prop_map(Call::SyncStream),
        1 => Just(Call::SyncDevice),
    ]
}

/// Racing pairs of calls, by index, as the checker reports them.
fn checked(calls: &[Call]) -> Vec<(usize, usize)> {
    let (mut checker, mut races) = (Checker::default(), Vec::new());
    (1..STREAMS).for_each(|stream| checker.order.create(queue(stream), stream > 2));
    for (tag, call) in calls.iter().cloned().enumerate() {
        match call {
            Call::Access { stream, bytes, writes } => {
                let touches = [Touch { bytes, writes, tag }];
                checker.access(queue(stream), &touches, |race| races.push((*race.earlier, tag)));
            }
            Call::Launch(stream) => checker.order.submit(queue(stream)),
            Call::Record(stream, event) => checker.order.record(Handle(event), queue(stream)),
            Call::Wait(stream, event) => checker.order.stream_waits(queue(stream), Handle(event)),
            Call::SyncEvent(event) => checker.order.host_waits_for_event(Handle(event)),
            Call::SyncStream(stream) => checker.order.host_waits_for_stream(queue(stream)),
            Call::SyncDevice => checker.order.host_waits_for_device(0),
        }
    }
    races
}

/// Every racing pair, from the whole graph of what precedes what, as one bit for each call.
fn naive(calls: &[Call]) -> Vec<(usize, usize)> {
    let stream_of = |call: &Call| match *call {
        Call::Access { stream, .. } => Some(stream),
        Call::Launch(s) | Call::Record(s, _) | Call::Wait(s, _) | Call::SyncStream(s) => Some(s),
        Call::SyncEvent(_) | Call::SyncDevice => None,
    };
    let (mut before, mut races) = (Vec::<u64>::new(), Vec::new());
    for (later, call) in calls.iter().enumerate() {
        let awaited = match call {
            Call::Wait(_, event) | Call::SyncEvent(event) => {
                calls[..later].iter().rposition(|c| matches!(c, Call::Record(_, e) if e == event))
            }
            _ => None,
        };
        let precedes = |&earlier: &usize| {
            let in_order = stream_of(&calls[earlier]).zip(stream_of(call));
            in_order.is_some_and(|(a, b)| a == b || (a.min(b) == 0 && a.max(b) <= 2))
                || matches!(
                    calls[earlier],
                    Call::SyncEvent(_) | Call::SyncStream(_) | Call::SyncDevice
                )
                || matches!(call, Call::SyncDevice)
                || awaited == Some(earlier)
        };
        before.push((0..later).filter(precedes).fold(0, |all, one| all | before[one] | 1 << one));
        for (earlier, other) in calls[..later].iter().enumerate() {
            if let Call::Access { bytes: a, writes: one, .. } = call
                && let Call::Access { bytes: b, writes: other, .. } = other
                && (*one || *other)
                && a.start.max(b.start) < a.end.min(b.end)
                && before[later] >> earlier & 1 == 0
            {
                races.push((earlier, later));
            }
        }
    }
    races
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(6), cases: 600, failure_persistence: None, ..Config::default() })]

    /// After a first race, a write replaces history that a later race might have been found in.
    #[test]
    fn finds_the_first_race_and_no_false_one(calls in prop::collection::vec(call(), 1..60)) {
        let (found, all) = (checked(&calls), naive(&calls));
        prop_assert!(found.iter().all(|race| all.contains(race)), "{found:?} is not in {all:?}");
        prop_assert_eq!(found.first().map(|race| race.1), all.first().map(|race| race.1));
    }
}

#[test]
fn a_long_run_with_a_new_stream_each_turn_holds_little() {
    let mut checker = Checker::default();
    for turn in 1..5000_u64 {
        let stream = queue(turn as usize);
        checker.order.create(stream, true);
        let touches = [Touch { bytes: 16 * turn..16 * turn + 8, writes: true, tag: () }];
        checker.access(stream, &touches, |_| panic!("the ranges are disjoint"));
        checker.order.host_waits_for_stream(stream);
        checker.order.destroy(stream);
    }
    assert!(checker.spans.len() <= FIRST_SWEEP && !checker.has_forgotten());
}

#[test]
fn work_that_is_never_awaited_is_bounded_and_says_so() {
    let mut checker = Checker::default();
    for turn in 0..MAX_SPANS as u64 + 1000 {
        let touches = [Touch { bytes: 16 * turn..16 * turn + 8, writes: true, tag: () }];
        checker.access(queue(1), &touches, |_| panic!("there is one stream"));
    }
    assert!(checker.spans.len() <= MAX_SPANS && checker.has_forgotten());
}
