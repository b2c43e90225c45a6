//! The replay against a naive model, on random programs; and the cases that chance would miss.

use std::ops::Range;

use memtrace_format::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::savings::{Fix, Remedy, measure};
use super::testing::{Program, session_of};
use super::{Account, Flag, Selection, Trace, When};

const SITES: u32 = 4;

#[derive(Clone, Debug)]
enum Action {
    Allocate { line: u32, size: u64, is_tensor: bool },
    Free(usize),
    Use(usize, usize),
}

fn actions() -> impl Strategy<Value = Vec<Action>> {
    let allocate = (1..=SITES, 1..5000u64, any::<bool>());
    let action = prop_oneof![
        allocate.prop_map(|(line, size, is_tensor)| Action::Allocate { line, size, is_tensor }),
        (0..64usize).prop_map(Action::Free),
        (0..64usize, 0..64usize).prop_map(|(a, b)| Action::Use(a, b)),
    ];
    prop::collection::vec(action, 1..80)
}

/// A block, with moments that count the actions.
#[derive(Clone, Debug)]
struct Life {
    line: u32,
    size: u64,
    is_tensor: bool,
    ptr: Address,
    born: usize,
    uses: Vec<usize>,
    died: usize,
}

fn perform(actions: &[Action]) -> (Program, Vec<Life>) {
    let (mut program, mut lives, mut live) = (Program::new(), Vec::<Life>::new(), Vec::new());
    for (now, action) in actions.iter().enumerate() {
        match *action {
            Action::Allocate { line, size, is_tensor } => {
                let ptr =
                    if is_tensor { program.tensor(line, size) } else { program.alloc(line, size) };
                live.push(lives.len());
                lives.push(Life {
                    line,
                    size,
                    is_tensor,
                    ptr,
                    born: now,
                    uses: vec![],
                    died: usize::MAX,
                });
            }
            _ if live.is_empty() => {}
            Action::Free(which) => {
                let life = &mut lives[live.swap_remove(which % live.len())];
                life.died = now;
                if life.is_tensor {
                    program.free_tensor(life.ptr, false)
                } else {
                    program.free(life.ptr)
                }
            }
            Action::Use(a, b) => {
                let used = [a, b].map(|which| live[which % live.len()]);
                used.iter().for_each(|&index| lives[index].uses.push(now));
                program
                    .launch(&used.map(|index| Address(lives[index].ptr.0 + lives[index].size - 1)));
            }
        }
    }
    (program, lives)
}

fn bytes_at(lives: &[Life], now: usize) -> u64 {
    lives.iter().filter(|life| (life.born..life.died).contains(&now)).map(|life| life.size).sum()
}

fn naive_peak(lives: &[Life]) -> u64 {
    (0..100).map(|now| bytes_at(lives, now)).max().unwrap()
}

fn naive_fix(lives: &[Life], fixes: &[(u32, &Remedy)]) -> Vec<Life> {
    let any_dies = |span: Range<usize>| lives.iter().any(|life| span.contains(&life.died));
    let any_is_born = |span: Range<usize>| lives.iter().any(|life| span.contains(&life.born));
    let fix = |life: &Life| {
        let mut fixed = life.clone();
        for (_, remedy) in fixes.iter().filter(|(line, _)| *line == life.line) {
            match (remedy, life.uses.first(), life.uses.last()) {
                (Remedy::AllocateLater, Some(&first), _) if any_dies(life.born..first) => {
                    fixed.born = first
                }
                (Remedy::FreeSooner, _, Some(&last)) if any_is_born(last..life.died) => {
                    fixed.died = last + 1
                }
                (Remedy::DropUnused, None, _) => fixed.size = 0,
                _ => {}
            }
        }
        fixed
    };
    lives.iter().map(fix).collect()
}

fn replay(program: Program) -> Trace {
    replay_part(program, Selection::default())
}

fn replay_part(program: Program, selection: Selection) -> Trace {
    let session = session_of(vec![program.exit()], selection);
    session.replay(&session.run.processes[0], &mut []).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::with_cases(400) })]

    #[test]
    fn totals_holders_and_savings_equal_a_naive_replay(actions in actions()) {
        let (program, lives) = perform(&actions);
        let trace = replay(program);
        let (peak, demand) = (naive_peak(&lives), trace.accounts.in_use(Account::Device(0)));
        prop_assert_eq!((demand.peak, demand.live), (peak, bytes_at(&lives, 99)));

        let peak_at = (0..100).find(|&now| bytes_at(&lives, now) == peak).unwrap();
        let sites = trace.by_site();
        let site = |line| trace.sites.of(StackId(line));
        let lines: Vec<_> = (1..=SITES).filter(|line| lives.iter().any(|life| life.line == *line)).collect();
        for &line in &lines {
            let own: Vec<_> = lives.iter().filter(|life| life.line == line).cloned().collect();
            let usage = &sites[&(Account::Device(0), site(line))];
            prop_assert_eq!((usage.at_peak.bytes, usage.allocated.blocks), (bytes_at(&own, peak_at), own.len() as u64));
        }

        let remedies = [Remedy::AllocateLater, Remedy::FreeSooner, Remedy::DropUnused];
        let fixes: Vec<_> = lines.iter().flat_map(|&line| remedies.iter().map(move |remedy| (line, remedy))).collect();
        let chosen: Vec<_> = fixes.chunks(1).chain(fixes.chunks(5)).collect();
        let plan = |fixes: &&[(u32, _)]| fixes.iter().map(|&(line, remedy)| Fix { device: 0, site: site(line), remedy }).collect();
        let measured = measure(&trace, &chosen.iter().map(plan).collect::<Vec<_>>()).unwrap();
        let expected: Vec<_> = chosen.iter().map(|fixes| peak - naive_peak(&naive_fix(&lives, fixes))).collect();
        prop_assert_eq!(measured, expected);
    }
}

