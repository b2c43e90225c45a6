//! One process's stacks.
//!
//! Stacks share most of their frames, so each distinct place is kept and resolved once, and a stack
//! is a list of their numbers.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use memtrace_format::{CodeId, Header, Place, Record, StackId};
use rustc_hash::FxHashMap;

use super::binary::{Build, Problem};
use super::dwarf::Source;
use super::frame::{Frame, Language, Origin, file_name};
use super::names::short_name;
use super::origin::Role;
use super::rules::Marks;
use super::stored::{self, Stored};
use super::symbolizer::Symbolizer;
use super::tags::{Call, StackTags};

enum Code {
    Python {
        function: Arc<str>,
        file: Arc<str>,
        class: Option<Arc<str>>,
    },
    /// A framework's native function, which a snapshot gives by name alone.
    Named(Arc<str>),
    Native {
        build: Build,
        role: Role,
        problem: OnceLock<Problem>,
    },
}

struct Location {
    code: CodeId,
    place: Place,
    calls: OnceLock<Box<[Call]>>,
}

struct Stack {
    locations: Box<[u32]>,
    has_python: bool,
    frames: OnceLock<Arc<[Frame]>>,
}

pub struct Stacks {
    symbolizer: Arc<Symbolizer>,
    cwd: String,
    start_us: u64,
    codes: FxHashMap<CodeId, Code>,
    locations: Vec<Location>,
    location_numbers: FxHashMap<(CodeId, Place), u32>,
    stacks: FxHashMap<StackId, Stack>,
    /// By the `pair` of a worker's stack and its caller's.
    wholes: FxHashMap<u64, StackId>,
    joined: u32,
    stored: Stored,
}

fn pair(inner: StackId, caller: StackId) -> u64 {
    u64::from(inner.0) << 32 | u64::from(caller.0)
}

impl Stacks {
    pub(crate) fn new(symbolizer: Arc<Symbolizer>, header: &Header) -> Self {
        Self {
            symbolizer,
            cwd: header.cwd.clone(),
            start_us: header.start_us,
            codes: FxHashMap::default(),
            locations: Vec::new(),
            location_numbers: FxHashMap::default(),
            stacks: FxHashMap::default(),
            wholes: FxHashMap::default(),
            joined: 0,
            stored: Stored::default(),
        }
    }

    /// Takes in the definitions that stacks are made of, and ignores other records.
    pub fn define(&mut self, record: &Record) {
        match record {
            Record::Module(module) => {
                let build =
                    Build { path: self.absolute(&module.path), id: module.build_id.clone() };
                let (role, problem) = (
                    Role::among(&self.symbolizer.options.frameworks, &build.path),
                    OnceLock::new(),
                );
                self.codes.insert(module.id, Code::Native { build, role, problem });
            }
            Record::Code(code) if code.file.is_empty() => {
                self.codes.insert(code.id, Code::Named(short_name(&code.function).into()));
            }
            Record::Code(code) => {
                let (function, file) = (code.function.as_str().into(), self.absolute(&code.file));
                let class = (!code.class.is_empty()).then(|| code.class.as_str().into());
                self.codes.insert(code.id, Code::Python { function, file, class });
            }
            Record::Stack(stack) if stack.id != StackId::NONE => {
                let locations = stack.frames.iter().map(|&frame| self.number(frame)).collect();
                self.insert(stack.id, locations);
            }
            Record::Symbol(symbol) => self.stored.add(symbol),
            _ => {}
        }
    }

    fn absolute(&self, path: &str) -> Arc<str> {
        // `<stdin>` is no file.
        if path.is_empty() || path.starts_with('<') {
            return path.into();
        }
        Path::new(&self.cwd).join(path.trim_start_matches("./")).to_string_lossy().into()
    }

    fn number(&mut self, (code, place): (CodeId, Place)) -> u32 {
        *self.location_numbers.entry((code, place)).or_insert_with(|| {
            self.locations.push(Location { code, place, calls: OnceLock::new() });
            self.locations.len() as u32 - 1
        })
    }

    fn insert(&mut self, id: StackId, locations: Box<[u32]>) {
        let is_python = |&number: &u32| matches!(self.code_at(number), Some(Code::Python { .. }));
        let has_python = locations.iter().any(is_python);
        self.stacks.insert(id, Stack { locations, has_python, frames: OnceLock::new() });
    }

    fn code_at(&self, location: u32) -> Option<&Code> {
        self.codes.get(&self.locations[location as usize].code)
    }

