use memtrace_format::{Address, Capture, Graph, Record};

use crate::base::units::MIB;
use crate::findings::Severity;
use crate::findings::testing::findings;
use crate::replay::testing::Program;

/// Twenty steps that each allocate, use and free a block at line 5.
fn looping(size: impl Fn(u64) -> u64) -> Program {
    let mut program = Program::new();
    let weights = program.alloc(1, 500 * MIB);
    program.alloc(2, 1000);
    for step in 1..=20 {
        let batch = program.alloc(5, size(step) * MIB);
        program.launch(&[weights, batch]);
        program.free(batch);
        program.step();
    }
    program
}

#[test]
fn hotspots_name_what_leads_each_measure_and_nothing_small() {
    let found = findings(looping(|_| 40));

    let titles: Vec<_> = found.of("hotspot").iter().map(|finding| finding.title.as_str()).collect();
    assert_eq!(
        titles,
        [
            "Allocates 800 MiB in all, summed over time (62%)",
            "Holds 500 MiB at the peak (93% of it)",
            "20 launches (100% of all): kernel work",
        ]
    );
}

#[test]
fn churn_at_the_driver_is_a_warning_once_it_costs_time() {
    let severity = |dur| {
        let mut program = looping(|_| 40);
        for (_, record) in &mut program.records {
            if let Record::Alloc(alloc) = record {
                alloc.dur = dur;
            }
        }
        findings(program).one("repeated_allocation").severity
    };

    assert_eq!([1_000, 60_000_000].map(severity), [Severity::Info, Severity::Warning]);
}

#[test]
fn pool_hits_are_no_repeated_allocation() {
    let mut program = Program::new();
    let segment = program.alloc(5, 40 * MIB);
    for _ in 0..20 {
        program.tensor_at(5, segment, 40 * MIB);
        program.free_tensor(segment, false);
        program.step();
    }

    assert!(findings(program).of("repeated_allocation").is_empty());
}

#[test]
fn one_huge_batch_is_a_spike_and_varying_ones_are_not() {
    let found = findings(looping(|step| if step == 13 { 900 } else { 40 }));

    let spike = found.one("memory_spike");
    assert_eq!((spike.severity, spike.peak_saving_bytes), (Severity::Info, Some(860 * MIB)));
    assert_eq!(spike.metrics["step"], 13);
    assert!(findings(looping(|step| 40 + step * 37 % 200)).of("memory_spike").is_empty());
}

#[test]
fn the_step_that_records_a_graph_is_no_spike_but_a_larger_one_is() {
    let spike_in = |large_step| {
        let mut program = Program::new();
        let segment = program.alloc(1, 4000 * MIB);
        let capture = |program: &mut Program, open| {
            let t = program.tick();
            program.push(Capture { t, open, ..Capture::default() });
        };
        for step in 1..=20 {
            let size = if step == large_step { 2000 } else { 10 };
            let batch = program.tensor_at(5, segment, size * MIB);
            if step == 2 {
                capture(&mut program, true);
                let work = program.tensor_at(6, Address(segment.0 + 3000 * MIB), 500 * MIB);
                program.free_tensor(work, false);
                capture(&mut program, false);
                let t = program.tick();
                program.push(Graph { t, ..Graph::default() });
            }
            program.free_tensor(batch, false);
            program.step();
        }
        findings(program).of("memory_spike").first().map(|spike| spike.metrics["steps"].to_string())
    };

    assert_eq!([0, 13].map(spike_in), [None, Some("[13]".into())]);
}
