//! Declares a table of functions of Python's C API, found by name in the running interpreter.

/// Defines `Api`, with a field for each function and one for `None`.
macro_rules! functions {
    ($($field:ident = $name:literal: fn($($parameter:ty),*) $(-> $result:ty)?,)*) => {
        pub(super) struct Api {
            $($field: extern "C" fn($($parameter),*) $(-> $result)?,)*
            none: usize,
        }

        impl Api {
            fn find() -> Option<Self> {
                // SAFETY: these are the signatures in Python's headers, the same in every version.
                unsafe {
                    Some(Self {
                        $($field: std::mem::transmute::<usize, extern "C" fn($($parameter),*) $(-> $result)?>(
                            $crate::stack::python::interpreter::symbol($name)?,
                        ),)*
                        none: $crate::stack::python::interpreter::symbol(c"_Py_NoneStruct")?,
                    })
                }
            }
        }
    };
}
pub(crate) use functions;
