//! The first line of the log.

use std::fs;

use memtrace_format::{FORMAT, Header, VERSION, launcher, run};

use crate::{clock, config, origin};

/// With `launcher::describe`, all that a log holds of the environment.
const LISTED: [&str; 13] = [
    "PYTORCH_CUDA_ALLOC_CONF",
    "PYTORCH_ALLOC_CONF",
    "PYTORCH_HIP_ALLOC_CONF",
    "PYTORCH_NO_CUDA_MEMORY_CACHING",
    "CUDA_VISIBLE_DEVICES",
    "HIP_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "CUDA_LAUNCH_BLOCKING",
    "CUDA_MODULE_LOADING",
    "XLA_PYTHON_CLIENT_PREALLOCATE",
    "LOCAL_RANK",
    "LOCAL_WORLD_SIZE",
    "WORLD_SIZE",
];

/// This process's header, but for `buffered`. Its `run` holds unless it joins other ranks'.
pub(super) fn describe() -> Header {
    let lookup = |name: &str| std::env::var(name).ok();
    let tree = &origin::get().tree;
    let mut env = config::get().in_force.clone();
    env.push((run::ID_VARIABLE.into(), tree.clone()));
    env.extend(launcher::describe(&lookup));
    env.extend(LISTED.into_iter().filter_map(|name| Some((name.into(), lookup(name)?))));
    let text = |path: std::path::PathBuf| path.to_string_lossy().into_owned();
    Header {
        format: FORMAT.into(),
        version: VERSION,
        run: tree.clone() + &launcher::attempt(&lookup),
        host: host_name(),
        pid: std::process::id(),
        rank: launcher::rank(&lookup),
        start_us: clock::start_us(),
        boot_id: read("/proc/sys/kernel/random/boot_id").trim().into(),
        start_ticks: start_ticks().unwrap_or(0),
        program: std::env::current_exe().map(text).unwrap_or_default(),
        cwd: std::env::current_dir().map(text).unwrap_or_default(),
        env,
        handles: true,
        ..Default::default()
    }
}

fn read(path: &str) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

fn host_name() -> String {
    let mut name = [0u8; 256];
    // SAFETY: the buffer has the length given.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len()) };
    String::from_utf8_lossy(name.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}

/// The 22nd field. The second is the program's name in brackets, which may hold anything.
fn start_ticks() -> Option<u64> {
    read("/proc/self/stat").rsplit_once(')')?.1.split_whitespace().nth(19)?.parse().ok()
}
