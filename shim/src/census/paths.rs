//! Words for each step from a root to a tensor. They are worked out only for the objects on a path.

use memtrace_format::Via;
use rustc_hash::FxHashMap;

use super::api::Python;
use super::classes::{Class, Classes};
use super::frames::{Frame, local_names};
use super::members::{self, Member, dict_of};
use super::names::{Names, module_name};
use super::pages::Pages;
use crate::loader::Memory;
use crate::stack::python::layout::{BareValues, DictLayout, common};
use crate::stack::python::objects::Object;

/// In a longer list an index may be the program's data, such as a user's number.
const LONGEST_INDEXED: usize = 16;
const LARGEST_SEARCHED: usize = 64;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) enum Step {
    /// Nothing that a person would write.
    #[default]
    Silent,
    Name(String),
    /// An index or a key, if it may be shown.
    Item(Option<String>),
    /// An attribute whose name is not in the code: a number in a `Sequential`, or what may be data.
    Member(Option<String>),
}

/// What an object is to its parent, where that changes how its own children are named.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Role {
    #[default]
    Plain,
    /// A dict whose keys are attributes.
    Namespace,
    /// The same for a module's children, which may be numbered.
    Modules,
    /// A dict with a namespace for each thread.
    PerThread,
    /// The cells of the function with this code.
    Closure(Object),
    /// Part of the table of an `lru_cache`.
    Cache,
}

#[derive(Clone, Default)]
pub(super) struct Edge {
    pub step: Step,
    pub role: Role,
    pub via: Via,
}

impl From<Step> for Edge {
    fn from(step: Step) -> Self {
        Self { step, ..Self::default() }
    }
}

impl From<Role> for Edge {
    fn from(role: Role) -> Self {
        Self { role, ..Self::default() }
    }
}

pub(super) struct Namer {
    python: Python,
    pub names: Names,
    pub classes: Classes,
    pages: Pages,
    /// For each large namespace, the key of each value.
    keys: FxHashMap<Object, FxHashMap<Object, Object>>,
}

impl Namer {
    pub fn new(python: Python, codes: &[Object]) -> Self {
        let (classes, keys) = Default::default();
        Self { python, names: Names::new(python, codes), classes, pages: Pages::new(), keys }
    }

    pub fn edge(&mut self, parent: Object, role: Role, child: Object) -> Edge {
        let edge = self.plain_edge(parent, role, child);
        Edge { via: self.via(child, edge.via), ..edge }
    }

    /// What a path to this object goes through, if not `otherwise`.
    pub fn via(&mut self, object: Object, otherwise: Via) -> Via {
        let is_metric = self.classes.of(object) == Class::Other && self.is_metric(object.class());
        if is_metric { Via::Metric } else { otherwise }
    }

