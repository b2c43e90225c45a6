//! Which strings come from the program's code. Any other could be its data, and is never logged.

use std::collections::BTreeSet;
use std::sync::Mutex;

use rustc_hash::{FxHashMap, FxHashSet};

use super::api::Python;
use crate::stack::python::code;
use crate::stack::python::layout::common;
use crate::stack::python::objects::Object;

/// From a member of a class or a module to its code, through a property or a decorator.
const DEEPEST_WRAPPING: usize = 5;
const WRAPPERS: [&[u8]; 7] = [
    b"function",
    b"cell",
    b"tuple",
    b"property",
    b"staticmethod",
    b"classmethod",
    b"functools._lru_cache_wrapper",
];

const LONGEST_NAME: usize = 100;

/// Only a thread that holds the GIL takes this lock.
static OF_SCRIPTS: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// Keeps the names in a module's top-level code, which Python frees before the census at its exit.
pub(super) fn remember(code: Object, python: Python) {
    let known = Names::new(python, &[code]).known.into_iter();
    let texts = known.filter_map(|address| text(python.object(address)?, python));
    if let Ok(mut all) = OF_SCRIPTS.try_lock() {
        all.extend(texts);
    }
}

fn text(key: Object, python: Python) -> Option<String> {
    (key.is_string() && key.length() <= LONGEST_NAME).then(|| key.text(python.layout()))
}

/// The name of the module that defines a type.
pub(super) fn module_name(class: Object, python: Python) -> Option<String> {
    text(python.item(class.follow(common::TYPE_DICT)?, "__module__")?, python)
}

fn module_of(class: Object, python: Python) -> Option<Object> {
    let name = module_name(class, python)?;
    let is_it = |key: Object| key.length() == name.len() && key.text(python.layout()) == name;
    Some(python.modules().find(|&(key, _)| is_it(key))?.1)
}

pub(super) struct Names {
    python: Python,
    /// The addresses of the names and constants of the code that has been read.
    known: FxHashSet<usize>,
    read: FxHashSet<Object>,
    types: FxHashMap<Object, bool>,
}

impl Names {
    pub fn new(python: Python, codes: &[Object]) -> Self {
        let (known, read, types) = Default::default();
        let mut names = Self { python, known, read, types };
        codes.iter().for_each(|&code| names.read_code(code));
        names
    }

    /// The text of a key, if code that has been read spells it out.
    pub fn of(&self, key: Object) -> Option<String> {
        text(key, self.python).filter(|text| {
            self.known.contains(&key.address())
                || OF_SCRIPTS.try_lock().is_ok_and(|all| all.contains(text))
        })
    }

    /// A type's own name. One that was made at run time may have it from the program's data.
    pub fn of_type(&mut self, class: Object) -> String {
        let name = String::from_utf8_lossy(class.name()).into_owned();
        let is_spelled = *self.types.entry(class).or_insert_with(|| {
            let in_module =
                module_of(class, self.python).and_then(|dict| self.python.item(dict, &name));
            !class.is_heap_type()
                || in_module == Some(class)
                || OF_SCRIPTS.try_lock().is_ok_and(|all| all.contains(&name))
        });
        if is_spelled { name } else { "an object".into() }
    }

    /// Reads the methods of a type and of its bases, and the functions of their modules.
    pub fn read_type(&mut self, class: Object) {
        for class in class.lineage().filter(|class| class.is_heap_type()) {
            if self.read.insert(class) {
                let dicts = [class.follow(common::TYPE_DICT), module_of(class, self.python)];
                dicts.into_iter().flatten().for_each(|dict| self.read_namespace(dict));
            }
        }
    }

    /// Reads the functions in a module's or a class's dict. A class or a function that goes by its
    /// own name there was defined by that name.
    pub fn read_namespace(&mut self, dict: Object) {
        if !self.read.insert(dict) {
            return;
        }
        for (key, value) in self.python.items(dict) {
            self.read_wrapped(value, DEEPEST_WRAPPING);
            if value.derives_from(b"type") && key.is_string() {
                let is_its_name = key.text(self.python.layout()).as_bytes() == value.name();
                self.known.extend(is_its_name.then_some(key.address()));
            }
        }
    }

    fn read_wrapped(&mut self, object: Object, depth: usize) {
        if object.is_a(self.python.internals.code_type) {
            // A dataclass's generated methods spell out its fields, wherever those came from.
            if code::names(object, self.python.layout()).1 != "<string>" {
                self.read_code(object);
            }
        } else if depth > 0 && WRAPPERS.contains(&object.class_name()) && self.read.insert(object) {
            let mut inner = Vec::new();
            self.python.referents(object, &mut |child| inner.push(child));
            inner.into_iter().for_each(|child| self.read_wrapped(child, depth - 1));
        }
    }

    /// With the functions and classes that it defines.
    pub fn read_code(&mut self, code: Object) {
        let (python, mut waiting) = (self.python, vec![code]);
        while let Some(code) = waiting.pop() {
            if !self.read.insert(code) {
                continue;
            }
            self.known.extend(code.follow(python.layout().code.name).map(Object::address));
            let all = code::names_and_constants(code, python.layout());
            for item in all.into_iter().filter_map(|address| python.object(address)) {
                self.known.insert(item.address());
                if item.is_a(python.internals.code_type) {
                    waiting.push(item);
                } else if item.class().name() == b"tuple" && !item.class().is_heap_type() {
                    // The keys of a dict's literal, or a call's keywords.
                    self.known.extend(item.tuple_items(python.layout()));
                }
            }
        }
    }
}
