use memtrace_format::{GpuTime, Kernel, KernelId, Launch, ScopeOp, ScopeSource};

use super::Insights;
use crate::base::units::MIB;
use crate::findings::Analysis;
use crate::findings::testing::findings;
use crate::replay::testing::Program;

/// One call of a scope that takes `milliseconds`, holds `temporary` MiB, and keeps `kept` MiB.
fn call(program: &mut Program, name: &str, milliseconds: u64, temporary: u64, kept: u64) {
    program.scope(ScopeSource::User, ScopeOp::Push, name);
    let blocks = [temporary, kept].map(|size| (size > 0).then(|| program.alloc(1, size * MIB)));
    let until = program.tick() + milliseconds * 1_000_000;
    while program.tick() < until {}
    blocks[0].into_iter().for_each(|block| program.free(block));
    program.scope(ScopeSource::User, ScopeOp::Pop, "");
    blocks[1].into_iter().for_each(|block| program.free(block));
}

/// The insights into twelve turns of an outer scope, with two ordinary scopes and `subject`.
fn insights(subject: impl Fn(&mut Program, u64)) -> Vec<String> {
    let mut program = Program::new();
    for turn in 0..12 {
        program.scope(ScopeSource::User, ScopeOp::Push, "outer");
        call(&mut program, "load", 10, 0, 0);
        call(&mut program, "store", 11, 0, 0);
        subject(&mut program, turn);
        program.scope(ScopeSource::User, ScopeOp::Pop, "");
    }
    let found = findings(program).all.into_iter().filter(|one| Insights::KINDS.contains(&one.kind));
    let about = |one: &crate::findings::Finding| {
        one.metrics.get("scope").or(one.metrics.get("kernel")).cloned()
    };
    let mut lines: Vec<_> = found
        .map(|one| format!("{} {}", one.kind, about(&one).unwrap().as_str().unwrap()))
        .collect();
    lines.sort();
    lines
}

fn launch(program: &mut Program, id: u32, name: &str, microseconds: u64) {
    let (kernel, t) = (KernelId(id), program.tick());
    program.push(Kernel { id: kernel, name: name.into(), ..Default::default() });
    program.push(Launch { t, kernel, timer: 1, ..Default::default() });
    program.push(GpuTime { t, timer: 1, start: None, dur: microseconds * 1000 });
}

#[test]
fn the_slowest_of_like_scopes_and_a_slow_first_call_are_nothing() {
    assert_eq!(
        insights(|p, turn| call(p, "work", if turn == 0 { 900 } else { 14 }, 0, 0)),
        [""; 0]
    );
}

#[test]
fn a_slow_scope_is_named_and_its_parent_is_not() {
    assert_eq!(insights(|p, _| call(p, "work", 80, 0, 0)), ["slow_function outer > work"]);
}

#[test]
fn an_erratic_scope() {
    let found = insights(|p, turn| call(p, "work", 2 + 25 * (turn % 2), 0, 0));
    assert_eq!(found, ["time_variance outer > work"]);
}

#[test]
fn kernels_are_judged_by_device_time() {
    let kernels = |slow: u64, spread: u64| {
        insights(move |program, turn| {
            launch(program, 1, "small", 100);
            launch(program, 2, "uneven", 110 + spread * (turn % 2));
            launch(program, 3, "large", slow);
        })
    };
    assert_eq!(kernels(200, 20), [""; 0]);
    assert_eq!(kernels(900, 400), ["slow_function large", "time_variance uneven"]);
}

#[test]
fn a_scope_is_inefficient_only_if_it_keeps_under_half() {
    let is_named = |temporary| {
        let found = insights(move |p, _| call(p, "work", 12, temporary, 40));
        found.contains(&"inefficient_allocation outer > work".into())
    };
    assert_eq!([30, 50].map(is_named), [false, true]);
    let found = insights(|p, _| call(p, "work", 12, 500, 1));
    assert!(!found.contains(&"inefficient_allocation outer".into()), "{found:?}");
}

#[test]
fn a_scope_is_memory_intensive_only_beside_its_peers() {
    let is_named = |others: u64| {
        let found = insights(move |program, _| {
            ["a", "b", "c", "d", "e"].iter().for_each(|name| call(program, name, 12, 0, others));
            call(program, "work", 12, 0, 100);
        });
        found.contains(&"memory_intensive outer > work".into())
    };
    assert_eq!([80, 10].map(is_named), [false, true]);
}

#[test]
fn time_is_correlated_with_memory_only_if_it_follows_it() {
    let is_named = |time: fn(u64) -> u64| {
        let found = insights(move |p, turn| call(p, "work", time(turn), 0, 10 + 8 * turn));
        found.contains(&"time_memory_correlation outer > work".into())
    };
    assert!(is_named(|turn| 10 + turn) && !is_named(|turn| 10 + turn % 2));
}
