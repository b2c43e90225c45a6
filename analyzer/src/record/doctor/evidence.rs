//! What a log holds, and whether that is what the workload did.

use std::path::Path;
use std::sync::atomic::AtomicU64;

use anyhow::{Context, Result};
use memtrace_format::Record;

use super::diagnosis::Check;
use super::workload::{Done, KERNEL};
use crate::base::units::{Bytes, Duration, counted};
use crate::findings::Settings;
use crate::replay::{Selection, Session};
use crate::report::Report;

pub(super) struct Evidence {
    report: Report,
    records: Vec<Record>,
    buffered: bool,
}

/// The records of one kind.
macro_rules! records {
    ($evidence:expr, $kind:ident) => {
        $evidence.records.iter().filter_map(|record| match record {
            Record::$kind(record) => Some(record),
            _ => None,
        })
    };
}

impl Evidence {
    pub fn read(log: &Path) -> Result<Self> {
        anyhow::ensure!(log.exists(), "the shim wrote no log");
        let settings = Settings::default();
        let symbols = settings.symbol_options(&[]);
        let session = Session::open(&[log.to_owned()], &[], Selection::default(), symbols)?;
        let process = session.processes().next().context("the log holds no process")?;
        let mut records = Vec::new();
        process.read(&AtomicU64::default(), |_, record| records.push(record.clone()))?;
        let buffered = process.header.buffered;
        Ok(Self { report: Report::build(&session, &settings)?, records, buffered })
    }

    pub fn is_buffered(&self) -> bool {
        self.buffered
    }

    pub fn names_python_function(&self, name: &str) -> bool {
        records!(self, Code).any(|code| code.function == name)
    }

    /// The shim's own reason for not measuring something.
    pub fn note(&self, what: &str) -> Option<&str> {
        records!(self, Note).find(|note| note.what == what).map(|note| note.why.as_str())
    }

    pub fn compare(&self, done: &Done, driver_version: Option<i32>, program: &Path) -> Vec<Check> {
        let (summary, process) = (&self.report.summary, self.report.main_process());
        let live = self.report.devices.iter().map(|device| device.live_bytes).sum();
        let pinned = process.and_then(|process| process.pinned.as_ref());
        let memory = [
            ("allocations", done.allocations, Some(summary.allocations)),
            ("frees", done.frees, Some(summary.frees)),
            ("bytes at the peak", done.peak_bytes, Some(summary.peak_bytes)),
            ("bytes at the end", done.live_bytes, Some(live)),
            ("pinned bytes", done.pinned_bytes, pinned.map(|pinned| pinned.peak_bytes)),
        ];
        let work = [
            ("launches", done.launches, summary.launches),
            ("copies", done.copies, summary.copies),
        ];
        let (allocations, peak) = (counted(done.allocations, "allocation"), Bytes(done.peak_bytes));
        let is_older_than = |needed| driver_version.is_some_and(|version| version < needed);
        vec![
            self.completeness(),
            counts(
                "memory",
                &memory,
                format!("{allocations} and a peak of {peak}, right to the byte"),
            ),
            counts(
                "work",
                &work,
                format!("{} launches, graphs included, and {} copies", done.launches, done.copies),
            ),
            self.stacks(program),
            self.kernel_names(is_older_than(12030)),
            self.argument_layouts(done, is_older_than(12040)),
            self.device_time(),
        ]
    }

    fn completeness(&self) -> Check {
        if self.report.summary.complete {
            return Check::ok("log", format!("complete, with {} records", self.records.len()));
        }
        let gaps = self.report.not_measured.iter().map(|gap| format!("{}: {}", gap.what, gap.why));
        Check::failed("log", format!("incomplete. {}", gaps.collect::<Vec<_>>().join("; ")))
    }

    fn stacks(&self, program: &Path) -> Check {
        let mut frames = self.report.findings.iter().flat_map(|finding| &finding.stack);
        match frames.any(|frame| frame.module.as_deref().map(Path::new) == Some(program)) {
            true => Check::ok("native stacks", "they lead back to the calling program"),
            false => Check::failed("native stacks", "no stack reaches the calling program"),
        }
    }

    fn kernel_names(&self, driver_is_old: bool) -> Check {
        const NAME: &str = "kernel names";
        if records!(self, Kernel).any(|kernel| kernel.name.as_bytes() == KERNEL.to_bytes()) {
            Check::ok(NAME, "the launches carry their kernel's name")
        } else if driver_is_old {
            Check::limited(NAME, "a driver older than CUDA 12.3 gives none")
        } else {
            Check::failed(NAME, self.note(NAME).unwrap_or("the log lacks the kernel's name"))
        }
    }

    fn argument_layouts(&self, done: &Done, driver_is_old: bool) -> Check {
        const NAME: &str = "argument layouts";
        let mut launches = records!(self, Launch);
        let all_found = done.arguments.iter().all(|passed| {
            launches.next().is_some_and(|launch| {
                passed.iter().all(|&address| launch.ptrs.iter().any(|found| found.0 == address))
            })
        });
        if all_found {
            Check::ok(NAME, "each launch's pointers were read, so lifetimes can be judged")
        } else if driver_is_old {
            let effect = "a driver older than CUDA 12.4 gives none, so findings about lifetimes stay at info. Leaks and peaks are unaffected";
            Check::limited(NAME, effect)
        } else {
            let why = self.note("kernel arguments");
            Check::failed(
                NAME,
                why.unwrap_or("a launch in the log lacks a pointer that it was given"),
            )
        }
    }

    fn device_time(&self) -> Check {
        const NAME: &str = "device time";
        let times: Vec<_> = records!(self, GpuTime).map(|time| time.dur).collect();
        let total = times.iter().sum();
        if total == 0 {
            return Check::limited(NAME, "MEMTRACE_GPU_TIME=1 timed nothing");
        }
        let timed = counted(times.len() as u64, "operation");
        Check::ok(NAME, format!("MEMTRACE_GPU_TIME=1 timed {timed}, {} in all", Duration(total)))
    }
}

/// Each figure is its name, what the workload did, and what the report says.
fn counts(name: &'static str, figures: &[(&str, u64, Option<u64>)], if_equal: String) -> Check {
    let differences: Vec<_> = figures
        .iter()
        .filter(|(_, done, logged)| Some(*done) != *logged)
        .map(|(what, done, logged)| match logged {
            Some(logged) => format!("{logged} {what} in the log, not {done}"),
            None => format!("no {what} in the log, not {done}"),
        })
        .collect();
    match differences.is_empty() {
        true => Check::ok(name, if_equal),
        false => Check::failed(name, differences.join("; ")),
    }
}
