//! The rules that the programs in `tests/pools` do not reach.

use memtrace_format::{Address, Alloc, CallOom, DriverPool, Fact, Memory, OUT_OF_MEMORY, PoolId};

use crate::base::units::{GIB, MIB};
use crate::findings::Severity;
use crate::findings::testing::{brief, findings, findings_with};
use crate::frameworks;
use crate::measure::pools::DevicePool;
use crate::replay::testing::Program;

fn refuse(program: &mut Program, kind: Memory, size: u64) {
    let (stack, t, dev) = (program.stack(9), program.tick(), program.dev);
    program.push(Alloc { t, stack, dev, kind, size, status: OUT_OF_MEMORY, ..Alloc::default() });
}

fn survives(program: Program) -> bool {
    findings(program).one("out_of_memory").severity == Severity::Info
}

#[test]
fn a_call_that_allocates_nothing_by_name_has_no_size() {
    let mut program = Program::new();
    program.alloc(1, 7 * GIB);
    let (stack, t) = (program.stack(9), program.tick());
    program.push(CallOom { t, stack, dev: 0, call: "cuModuleLoad".into() });
    let found = findings(program);
    assert_eq!(found.one("out_of_memory").bytes, None);
    assert_eq!(
        brief(found.one("out_of_memory")),
        "critical out_of_memory at train.py:9 in main: Stopped: cuModuleLoad failed from plain demand"
    );
}

#[test]
fn pinned_memory_runs_out_on_the_host() {
    let mut program = Program::new();
    program.alloc_of(Memory::Pinned, 1, GIB);
    refuse(&mut program, Memory::Pinned, GIB);
    let found = findings(program);
    assert_eq!(found.one("out_of_memory").device, None);
    assert!(found.one("out_of_memory").suggestions[0].starts_with("The host refused"));
}

#[test]
fn saving_a_checkpoint_or_cleaning_up_is_not_going_on() {
    let failed = || {
        let mut program = Program::new();
        let weights = program.alloc(1, 7 * GIB);
        refuse(&mut program, Memory::Device, 2 * GIB);
        (program, weights)
    };
    let (mut program, weights) = failed();
    program.copy(2, Address(0x1000), weights, MIB);
    assert!(!survives(program));

    let (mut program, _) = failed();
    (program.tid, program.dev) = (8, 1);
    program.launch(&[]);
    assert!(!survives(program), "another thread, on another device");

    for (status, expected) in [("0", true), ("1", false)] {
        let (mut program, weights) = failed();
        program.launch(&[weights]);
        program.push(Fact { key: "exit_status".into(), value: status.into() });
        assert_eq!(survives(program), expected);
    }
}

fn cause(program: Program) -> (String, usize) {
    let found = findings(program);
    (found.one("out_of_memory").metrics["cause"].as_str().unwrap().into(), found.warnings().len())
}

#[test]
fn a_block_is_dead_only_if_whole_steps_went_by_without_it() {
    for (is_used, expected) in [(true, "demand"), (false, "dead_blocks")] {
        let mut program = Program::new();
        let table = program.alloc(1, 6 * GIB);
        (0..2).for_each(|_| program.launch(&[table]));
        for _ in 0..5 {
            let batch = program.alloc(2, MIB);
            program.launch(&[batch, if is_used { table } else { batch }]);
            program.free(batch);
            program.step();
        }
        refuse(&mut program, Memory::Device, 3 * GIB);
        assert_eq!(cause(program), (expected.into(), 1));
    }
}

#[test]
fn a_leak_and_a_growing_buffer_are_told_apart_and_are_each_one_finding() {
    for (replaces, expected) in [(false, "leak"), (true, "growth")] {
        let (mut program, mut last) = (Program::new(), None);
        for step in 1..=15 {
            let block = program.alloc(9, if replaces { step * 256 * MIB } else { 500 * MIB });
            program.launch(&[block]);
            last.replace(block).filter(|_| replaces).into_iter().for_each(|old| program.free(old));
            program.step();
        }
        refuse(&mut program, Memory::Device, if replaces { 5 * GIB } else { GIB });
        assert_eq!(cause(program), (expected.into(), 1));
    }
}