    fn locations_of(&self, id: StackId) -> &[u32] {
        self.stacks.get(&id).map_or(&[], |stack| &stack.locations)
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = StackId> {
        self.stacks.keys().copied()
    }

    pub fn has_python(&self, id: StackId) -> bool {
        self.stacks.get(&id).is_some_and(|stack| stack.has_python)
    }

    /// A worker thread's stack. With no Python frames of its own, it goes on with those of the
    /// caller that waits for it.
    #[inline]
    pub fn whole(&mut self, inner: StackId, caller: StackId) -> StackId {
        match self.wholes.get(&pair(inner, caller)) {
            Some(&id) => id,
            None => self.add_whole(inner, caller),
        }
    }

    #[cold]
    fn add_whole(&mut self, inner: StackId, caller: StackId) -> StackId {
        let is_alone = [StackId::NONE, inner].contains(&caller) || inner == StackId::NONE;
        let id = if is_alone || self.has_python(inner) { inner } else { self.join(inner, caller) };
        self.wholes.insert(pair(inner, caller), id);
        id
    }

    fn join(&mut self, inner: StackId, caller: StackId) -> StackId {
        let is_work = |&number: &u32| {
            !matches!(self.code_at(number), Some(Code::Native { role: Role::System, .. }))
        };
        let work = self.locations_of(inner);
        let work = &work[..work.iter().rposition(is_work).map_or(0, |last| last + 1)];
        let locations = [work, self.locations_of(caller)].concat();
        // The shim counts its ids up from 1.
        let id = StackId(u32::MAX - self.joined);
        self.joined += 1;
        self.insert(id, locations.into());
        id
    }

    /// Innermost first, with inlined calls, and without the shim's frames or the interpreter's.
    pub fn frames(&self, id: StackId) -> Arc<[Frame]> {
        let Some(stack) = self.stacks.get(&id) else { return Arc::default() };
        let resolve = || {
            let mut frames: Vec<_> = self.calls(id).map(|call| call.frame.clone()).collect();
            let is_start_up = |frame: &mut Frame| {
                frame.function.as_deref() == Some("_start")
                    || frame.module.as_deref().is_some_and(|path| Role::of(path) == Role::System)
            };
            while frames.pop_if(is_start_up).is_some() {}
            frames.into()
        };
        stack.frames.get_or_init(resolve).clone()
    }

    /// The frames, innermost first, each resolved only when it is reached.
    pub(super) fn calls(&self, id: StackId) -> impl Iterator<Item = &Call> + Clone {
        self.locations_of(id).iter().flat_map(|&number| self.calls_at(number))
    }

    /// The frames that may be a site, innermost first.
    pub(super) fn outside_libraries(&self, id: StackId) -> impl Iterator<Item = &Frame> {
        let may_be_outside = |&&number: &&u32| !matches!(self.code_at(number), Some(Code::Native { role, .. }) if *role != Role::Other);
        let mut stub: Option<&str> = None;
        let locations = self.locations_of(id).iter().filter(may_be_outside);
        let calls = locations.flat_map(|&number| self.calls_at(number));
        calls.map(|call| &call.frame).filter(move |frame| {
            let function = frame.function.as_deref();
            let is_kernel = stub.zip(function).is_some_and(|(stub, name)| is_stub_of(stub, name));
            if frame.origin != Origin::Library {
                stub = None;
            } else if function.is_some_and(|name| name.starts_with("__device_stub__Z")) {
                stub = function;
            }
            frame.origin != Origin::Library && !is_kernel
        })
    }

    /// The innermost frame outside the libraries: the line that asked for a launch or a copy.
    pub fn user_frame(&self, id: StackId) -> Option<Frame> {
        self.outside_libraries(id).next().cloned()
    }

    /// The innermost frame outside the installed packages too, if that is not `user_frame`.
    pub fn called_from(&self, id: StackId) -> Option<Frame> {
        let mut frames = self.outside_libraries(id);
        frames.next().filter(|first| first.origin == Origin::Package)?;
        frames.find(|frame| frame.origin == Origin::User).cloned()
    }

    pub fn tags(&self, id: StackId) -> StackTags {
        StackTags::of(self.calls(id))
    }

    /// Whether any frame has this mark, even outside the site.
    pub(crate) fn has_mark(&self, id: StackId, mark: Marks) -> bool {
        self.calls(id).any(|call| call.marks.contains(mark))
    }

    fn calls_at(&self, location: u32) -> &[Call] {
        let location = &self.locations[location as usize];
        location.calls.get_or_init(|| self.resolve(location))
    }

    fn resolve(&self, location: &Location) -> Box<[Call]> {
        let options = &self.symbolizer.options;
        let call = |frame: Frame, role, class| {
            Call::new(frame.classified(options), role, class, &options.frameworks)
        };
        let offset = location.place.0;
        let native = Frame { offset: Some(offset), ..Frame::default() };
        match self.codes.get(&location.code) {
            None => [call(native, Role::Other, None)].into(),
            Some(Code::Python { function, file, class }) => {
                let frame = Frame {
                    function: Some(function.clone()),
                    file: Some(file.clone()),
                    line: offset.try_into().ok().filter(|&line| line > 0),
                    language: Language::Python,
                    ..Frame::default()
                };
                [call(frame, Role::Other, class.clone())].into()
            }
            Some(Code::Named(function)) => {
                let frame = Frame { function: Some(function.clone()), ..Frame::default() };
                [call(frame, Role::Other, None)].into()
            }
            Some(Code::Native { role: Role::Plumbing, .. }) => Box::default(),
            Some(Code::Native { build, role, problem }) => {
                let mut sources =
                    self.call_before(build, offset, problem).unwrap_or_default().to_vec();
                if sources.is_empty() {
                    sources.push(Source::default());
                }
                let module = Some(build.path.clone());
                let frames = sources.into_iter().map(|Source { function, file, line }| Frame {
                    function,
                    file,
                    line,
                    module: module.clone(),
                    ..native.clone()
                });
                frames.map(|frame| call(frame, *role, None)).collect()
            }
        }
    }

    /// From the log or from the binary, whichever says more. With neither, `problem` gets the
    /// cause.
    fn call_before(
        &self,
        build: &Build,
        offset: u64,
        problem: &OnceLock<Problem>,
    ) -> Option<Arc<[Source]>> {
        let stored = self.stored.get(build, offset).cloned();
        if stored.as_deref().is_some_and(stored::has_lines) {
            return stored;
        }
        match self.symbolizer.call_before(build, offset, self.start_us) {
            Ok(found) => Some(stored.into_iter().fold(found, stored::fuller)),
            Err(cause) => stored.or_else(|| {
                problem.get_or_init(|| cause);
                None
            }),
        }
    }

    /// A `symbol` record for each native frame that the binaries say more about than the log does.
    pub fn symbols_to_store(&self) -> Vec<Record> {
        let symbol = |Location { code, place, .. }: &Location| {
            let Code::Native { build, role, problem } = self.codes.get(code)? else { return None };
            let sources =
                (*role != Role::Plumbing).then(|| self.call_before(build, place.0, problem))??;
            let is_new = self.stored.get(build, place.0) != Some(&sources);
            is_new.then(|| stored::to_record(build, place.0, &sources).into())
        };
        self.locations.iter().filter_map(symbol).collect()
    }

    /// What could not be named among the frames resolved so far, and why.
    pub fn notes(&self) -> Vec<(String, String)> {
        let mut notes = BTreeMap::new();
        for code in self.codes.values() {
            let Code::Native { build, role, problem } = code else { continue };
            let Some(problem) = problem.get() else { continue };
            let what = match role {
                Role::Other => format!("functions and lines in {}", file_name(&build.path)),
                Role::Framework(name) => format!("{name}'s backward nodes and library workspaces"),
                _ => continue,
            };
            let cause = match problem {
                Problem::Missing => "is not on this machine".to_owned(),
                Problem::Rebuilt => "has been rebuilt since the run".to_owned(),
                Problem::Unreadable(error) => format!("cannot be read ({error})"),
            };
            let why = format!(
                "{} {cause}; give --debug-dir a folder with the build that ran, or store the \
                 symbols with `memtrace-analyze symbolize` where it ran",
                build.path
            );
            notes
                .entry(what)
                .and_modify(|old: &mut String| *old = why.clone().min(old.clone()))
                .or_insert(why);
        }
        notes.into_iter().collect()
    }
}

/// nvcc gives a kernel a host function of the same name, which calls `__device_stub__Z5scalePf`.
fn is_stub_of(stub: &str, function: &str) -> bool {
    let name = short_name(function);
    let name = name.rsplit("::").next().unwrap_or_default();
    stub.contains(&format!("{}{name}", name.len()))
}
