//! Whether the shim can read the frames of the user's interpreter.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use super::diagnosis::Check;
use super::evidence::Evidence;
use super::traced::Tracer;

const NAME: &str = "Python";
const FUNCTION: &str = "allocate_for_doctor";

const DESCRIBE: &str = "
import platform, sys, sysconfig
kind = platform.python_implementation()
if sysconfig.get_config_var('Py_GIL_DISABLED'):
    kind = 'free-threaded ' + kind
print(kind, platform.python_version())
print(sys.executable)
";

const ALLOCATE: &str = "
import ctypes, sys
cuda, context, block = ctypes.CDLL('libcuda.so.1'), ctypes.c_void_p(), ctypes.c_void_p()
def allocate_for_doctor():
    return cuda.cuMemAlloc_v2(ctypes.byref(block), ctypes.c_size_t(4096))
error = (cuda.cuInit(0) or cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), int(sys.argv[1]))
         or cuda.cuCtxSetCurrent(context) or allocate_for_doctor())
sys.exit('The driver gave error %d.' % error if error else 0)
";

/// With no tracer there is no GPU, and only the version is known.
pub(super) fn check(python: &Path, tracer: Option<&Tracer>, device: u16) -> Check {
    let Ok((version, executable)) = describe(python) else {
        return Check::absent(
            NAME,
            format!("{} does not run; name another with --python", python.display()),
        );
    };
    let Some(tracer) = tracer else {
        return match is_known(&version) {
            true => Check::ok(NAME, format!("{version}, whose frames memtrace can read")),
            false => Check::limited(NAME, format!("{version}: stacks will be native only")),
        };
    };
    let mut command = Command::new(executable);
    command.args(["-c", ALLOCATE, &device.to_string()]);
    match tracer.run(command, "python").and_then(|run| Evidence::read(&run.log)) {
        Ok(log) if log.names_python_function(FUNCTION) => {
            Check::ok(NAME, format!("{version}: an allocation's stack has its Python frames"))
        }
        Ok(log) => match log.note("Python frames") {
            Some(why) => Check::limited(NAME, format!("{version}: {why}")),
            None => Check::failed(NAME, format!("{version}: the log has no Python frames")),
        },
        Err(error) => Check::failed(NAME, format!("{version} under the shim: {error:#}")),
    }
}

/// Its kind and version, and its full path.
fn describe(python: &Path) -> Result<(String, String)> {
    let output = Command::new(python).args(["-c", DESCRIBE]).stdin(Stdio::null()).output()?;
    let text = String::from_utf8(output.stdout)?;
    let mut last_lines = text.lines().rev().map(str::to_owned);
    let (executable, version) = last_lines.next().zip(last_lines.next()).context("no answer")?;
    Ok((version, executable))
}

/// The versions that `shim/src/stack/python/layout.rs` has.
fn is_known(version: &str) -> bool {
    let minor =
        version.strip_prefix("CPython 3.").and_then(|rest| rest.split('.').next()?.parse().ok());
    minor.is_some_and(|minor: u32| (9..=15).contains(&minor))
}
