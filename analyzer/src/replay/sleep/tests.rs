//! Random pools that sleep, against a count page by page: in a whole log, and in a folded one.

use memtrace_format::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::replay::testing::Program;
use crate::replay::{Account, Trace};

const PAGE: u64 = 4096;
const PAGES: usize = 12;
/// Tensor `n` lies over pages `3n` to `3n + 2`, and fills neither end.
const TENSORS: usize = PAGES / 3;
const MARGIN: u64 = 512;

fn page_at(page: usize) -> Address {
    Address((1 << 30) + page as u64 * PAGE)
}

#[derive(Default)]
struct Model {
    handles: [Option<Address>; PAGES],
    tensors: [bool; TENSORS],
    plain: [Option<(Address, u64)>; 2],
}

impl Model {
    fn in_use(&self) -> u64 {
        let held = |page: usize| self.handles[page].is_some() && self.tensors[page / 3];
        let pages = (0..PAGES).filter(|&page| held(page));
        let tensors = pages.map(|page| if page % 3 == 1 { PAGE } else { PAGE - MARGIN });
        tensors.chain(self.plain.iter().flatten().map(|(_, size)| *size)).sum()
    }

    fn toggle_page(&mut self, page: usize, program: &mut Program) {
        let (ptr, size) = (page_at(page), PAGE);
        if let Some(handle) = self.handles[page].take() {
            let t = program.tick();
            program.push(Unmap { t, ptr, size, dur: 0 });
            let t = program.tick();
            program.push(Free { t, kind: Memory::Physical, ptr: handle, ..Free::default() });
        } else {
            let (handle, t) = (program.alloc_of(Memory::Physical, 9, size), program.tick());
            program.push(Map { t, ptr, size, handle, dur: 0 });
            self.handles[page] = Some(handle);
        }
    }

    fn toggle_tensor(&mut self, tensor: usize, program: &mut Program) {
        let ptr = Address(page_at(3 * tensor).0 + MARGIN);
        self.tensors[tensor] ^= true;
        match self.tensors[tensor] {
            true => _ = program.tensor_at(1 + tensor as u32, ptr, 3 * PAGE - 2 * MARGIN),
            false => program.free_tensor(ptr, false),
        }
    }
}

/// The program, and its bytes in use at the peak and at the end.
fn perform(choices: &[(u8, usize)]) -> (Program, u64, u64) {
    let (mut program, mut model, mut peak) = (Program::new(), Model::default(), 0);
    // Each page first gets a tensor, as a pool's always does.
    for tensor in 0..TENSORS {
        (3 * tensor..3 * tensor + 3).for_each(|page| model.toggle_page(page, &mut program));
        model.toggle_tensor(tensor, &mut program);
        peak = model.in_use();
        model.toggle_tensor(tensor, &mut program);
    }
    for &(what, which) in choices {
        match (what, &mut model.plain[which % 2]) {
            (0..6, _) => model.toggle_page(which, &mut program),
            (6..8, _) => model.toggle_tensor(which % TENSORS, &mut program),
            (_, plain) => match plain.take() {
                Some((ptr, _)) => program.free(ptr),
                None => *plain = Some((program.alloc(7, 3 * PAGE), 3 * PAGE)),
            },
        }
        peak = peak.max(model.in_use());
    }
    (program, peak, model.in_use())
}

fn replay(program: Program) -> Trace {
    let session = program.session();
    session.replay(&session.run.processes[0], &mut []).unwrap()
}

/// The peak that the blocks' lives give, from which the views are drawn.
fn peak_of_lives(trace: &mut Trace) -> u64 {
    let mut lives = Vec::new();
    trace.start = trace.origin();
    trace.each_block(|block| lives.extend(block.account().map(|_| *block))).unwrap();
    let live_at = |seq| lives.iter().filter(|it| it.is_live_at(seq)).map(|it| it.size).sum();
    lives.iter().map(|block| live_at(block.born.seq)).max().unwrap_or(0)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::with_cases(300) })]

    #[test]
    fn a_tensor_is_in_use_as_far_as_it_has_memory(
        choices in prop::collection::vec((0..10u8, 0..PAGES), 1..200),
        folded in prop::option::weighted(0.7, 0.1..1.0),
    ) {
        let (mut program, peak, end) = perform(&choices);
        let whole = replay(perform(&choices).0);
        folded.into_iter().for_each(|share| program.fold_first(share));
        let mut trace = replay(program);

        let demand = trace.accounts.in_use(Account::Device(0));
        let holders: u64 = trace.by_site().values().map(|site| site.at_peak.bytes).sum();
        prop_assert_eq!((demand.peak, holders, demand.live), (peak, peak, end));
        prop_assert_eq!(peak_of_lives(&mut trace), peak);
        let tensors = |trace: &Trace| trace.accounts.device(0).unwrap().main_pool().unwrap().1.tensors;
        prop_assert_eq!(tensors(&trace), tensors(&whole));
    }
}

#[test]
fn addresses_that_were_given_back_are_no_longer_the_pools() {
    let (mut program, mut model) = (Program::new(), Model::default());
    model.toggle_page(0, &mut program);
    program.tensor_at(1, page_at(0), 512);
    program.free_tensor(page_at(0), false);
    model.toggle_page(0, &mut program);
    let t = program.tick();
    program.push(AddressFree { t, ptr: page_at(0), size: PAGE });
    model.toggle_page(0, &mut program);

    assert_eq!(replay(program).accounts.in_use(Account::Device(0)).live, PAGE);
}
