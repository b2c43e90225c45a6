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
    padded::<60_000>,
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

#[derive(Default)]
struct Walks {
    digest: Option<Digest>,
    /// Whether the memo knew the stack.
    recognised: bool,
    ours: Vec<Frame>,
    expected: Vec<Frame>,
}

/// Our frames and the oracle's, from this function's outwards.
#[inline(never)]
fn walk_both(unwinder: &mut Unwinder) -> Walks {
    unwinder.frames.clear();
    let digest = Some(unwinder.identify().digest);
    let recognised = unwinder.frames.is_empty();
    unwinder.walk();
    assert!(unwinder.rules.values().all(Option::is_some), "it fell back on the oracle");
    let ours = unwinder.frames.clone();
    let mut expected = Vec::new();
    backtrace::trace(|frame| {
        expected.push(Frame { pc: frame.ip() as usize, sp: frame.sp() as usize });
        true
    });
    expected.retain(|frame| frame.pc != 0 && frame.sp >= ours[0].sp);
    // The two calls return to different places in this function.
    expected[0].pc = ours[0].pc;
    Walks { digest, recognised, ours, expected }
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn it_agrees_with_backtrace_cold_and_warm(
        outer in prop::collection::vec(prop::collection::vec(0..STEPS.len(), 0..3), 1..24),
        shared in prop::collection::vec(0..STEPS.len(), 0..5),
    ) {
        let (mut unwinder, mut seen) = (Unwinder::new(512, 0..0), Vec::<Walks>::new());
        for outer in outer.iter().cycle().take(2 * outer.len()) {
            let mut walks = Walks::default();
            descend(&[&outer[..], &shared].concat(), &mut || walks = walk_both(&mut unwinder));
            prop_assert!(walks.ours.len() > outer.len() + shared.len());
            prop_assert_eq!(&walks.ours, &walks.expected);
            let pcs = |walks: &Walks| walks.ours.iter().map(|it| it.pc).collect::<Vec<_>>();
            for earlier in &seen {
                prop_assert_eq!(earlier.digest == walks.digest, pcs(earlier) == pcs(&walks));
            }
            prop_assert_eq!(walks.recognised, seen.iter().any(|earlier| earlier.ours == walks.ours));
            seen.push(walks);
        }
    }
}

#[test]
fn a_deep_stack_keeps_its_innermost_frames() {
    let mut walks = Walks::default();
    descend(&[1; 20], &mut || walks = walk_both(&mut Unwinder::new(5, 0..0)));
    assert_eq!(walks.ours, walks.expected[..5]);
}

#[test]
fn frames_beyond_the_memos_reach_are_walked_each_time() {
    let mut unwinder = Unwinder::new(512, 0..0);
    for _ in 0..2 {
        let mut walks = Walks::default();
        descend(&[3; 10], &mut || walks = walk_both(&mut unwinder));
        assert!(!walks.recognised);
        assert_eq!(walks.ours, walks.expected);
    }
}