    fn plain_edge(&mut self, parent: Object, role: Role, child: Object) -> Edge {
        let (python, layout) = (self.python, self.python.layout());
        let (class, childs_class) = (self.classes.of(parent), self.classes.of(child));
        let named = |name: &str, role, via| Edge { step: Step::Name(name.into()), role, via };
        if class == Class::Type && parent.follow(common::TYPE_DICT) == Some(child) {
            self.names.read_type(parent);
            return Role::Namespace.into();
        }
        if dict_of(parent, python) == Some(child) {
            self.names.read_type(parent.class());
            return Role::Namespace.into();
        }
        match (role, class) {
            (Role::Cache, Class::Dict) => Edge { step: Step::Item(None), role, via: Via::Plain },
            (Role::Cache, _) if parent.class_name() == b"functools._lru_list_elem" => {
                Role::Cache.into()
            }
            (Role::Cache, Class::Tuple) => Step::Silent.into(),
            (Role::PerThread, _) => Role::Namespace.into(),
            (Role::Closure(code), _) => {
                let (cells, names) = (parent.tuple_items(layout), local_names(code, python));
                let from_end = cells.iter().rev().position(|&cell| cell == child.address());
                let name = from_end.and_then(|at| names.iter().rev().nth(at));
                name.map_or(Step::Silent, |name| Step::Name(name.text(layout))).into()
            }
            (Role::Namespace | Role::Modules, Class::Dict) => {
                let key = self.key_in_namespace(parent, child);
                let number = key.filter(|_| role == Role::Modules);
                match number.and_then(|key| self.layer_number(parent, key)) {
                    Some(number) => Step::Member(Some(number)).into(),
                    None => self.attribute(key),
                }
            }
            (_, Class::Cell | Class::Traceback) => Step::Silent.into(),
            (_, Class::Function) if parent.follow(layout.heap.function.1) == Some(child) => {
                let code = parent.follow(layout.heap.function.0);
                code.into_iter().for_each(|code| self.names.read_code(code));
                named("<closure>", code.map_or(Role::Plain, Role::Closure), Via::Closure)
            }
            (_, Class::Frame | Class::Generator) if childs_class == Class::Frame => {
                Step::Silent.into()
            }
            (_, Class::Frame) => self.local(Frame::of_object(parent, python), child),
            (_, Class::Generator) => self.local(Frame::of_generator(parent, python), child),
            (_, Class::ThreadLocal) if childs_class == Class::Dict => Role::PerThread.into(),
            (_, Class::LruCache) if childs_class == Class::Dict => {
                named("<lru_cache>", Role::Cache, Via::Cache)
            }
            (_, Class::LruCache) if childs_class != Class::Function => {
                // Its entries, when it has a limit.
                named("<lru_cache>[*]", Role::Cache, Via::Cache)
            }
            (_, Class::Tuple) => self
                .named_item(parent, child)
                .unwrap_or_else(|| self.item(parent, class, child).into()),
            // The insides of a context.
            _ if parent.class_name().starts_with(b"hamt") || child.class_name() == b"hamt" => {
                Step::Silent.into()
            }
            _ if childs_class == Class::Traceback => {
                named("__traceback__", Role::Plain, Via::Traceback)
            }
            _ => {
                self.member(parent, child).unwrap_or_else(|| self.item(parent, class, child).into())
            }
        }
    }

    fn attribute(&self, key: Option<Object>) -> Edge {
        let Some(name) = key.and_then(|key| self.names.of(key)) else {
            return Step::Member(None).into();
        };
        match name.as_str() {
            // An `nn.Module`'s attributes are in these, and are written without them.
            "_modules" => Role::Modules.into(),
            "_parameters" | "_buffers" => Role::Namespace.into(),
            hooks if hooks.starts_with('_') && hooks.ends_with("_hooks") => {
                Edge { step: Step::Name(name), role: Role::Plain, via: Via::Hook }
            }
            _ => Step::Name(name).into(),
        }
    }

    /// A number that is only the child's place is no data.
    fn layer_number(&self, modules: Object, key: Object) -> Option<String> {
        let place = self.python.items(modules).take(LARGEST_SEARCHED).position(|it| it.0 == key)?;
        Some(place.to_string())
            .filter(|it| key.is_string() && *it == key.text(self.python.layout()))
    }

    /// Of a type.
    fn is_metric(&self, class: Object) -> bool {
        let bases = class.lineage().filter(|base| base.name() == b"Metric" && base.is_heap_type());
        bases
            .filter_map(|base| module_name(base, self.python))
            .any(|it| it.starts_with("torchmetrics"))
    }

    fn key_in_namespace(&mut self, dict: Object, value: Object) -> Option<Object> {
        let python = self.python;
        if python.dict_length(dict) <= LARGEST_SEARCHED {
            return Some(python.items(dict).find(|&(_, own)| own == value)?.0);
        }
        let by_value = || {
            let items: Vec<_> = python.items(dict).collect();
            items.into_iter().rev().map(|(key, value)| (value, key)).collect()
        };
        self.keys.entry(dict).or_insert_with(by_value).get(&value).copied()
    }

    fn local(&mut self, frame: Option<Frame>, child: Object) -> Edge {
        let Some(frame) = frame else { return Step::Silent.into() };
        let (python, (function, _)) = (self.python, frame.names(self.python));
        self.names.read_code(frame.code);
        let name = frame.locals(python).find(|&(_, value)| value == child.address());
        let name = name.map_or("<temporary>".into(), |(name, _)| name.text(python.layout()));
        Step::Name(format!("{function}().{name}")).into()
    }

