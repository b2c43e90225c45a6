use super::frame::Frame;
use super::process::LiveProcess;
use crate::base::units::{GIB, MIB};
use crate::replay::Selection;
use crate::replay::testing::{Program, session_of};

/// Each step takes and frees 256 MiB, and keeps `kept(step)` bytes.
pub(crate) fn training(steps: u64, states_steps: bool, kept: impl Fn(u64) -> u64) -> Frame {
    let mut program = Program::new();
    program.alloc(1, GIB);
    for step in 0..steps {
        let scratch = program.alloc(2, 256 * MIB);
        if kept(step) > 0 {
            program.alloc(3, kept(step));
        }
        program.launch(&[scratch]);
        program.free(scratch);
        if states_steps {
            program.step();
        }
    }
    let session = session_of(vec![program.kill()], Selection::default());
    let log = &session.run.processes[0];
    let mut process = LiveProcess::new(&log.header, &session);
    log.read(&session.progress, |tid, record| process.apply(tid, record)).unwrap();
    Frame { devices: process.rows(log, &session, &Default::default(), 10).unwrap() }
}

#[test]
fn a_leak_gives_its_pace_and_the_steps_that_are_left() {
    for steps in [8, 40, 300] {
        let row = training(steps, true, |_| 16 * MIB).devices.remove(0);
        assert_eq!(row.bytes_per_step, Some(16.0 * MIB as f64));
        assert_eq!(row.steps_until_oom, Some((7 * 1024 - 256) / 16 - steps));
        assert_eq!(row.growing.len(), 1);
        assert_eq!(row.growing[0].site, "train.py:3 in main");
    }
}

#[test]
fn growth_is_found_when_it_starts_late_or_comes_rarely_or_has_no_steps() {
    let late = training(1000, true, |step| if step > 600 { MIB } else { 0 });
    assert_eq!(late.devices[0].bytes_per_step, Some(MIB as f64));
    let rare = training(22, true, |step| if step % 3 == 0 { MIB } else { 0 });
    assert_eq!(rare.devices[0].growing.len(), 1);
    // A step is four records of 1 ms.
    let unstated = training(200, false, |_| MIB).devices.remove(0);
    assert_eq!(
        (unstated.bytes_per_step, unstated.bytes_per_second),
        (Some(MIB as f64), Some(250.0 * MIB as f64))
    );
}

#[test]
fn steady_memory_and_a_cache_that_has_filled_do_not_grow() {
    for frame in
        [training(100, true, |_| 0), training(100, true, |step| u64::from(step < 30) * MIB)]
    {
        assert_eq!(frame.devices[0].outlook(), "Memory is not growing.");
    }
    assert_eq!(training(3, true, |_| MIB).devices[0].bytes_per_step, None);
}
