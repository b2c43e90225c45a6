//! The few functions of Python's C API that a census calls. None of them runs Python code.

use std::ffi::{c_char, c_int};
use std::mem::transmute;

use once_cell::race::OnceBox;

use crate::stack::python::functions::functions;
use crate::stack::python::interpreter::{self, Internals};
use crate::stack::python::layout::{Layout, common};
use crate::stack::python::objects::Object;

functions! {
    interpreter = c"PyInterpreterState_Get": fn() -> usize,
    first_thread = c"PyInterpreterState_ThreadHead": fn(usize) -> usize,
    next_thread = c"PyThreadState_Next": fn(usize) -> usize,
    modules = c"PyImport_GetModuleDict": fn() -> usize,
    module_dict = c"PyModule_GetDict": fn(usize) -> usize,
    dict_next = c"PyDict_Next": fn(usize, &mut isize, &mut usize, &mut usize) -> c_int,
    dict_size = c"PyDict_Size": fn(usize) -> isize,
    list_item = c"PyList_GetItem": fn(usize, isize) -> usize,
    handled_error = c"PyErr_GetExcInfo": fn(&mut usize, &mut usize, &mut usize),
    fetch_error = c"PyErr_Fetch": fn(&mut usize, &mut usize, &mut usize),
    restore_error = c"PyErr_Restore": fn(usize, usize, usize),
    to_size = c"PyLong_AsSsize_t": fn(usize) -> isize,
    new_function = c"PyCFunction_NewEx": fn(&'static Method, usize, usize) -> usize,
    new_tuple = c"PyTuple_New": fn(isize) -> usize,
    set_item = c"PyTuple_SetItem": fn(usize, isize, usize) -> c_int,
    call = c"PyObject_CallObject": fn(usize, usize) -> usize,
    add_reference = c"Py_IncRef": fn(usize),
    release = c"Py_DecRef": fn(usize),
}

/// `PyMethodDef`.
#[repr(C)]
pub(super) struct Method {
    name: *const c_char,
    function: extern "C" fn(usize, usize) -> usize,
    flags: c_int,
    doc: *const c_char,
}

pub(super) fn find() -> Option<&'static Api> {
    static API: OnceBox<Option<Api>> = OnceBox::new();
    API.get_or_init(|| Api::find().into()).as_ref()
}

/// A new reference to `None`.
///
/// # Safety
/// The caller holds the GIL.
pub(super) unsafe fn none() -> usize {
    find().inspect(|api| (api.add_reference)(api.none)).map_or(0, |api| api.none)
}

/// Proof that this thread holds the GIL, so that every object that is reached stays as it is.
#[derive(Clone, Copy)]
pub(super) struct Python {
    api: &'static Api,
    pub internals: &'static Internals,
    /// `PyInterpreterState`.
    pub state: Object,
}

/// Lasts while the collector cannot start and the thread's error is put aside.
struct Quiet {
    python: Python,
    error: [usize; 3],
}

impl Drop for Quiet {
    fn drop(&mut self) {
        let [class, value, traceback] = self.error;
        (self.python.api.restore_error)(class, value, traceback);
        self.python.set_collecting(0);
    }
}

impl Python {
    /// Does nothing while the collector runs, since its lists are then taken apart.
    ///
    /// # Safety
    /// The caller holds the GIL.
    pub unsafe fn with(work: impl FnOnce(Self)) {
        let found = interpreter::get().filter(|it| !it.is_finalizing());
        let Some((api, internals)) = find().zip(found.and_then(|it| it.internals.as_ref().ok()))
        else {
            return;
        };
        // SAFETY: the interpreter's state outlives the call.
        let Some(state) = (unsafe { Object::new((api.interpreter)()) }) else { return };
        if state.read::<i32>(internals.layout.collecting) != 0 {
            return;
        }
        let (python, [mut class, mut value, mut traceback]) =
            (Self { api, internals, state }, [0; 3]);
        python.set_collecting(1);
        (api.fetch_error)(&mut class, &mut value, &mut traceback);
        let _quiet = Quiet { python, error: [class, value, traceback] };
        work(python);
    }

    fn set_collecting(self, flag: i32) {
        let place = self.state.address() + self.layout().collecting.bytes();
        // SAFETY: the field is an `int` that the GIL protects.
        unsafe { (place as *mut i32).write_volatile(flag) };
    }

