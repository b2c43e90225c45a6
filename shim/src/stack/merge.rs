//! Puts Python frames among the native frames that run them.

use memtrace_format::{CodeId, Place};

use super::native::Located;
use super::python::Frame;

/// Both lists and the result are innermost first. An interpreter's evaluation frame gives way to
/// the Python frames that it runs.
pub(super) fn merge(
    native: &[Located],
    python: &[Frame],
    is_eval: impl Fn(usize) -> bool,
) -> Vec<(CodeId, Place)> {
    let written = |frame: &Frame| (frame.code, Place(frame.line.into()));
    let mut merged = Vec::with_capacity(native.len() + python.len());
    let mut python = python;
    for frame in native {
        let evaluates = !python.is_empty() && is_eval(frame.pc);
        // Frames below this one whose own native frame was not seen belong here too.
        let within = |py: &&Frame| py.stack_address.is_some_and(|address| address < frame.top);
        let hosted = match python.first() {
            Some(Frame { stack_address: None, .. }) => usize::from(evaluates),
            _ => python.iter().take_while(within).count(),
        };
        merged.extend(python[..hosted].iter().map(written));
        python = &python[hosted..];
        if !evaluates || hosted == 0 {
            merged.push(frame.place);
        }
    }
    merged.extend(python.iter().map(written));
    merged
}

#[cfg(test)]
mod tests {
    use super::*;

    const EVAL: usize = 9;

    /// Native frames of 100 bytes each, and Python frames as a line and a stack address.
    fn merged(native: &[usize], python: &[(u32, Option<usize>)]) -> Vec<u64> {
        let native: Vec<_> = (1..)
            .zip(native)
            .map(|(n, &pc)| Located { pc, top: 100 * n, place: (CodeId(1), Place(pc as u64)) })
            .collect();
        let python: Vec<_> = python
            .iter()
            .map(|&(line, stack_address)| Frame { code: CodeId(2), line, stack_address })
            .collect();
        merge(&native, &python, |pc| pc == EVAL).iter().map(|(_, place)| place.0).collect()
    }

    #[test]
    fn python_frames_replace_the_native_frame_that_holds_their_address() {
        let python = [(31, Some(150)), (32, Some(150)), (33, Some(350))];
        assert_eq!(merged(&[1, EVAL, 2, EVAL, 3], &python), [1, 31, 32, 2, 33, 3]);
    }

    #[test]
    fn without_addresses_each_evaluation_frame_takes_one() {
        assert_eq!(merged(&[1, EVAL, EVAL, 2], &[(31, None), (32, None)]), [1, 31, 32, 2]);
    }

    #[test]
    fn frames_beyond_the_native_depth_are_kept() {
        assert_eq!(merged(&[1, 2], &[(31, Some(150)), (32, Some(900))]), [1, 31, 2, 32]);
    }
}
