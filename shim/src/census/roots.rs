//! Where a walk starts, in the order that gives the paths that a person would write.

use memtrace_format::Via;
use rustc_hash::FxHashSet;

use super::api::Python;
use super::frames::Frame;
use super::names;
use super::walk::{Later, Root, Walk};
use crate::stack::python::objects::Object;
use crate::stack::python::{is_placeholder, outwards};

const INSTALLED: [&str; 4] = ["site-packages", "dist-packages", "/lib/python", "<frozen"];

pub(super) struct Roots {
    python: Python,
    /// Outermost first in each thread, with whether each runs the user's own code.
    frames: Vec<(Frame, bool)>,
    /// Each one's name and dict, and whether it is the user's own.
    modules: Vec<(String, Object, bool)>,
    /// Those of the user's running frames.
    globals: Vec<Object>,
    /// The code of all running frames.
    pub codes: Vec<Object>,
}

fn is_own(file: &str) -> bool {
    !INSTALLED.iter().any(|part| file.contains(part))
}

impl Roots {
    pub fn find(python: Python) -> Self {
        let layout = python.layout();
        let mut frames = Vec::new();
        for thread in python.threads() {
            let first = thread.follow(layout.thread_frame);
            let innermost = layout.cframe_frame.map_or(first, |at| first?.follow(at));
            let all = innermost.into_iter().flat_map(|frame| outwards(frame, python.internals));
            let real = all.filter(|&frame| !is_placeholder(frame, layout.calls));
            let own = real.filter_map(|frame| Frame::new(frame, python));
            frames.extend(own.map(|frame| (frame, is_own(&frame.names(python).1))));
        }
        // The newest thread and the innermost frame came first.
        frames.reverse();

        let modules = python.modules().map(|(name, dict)| {
            let file = python.item(dict, "__file__").filter(|file| file.is_string());
            (name.text(layout), dict, file.is_some_and(|file| is_own(&file.text(layout))))
        });
        let modules: Vec<_> = modules.collect();
        let running =
            frames.iter().filter(|(_, is_own)| *is_own).filter_map(|it| it.0.globals(python));
        let main = modules.iter().filter(|(name, ..)| name == "__main__").map(|&(_, dict, _)| dict);
        let mut known = FxHashSet::default();
        let globals = main.chain(running).filter(|&dict| known.insert(dict)).collect();
        let codes = frames.iter().map(|(frame, _)| frame.code).collect();
        Self { python, frames, modules, globals, codes }
    }

    pub fn remember_scripts(&self) {
        let own = self.frames.iter().filter(|(_, is_own)| *is_own).map(|&(frame, _)| frame);
        let scripts = own.filter(|frame| frame.names(self.python).0 == "<module>");
        scripts.for_each(|frame| names::remember(frame.code, self.python));
    }

    /// The short walk: all that the program's own names and the running frames lead to. One root is
    /// exhausted before the next, or an inner loop's variable would name what a list holds.
    pub fn walk_own(&self, walk: &mut Walk) {
        self.modules.iter().for_each(|&(_, dict, _)| walk.reserve(dict));
        self.globals.iter().for_each(|&dict| walk.reserve(dict));
        for &dict in &self.globals {
            // `multiprocessing` lists the main module under a second name.
            let names = self.modules.iter().filter(|it| it.1 == dict).map(|(name, ..)| name);
            let name = names.min_by_key(|name| *name != "__main__").filter(|it| *it != "__main__");
            walk.add_root(dict, namespace(name.map_or("", String::as_str)));
            walk.run();
        }
        self.walk_frames(walk, true);
        let sys = self.modules.iter().find(|(name, ..)| name == "sys");
        let last = sys.and_then(|&(_, dict, _)| self.python.item(dict, "last_value"));
        for (error, name) in
            [(self.python.handled_error(), "sys.exception()"), (last, "sys.last_value")]
        {
            error
                .into_iter()
                .for_each(|it| walk.add_root(it, Root { name: name.into(), ..Root::default() }));
        }
        walk.run();
        self.walk_modules(walk, true);
        self.walk_frames(walk, false);
        walk.release(Later::Optimizers);
        walk.release(Later::Types);
    }

    pub fn walk_libraries(&self, walk: &mut Walk) {
        self.walk_modules(walk, false);
    }

    fn walk_modules(&self, walk: &mut Walk, own: bool) {
        let mut done: FxHashSet<_> = self.globals.iter().copied().collect();
        for (name, dict, _) in self.modules.iter().filter(|it| it.2 == own && done.insert(it.1)) {
            walk.add_root(*dict, namespace(name));
        }
        walk.run();
    }

    fn walk_frames(&self, walk: &mut Walk, own: bool) {
        let (python, layout) = (self.python, self.python.layout());
        for (frame, _) in self.frames.iter().filter(|(_, is_own)| *is_own == own) {
            let (function, file) = frame.names(python);
            let scope = format!("{function}() in {}", file.rsplit('/').next().unwrap_or_default());
            for (name, value) in frame.locals(python) {
                let root = || Root {
                    name: name.text(layout),
                    scope: scope.clone(),
                    is_namespace: false,
                    via: Via::Plain,
                };
                python.object(value).into_iter().for_each(|value| walk.add_root(value, root()));
            }
            walk.run();
        }
    }
}

fn namespace(name: &str) -> Root {
    Root { name: name.into(), is_namespace: true, ..Root::default() }
}
