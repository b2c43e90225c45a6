//! Pins what the user reads for each kind of finding. After a change of wording, `cargo insta
//! review` or `INSTA_UPDATE=always cargo test` rewrites the snapshots.

use memtrace_format::*;

use super::finding::FindingText;
use super::page::{Document, Page};
use crate::base::units::{GIB, MIB};
use crate::findings::{Kind, Settings};
use crate::replay::testing::{Program, session_of};
use crate::report::Report;

fn steps(program: &mut Program, count: u64, mut step: impl FnMut(&mut Program, u64)) {
    for number in 0..count {
        step(program, number);
        program.step();
    }
}

fn scratch(program: &mut Program, line: u32, size: u64) {
    let block = program.alloc(line, size);
    program.launch(&[block]);
    program.free(block);
}

/// A scope that waits this many milliseconds, and uses this much memory for a moment.
fn scope(program: &mut Program, name: &str, waits: u64, size: u64) {
    program.scope(ScopeSource::Annotation, ScopeOp::Push, name);
    (0..waits).for_each(|_| _ = program.tick());
    scratch(program, 5, size);
    program.scope(ScopeSource::Annotation, ScopeOp::Pop, "");
}

fn leak(program: &mut Program) {
    steps(program, 12, |program, _| {
        let kept = program.tensor(4, 64 * MIB);
        program.launch(&[kept]);
        program.mark("turn");
    });
}

fn fragment(program: &mut Program) {
    for _ in 0..7 {
        let segment = program.tensor(2, GIB);
        program.free_tensor(segment, false);
        program.tensor_at(3, segment, 4 * MIB);
    }
    let (t, stack, size) = (program.tick(), program.stack(4), 2 * GIB);
    program.push(Alloc { t, stack, size, status: OUT_OF_MEMORY, ..Default::default() });
    program.push(TensorOom { t, stack, size, ..Default::default() });
}

fn misuse(program: &mut Program) {
    let ptr = program.alloc(2, MIB);
    program.free(ptr);
    program.set(3, ptr, MIB);
    let (t, stack) = (program.tick(), program.stack(4));
    program.push(Free { t, stack, ptr, status: INVALID_VALUE, ..Default::default() });
}

fn waste(program: &mut Program) {
    let [early, late, idle, _unused] =
        [2, 3, 4, 5].map(|line| program.alloc(line, u64::from(line) * 64 * MIB));
    program.set(6, late, 192 * MIB);
    program.set(7, late, 192 * MIB);
    program.launch(&[late, idle]);
    scratch(program, 8, 192 * MIB);
    scratch(program, 9, GIB);
    (0..3001).for_each(|_| program.launch(&[]));
    program.launch(&[early, idle]);
}

fn scopes(program: &mut Program) {
    steps(program, 12, |program, step| {
        scope(program, "load", 20, 4096);
        scope(program, "log", 20, 4096);
        scope(program, "attend", 40 * step * step / 11, (1 + step * step) * 16 * MIB);
    });
}

/// Makes the program one that has a finding of this kind.
fn plant(kind: Kind, program: &mut Program) {
    match kind {
        Kind::Leak | Kind::RangeLeak | Kind::RankOutlier | Kind::Hotspot => leak(program),
        Kind::Fragmentation | Kind::OutOfMemory => fragment(program),
        Kind::MemoryPressure => scratch(program, 3, 7500 * MIB),
        Kind::InvalidFree | Kind::UseAfterFree => misuse(program),
        Kind::EarlyAllocation
        | Kind::LateDeallocation
        | Kind::UnusedAllocation
        | Kind::TemporaryIdleness
        | Kind::RedundantAllocation
        | Kind::DeadWrite
        | Kind::UnfreedAtExit => waste(program),
        Kind::SlowFunction
        | Kind::TimeVariance
        | Kind::InefficientAllocation
        | Kind::MemoryIntensive
        | Kind::TimeMemoryCorrelation => scopes(program),
        Kind::GrowthTrend => {
            let mut buffer = program.tensor(3, MIB);
            steps(program, 12, |program, step| {
                let larger = program.tensor(3, (step + 1) * 32 * MIB);
                program.launch(&[buffer, larger]);
                program.free_tensor(std::mem::replace(&mut buffer, larger), false);
            });
        }
        Kind::CollectorDelay => {
            let mut garbage = Vec::new();
            steps(program, 12, |program, step| {
                garbage.push(program.tensor(3, 64 * MIB));
                program.launch(&garbage[garbage.len() - 1..]);
                if step % 4 == 3 {
                    garbage.drain(..).for_each(|ptr| program.free_tensor(ptr, true));
                }
            });
        }
        Kind::PoolInefficiency => steps(program, 60, |program, _| {
            let segment = program.tensor(3, 16 * MIB);
            program.free_tensor(segment, false);
            program.free(segment);
        }),
        Kind::RepeatedAllocation | Kind::MemorySpike => steps(program, 12, |program, step| {
            scratch(program, 3, if step == 7 { GIB } else { 64 * MIB });
        }),
        Kind::HandleLeak => steps(program, 500, |program, _| {
            program.create(3, HandleKind::Stream);
            program.create(4, HandleKind::Event);
            program.launch(&[]);
        }),
        Kind::HiddenMemory => steps(program, 12, |program, _| {
            scratch(program, 3, MIB);
            let t = program.tick();
            program.push(Reading { t, dev: 0, free: 5 * GIB, total: 8 * GIB });
        }),
        Kind::StrayContext => {
            program.alloc(2, 2 * MIB);
            program.dev = 1;
            steps(program, 30, |program, _| scratch(program, 3, MIB));
        }
        Kind::SlowTransfer => {
            let batch = program.alloc(2, 32 * MIB);
            steps(program, 12, |program, _| program.copy(3, batch, Address(4096), 32 * MIB));
        }
        Kind::StreamRace => {
            let block = program.alloc(2, MIB);
            for (line, stream) in [(3, Stream(0x100)), (4, Stream(0x200))] {
                let (t, op) = (program.tick(), Ordering::NonBlockingStreamCreate);
                program.push(Order { t, op, stream, ..Default::default() });
                program.stream = stream;
                program.set(line, block, MIB);
            }
        }
    }
}

#[derive(serde::Serialize)]
struct First<'a>(&'a Report, Kind);

impl Document for First<'_> {
    fn draw(&self, page: &mut Page) {
        let Self(report, kind) = *self;
        let finding = report.findings.iter().find(|finding| finding.kind == kind);
        let finding = finding.unwrap_or_else(|| panic!("no {kind} in {report}"));
        FindingText { report, finding, number: 1, is_brief: false, depth: None }.draw(page);
    }
}

#[test]
fn each_kind_of_finding_reads_as_its_snapshot() {
    let mut settings = Settings::default();
    settings.set("range_leak.mark", "turn").unwrap();
    for &kind in Kind::ALL {
        let mut program = Program::new();
        plant(kind, &mut program);
        let mut programs = vec![program];
        if kind == Kind::RankOutlier {
            programs.push(Program::new());
            steps(&mut programs[1], 12, |program, _| scratch(program, 3, 64 * MIB));
            programs.iter_mut().zip(0..).for_each(|(it, rank)| it.header.rank = Some(rank));
        }
        let session =
            session_of(programs.into_iter().map(Program::exit).collect(), Default::default());
        let report = Report::build(&session, &settings).unwrap();
        insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(kind.word(), Page::plain(&First(&report, kind)));
        });
    }
}
