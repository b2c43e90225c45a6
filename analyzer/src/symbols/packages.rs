//! Finds packages that `pip install --target` has put in a folder of any name.
//!
//! An installer lists each file that it writes in a `RECORD`, in a folder beside the package. The
//! user's own files in the same folder are in none.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

/// The key of a `fact` that stores what `installed_part` gave.
pub(super) const FACT: &str = "installed";

/// What is installed in each folder that has been looked at.
#[derive(Default)]
pub(super) struct Packages(Mutex<FxHashMap<PathBuf, FxHashSet<OsString>>>);

impl Packages {
    /// The top folder of the installed package that a file is in, or the file if it stands alone.
    pub fn installed_part<'a>(&self, file: &'a Path) -> Option<&'a Path> {
        let mut folders = self.0.lock();
        file.ancestors().take_while(|_| file.is_absolute()).find(|part| {
            part.parent().zip(part.file_name()).is_some_and(|(folder, name)| {
                folders.entry(folder.into()).or_insert_with(|| installed_in(folder)).contains(name)
            })
        })
    }
}

fn installed_in(folder: &Path) -> FxHashSet<OsString> {
    let entries = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let lists = entries.filter(|path| path.extension() == Some(OsStr::new("dist-info")));
    let mut names = FxHashSet::default();
    for list in lists.filter_map(|path| std::fs::read_to_string(path.join("RECORD")).ok()) {
        let tops =
            list.lines().filter_map(|row| row.trim_start_matches('"').split(['/', ',']).next());
        names.extend(tops.map(OsString::from));
    }
    names
}
