//! Random programs give the same report whether or not their logs were folded.

use memtrace_format::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::report_of;
use crate::replay::testing::Program;
use crate::report::Report;

const PAGE: u64 = 1 << 20;
const PAGES: u64 = 6;
const KINDS: [Memory; 4] = [Memory::Device, Memory::Pooled, Memory::Pinned, Memory::Managed];

/// What a program has live, so that each of its calls is one that the driver would accept.
#[derive(Default)]
struct Live {
    /// With whether the end of a context takes it.
    plain: [Option<(Address, bool)>; PAGES as usize],
    /// Each pool's segments, and whether their halves hold a tensor.
    segments: [Option<(Address, [bool; 2])>; PAGES as usize],
    /// The pages of an expandable segment: the handle of each that is mapped, and its tensor.
    pages: [(Option<Address>, bool); PAGES as usize],
    /// Memory of the program's own that has a handle, a mapping or both.
    mapped: [(Option<Address>, bool); PAGES as usize],
    handles: u64,
}

impl Live {
    fn create(&mut self, program: &mut Program, line: u32, size: u64) -> Address {
        self.handles += 1;
        let (ptr, t, stack) = (Address(self.handles), program.tick(), program.stack(line));
        program.push(Alloc { t, stack, kind: Memory::Physical, ptr, size, ..Default::default() });
        ptr
    }

    fn perform(&mut self, program: &mut Program, (what, slot, size): (u8, u64, u64)) {
        let (at, line) = (slot as usize, size as u32);
        let (page, own) = (Address((1 << 50) + slot * PAGE), Address((2 << 50) + slot * 8 * PAGE));
        program.pool = PoolId::DEFAULT;
        match what {
            0..6 => match self.plain[at].take() {
                Some((ptr, _)) => program.free(ptr),
                None => {
                    let kind = KINDS[what as usize % KINDS.len()];
                    let ptr = program.alloc_of(kind, line, size * PAGE / 2);
                    self.plain[at] = Some((ptr, kind != Memory::Pooled));
                }
            },
            6..12 => {
                program.pool = PoolId::new(slot as u32 % 2).unwrap();
                let (ptr, halves) = self.segments[at]
                    .get_or_insert_with(|| (program.alloc(9, 8 * PAGE), [false; 2]));
                let half = what as usize % 2;
                let ptr = Address(ptr.0 + half as u64 * 4 * PAGE);
                halves[half] ^= true;
                match halves[half] {
                    true => _ = program.tensor_at(10 + line, ptr, size * PAGE),
                    false => program.free_tensor(ptr, false),
                }
            }
            12 => {
                let idle = self.segments[at].take_if(|(_, halves)| *halves == [false; 2]);
                idle.into_iter().for_each(|(ptr, _)| program.free(ptr));
            }
            13..17 if self.pages[at].1 => {
                self.pages[at].1 = false;
                program.free_tensor(page, false);
            }
            13..17 => {
                if self.pages[at].0.is_none() {
                    self.pages[at].0 = Some(self.create(program, 9, PAGE));
                    map(program, page, PAGE, self.pages[at].0);
                }
                self.pages[at].1 = true;
                program.tensor_at(20 + line, page, size * PAGE / 4);
            }
            // With a tensor on the page, this is sleep mode.
            17..19 => match self.pages[at].0.take() {
                Some(handle) => {
                    unmap(program, page, PAGE);
                    release(program, handle);
                }
                None if self.pages[at].1 => {
                    self.pages[at].0 = Some(self.create(program, 9, PAGE));
                    map(program, page, PAGE, self.pages[at].0);
                }
                None => {}
            },
            // A failed attempt to grow an expandable segment.
            19 => {
                let handles: Vec<_> =
                    (0..size).map(|_| self.create(program, 9, 50 * PAGE)).collect();
                handles.into_iter().for_each(|handle| release(program, handle));
            }
            20..23 => match self.mapped[at] {
                (None, false) => {
                    self.mapped[at] = (Some(self.create(program, 30, size * PAGE)), true);
                    map(program, own, PAGE, self.mapped[at].0);
                }
                (Some(handle), is_mapped) if what == 20 || !is_mapped => {
                    self.mapped[at].0 = None;
                    release(program, handle);
                }
                _ => {
                    self.mapped[at].1 = false;
                    unmap(program, own, PAGE);
                }
            },
            23 if size == 1 => {
                let t = program.tick();
                program.push(Context { t, ..Default::default() });
                self.segments = Default::default();
                self.plain.iter_mut().for_each(|it| _ = it.take_if(|(_, is_taken)| *is_taken));
            }
            _ => program.launch(&[]),
        }
    }
}

fn map(program: &mut Program, ptr: Address, size: u64, handle: Option<Address>) {
    let t = program.tick();
    program.push(Map { t, ptr, size, handle: handle.unwrap(), dur: 0 });
}

fn unmap(program: &mut Program, ptr: Address, size: u64) {
    let t = program.tick();
    program.push(Unmap { t, ptr, size, dur: 0 });
}

fn release(program: &mut Program, ptr: Address) {
    let t = program.tick();
    program.push(Free { t, kind: Memory::Physical, ptr, ..Default::default() });
}

fn program(choices: &[(u8, u64, u64)]) -> Program {
    let (mut program, mut live) = (Program::new(), Live::default());
    program.push(Pool { id: PoolId::new(1).unwrap(), framework: "cupy".into(), kind: None });
    program.alloc(40, PAGE);
    // A fold's windows grow with the run. Waiting first makes each far longer than one call.
    (0..300).for_each(|_| _ = program.tick());
    choices.iter().for_each(|&choice| live.perform(&mut program, choice));
    program
}

/// Totals, peaks and holders.
fn figures(report: &Report) -> serde_json::Value {
    let (mut device, process) = (report.devices[0].clone(), &report.processes[0]);
    (device.timeline, device.top_fixes, device.growth_bytes, device.peak_step) = Default::default();
    json!([device, process.pinned, process.managed, process.launches, process.whole])
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(14),
        failure_persistence: None,
        ..ProptestConfig::with_cases(400)
    })]

    #[test]
    fn a_folded_log_replays_as_the_whole_one_does(
        choices in prop::collection::vec((0..25u8, 0..PAGES, 1..5u64), 8..300),
        share in 0.2..=1.0,
    ) {
        let mut folded = program(&choices);
        folded.fold_first(share);
        let (folded, whole) = (report_of(folded), report_of(program(&choices)));
        prop_assert_eq!(figures(&folded), figures(&whole));

        let (folded, whole) = (&folded.devices[0].timeline, &whole.devices[0].timeline);
        for (folded, whole) in
            [(&folded.in_use_bytes, &whole.in_use_bytes), (&folded.driver_bytes, &whole.driver_bytes)]
        {
            // A window of the fold is at most this many spans long.
            let near = whole.len() / 16 + 2;
            for (at, (&shown, &high)) in folded.iter().zip(whole).enumerate() {
                let around = &whole[at.saturating_sub(near)..whole.len().min(at + near + 1)];
                let fits = high <= shown && Some(&shown) <= around.iter().max();
                prop_assert!(fits, "span {} shows {} for {}, amid {:?}", at, shown, high, around);
            }
        }
    }
}