#[test]
fn the_end_of_the_run_is_taken_before_the_interpreter_tears_down() {
    let mut program = Program::new();
    let (tensor, buffer) = (program.tensor(1, 1000), program.alloc(2, 30));
    let t = program.tick();
    program.push(Teardown { t });
    program.free_tensor(tensor, true);
    program.free(buffer);

    let totals = replay(program).accounts.device(0).unwrap().clone();
    let tensors = totals.main_pool().unwrap().1.tensors;
    assert_eq!((tensors.live, tensors.frees), (1000, 0));
    assert_eq!((totals.driver.live, totals.driver.frees), (1030, 1));
}

#[test]
fn a_program_that_outlives_its_embedded_interpreter_is_followed_to_its_end() {
    let mut program = Program::new();
    let t = program.tick();
    program.push(Teardown { t });
    (0..1000).for_each(|_| _ = program.alloc(1, 8));

    assert_eq!(replay(program).accounts.in_use(Account::Device(0)).live, 8000);
}

#[test]
fn a_context_frees_its_blocks_without_counting_frees() {
    let mut program = Program::new();
    program.alloc(1, 100);
    program.alloc_of(Memory::Pooled, 2, 7);
    let t = program.tick();
    program.push(Context { t, ..Context::default() });

    let trace = replay(program);
    let driver = trace.accounts.device(0).unwrap().driver;
    assert_eq!((driver.allocations, driver.frees, driver.live), (2, 0, 7));
    let mut abandoned = Vec::new();
    trace.each_block(|block| abandoned.push(block.has(Flag::Abandoned))).unwrap();
    assert_eq!(abandoned, [true, false]);
}

#[test]
fn a_free_of_an_unknown_address_is_a_hole_in_the_log() {
    let mut program = Program::new();
    program.free(Address(0x1000));

    assert!(replay(program).health.has_holes());
}

#[test]
fn a_stretch_has_its_own_counts_and_peak_and_keeps_the_step_numbers() {
    let mut program = Program::new();
    program.alloc(1, 1000);
    for size in [900, 10, 20, 30, 800] {
        let block = program.alloc(2, size);
        program.free(block);
        program.step();
    }
    let selection =
        Selection { from: Some(When::Step(2)), until: Some(When::Step(4)), ..Selection::default() };

    let trace = replay_part(program, selection);
    let driver = trace.accounts.device(0).unwrap().driver;
    assert_eq!((driver.allocations, driver.frees, driver.peak), (3, 3, 1030));
    assert_eq!((trace.steps.count(), trace.steps.last), (3, 4));
}

fn optimizer_step(program: &mut Program, name: &str) {
    program.scope(ScopeSource::Backward, ScopeOp::Push, "");
    program.scope(ScopeSource::Backward, ScopeOp::Pop, "");
    program.scope(ScopeSource::Torch, ScopeOp::Push, &format!("Optimizer.step#{name}.step"));
    program.scope(ScopeSource::Torch, ScopeOp::Pop, "");
}

#[test]
fn two_optimizers_in_one_turn_are_one_step_and_one_after_the_other_are_not() {
    let (mut together, mut in_turn) = (Program::new(), Program::new());
    for step in 0..10 {
        ["Adam", "SGD"].iter().for_each(|name| optimizer_step(&mut together, name));
        optimizer_step(&mut in_turn, if step < 5 { "Adam" } else { "SGD" });
    }

    assert_eq!([together, in_turn].map(|program| replay(program).steps.count()), [10, 10]);
}

#[test]
fn with_no_marks_the_rarest_steady_allocation_gives_the_steps() {
    let mut program = Program::new();
    (0..6).for_each(|_| _ = program.alloc(1, 8));
    for _ in 0..12 {
        for line in [2, 3, 3, 3] {
            let block = program.alloc(line, 8);
            program.free(block);
        }
    }

    assert_eq!(replay(program).steps.count(), 12);
}
