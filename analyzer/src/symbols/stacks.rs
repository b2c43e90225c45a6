//! One process's stacks.
//!
//! Stacks share most of their frames, so each distinct place is kept and resolved once, and a stack
//! is a node in a tree of their numbers.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use memtrace_format::{CodeId, Fact, Header, Place, Record, StackId};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::binary::{Build, Problem};
use super::dwarf::Source;
use super::frame::{Frame, Language, Origin, file_name};
use super::names::short_name;
use super::origin::{Role, package};
use super::packages;
use super::rules::{FrameRules, Marks};
use super::stored::{self, Stored};
use super::symbolizer::Symbolizer;
use super::tags::{Call, StackTags};
use super::tree::{Node, Tree};

/// A stack's list of frames takes some 4 KB, so only this many are kept.
const MOST_LISTS: usize = 4096;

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
    /// It is in a `<string>` that a library wrote.
    is_generated: bool,
    calls: OnceLock<Box<[Call]>>,
}

struct Stack {
    node: Node,
    has_python: bool,
    in_module: bool,
}

pub struct Stacks {
    symbolizer: Arc<Symbolizer>,
    cwd: String,
    start_us: u64,
    codes: FxHashMap<CodeId, Code>,
    locations: Vec<Location>,
    location_numbers: FxHashMap<(CodeId, Place, bool), u32>,
    tree: Tree,
    stacks: FxHashMap<StackId, Stack>,
    lists: Mutex<FxHashMap<Node, Arc<[Frame]>>>,
    /// By the `pair` of a worker's stack and its caller's.
    wholes: FxHashMap<u64, StackId>,
    joined: u32,
    stored: Stored,
    /// The installed packages that the log itself names.
    stored_packages: BTreeSet<PathBuf>,
    /// The names of the frameworks whose pools the shim saw into.
    hooked: Vec<&'static str>,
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
            tree: Tree::default(),
            stacks: FxHashMap::default(),
            lists: Mutex::default(),
            wholes: FxHashMap::default(),
            joined: 0,
            stored: Stored::default(),
            stored_packages: BTreeSet::new(),
            hooked: Vec::new(),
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
                let node = self.locate(&stack.frames);
                self.insert(stack.id, node);
            }
            Record::Pool(pool) => {
                let owners = self.frameworks().iter().filter(|it| it.key() == pool.framework);
                self.hooked.extend(Vec::from_iter(owners.map(|it| it.name())));
            }
            Record::Symbol(symbol) => self.stored.add(symbol),
            Record::Fact(fact) if fact.key == packages::FACT => {
                self.stored_packages.insert(fact.value.as_str().into());
            }
            _ => {}
        }
    }

    pub(super) fn frameworks(&self) -> &[&'static dyn FrameRules] {
        &self.symbolizer.options.frameworks
    }

    pub(super) fn is_hooked(&self, framework: &str) -> bool {
        self.hooked.contains(&framework)
    }

    fn absolute(&self, path: &str) -> Arc<str> {
        // `<stdin>` is no file.
        if path.is_empty() || path.starts_with('<') {
            return path.into();
        }
        Path::new(&self.cwd).join(path.trim_start_matches("./")).to_string_lossy().into()
    }

    fn locate(&mut self, frames: &[(CodeId, Place)]) -> Node {
        let (mut node, mut python_caller) = (Node::EMPTY, None);
        for &(code, place) in frames.iter().rev() {
            let file = match self.codes.get(&code) {
                Some(Code::Python { file, .. }) => Some(&**file),
                _ => None,
            };
            // `python -c` and `exec` give the user's own code the same name.
            let is_generated =
                file == Some("<string>") && python_caller.is_some_and(|it| self.generates_code(it));
            let is_python = file.is_some();
            let key = (code, place, is_generated);
            let number = *self.location_numbers.entry(key).or_insert_with(|| {
                self.locations.push(Location { code, place, is_generated, calls: OnceLock::new() });
                self.locations.len() as u32 - 1
            });
            python_caller = is_python.then_some(number).or(python_caller);
            node = self.tree.child(node, number);
        }
        node
    }

    fn generates_code(&self, location: u32) -> bool {
        let generates = |call: &Call| {
            call.marks.contains(Marks::GENERATES_CODE) || package(&call.frame) == Some("triton")
        };
        self.locations[location as usize].is_generated
            || self.calls_at(location).iter().any(generates)
    }

    fn insert(&mut self, id: StackId, node: Node) {
        let classes = self.tree.frames(node).filter_map(|number| match self.code_at(number) {
            Some(Code::Python { class, .. }) => Some(class),
            _ => None,
        });
        let (has_python, in_module) =
            (classes.clone().next().is_some(), { classes }.any(Option::is_some));
        self.stacks.insert(id, Stack { node, has_python, in_module });
    }

    fn code_at(&self, location: u32) -> Option<&Code> {
        self.codes.get(&self.locations[location as usize].code)
    }

    fn node(&self, id: StackId) -> Node {
        self.stacks.get(&id).map_or(Node::EMPTY, |stack| stack.node)
    }

    /// Innermost first.
    fn locations_of(&self, id: StackId) -> impl Iterator<Item = u32> + Clone {
        self.tree.frames(self.node(id))
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = StackId> {
        self.stacks.keys().copied()
    }

    pub fn has_python(&self, id: StackId) -> bool {
        self.stacks.get(&id).is_some_and(|stack| stack.has_python)
    }

    /// Whether some module's `forward` was running.
    pub fn is_in_module(&self, id: StackId) -> bool {
        self.stacks.get(&id).is_some_and(|stack| stack.in_module)
    }

    /// A worker thread's stack, going on with the frames of the caller that waits for it. A thread
    /// that Python started is no worker.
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
        let mut work = Vec::from_iter(self.locations_of(inner));
        let role = |location: u32| match self.code_at(location) {
            Some(Code::Native { role, .. }) => Some(*role),
            _ => None,
        };
        while work.pop_if(|outermost| role(*outermost) == Some(Role::System)).is_some() {}
        let in_framework = matches!(work.last().and_then(|&it| role(it)), Some(Role::Framework(_)));
        let is_worker = in_framework || !self.has_python(inner);
        let id = if is_alone || !is_worker { inner } else { self.join(&work, caller) };
        self.wholes.insert(pair(inner, caller), id);
        id
    }

    fn join(&mut self, work: &[u32], caller: StackId) -> StackId {
        let node = work.iter().rfold(self.node(caller), |node, &it| self.tree.child(node, it));
        // The shim counts its ids up from 1.
        let id = StackId(u32::MAX - self.joined);
        self.joined += 1;
        self.insert(id, node);
        id
    }

    /// Innermost first, with inlined calls, and without the shim's frames or the interpreter's.
    pub fn frames(&self, id: StackId) -> Arc<[Frame]> {
        let node = self.node(id);
        if let Some(frames) = self.lists.lock().get(&node) {
            return frames.clone();
        }
        let mut frames: Vec<_> = self.calls(id).map(|call| call.frame.clone()).collect();
        let is_start_up = |frame: &mut Frame| {
            frame.function.as_deref() == Some("_start")
                || frame.module.as_deref().is_some_and(|path| Role::of(path) == Role::System)
        };
        while frames.pop_if(is_start_up).is_some() {}
        let mut lists = self.lists.lock();
        if lists.len() == MOST_LISTS {
            lists.clear();
        }
        lists.entry(node).or_insert(frames.into()).clone()
    }

    /// The frames, innermost first, each resolved only when it is reached.
    pub(super) fn calls(&self, id: StackId) -> impl Iterator<Item = &Call> + Clone {
        self.locations_of(id).flat_map(|number| self.calls_at(number))
    }

    /// The frames that may be a site, innermost first.
    pub(crate) fn outside_libraries(&self, id: StackId) -> impl Iterator<Item = &Frame> {
        let may_be_outside = |&number: &u32| !matches!(self.code_at(number), Some(Code::Native { role, .. }) if *role != Role::Other);
        let mut stub: Option<&str> = None;
        let locations = self.locations_of(id).filter(may_be_outside);
        let calls = locations.flat_map(|number| self.calls_at(number));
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

    /// `called_from`, else `user_frame`.
    pub fn own_frame(&self, id: StackId) -> Option<Frame> {
        self.called_from(id).or_else(|| self.user_frame(id))
    }

    /// Innermost first. No binary is opened for these.
    pub fn python_frames(&self, id: StackId) -> impl Iterator<Item = &Frame> + Clone {
        let is_python = |&number: &u32| matches!(self.code_at(number), Some(Code::Python { .. }));
        let locations = self.locations_of(id).filter(is_python);
        locations.flat_map(|number| self.calls_at(number)).map(|call| &call.frame)
    }

    pub fn tags(&self, id: StackId) -> StackTags {
        StackTags::of(self.calls(id))
    }

    /// Whether any frame has one of these marks, even outside the site.
    pub(crate) fn has_mark(&self, id: StackId, mark: Marks) -> bool {
        self.calls(id).any(|call| call.marks.intersects(mark))
    }

    fn calls_at(&self, location: u32) -> &[Call] {
        let location = &self.locations[location as usize];
        location.calls.get_or_init(|| self.resolve(location))
    }

    fn resolve(&self, location: &Location) -> Box<[Call]> {
        let options = &self.symbolizer.options;
        let call = |frame: Frame, role, class| {
            let installed = self.installed_part(&frame).and_then(Path::parent);
            let installed_as =
                installed.and_then(|folder| path_of(&frame)?.strip_prefix(folder).ok());
            let installed_as = installed_as.map(|path| path.to_string_lossy().into());
            let frame = Frame { installed_as, ..frame }.classified(options);
            let origin = if location.is_generated { Origin::Library } else { frame.origin };
            Call::new(Frame { origin, ..frame }, role, class, &options.frameworks)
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

    /// The top of the package that a frame is in, where no folder's name tells.
    fn installed_part<'a>(&self, frame: &'a Frame) -> Option<&'a Path> {
        let path = path_of(frame).filter(|_| frame.within_packages().is_none())?;
        let stored = path.ancestors().find(|&part| self.stored_packages.contains(part));
        stored.or_else(|| self.symbolizer.packages.installed_part(path))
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

    /// A record for each native frame and package that this machine knows more of than the log.
    pub fn symbols_to_store(&self) -> Vec<Record> {
        let symbol = |Location { code, place, .. }: &Location| {
            let Code::Native { build, role, problem } = self.codes.get(code)? else { return None };
            let sources =
                (*role != Role::Plumbing).then(|| self.call_before(build, place.0, problem))??;
            let is_new = self.stored.get(build, place.0) != Some(&sources);
            is_new.then(|| stored::to_record(build, place.0, &sources).into())
        };
        let files = self.codes.values().filter_map(|code| match code {
            Code::Python { file, .. } => Some(file.clone()),
            Code::Native { build, .. } => Some(build.path.clone()),
            Code::Named(_) => None,
        });
        let frames = files.map(|file| Frame { file: Some(file), ..Frame::default() });
        let packages: BTreeSet<_> =
            frames.filter_map(|it| Some(self.installed_part(&it)?.to_owned())).collect();
        let facts = packages.difference(&self.stored_packages).map(|part| {
            Fact { key: packages::FACT.into(), value: part.to_string_lossy().into() }.into()
        });
        self.locations.iter().filter_map(symbol).chain(facts).collect()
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

fn path_of(frame: &Frame) -> Option<&Path> {
    Some(Path::new(&**frame.module.as_ref().or(frame.file.as_ref())?))
}

/// nvcc gives a kernel a host function of the same name, which calls `__device_stub__Z5scalePf`.
fn is_stub_of(stub: &str, function: &str) -> bool {
    let name = short_name(function);
    let name = name.rsplit("::").next().unwrap_or_default();
    stub.contains(&format!("{}{name}", name.len()))
}
