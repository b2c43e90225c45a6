use memtrace_format::{Address, Context, Free, Memory};

use crate::base::units::MIB;
use crate::findings::Severity;
use crate::findings::testing::{findings, findings_with};
use crate::replay::testing::Program;

/// Each step also allocates, uses and frees 64 MiB at line 1.
fn looping(steps: u64, is_marked: bool, mut body: impl FnMut(&mut Program, u64)) -> Program {
    let mut program = Program::new();
    for step in 0..steps {
        let batch = program.alloc(1, 64 * MIB);
        program.launch(&[batch]);
        body(&mut program, step);
        program.free(batch);
        if is_marked {
            program.step();
        }
    }
    program
}

fn used(program: &mut Program, line: u32, size: u64) -> Address {
    let block = program.alloc(line, size);
    program.launch(&[block]);
    block
}

#[test]
fn a_block_kept_from_every_step_is_a_leak_with_or_without_marks() {
    for is_marked in [true, false] {
        let found = findings(looping(20, is_marked, |program, _| _ = used(program, 9, 4 * MIB)));

        assert_eq!(found.warnings(), ["warning leak at train.py:9 in main: Leaks 4.00 MiB a step"]);
        let leak = found.one("leak");
        assert_eq!(
            (leak.bytes, leak.count, leak.peak_saving_bytes),
            (Some(80 * MIB), 20, Some(76 * MIB))
        );
        assert_eq!(leak.metrics["steps_until_oom"], (8192 - 144) / 4);
        let at_site = found.all.iter().filter(|f| f.site == leak.site && f.kind != "hotspot");
        assert_eq!(at_site.count(), 1, "one cause is one finding");
    }
}

#[test]
fn one_stale_pointer_to_a_leaked_block_does_not_lower_the_saving() {
    let (mut program, mut leaked) = (Program::new(), Vec::new());
    for step in 0..20 {
        (0..3).for_each(|_| program.launch(&[]));
        let batch = used(&mut program, 1, 64 * MIB);
        program.launch(&leaked[leaked.len() - usize::from(step == 7)..]);
        program.free(batch);
        program.step();
        leaked.push(used(&mut program, 9, 4 * MIB));
    }

    assert_eq!(findings(program).one("leak").peak_saving_bytes, Some(19 * 4 * MIB));
}

#[test]
fn severity_follows_the_bytes_grown_and_the_time_left() {
    let severity =
        |size| findings(looping(20, true, |p, _| _ = used(p, 9, size))).one("leak").severity;

    assert_eq!(
        [MIB, 4 * MIB, 40 * MIB].map(severity),
        [Severity::Info, Severity::Warning, Severity::Critical]
    );
}

#[test]
fn a_leak_in_an_irregular_loop_is_found() {
    let mut roll = dice();
    let found = findings(looping(200, false, |program, _| {
        let block = used(program, 9, (1 + roll(16)) * MIB / 4);
        if roll(3) > 0 {
            program.free(block);
        }
    }));

    assert_eq!(found.one("leak").site.as_ref().unwrap().label, "train.py:9 in main");
}

fn dice() -> impl FnMut(u64) -> u64 {
    let mut state = 12345u64;
    move |sides| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) % sides
    }
}

#[test]
fn a_leak_that_starts_late_is_found() {
    let found = findings(looping(300, true, |program, step| {
        let block = used(program, 9, 2 * MIB);
        if step < 220 {
            program.free(block);
        }
    }));

    assert_eq!(found.warnings(), ["warning leak at train.py:9 in main: Leaks 2.00 MiB a step"]);
}

#[test]
fn a_leak_among_requests_that_come_and_go_is_found_and_they_alone_are_none() {
    for leaks in [true, false] {
        let (mut roll, mut open) = (dice(), Vec::new());
        let found = findings(looping(6000, true, |program, _| {
            if open.len() < 5 || open.len() < 60 && roll(2) == 0 {
                open.push(used(program, 9, (1 + roll(16)) * MIB));
            } else {
                let done = open.swap_remove(roll(open.len() as u64) as usize);
                if !leaks || roll(50) > 0 {
                    program.free(done);
                }
            }
        }));

        assert_eq!(found.of("leak").len(), usize::from(leaks));
    }
}