    /// A slot, or an attribute of an instance that has no dict.
    fn member(&mut self, parent: Object, child: Object) -> Option<Edge> {
        if let Some(key) = self.bare_key(parent, child) {
            self.names.read_type(parent.class());
            return Some(self.attribute(Some(key)));
        }
        let is_it = |member: &Member| member.value == child.address();
        let member = members::of(parent, &mut self.pages).into_iter().find(is_it)?;
        let name: String = Memory::checked().text(member.name).take(100).map(char::from).collect();
        if !member.class.is_heap_type() || member.class.name().contains(&b'.') {
            return Some(Step::Name(name).into());
        }
        Some(self.field(member.class, |key, _| key == name))
    }

    /// The attribute that a descriptor of this type, known by its name or itself, stands for.
    fn field(&mut self, class: Object, is_it: impl Fn(&str, Object) -> bool) -> Edge {
        let python = self.python;
        self.names.read_type(class);
        let dicts = class.lineage().filter_map(|class| class.follow(common::TYPE_DICT));
        let mut fields =
            dicts.flat_map(|dict| python.items(dict)).filter(|(key, _)| key.is_string());
        self.attribute(
            fields.find(|&(key, it)| is_it(&key.text(python.layout()), it)).map(|it| it.0),
        )
    }

    /// `None` unless the tuple is a `namedtuple`, whose getters each hold their index as a length.
    fn named_item(&mut self, tuple: Object, child: Object) -> Option<Edge> {
        let items = Some(tuple.tuple_items(self.python.layout()))
            .filter(|_| tuple.class().is_heap_type())?;
        let index =
            items.iter().take(LARGEST_SEARCHED).position(|&item| item == child.address())?;
        let is_it = |_: &str, getter: Object| {
            getter.class_name().ends_with(b"._tuplegetter") && getter.length() == index
        };
        Some(self.field(tuple.class(), is_it)).filter(|edge| matches!(edge.step, Step::Name(_)))
    }

    fn bare_key(&mut self, parent: Object, child: Object) -> Option<Object> {
        const INLINE_VALUES_FLAG: usize = 1 << 2;
        let (layout, pages, class) = (self.python.layout(), &mut self.pages, parent.class());
        let flags = class.read::<usize>(common::TYPE_FLAGS);
        let DictLayout::Compact { values: header } = layout.dict else { return None };
        let values = match layout.heap.bare_values {
            _ if flags & common::MANAGED_DICT_FLAG == 0 || !class.is_heap_type() => None,
            BareValues::Before => pages.pointer(parent.address(), -32),
            BareValues::Tagged => pages
                .word(parent.address(), common::MANAGED_DICT)
                .filter(|it| it % 2 == 1)
                .map(|it| it + 1),
            BareValues::Inline if flags & INLINE_VALUES_FLAG != 0 => {
                Some(parent.address() + class.read::<usize>(common::TYPE_BASIC_SIZE))
            }
            BareValues::Inline | BareValues::Never => None,
        }? + header.bytes();
        // The keys' header gives the size of their index, and the count of entries that follow it.
        let keys = class.follow(layout.heap.shared_keys)?.address();
        let (index_bytes, count) =
            (1isize << (pages.word(keys, 8)? >> 8 & 0x1f), pages.word(keys, 24)?);
        let mut places = 0..count.min(LARGEST_SEARCHED) as isize;
        let place = places.find(|place| pages.word(values, 8 * place) == Some(child.address()))?;
        self.python.object(pages.word(keys, 32 + index_bytes + 16 * place)?)
    }

    fn item(&mut self, parent: Object, class: Class, child: Object) -> Step {
        let python = self.python;
        let index = |at: Option<usize>| Step::Item(at.map(|at| at.to_string()));
        match class {
            Class::Dict if python.dict_length(parent) <= LARGEST_SEARCHED => {
                let key = python.items(parent).find(|&(_, value)| value == child);
                Step::Item(
                    key.and_then(|(key, _)| self.names.of(key)).map(|key| format!("'{key}'")),
                )
            }
            Class::List if parent.length() <= LONGEST_INDEXED => {
                index(python.list_items(parent).position(|item| item == child.address()))
            }
            Class::Tuple if parent.length() <= LONGEST_INDEXED => index(
                parent.tuple_items(python.layout()).iter().position(|&it| it == child.address()),
            ),
            Class::Dict | Class::List | Class::Tuple | Class::Deque | Class::Set => {
                Step::Item(None)
            }
            _ if parent.class() == child => Step::Name("__class__".into()),
            _ => Step::Name(format!("<in {}>", self.names.of_type(parent.class()))),
        }
    }
}