    pub fn layout(self) -> &'static Layout {
        &self.internals.layout
    }

    /// For an address that Python itself has given, or that a live object refers to.
    pub fn object(self, address: usize) -> Option<Object> {
        // SAFETY: nothing frees it while this thread holds the GIL and runs no Python code.
        unsafe { Object::new(address) }
    }

    pub fn threads(self) -> impl Iterator<Item = Object> {
        let first = self.object((self.api.first_thread)(self.state.address()));
        std::iter::successors(first, move |it| self.object((self.api.next_thread)(it.address())))
    }

    /// Each of `sys.modules`, by its key, as its dict.
    pub fn modules(self) -> impl Iterator<Item = (Object, Object)> {
        let all = self.object((self.api.modules)()).filter(|it| it.is_dict());
        let modules = all.into_iter().flat_map(move |all| self.items(all));
        let modules = modules.filter(|(key, it)| key.is_string() && it.derives_from(b"module"));
        modules.filter_map(move |(key, it)| {
            Some((key, self.object((self.api.module_dict)(it.address()))?))
        })
    }

    pub fn items(self, dict: Object) -> impl Iterator<Item = (Object, Object)> {
        let mut position = 0;
        std::iter::from_fn(move || {
            let (mut key, mut value) = (0, 0);
            let has_more =
                (self.api.dict_next)(dict.address(), &mut position, &mut key, &mut value);
            self.object(key).zip(self.object(value)).filter(|_| has_more != 0)
        })
    }

    /// Compares text, so that no key's `__eq__` runs.
    pub fn item(self, dict: Object, name: &str) -> Option<Object> {
        let is_it = |key: Object| {
            key.is_string() && key.length() == name.len() && key.text(self.layout()) == name
        };
        Some(self.items(dict).find(|&(key, _)| is_it(key))?.1)
    }

    pub fn dict_length(self, dict: Object) -> usize {
        (self.api.dict_size)(dict.address()).max(0) as usize
    }

    pub fn list_items(self, list: Object) -> impl Iterator<Item = usize> {
        (0..list.length()).map(move |index| (self.api.list_item)(list.address(), index as isize))
    }

    /// The exception that this thread is handling.
    pub fn handled_error(self) -> Option<Object> {
        let [mut class, mut value, mut traceback] = [0; 3];
        (self.api.handled_error)(&mut class, &mut value, &mut traceback);
        // The thread's own references keep them.
        [class, value, traceback].into_iter().for_each(|it| (self.api.release)(it));
        self.object(value).filter(|_| value != self.api.none)
    }

    /// That of a `collections.deque`.
    pub fn max_length(self, deque: Object) -> Option<u64> {
        self.number(deque, b"collections.deque", "maxlen")
    }

    /// A field of a type that is written in C, or `None` for Python's `None`.
    pub fn number(self, object: Object, class: &[u8], name: &str) -> Option<u64> {
        let read = |value: Object| {
            let is_number = value.class_name() == b"int";
            is_number.then(|| (self.api.to_size)(value.address()))?.try_into().ok()
        };
        self.with_field(object, class, name, read)
    }

    /// Goes through that type's own getter, since a subclass may have one in Python.
    pub fn with_field<T>(
        self,
        object: Object,
        class: &[u8],
        name: &str,
        read: impl FnOnce(Object) -> Option<T>,
    ) -> Option<T> {
        type Get = extern "C" fn(usize, usize, usize) -> usize;
        let base = object.class().lineage().find(|base| base.name() == class)?;
        let getter = self.item(base.follow(common::TYPE_DICT)?, name);
        let getter = getter.filter(|it| it.class_name() == b"getset_descriptor")?;
        // SAFETY: that is the slot's signature, and this type fills it.
        let get = unsafe { transmute::<usize, Get>(getter.class().read(common::TYPE_GET)) };
        let value = self.object(get(getter.address(), object.address(), 0))?;
        let result = read(value);
        (self.api.release)(value.address());
        result
    }

    /// The frameworks import `atexit`. A `register` that the program has replaced is not called.
    pub fn call_at_exit(self, function: extern "C" fn(usize, usize) -> usize) {
        const NO_ARGUMENTS: c_int = 4;
        let module = self.modules().find(|(name, _)| name.text(self.layout()) == "atexit");
        let register = module.and_then(|(_, dict)| self.item(dict, "register"));
        let Some(register) = register.filter(|it| it.class_name() == b"builtin_function_or_method")
        else {
            return;
        };
        let (name, doc) = (c"memtrace_census".as_ptr(), std::ptr::null());
        let method = Box::leak(Box::new(Method { name, function, flags: NO_ARGUMENTS, doc }));
        let (callable, arguments) =
            ((self.api.new_function)(method, 0, 0), (self.api.new_tuple)(1));
        if callable != 0 && arguments != 0 && (self.api.set_item)(arguments, 0, callable) == 0 {
            (self.api.release)((self.api.call)(register.address(), arguments));
        }
        (self.api.release)(arguments);
    }

    /// Calls `visit` with each object that this one refers to, as the collector would see them.
    pub fn referents(self, object: Object, mut visit: &mut dyn FnMut(Object)) {
        type Visit<'a> = &'a mut dyn FnMut(Object);
        type Traverse =
            extern "C" fn(usize, extern "C" fn(usize, &mut Visit) -> c_int, &mut Visit) -> c_int;
        extern "C" fn each(address: usize, visit: &mut Visit) -> c_int {
            // SAFETY: a live object refers to it.
            unsafe { Object::new(address) }.into_iter().for_each(visit);
            0
        }
        let traverse = object.class().read::<usize>(common::TYPE_TRAVERSE);
        if traverse != 0 && self.is_container(object) {
            // SAFETY: that is the slot's signature, and the object is one that it may be given.
            let traverse = unsafe { transmute::<usize, Traverse>(traverse) };
            traverse(object.address(), each, &mut visit);
        }
    }

    /// Whether the collector tracks it. Any other holds nothing that can be seen, or is half made.
    #[inline]
    pub fn is_container(self, object: Object) -> bool {
        const HAS_GC: usize = 1 << 14;
        let class = object.class();
        let is_gc = class.read::<usize>(common::TYPE_IS_GC);
        // SAFETY: that is the slot's signature. An object that passes both tests has the collector's
        // two words before it, of which the first is 0 unless it is tracked.
        class.read::<usize>(common::TYPE_FLAGS) & HAS_GC != 0
            && unsafe {
                (is_gc == 0
                    || transmute::<usize, extern "C" fn(usize) -> c_int>(is_gc)(object.address())
                        != 0)
                    && ((object.address() - 16) as *const usize).read() != 0
            }
    }
}
