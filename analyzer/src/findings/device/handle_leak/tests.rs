use memtrace_format::HandleKind::{self, Event, Module, Stream};
use memtrace_format::{CodeId, Create, Destroy, Place, Record, Stack, StackId};

use crate::findings::testing::{findings, findings_with};
use crate::replay::testing::Program;

/// A program that makes these calls in each turn, and then launches a kernel.
fn turns(count: u64, mut turn: impl FnMut(&mut Program, u64)) -> Program {
    let mut program = Program::new();
    for number in 0..count {
        turn(&mut program, number);
        program.launch(&[]);
    }
    program
}

fn counts(program: Program) -> Vec<u64> {
    findings(program).of("handle_leak").iter().map(|finding| finding.count).collect()
}

/// Creates one in each of the turns that are chosen.
fn creating(kind: HandleKind, count: u64, mut chosen: impl FnMut(u64) -> bool) -> Program {
    turns(count, |program, turn| {
        if chosen(turn) {
            program.create(3, kind);
        }
    })
}

#[test]
fn what_one_function_leaks_is_one_finding() {
    let found = findings(turns(200, |program, _| {
        program.create(3, Event);
        program.create(4, Stream);
    }));

    let leak = found.one("handle_leak");
    assert_eq!((leak.count, leak.bytes, leak.stack[0].line), (200, None, Some(4)));
    assert_eq!(leak.related[0].stack[0].line, Some(3));
}

#[test]
fn a_leak_is_found_however_it_is_paced() {
    assert_eq!(counts(creating(Event, 1000, |turn| turn % 10 == 3)), [100]);
    assert_eq!(counts(creating(Event, 1000, |turn| turn == 0 || turn >= 800)), [201]);
    assert_eq!(counts(creating(Event, 2000, |turn| turn < 256 || turn % 10 == 0)), [430]);
    assert_eq!(counts(creating(Event, 2500, |turn| turn < 2000)), [2000]);
}

#[test]
fn an_error_path_leaks_though_its_loop_ends_early_and_a_ring_does_not() {
    let destroying = |destroys: fn(u64) -> bool| {
        counts(turns(3000, |program, turn| {
            if turn < 1000 {
                program.create(3, Event);
                program.destroy(3, Event, destroys(turn).into());
            }
        }))
    };

    assert_eq!(destroying(|turn| turn % 10 != 0), [100]);
    assert_eq!(destroying(|turn| turn >= 100), [0; 0]);
}

#[test]
fn a_set_that_levels_off_is_quiet() {
    for (size, length) in [(64, 100), (1000, 1200), (5000, 10_000)] {
        assert_eq!(counts(creating(Event, length, |turn| turn < size)), [0; 0], "{size}");
    }
    for (keys, length) in [(512, 1500), (4096, 10_000)] {
        let (mut seen, mut random) = (vec![false; keys], 1u64);
        let cache = creating(Event, length, |_| {
            random = random.wrapping_mul(6364136223846793005).wrapping_add(1);
            !std::mem::replace(&mut seen[(random >> 33) as usize % keys], true)
        });
        assert_eq!(counts(cache), [0; 0], "{keys}");
    }
}

#[test]
fn a_list_that_is_emptied_is_quiet_though_the_last_is_longest() {
    let program = turns(700, |program, turn| {
        if [200, 400].contains(&turn) {
            program.destroy(3, Event, 200);
        }
        program.create(3, Event);
    });

    assert_eq!(counts(program), [0; 0]);
}

#[test]
fn a_clean_up_at_the_end_does_not_hide_a_pile() {
    let mut program = creating(Event, 300, |_| true);
    program.destroy(3, Event, 300);

    let title = &findings(program).one("handle_leak").title.clone();
    assert_eq!(title, "300 events pile up, and are destroyed only at the end");
}

#[test]
fn a_thread_that_finished_early_still_counts_at_the_clean_up() {
    let mut program = Program::new();
    let frames = vec![(CodeId(1), Place(3))];
    program.push(Stack { id: StackId(1003), frames });
    for stack in [program.stack(3), StackId(1003)] {
        for _ in 0..200 {
            let t = program.tick();
            program.push(Create { t, stack, kind: Event, ..Default::default() });
            program.launch(&[]);
        }
    }
    for made_by in [StackId(3), StackId(1003)] {
        let t = program.tick();
        program.push(Destroy { t, made_by, kind: Event, count: 200, ..Default::default() });
    }

    let title = &findings(program).one("handle_leak").title.clone();
    assert_eq!(title, "400 events pile up, and are destroyed only with their context");
}

#[test]
fn a_set_that_is_made_at_once_is_a_leak_only_if_no_work_follows() {
    for (launches, expected) in [(1, vec![1000]), (64, vec![])] {
        let mut program = Program::new();
        (0..1000).for_each(|_| program.create(3, Stream));
        (0..launches).for_each(|_| program.launch(&[]));
        assert_eq!(counts(program), expected);
    }
}

#[test]
fn modules_leak_if_their_code_repeats_or_they_are_too_many() {
    for (count, reload, expected) in
        [(300, false, vec![]), (300, true, vec![300]), (2000, false, vec![2000])]
    {
        let program = turns(count, |program, _| {
            let (t, stack) = (program.tick(), program.stack(3));
            program.push(Create { t, stack, kind: Module, reload, ..Default::default() });
        });
        assert_eq!(counts(program), expected);
    }
}

#[test]
fn each_thread_may_keep_its_own_unless_threads_never_stop_coming() {
    for (threads, expected) in [(128, vec![]), (500, vec![500])] {
        let program = turns(threads, |program, turn| {
            program.tid = 100 + turn as u32;
            program.create(3, Stream);
        });
        assert_eq!(counts(program), expected);
    }
}

#[test]
fn the_threshold_is_a_setting() {
    assert_eq!(counts(creating(Event, 20, |_| true)), [0; 0]);
    let found = findings_with(creating(Event, 20, |_| true), &[("handle_leak.min_rises", "10")]);
    assert_eq!(found.one("handle_leak").count, 20);
}

#[test]
fn folding_changes_nothing_and_keeps_no_handle() {
    let describe = |share: Option<f64>| {
        let mut program = turns(3000, |program, turn| {
            program.create(3, Event);
            program.create(4, Stream);
            program.launch(&[]);
            program.destroy(3, Event, u64::from(turn % 10 != 0));
            program.destroy(4, Stream, u64::from(turn >= 700));
        });
        if let Some(share) = share {
            program.fold_first(share);
            let left = program.records.iter().filter(|it| matches!(it.1, Record::Create(_)));
            assert!(left.count() as f64 <= 6002.0 * (1.0 - share));
        }
        let leak = findings(program).one("handle_leak").clone();
        (leak.count, leak.title, leak.evidence, leak.stack, leak.suggestions)
    };
    let whole = describe(None);

    assert_eq!(whole.0, 300);
    for share in [0.1, 0.5, 0.97, 1.0] {
        assert_eq!(describe(Some(share)), whole, "{share}");
    }
}
