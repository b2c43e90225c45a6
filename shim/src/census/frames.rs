//! A frame's locals, read in place. `f_locals` would copy them, and keep them alive.

use super::api::Python;
use crate::stack::python::code;
use crate::stack::python::layout::Offset;
use crate::stack::python::objects::Object;

#[derive(Clone, Copy)]
pub(super) struct Frame {
    frame: Object,
    pub code: Object,
}

impl Frame {
    /// `None` for a frame that runs no Python code.
    pub fn new(frame: Object, python: Python) -> Option<Self> {
        let code = frame.follow(python.layout().frame.code)?;
        let frame = code.is_a(python.internals.code_type).then_some(Self { frame, code });
        // From 3.13, a call of a class has a frame in this "file", whose globals are never set.
        frame.filter(|frame| frame.names(python).1 != "__init__")
    }

    /// For a frame object that refers to something, and so has not been cleared.
    pub fn of_object(object: Object, python: Python) -> Option<Self> {
        let inner = python.layout().heap.inner_frames;
        Self::new(inner.map_or(Some(object), |(at, _)| object.follow(at))?, python)
    }

    /// The same for a generator or a coroutine, from 3.11.
    pub fn of_generator(object: Object, python: Python) -> Option<Self> {
        let (_, at) = python.layout().heap.inner_frames?;
        Self::new(python.object(object.address() + at.bytes())?, python)
    }

    pub fn globals(self, python: Python) -> Option<Object> {
        self.frame.follow(python.layout().heap.globals).filter(|globals| globals.is_dict())
    }

    /// Its function's name and file.
    pub fn names(self, python: Python) -> (String, String) {
        code::names(self.code, python.layout())
    }

    /// Each name, with the address of its value. Only a running frame's are sure to be alive.
    pub fn locals(self, python: Python) -> impl Iterator<Item = (Object, usize)> {
        let locals = python.layout().frame.locals;
        local_names(self.code, python).into_iter().enumerate().map(move |(index, name)| {
            // SAFETY: a frame has a slot for each of these names.
            let slot = unsafe { locals.item(index) };
            (name, self.frame.follow(slot).map_or(0, Object::address))
        })
    }
}

/// In the order of a frame's slots: plain locals, cells, and last the free variables.
pub(super) fn local_names(code: Object, python: Python) -> Vec<Object> {
    let layout = python.layout();
    let tables: [Option<Offset>; 3] = [
        Some(layout.code.local_names),
        layout.code.cells.map(|it| it.names),
        layout.heap.free_names,
    ];
    let tuples = tables.into_iter().flatten().filter_map(|at| code.follow(at));
    let names = tuples.flat_map(|tuple| tuple.tuple_items(layout).to_vec());
    names.filter_map(|name| python.object(name)).collect()
}