#[test]
fn a_memo_that_fills_ever_more_slowly_is_no_leak() {
    let (mut roll, mut memo) = (dice(), std::collections::HashSet::new());
    let found = findings(looping(400, false, |program, _| {
        if memo.insert(roll(60)) {
            used(program, 9, 8 * MIB);
        }
    }));

    assert!(found.of("leak").is_empty());
}

#[test]
fn a_leak_once_an_epoch_is_found() {
    let found = findings(looping(200, true, |program, step| {
        if step % 40 == 39 {
            used(program, 9, 50 * MIB);
        }
    }));

    assert_eq!(found.one("leak").metrics["period_steps"], 40);
}

#[test]
fn a_bounded_cache_and_a_warm_up_are_no_leaks() {
    let mut cache = std::collections::VecDeque::new();
    let found = findings(looping(40, true, |program, step| {
        cache.push_back(used(program, 9, 16 * MIB));
        if cache.len() > 12 {
            program.free(cache.pop_front().unwrap());
        }
        if step < 10 {
            used(program, 10, 16 * MIB);
        }
    }));

    assert_eq!(found.warnings(), [""; 0]);
    assert!(found.of("leak").is_empty());
}

#[test]
fn a_loop_that_builds_a_model_is_no_leak() {
    let mut program = Program::new();
    let layers: Vec<_> = (0..48).map(|_| program.alloc(9, 16 * MIB)).collect();
    layers.chunks(4).for_each(|layers| program.launch(layers));

    let found = findings(program);
    assert!(found.of("leak").is_empty());
    assert_eq!(found.one("unfreed_at_exit").bytes, Some(48 * 16 * MIB));
}

#[test]
fn a_short_run_says_that_leaks_were_not_measured() {
    let found = findings(looping(3, true, |program, _| _ = used(program, 9, 40 * MIB)));

    assert!(found.of("leak").is_empty());
    assert!(
        found.not_measured.iter().any(|(what, why)| what == "leaks" && why.contains("3 steps"))
    );
}

#[test]
fn four_turns_are_enough_if_each_leaves_the_same_behind() {
    let leaks = |sizes: &[u64]| {
        let found = findings(looping(10 * sizes.len() as u64, true, |program, step| {
            for _ in 0..3 * u64::from(step % 10 == 9) {
                used(program, 9, sizes[step as usize / 10] * MIB);
            }
        }));
        found.of("leak").len()
    };

    assert_eq!(
        [&[20; 4][..], &[20; 3], &[5, 80, 20, 40], &[3, 20, 20, 20, 20]].map(leaks),
        [1, 0, 0, 1]
    );
}

#[test]
fn a_few_turns_whose_blocks_are_all_used_in_the_end_are_no_leak() {
    let mut kept = Vec::new();
    let found = findings(looping(50, true, |program, step| match step {
        49 => program.launch(&kept),
        _ => kept.extend((step % 10 == 5).then(|| used(program, 9, 40 * MIB))),
    }));

    assert!(found.of("leak").is_empty());
}

#[test]
fn what_piles_up_inside_the_last_step_is_no_leak() {
    let found = findings(looping(30, true, |program, step| {
        (0..40 * u64::from(step == 29)).for_each(|_| _ = used(program, 9, 8 * MIB));
    }));

    assert!(found.of("leak").is_empty());
}

#[test]
fn pinned_memory_leaks_apart_from_the_device() {
    let found =
        findings(looping(20, true, |program, _| _ = program.alloc_of(Memory::Pinned, 9, 4 * MIB)));

    let leak = found.one("leak");
    assert_eq!((leak.device, leak.peak_saving_bytes), (None, Some(0)));
    assert_eq!(leak.metrics["memory"], "pinned");
}

#[test]
fn a_buffer_that_is_replaced_by_a_larger_one_is_a_growth_trend() {
    let mut joined = None;
    let found = findings(looping(20, true, |program, step| {
        let larger = used(program, 9, (step + 1) * 4 * MIB);
        joined.replace(larger).into_iter().for_each(|old| program.free(old));
    }));

    assert_eq!(found.one("growth_trend").severity, Severity::Warning);
    assert!(found.of("leak").is_empty());
}

