//! Several pools on one device.

use memtrace_format::{Alloc, Memory, OUT_OF_MEMORY, Pool, PoolId, TensorOom};

use super::report_of;
use crate::base::units::{GIB, MIB};
use crate::findings::{Kind, MemoryKind};
use crate::render::text::page::Page;
use crate::replay::testing::Program;
use crate::report::views::memory::PeakView;
use crate::report::views::pools::Pools;

fn define(program: &mut Program, number: u32, framework: &str, kind: Option<Memory>) -> PoolId {
    let id = PoolId::new(number).unwrap();
    program.push(Pool { id, framework: framework.into(), kind });
    id
}

#[test]
fn each_pool_has_its_own_figures_framework_and_kind_of_memory() {
    let mut program = Program::new();
    program.tensor(1, 4 * MIB);
    program.pool = define(&mut program, 1, "cupy", None);
    let freed = program.tensor(2, 64 * MIB);
    program.free_tensor(freed, false);
    program.pool = define(&mut program, 2, "jax", Some(Memory::Pinned));
    program.tensor_at(3, memtrace_format::Address(4096), MIB);

    let device = report_of(program).devices.remove(0);
    let rows = device.pools.iter().map(|it| (&*it.framework, it.memory, it.peak_allocated_bytes));
    let expected = [
        ("pytorch", Some(MemoryKind::Device), 4 * MIB),
        ("cupy", Some(MemoryKind::Device), 64 * MIB),
        ("jax", Some(MemoryKind::Pinned), MIB),
    ];
    assert_eq!(Vec::from_iter(rows), expected);
    assert_eq!((&*device.pool.unwrap().framework, device.peak_in_use_bytes), ("cupy", 68 * MIB));
}

/// It empties its cache at every step, and leaks until it fails.
fn ailing(framework: &str) -> Program {
    let mut program = Program::new();
    program.records.retain(|(_, it)| !matches!(it, memtrace_format::Record::Fact(_)));
    program.pool = define(&mut program, 1, framework, None);
    for _ in 0..60 {
        let (kept, scratch) = (program.tensor(2, 128 * MIB), program.tensor(3, 16 * MIB));
        program.launch(&[kept, scratch]);
        program.free_tensor(scratch, false);
        program.free(scratch);
        program.step();
    }
    let (t, stack, pool) = (program.tick(), program.stack(2), program.pool);
    program.push(Alloc { t, stack, size: GIB, status: OUT_OF_MEMORY, ..Default::default() });
    program.push(TensorOom { t, stack, size: GIB, pool, ..Default::default() });
    program
}

#[test]
fn another_frameworks_pool_gets_none_of_pytorchs_words() {
    for (framework, name) in [("cupy", "CuPy's pool"), ("homemade", "the framework's pool")] {
        let report = report_of(ailing(framework));
        for kind in [Kind::Leak, Kind::OutOfMemory, Kind::PoolInefficiency] {
            assert!(report.findings.iter().any(|it| it.kind == kind), "no {kind}");
        }
        let session = ailing(framework).session();
        let pools = Page::plain(&Pools::new(&session, &Default::default()).unwrap());
        let peak = Page::plain(&PeakView::build(&session, None, None).unwrap());
        assert!(pools.contains(name), "{pools}");
        let all = [serde_json::to_string(&report).unwrap(), pools, peak].concat().to_lowercase();
        for word in ["torch", ".cpu()", ".item()", "empty_cache"] {
            assert!(!all.contains(word), "{word} in {all}");
        }
    }
}