#[test]
fn a_queue_that_has_filled_up_is_no_cause() {
    let (mut program, mut queue) = (Program::new(), std::collections::VecDeque::new());
    for _ in 0..60 {
        queue.push_back(program.alloc(2, 600 * MIB));
        program.launch(&[queue[0], queue[queue.len() - 1]]);
        if queue.len() > 10 {
            program.free(queue.pop_front().unwrap());
        }
        program.step();
    }
    refuse(&mut program, Memory::Device, 3 * GIB);
    assert_eq!(cause(program), ("demand".into(), 1));
}

/// Each step's tensor is larger than the last, so no cached segment serves it.
fn outgrowing() -> Program {
    let mut program = Program::new();
    for step in 0..60 {
        let tensor = program.tensor(3, (40 + 2 * step) * MIB);
        program.free_tensor(tensor, false);
        program.step();
    }
    program
}

#[test]
fn an_outgrown_cache_is_one_finding_with_a_setting_that_the_replay_proves() {
    let found = findings(outgrowing());
    let finding = found.one("fragmentation");
    assert_eq!((finding.severity, &finding.metrics["class"]), (Severity::Info, &"outgrown".into()));
    assert_eq!(finding.metrics["recommended_alloc_conf"], "expandable_segments:True");
    assert_eq!(finding.peak_saving_bytes, Some((5940 - 160) * MIB));
    assert!(found.of("pool_inefficiency").is_empty());
}

#[test]
fn misses_with_enough_free_are_an_inefficiency() {
    let set = [("fragmentation.min_avoidable_misses", "100"), ("fragmentation.min_hit_rate", "0")];
    let found = findings_with(outgrowing(), &set);
    assert_eq!(found.one("pool_inefficiency").metrics["class"], "avoidable_misses");
}

/// A segment of 200 MiB with three small tensors in it, two of them adjacent.
fn mostly_empty() -> Program {
    let mut program = Program::new();
    let segment = program.alloc(1, 200 * MIB);
    for (line, offset, size) in [(2, 0, 512), (3, 512, 512), (4, 100 * MIB, 2 * MIB)] {
        program.tensor_at(line, Address(segment.0 + offset), size);
    }
    program
}

#[test]
fn a_mostly_empty_pool_is_an_inefficiency_and_no_more() {
    let found = findings(mostly_empty());
    assert_eq!(found.one("pool_inefficiency").bytes, Some(198 * MIB - 1024));
    assert!(found.of("fragmentation").is_empty());
}

#[test]
fn the_map_joins_tensors_that_are_too_small_to_draw() {
    let (session, mut watch) = (mostly_empty().session(), frameworks::pool_watch());
    let trace = session.replay(&session.run.processes[0], &mut [&mut watch]).unwrap();
    let map = watch.map(&trace, DevicePool { dev: 0, id: PoolId::default() }).unwrap().unwrap();
    let site = |index: usize| map.sites[index].as_str();
    let blocks = map.segments[0].blocks.iter().map(|it| (it.offset, it.bytes, it.site.map(site)));
    assert_eq!(
        Vec::from_iter(blocks),
        [(0, 1024, None), (100 * MIB, 2 * MIB, Some("train.py:4 in main"))]
    );
    assert_eq!(map.split.largest_free_block_bytes, 100 * MIB - 1024);
}

#[test]
fn repeated_pressure_is_an_inefficiency() {
    for (rises, expected) in [(5, 0), (6, 1)] {
        let mut program = Program::new();
        program.tensor(1, 2 * MIB);
        for _ in 0..rises {
            let buffer = program.alloc(2, 7 * GIB);
            program.free(buffer);
        }
        assert_eq!(findings(program).of("pool_inefficiency").len(), expected);
    }
}

#[test]
fn a_driver_pool_that_reserves_far_more_than_it_uses() {
    for (used, expected) in [(100, 1), (900, 0)] {
        let mut program = Program::new();
        let t = program.tick();
        program.push(DriverPool { t, reserved: Some(GIB), used: Some(0), ..DriverPool::default() });
        program.alloc_of(Memory::Pooled, 1, used * MIB);
        assert_eq!(findings(program).of("pool_inefficiency").len(), expected);
    }
}
