use memtrace_format::{Address, Launch, Memcpy};

use crate::base::units::MIB;
use crate::findings::Severity;
use crate::findings::testing::{Found, findings, findings_with};
use crate::replay::testing::Program;

const HOST: Address = Address(0x1000);

/// Allocates at line 1, uses and frees.
fn work(program: &mut Program, size: u64) {
    let block = program.alloc(1, size);
    program.launch(&[block]);
    program.free(block);
}

fn verdict(found: &Found, kind: &str) -> (Severity, u64) {
    let finding = found.one(kind);
    (finding.severity, finding.peak_saving_bytes.unwrap() / MIB)
}

#[test]
fn blocks_that_live_only_as_long_as_they_are_used_get_nothing() {
    let mut program = Program::new();
    for size in [300, 200, 300] {
        work(&mut program, size * MIB);
    }

    assert!(findings(program).all.iter().all(|finding| finding.kind == "hotspot"));
}

#[test]
fn an_early_block_saves_only_down_to_the_peak_at_its_use() {
    let mut program = Program::new();
    let early = program.alloc(9, 200 * MIB);
    work(&mut program, 120 * MIB);
    program.launch(&[early]);

    assert_eq!(verdict(&findings(program), "early_allocation"), (Severity::Warning, 120));
}

#[test]
fn a_late_block_saves_only_down_to_a_second_peak() {
    let mut program = Program::new();
    let late = program.alloc(9, 200 * MIB);
    program.launch(&[late]);
    work(&mut program, 300 * MIB);
    program.free(late);
    work(&mut program, 420 * MIB);

    assert_eq!(verdict(&findings(program), "late_deallocation"), (Severity::Warning, 80));
}

#[test]
fn a_site_that_allocates_in_every_step_is_only_info() {
    let mut program = Program::new();
    for _ in 0..8 {
        let late = program.alloc(9, 200 * MIB);
        program.launch(&[late]);
        work(&mut program, 300 * MIB);
        program.free(late);
        program.step();
    }

    assert_eq!(verdict(&findings(program), "late_deallocation"), (Severity::Info, 200));
}

fn with_unused(then: impl FnOnce(&mut Program, Address)) -> Program {
    let mut program = Program::new();
    let unused = program.alloc(9, 100 * MIB);
    work(&mut program, 50 * MIB);
    then(&mut program, unused);
    program
}

#[test]
fn an_unused_block_is_a_warning_unless_it_may_be_used_unseen() {
    let blind = with_unused(|program, _| {
        let t = program.tick();
        program.push(Launch { t, blind: true, ..Launch::default() });
    });
    let in_table = with_unused(|program, unused| {
        let t = program.tick();
        program.push(Memcpy { t, ptrs: vec![unused], ..Memcpy::default() });
    });

    let verdicts = [with_unused(|_, _| {}), blind, in_table]
        .map(|p| verdict(&findings(p), "unused_allocation"));
    assert_eq!(verdicts, [(Severity::Warning, 100), (Severity::Info, 100), (Severity::Info, 100)]);
}

#[test]
fn memory_that_captured_work_names_is_not_unused() {
    let program = with_unused(|program, unused| {
        let (t, ptrs) = (program.tick(), [unused].into_iter().collect());
        program.push(Launch { t, ptrs, captured: true, ..Launch::default() });
    });

    assert!(findings(program).all.iter().all(|f| f.peak_saving_bytes == Some(0)));
}

#[test]
fn the_minimum_size_and_the_choice_of_kinds_leave_findings_out() {
    let count = |set| findings_with(with_unused(|_, _| {}), &[set]).of("unused_allocation").len();

    assert_eq!(count(("inefficient.mem_size", "100M")), 1);
    assert_eq!(count(("inefficient.mem_size", "101M")), 0);
    assert_eq!(count(("inefficient.inefficient_type", "early_allocation,dead_write")), 0);
}

#[test]
fn with_no_launches_lifetimes_are_not_judged() {
    let mut program = Program::new();
    program.alloc(9, 100 * MIB);

    let found = findings(program);
    assert!(found.of("unused_allocation").is_empty());
    assert!(found.not_measured.iter().any(|(what, _)| what == "lifetimes"));
}

#[test]
fn idleness_counts_ops_and_warns_only_across_whole_steps() {
    let idle = |threshold, has_steps| {
        let mut program = Program::new();
        let waiting = program.alloc(9, 100 * MIB);
        program.launch(&[waiting]);
        for _ in 0..10 {
            work(&mut program, 150 * MIB);
            if has_steps {
                program.step();
            }
        }
        program.launch(&[waiting, waiting]);
        if !has_steps {
            program.step();
        }
        let found = findings_with(program, &[("lifetimes.idle_threshold", threshold)]);
        found.of("temporary_idleness").first().map(|_| verdict(&found, "temporary_idleness"))
    };

    assert_eq!(idle("9", true), Some((Severity::Warning, 100)));
    assert_eq!(idle("9", false), Some((Severity::Info, 100)));
    assert_eq!(idle("10", true), None);
}

#[test]
fn a_block_is_redundant_only_beside_a_spent_one_of_its_size() {
    let redundant = |size, is_used_again| {
        let mut program = Program::new();
        let first = program.alloc(9, 100 * MIB);
        program.launch(&[first]);
        work(&mut program, size * MIB);
        if is_used_again {
            program.launch(&[first]);
        }
        findings(program)
            .of("redundant_allocation")
            .first()
            .map(|f| f.peak_saving_bytes.unwrap() / MIB)
    };

    assert_eq!(
        [redundant(100, false), redundant(99, false), redundant(100, true)],
        [Some(100), None, None]
    );
}

#[test]
fn a_write_is_dead_only_if_all_of_it_is_replaced_unread() {
    let dead = |size, is_read| {
        let mut program = Program::new();
        let block = program.alloc(9, 1000);
        program.set(10, block, 1000);
        if is_read {
            program.copy(11, HOST, block, 4);
        }
        program.copy(12, block, HOST, size);
        program.launch(&[block]);
        findings(program).of("dead_write").len()
    };

    assert_eq!([dead(1000, false), dead(999, false), dead(1000, true)], [1, 0, 0]);
}
