//! One table for each API, and one row for each function.
//!
//! A row is `name | twin(arguments) { steps }`. Each step is a method of `Call`, after a keyword
//! from `When`. The row gives the export, and the wrapper that `dlsym` and the vendors' lookups hand
//! out. A test compiles each row against the vendors' headers.

macro_rules! hooks {
    (layer $layer:ident; $($($name:ident)|+ ($($args:tt)*) $steps:tt)*) => {
        use crate::hooks::call::{Layer, Row, When, intercept};

        $(const _: () = {
            hooks!(@steps ($($args)*) $steps);
            hooks!(@exports $layer [$($name)+] ($($args)*));
        };)*
    };
    (@steps ($($arg:ident: $type:ty),*) { $($when:ident $step:ident($($value:expr),*));* }) => {
        const SEES_FAILURE: bool = false $(|| matches!(When::$when, When::always))*;

        #[inline(never)]
        #[allow(clippy::too_many_arguments)]
        fn traced(
            $($arg: $type,)* real: unsafe extern "C-unwind" fn($($type),*) -> u32, row: &'static Row,
        ) -> u32 {
            // SAFETY: these are the program's own arguments, for the function that it called.
            intercept(row, &|| unsafe { real($($arg),*) }, &|_call| {
                $(if _call.is(When::$when) {
                    _call.$step($($value),*);
                })*
            })
        }
    };
    (@exports $layer:ident [$($name:ident)+] $args:tt) => {
        $(hooks!(@export $layer $name $args);)+
    };
    (@export $layer:ident $name:ident ($($arg:ident: $type:ty),*)) => {
        crate::resolve::interpose! {
            [stringify!($name)]($($arg: $type),*) -> u32 = |real| {
                static ROW: Row = Row::new(stringify!($name), Layer::$layer, SEES_FAILURE);
                traced($($arg,)* real, &ROW)
            }
        }
    };
}

mod driver;
mod hip;
mod hip_registration;
mod runtime;
