//! Proves that recording works on this machine: runs known work under the shim, and compares the
//! log with it.

mod diagnosis;
mod evidence;
mod folder;
mod python;
mod traced;
pub(crate) mod workload;

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use self::diagnosis::{Check, Diagnosis};
use self::evidence::Evidence;
use self::traced::Tracer;
use self::workload::{Outcome, Stop};

pub(crate) struct Plan {
    pub shim: Result<PathBuf>,
    pub device: u16,
    /// Where the user's logs will go.
    pub folder: PathBuf,
    pub python: PathBuf,
}

pub(crate) fn examine(plan: &Plan) -> Result<Diagnosis> {
    let scratch = folder::Scratch::new(&plan.folder)?;
    let mut checks = Vec::new();
    let mut evidence = None;
    let tracer = plan.shim.as_ref().map(|shim| Tracer { shim, folder: scratch.path() });
    match &tracer {
        Ok(tracer) => evidence = check_gpu(tracer, plan.device, &mut checks)?,
        Err(error) => checks.push(Check::failed("shim", format!("{error:#}"))),
    }
    let on_gpu = tracer.ok().filter(|_| evidence.is_some());
    checks.push(python::check(&plan.python, on_gpu.as_ref(), plan.device));
    checks.push(scratch.check(evidence.as_ref().map(Evidence::is_buffered)));
    Ok(Diagnosis::new(checks, evidence.is_some()))
}

/// Gives the log's contents if the workload ran to its end and left one.
fn check_gpu(tracer: &Tracer, device: u16, checks: &mut Vec<Check>) -> Result<Option<Evidence>> {
    let program = std::env::current_exe().context("cannot find this program's own path")?;
    let mut command = Command::new(&program);
    command.args(["doctor", "--workload", "--device", &device.to_string()]);
    let ran = tracer.run(command, "workload").and_then(|run| {
        let last_line = run.stdout.lines().last().unwrap_or_default();
        Ok((serde_json::from_str::<Outcome>(last_line)?, run))
    });
    let (outcome, run) = match ran {
        Ok(ran) => ran,
        Err(error) => {
            checks.push(Check::failed("workload", format!("under the shim, {error:#}")));
            return Ok(None);
        }
    };

    let shim = tracer.shim.display();
    checks.push(match outcome.shim_is_loaded {
        true => Check::ok("shim", format!("{shim} loads")),
        false => Check::failed("shim", format!("{shim} does not load: {}", run.stderr.trim())),
    });
    if let Some(version) = outcome.driver_version {
        checks
            .push(Check::ok("driver", format!("CUDA {}.{}", version / 1000, version % 1000 / 10)));
    }
    let done = match outcome.result {
        Ok(done) => done,
        Err(stop) => {
            checks.push(match stop {
                Stop::NoDriver => Check::absent("driver", NO_DRIVER),
                Stop::NoDevice(why) => Check::absent("GPU", why),
                Stop::Failed(why) => Check::failed("workload", why),
            });
            return Ok(None);
        }
    };
    checks.push(Check::ok("GPU", format!("device {device}, {}", done.device_name)));
    match Evidence::read(&run.log) {
        Ok(evidence) => {
            checks.extend(evidence.compare(&done, outcome.driver_version, &program));
            Ok(Some(evidence))
        }
        Err(error) => {
            checks.push(Check::failed("log", format!("{error:#}. {}", run.stderr.trim())));
            Ok(None)
        }
    }
}

const NO_DRIVER: &str = "NVIDIA's libcuda.so.1 was not found. memtrace also records HIP on AMD's \
    GPUs, but doctor has no workload for them";
