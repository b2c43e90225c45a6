//! The binaries of a run, each loaded once for all its processes.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::binary::{Binary, Build, Problem, Search};
use super::dwarf::Source;
use super::packages::Packages;
use super::rules::FrameRules;

#[derive(Clone, Default)]
pub(crate) struct Options {
    pub frameworks: Vec<&'static dyn FrameRules>,
    /// Folders with copies of binaries, or with their separate debug files.
    pub debug_dirs: Vec<PathBuf>,
    /// Code that is never a site: prefixes of paths, of packages or of function names.
    pub skip_prefixes: Vec<String>,
}

type Slot = Arc<OnceLock<Result<Mutex<Binary>, Problem>>>;

#[derive(Default)]
pub(crate) struct Symbolizer {
    pub(super) options: Options,
    pub(super) packages: Packages,
    binaries: Mutex<FxHashMap<Build, Slot>>,
}

impl Symbolizer {
    pub fn new(options: Options) -> Self {
        Self { options, ..Self::default() }
    }

    /// The call that returns to `offset`, in a process that began at `start_us`.
    pub(super) fn call_before(
        &self,
        build: &Build,
        offset: u64,
        start_us: u64,
    ) -> Result<Arc<[Source]>, Problem> {
        let slot = self.binaries.lock().entry(build.clone()).or_default().clone();
        let search = Search { debug_dirs: &self.options.debug_dirs, start_us };
        match slot.get_or_init(|| Binary::open(build, &search).map(Mutex::new)) {
            Ok(binary) => Ok(binary.lock().call_before(offset)),
            Err(problem) => Err(problem.clone()),
        }
    }
}
