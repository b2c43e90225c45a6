//! What the loader would bind a name to, were the shim not there.

use std::ffi::CStr;

use crate::loader::{Definition, Memory, Object};

/// The objects in which one object's references are sought.
pub(super) struct Scope {
    objects: Vec<Object>,
    /// How many of them come before the program, as those of `RTLD_DEEPBIND` do.
    own: usize,
    shim: Option<usize>,
}

impl Scope {
    pub(super) fn of(object: &Object) -> Self {
        let objects = object.scope();
        let own = objects.iter().position(Object::is_program).unwrap_or(0);
        let shim = objects.iter().skip(own).position(Object::is_shim).map(|index| own + index);
        Self { objects, own, shim }
    }

    pub(super) fn has_shim(&self) -> bool {
        self.shim.is_some()
    }

    /// Whether some definitions are found before the shim's exports are.
    pub(super) fn is_deep(&self) -> bool {
        self.own > 0
    }

    /// The definitions in the loader's order, each with its object. Those from the program up to
    /// the shim are left out: a call that has reached the shim has been through them.
    pub(super) fn definitions<'a>(
        &'a self,
        name: &'a CStr,
        version: Option<&'a CStr>,
    ) -> impl Iterator<Item = (&'a Object, Definition)> {
        let after = &self.objects[self.shim.map_or(0, |shim| shim + 1)..];
        self.own_definitions(name, version).chain(among(after, name, version))
    }

    /// Those that are found before the shim's.
    pub(super) fn own_definitions<'a>(
        &'a self,
        name: &'a CStr,
        version: Option<&'a CStr>,
    ) -> impl Iterator<Item = (&'a Object, Definition)> {
        among(&self.objects[..self.own], name, version)
    }
}

fn among<'a>(
    objects: &'a [Object],
    name: &'a CStr,
    version: Option<&'a CStr>,
) -> impl Iterator<Item = (&'a Object, Definition)> {
    let others = objects.iter().filter(|object| !object.is_shim());
    others.filter_map(move |object| Some((object, object.symbols()?.definition(name, version)?)))
}

/// The object of the code that has called the shim.
pub(super) struct Caller(Object);

impl Caller {
    /// # Safety
    /// `address` is a return address on this thread's stack, and this lasts no longer than that.
    pub(super) unsafe fn at(address: usize) -> Option<Self> {
        Object::at(Memory::checked(), address).map(Self)
    }

    pub(super) fn object(&self) -> &Object {
        &self.0
    }

    /// The function that its own reference to `name` is for.
    pub(super) fn function(&self, name: &CStr) -> Option<usize> {
        let symbols = self.quickly().symbols();
        let version = symbols.and_then(|symbols| symbols.required_version(symbols.import(name)?));
        let scope = Scope::of(&self.0);
        scope.definitions(name, version.as_deref()).find_map(|(_, found)| found.function())
    }

    /// Whether it defines or imports `name`.
    pub(super) fn mentions(&self, name: &CStr) -> bool {
        let symbols = self.quickly().symbols();
        symbols.is_some_and(|it| it.definition(name, None).is_some() || it.import(name).is_some())
    }

    /// For its thousands of imports, which would each take a system call.
    fn quickly(&self) -> Object {
        // SAFETY: this thread is running its code, by the contract of `at`.
        self.0.read_by(unsafe { Memory::direct() })
    }
}
