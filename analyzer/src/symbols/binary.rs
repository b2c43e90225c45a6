//! Finds the very build of a binary that ran, and its debug information.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use object::Object;
use rustc_hash::FxHashMap;

use super::dwarf::{Dwarf, Source};
use super::elf::{Elf, Functions};
use super::names::function_name;

const SYSTEM_DEBUG_DIR: &str = "/usr/lib/debug";

/// Why a binary's frames have no names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Problem {
    Missing,
    Rebuilt,
    Unreadable(String),
}

pub(super) struct Binary {
    functions: Functions,
    dwarf: Option<Dwarf>,
    known: FxHashMap<u64, Arc<[Source]>>,
}

/// A binary as a log describes it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Build {
    pub path: Arc<str>,
    /// Empty if it was linked without one.
    pub id: String,
}

/// Where to look for a build.
pub(super) struct Search<'a> {
    pub debug_dirs: &'a [PathBuf],
    /// When the run began, in microseconds since the Unix epoch.
    pub start_us: u64,
}

impl Binary {
    pub fn open(build: &Build, search: &Search) -> Result<Self, Problem> {
        let path = Path::new(&*build.path);
        let original = search.open_original(path, &build.id);
        let mut files: Vec<Elf> = original.iter().cloned().collect();
        let has_lines = |elf: &&Elf| elf.has_section(".debug_info");
        let link = files.first().and_then(Elf::debug_link);
        for other in search.other_places(path, &build.id, link.as_ref().map(|link| &*link.0)) {
            if files.iter().any(|elf| has_lines(&elf)) {
                break;
            }
            let is_same_build = |elf: &Elf| match &link {
                _ if !build.id.is_empty() => elf.build_id() == build.id,
                Some((_, expected)) => checksum(elf) == *expected,
                None => false,
            };
            files.extend(Elf::open(&other).ok().filter(is_same_build));
        }
        let with_names = files.iter().find(|elf| elf.has_section(".symtab")).or(files.first());
        let functions = Functions::new(with_names.cloned().map_or(original, Ok)?);
        let load = |elf| Dwarf::load(elf, search.open_shared(elf).as_ref());
        let dwarf = files.iter().find(has_lines).and_then(load);
        Ok(Self { functions, dwarf, known: FxHashMap::default() })
    }

    /// The call that returns to `offset`, innermost first. Empty if nothing is known of it.
    pub fn call_before(&mut self, offset: u64) -> Arc<[Source]> {
        let resolve = || {
            let address = offset.saturating_sub(1);
            let lines = self.dwarf.as_ref().map(|dwarf| dwarf.sources_at(address));
            let mut sources = lines.unwrap_or_default();
            // Debug information leaves out the namespace of a function that is local to its file.
            if let Some(symbol) = self.functions.symbol_at(address) {
                let outermost = sources.pop().unwrap_or_default();
                sources.push(Source { function: Some(function_name(&symbol).into()), ..outermost });
            }
            sources.into()
        };
        self.known.entry(offset).or_insert_with(resolve).clone()
    }
}

fn checksum(elf: &Elf) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(&elf.bytes);
    crc.sum()
}

impl Search<'_> {
    fn open_original(&self, path: &Path, build_id: &str) -> Result<Elf, Problem> {
        let elf = Elf::open(path).map_err(|error| match error.kind() {
            ErrorKind::NotFound => Problem::Missing,
            _ => Problem::Unreadable(error.to_string()),
        })?;
        let is_rebuilt = elf.build_id() != build_id || build_id.is_empty() && self.is_newer(path);
        if is_rebuilt { Err(Problem::Rebuilt) } else { Ok(elf) }
    }

    /// With no build id, a file's age is all that can tell.
    fn is_newer(&self, path: &Path) -> bool {
        let modified = path.metadata().and_then(|metadata| metadata.modified()).ok();
        let since_epoch = modified.and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
        since_epoch.is_some_and(|time| time.as_micros() > self.start_us.into())
    }

    /// Where GDB looks for debug files, and where a user would put a copy.
    fn other_places(&self, path: &Path, build_id: &str, link: Option<&str>) -> Vec<PathBuf> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let mut names = vec![format!("{name}.debug"), format!("{name}.dbg"), name.into_owned()];
        names.extend(link.map(str::to_owned));
        let folder = path.parent().unwrap_or(path);
        let relative = folder.strip_prefix("/").unwrap_or(folder);
        let mut folders = vec![folder.to_owned(), folder.join(".debug")];
        folders.extend(self.roots().flat_map(|root| [root.to_owned(), root.join(relative)]));
        let mut places = self.places_by_id(build_id);
        places.extend(folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name))));
        places.retain(|place| place != path);
        // A copy may have been renamed, and its build id still tells it.
        let listed = self.debug_dirs.iter().filter_map(|root| root.read_dir().ok()).flatten();
        places.extend(listed.flatten().map(|entry| entry.path()));
        places
    }

    fn places_by_id(&self, build_id: &str) -> Vec<PathBuf> {
        let Some((first, rest)) = build_id.split_at_checked(2) else { return Vec::new() };
        self.roots().map(|root| root.join(format!(".build-id/{first}/{rest}.debug"))).collect()
    }

    fn roots(&self) -> impl Iterator<Item = &Path> {
        self.debug_dirs.iter().map(PathBuf::as_path).chain([Path::new(SYSTEM_DEBUG_DIR)])
    }

    fn open_shared(&self, elf: &Elf) -> Option<Elf> {
        let (path, id) = elf.parse()?.gnu_debugaltlink().ok()??;
        let id = super::elf::hexadecimal(id);
        let mut places = self.places_by_id(&id);
        places.push(String::from_utf8_lossy(path).into_owned().into());
        places.iter().filter_map(|path| Elf::open(path).ok()).find(|elf| elf.build_id() == id)
    }
}