#[test]
fn a_sawtooth_is_a_collector_delay_only_if_the_collector_cuts_it() {
    for gc in [true, false] {
        let mut garbage = Vec::new();
        let found = findings(looping(24, true, |program, step| {
            garbage.push(program.tensor(9, 16 * MIB));
            program.launch(&garbage[garbage.len() - 1..]);
            if step % 8 == 7 {
                garbage.drain(..).for_each(|tensor| program.free_tensor(tensor, gc));
            }
        }));

        let savings: Vec<_> =
            found.of("collector_delay").iter().map(|f| f.peak_saving_bytes).collect();
        assert_eq!(savings, Vec::from_iter(gc.then_some(Some(7 * 16 * MIB))));
        assert_eq!(found.warnings().len(), usize::from(gc));
    }
}

#[test]
fn a_block_that_only_a_reset_frees_was_never_freed() {
    let mut program = Program::new();
    let (freed, _) = (program.alloc(1, 10), program.alloc(2, 77));
    program.free(freed);
    let t = program.tick();
    program.push(Context { t, ..Context::default() });

    assert_eq!(findings(program).one("unfreed_at_exit").bytes, Some(77));
}

#[test]
fn a_range_leak_outlives_the_whole_next_range() {
    let program = || {
        let (mut program, mut previous) = (Program::new(), None);
        for size in [100, 200, 300, 400] {
            program.mark("turn");
            program.alloc(9, size);
            let handed_on = program.alloc(10, 5);
            previous.replace(handed_on).into_iter().for_each(|old| program.free(old));
        }
        program
    };
    let bytes = |set: &[_]| {
        findings_with(program(), set)
            .of("range_leak")
            .iter()
            .map(|f| f.bytes.unwrap())
            .collect::<Vec<_>>()
    };

    assert_eq!(bytes(&[("leaks.mark", "turn")]), [300]);
    assert_eq!(bytes(&[("leaks.mark", "turn"), ("leaks.start_index", "1")]), [200]);
    assert_eq!(bytes(&[("leaks.mark", "turn"), ("leaks.start_index", "2")]), [0; 0]);
    assert_eq!(bytes(&[]), [0; 0]);
}

fn refuse(program: &mut Program, line: u32, ptr: Address, status: u32) {
    let (stack, t) = (program.stack(line), program.tick());
    program.push(Free { t, stack, ptr, status, ..Free::default() });
}

#[test]
fn a_refused_free_names_its_cause_and_both_stacks() {
    const DEINITIALIZED: u32 = 4;
    let mut program = Program::new();
    let (freed, live) = (program.alloc(1, 100), program.alloc(2, 100));
    program.free(freed);
    refuse(&mut program, 11, freed, 1);
    refuse(&mut program, 12, Address(live.0 + 8), 1);
    refuse(&mut program, 13, Address(0x1000), 1);
    refuse(&mut program, 14, live, DEINITIALIZED);

    assert_eq!(
        findings(program).warnings(),
        [
            "critical invalid_free at train.py:1 in main: A block is freed a second time at train.py:11 in main",
            "critical invalid_free at train.py:2 in main: A pointer into the middle of a block is freed at train.py:12 in main",
            "critical invalid_free at train.py:13 in main: A pointer that is no GPU allocation is freed at train.py:13 in main",
        ]
    );
}

#[test]
fn only_an_exact_access_proves_a_use_after_free() {
    for is_exact in [true, false] {
        let mut program = Program::new();
        let block = program.alloc(1, 100);
        program.free(block);
        if is_exact {
            program.set(5, Address(block.0 + 50), 10)
        } else {
            program.launch(&[block])
        }

        assert_eq!(findings(program).of("use_after_free").len(), usize::from(is_exact));
    }
}

#[test]
fn a_pile_that_was_emptied_before_is_no_leak_though_the_run_ends_on_a_rise() {
    let mut pile = Vec::new();
    let found = findings(looping(42, true, |program, step| {
        if step == 20 {
            pile.drain(..).for_each(|block| program.free(block));
        }
        pile.push(used(program, 9, 4 * MIB));
    }));

    assert_eq!(found.of("leak").len(), 0);
}
