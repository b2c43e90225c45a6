//! The kinds of object that a walk or a path treats in a way of their own.

use rustc_hash::FxHashMap;

use crate::stack::python::objects::Object;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    Tensor,
    Storage,
    /// One of CuPy's.
    Array,
    /// A `grad_fn`.
    Node,
    Optimizer,
    Type,
    Dict,
    List,
    Tuple,
    Deque,
    Set,
    Cell,
    Function,
    Frame,
    Generator,
    Traceback,
    ThreadLocal,
    LruCache,
    Other,
}

pub(super) const CUPY_ARRAY: &[u8] = b"cupy._core.core._ndarray_base";

impl Class {
    /// It may have GPU memory.
    pub fn is_tensor(self) -> bool {
        matches!(self, Self::Tensor | Self::Array)
    }
}

/// By the name of a type, or of one of its bases.
const NAMES: &[(&[u8], Class)] = &[
    (b"torch._C.TensorBase", Class::Tensor),
    (b"torch._C.StorageBase", Class::Storage),
    (CUPY_ARRAY, Class::Array),
    (b"Optimizer", Class::Optimizer),
    (b"type", Class::Type),
    (b"dict", Class::Dict),
    (b"list", Class::List),
    (b"tuple", Class::Tuple),
    (b"collections.deque", Class::Deque),
    (b"set", Class::Set),
    (b"frozenset", Class::Set),
    (b"cell", Class::Cell),
    (b"function", Class::Function),
    (b"frame", Class::Frame),
    (b"generator", Class::Generator),
    (b"coroutine", Class::Generator),
    (b"async_generator", Class::Generator),
    (b"traceback", Class::Traceback),
    (b"_thread._local", Class::ThreadLocal),
    (b"functools._lru_cache_wrapper", Class::LruCache),
];

#[derive(Default)]
pub(super) struct Classes(FxHashMap<Object, Class>);

impl Classes {
    #[inline]
    pub fn of(&mut self, object: Object) -> Class {
        *self.0.entry(object.class()).or_insert_with_key(|&class| classify(class))
    }
}

/// A program's own class may have any name, so all but an optimizer must be defined in C.
fn classify(class: Object) -> Class {
    let named = |base: Object| {
        let &(_, class) = NAMES.iter().find(|(name, _)| *name == base.name())?;
        (class == Class::Optimizer || base.name().contains(&b'.') || !base.is_heap_type())
            .then_some(class)
    };
    // PyTorch's own nodes share no base. Their names end as `MulBackward0` does.
    let is_node = class.name().strip_suffix(b"Backward0").is_some() && !class.is_heap_type();
    class.lineage().find_map(named).unwrap_or(if is_node { Class::Node } else { Class::Other })
}
