//! One table for each API, and one row for each function.
//!
//! A row is `name | twin(arguments) { actions }`. Each action is a method of `Call`, after a keyword
//! from `When`. The row gives the export, and the wrapper that `dlsym` and the vendors' lookups
//! hand out. A test compiles each row against the vendors' headers.

use memtrace_format::Direction::{ByAddress, OnDevice, ToDevice, ToHost};
use memtrace_format::HandleKind::{Event, Graph, Library, Module, Pool, Stream};
use memtrace_format::Memory::{Array, Device, Imported, Managed, Physical, Pinned, Registered};
use memtrace_format::Ordering::{DeviceSync, EventDestroy, EventRecord, EventSync};
use memtrace_format::Ordering::{StreamSync, StreamWait};
use memtrace_format::{Address, Handle};

use super::abi::*;
use super::actions::{ARRAY, ArrayShape, Kernel, Launching, NO_EVENT, Transfer, direction};
use super::call::{Layer, Row, When, intercept};

const DEFAULT: RawStream = RawStream::DEFAULT;

/// A HIP variable's device address is not among the arguments.
const SYMBOL: Address = Address(0);

macro_rules! hooks {
    (layer $layer:ident; $($($name:ident)|+ ($($args:tt)*) $actions:tt)*) => {
        $(const _: () = {
            hooks!(@actions $layer ($($args)*) $actions);
            hooks!(@exports [$($name)+] ($($args)*));
        };)*
    };
    (@actions $layer:ident ($($arg:ident: $type:ty),*) {
        $($when:ident $action:ident($($value:expr),*));*
    }) => {
        type Real = unsafe extern "C-unwind" fn($($type),*) -> u32;

        #[inline(never)]
        #[allow(clippy::too_many_arguments)]
        fn traced($($arg: $type,)* real: Real, name: &'static str) -> u32 {
            let sees_failure = false $(|| matches!(When::$when, When::always))*;
            let row = Row { name, function: real as usize, layer: Layer::$layer, sees_failure };
            // SAFETY: these are the program's own arguments, for the function that it called.
            intercept(row, &|| unsafe { real($($arg),*) }, &|_call| {
                $(if _call.is(When::$when) {
                    _call.$action($($value),*);
                })*
            })
        }
    };
    (@exports [$($name:ident)+] $args:tt) => {
        $(hooks!(@export $name $args);)+
    };
    (@export $name:ident ($($arg:ident: $type:ty),*)) => {
        crate::resolve::interpose! {
            [stringify!($name)]($($arg: $type),*) -> u32 = |real| {
                traced($($arg,)* real, stringify!($name))
            }
        }
    };
}

mod driver;
mod hip;
mod runtime;
