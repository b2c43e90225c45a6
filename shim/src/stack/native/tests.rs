//! Compares the cached unwinder with the `backtrace` crate on random call paths.

use std::ffi::{c_int, c_void};
use std::hint::black_box;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

type Leaf<'a> = &'a mut dyn FnMut();
type Step = fn(&[usize], Leaf);

const STEPS: [Step; 8] = [
    padded::<0>,
    padded::<24>,
    padded::<1000>,
    padded::<70_000>,
    realigned,
    through_a_closure,
    through_libc,
    with_a_landing_pad,
];

#[inline(always)]
fn descend(path: &[usize], leaf: Leaf) {
    match path.split_first() {
        Some((&step, rest)) => black_box(STEPS[step])(rest, leaf),
        None => leaf(),
    }
    black_box(());
}

fn padded<const BYTES: usize>(path: &[usize], leaf: Leaf) {
    let mut pad = std::mem::MaybeUninit::<[u8; BYTES]>::uninit();
    black_box(&mut pad);
    descend(path, leaf);
    black_box(&mut pad);
}

/// Aligning the stack makes the compiler find the frame through the frame pointer.
fn realigned(path: &[usize], leaf: Leaf) {
    #[repr(align(256))]
    struct Aligned(u8);
    let aligned = Aligned(1);
    black_box(&aligned);
    descend(path, leaf);
    black_box(&aligned.0);
}

fn through_a_closure(path: &[usize], leaf: Leaf) {
    black_box::<Leaf>(&mut || descend(path, leaf))();
}

fn through_libc(path: &[usize], leaf: Leaf) {
    unsafe extern "C" fn compare(_: *const c_void, _: *const c_void, rest: *mut c_void) -> c_int {
        // SAFETY: `rest` is the closure below.
        unsafe { (*rest.cast::<Leaf>())() };
        0
    }
    let mut rest: Leaf = &mut || descend(path, leaf);
    let mut pair = [0u8; 2];
    // SAFETY: two items of one byte, and a closure that outlives the call.
    unsafe { libc::qsort_r(pair.as_mut_ptr().cast(), 2, 1, Some(compare), (&raw mut rest).cast()) };
}

fn with_a_landing_pad(path: &[usize], leaf: Leaf) {
    let _dropped_after = black_box(vec![0u8]);
    descend(path, leaf);
}

/// Our frames and the oracle's, from the caller of this function outwards.
#[inline(never)]
fn walk_both(unwinder: &mut Unwinder) -> (Vec<Frame>, Vec<Frame>) {
    assert_eq!(unwinder.walk_by_rules(), Ok(()));
    let ours = unwinder.frames().to_vec();
    let mut expected = Vec::new();
    backtrace::trace(|frame| {
        expected.push(Frame { pc: frame.ip() as usize, sp: frame.sp() as usize });
        true
    });
    expected.retain(|frame| frame.pc != 0 && frame.sp >= ours[0].sp);
    (ours, expected)
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn it_agrees_with_backtrace_cold_and_warm(
        paths in prop::collection::vec(prop::collection::vec(0..STEPS.len(), 0..24), 1..4),
    ) {
        let mut unwinder = Unwinder::new(512);
        for path in paths.iter().chain(&paths) {
            let mut walks = Default::default();
            descend(path, &mut || walks = walk_both(&mut unwinder));
            prop_assert!(walks.0.len() > path.len());
            prop_assert_eq!(walks.0, walks.1);
        }
    }
}

#[test]
fn a_deep_stack_keeps_its_innermost_frames() {
    let mut walks = Default::default();
    descend(&[1; 20], &mut || walks = walk_both(&mut Unwinder::new(5)));
    assert_eq!(walks.0, walks.1[..5]);
}
