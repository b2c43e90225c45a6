//! The shape and dtype of the tensor that a thread is making, for the allocator's report inside.

use std::cell::Cell;
use std::ffi::c_void;
use std::mem::transmute;

use memtrace_format::ShapeId;
use rustc_hash::FxHashMap;

use super::interpose::interpose;
use crate::lane::Lane;
use crate::log::ids::{self, Allowance};
use crate::resolve::Function;

/// An allocator, or a `const Tensor&`.
type Reference = *const c_void;

/// An argument that is narrower than a register. Rust would take the other bits to extend it, and
/// GCC leaves anything in them.
#[repr(transparent)]
#[derive(Clone, Copy)]
struct Register(u64);

impl Register {
    #[cfg(target_arch = "x86_64")]
    fn byte(self) -> i32 {
        (self.0 & 0xff) as i32
    }
}

// Only x86-64 passes the place for a C++ result as the first argument. `format` is an `optional`.
#[cfg(target_arch = "x86_64")]
interpose! {
    EMPTY = [
        "_ZN2at6detail13empty_genericEN3c108ArrayRefIlEEPNS1_9AllocatorENS1_14DispatchKeySetENS1_10ScalarTypeESt8optionalINS1_12MemoryFormatEE",
        "_ZN2at6detail13empty_genericEN3c108ArrayRefIlEEPNS1_9AllocatorENS1_14DispatchKeySetENS1_10ScalarTypeENS1_8optionalINS1_12MemoryFormatEEE",
    ];
    fn real(
        result: *mut usize, sizes: Integers, allocator: Reference, keys: u64, dtype: Register, format: Register,
    ) -> *mut usize {
        let _making = Making::begin(Shape::new(sizes, None, dtype.byte()));
        real()
    }

    STRIDED = [
        "_ZN2at6detail21empty_strided_genericEN3c108ArrayRefIlEES3_PNS1_9AllocatorENS1_14DispatchKeySetENS1_10ScalarTypeE",
    ];
    fn real(
        result: *mut usize, sizes: Integers, strides: Integers, allocator: Reference, keys: u64,
        dtype: Register,
    ) -> *mut usize {
        let _making = Making::begin(Shape::new(sizes, Some(strides), dtype.byte()));
        real()
    }
}
#[cfg(not(target_arch = "x86_64"))]
pub(super) const EMPTY: &[&std::ffi::CStr] = &[];
#[cfg(not(target_arch = "x86_64"))]
pub(super) const STRIDED: &[&std::ffi::CStr] = &[];

interpose! {
    RESIZE = [
        "_ZN2at6native12resize_cuda_ERKNS_6TensorEN3c108ArrayRefIlEESt8optionalINS4_12MemoryFormatEE",
    ];
    fn real(tensor: Tensor, sizes: Integers, format: Register) -> Reference {
        let _making = Making::begin(tensor.dtype().and_then(|it| Shape::new(sizes, None, it)));
        real()
    }
}

/// The name and the bytes of each `c10::ScalarType`. PyTorch only ever adds to the end.
#[rustfmt::skip]
const DTYPES: &[(&str, u64)] = &[
    ("uint8", 1), ("int8", 1), ("int16", 2), ("int32", 4), ("int64", 8), ("float16", 2),
    ("float32", 4), ("float64", 8), ("complex32", 4), ("complex64", 8), ("complex128", 16),
    ("bool", 1), ("qint8", 1), ("quint8", 1), ("qint32", 4), ("bfloat16", 2), ("quint4x2", 1),
    ("quint2x4", 1), ("bits1x8", 1), ("bits2x4", 1), ("bits4x2", 1), ("bits8", 1), ("bits16", 2),
    ("float8_e5m2", 1), ("float8_e4m3fn", 1), ("float8_e5m2fnuz", 1), ("float8_e4m3fnuz", 1),
    ("uint16", 2), ("uint32", 4), ("uint64", 8), ("uint1", 1), ("uint2", 1), ("uint3", 1),
    ("uint4", 1), ("uint5", 1), ("uint6", 1), ("uint7", 1), ("int1", 1), ("int2", 1), ("int3", 1),
    ("int4", 1), ("int5", 1), ("int6", 1), ("int7", 1), ("float8_e8m0fnu", 1),
    ("float4_e2m1fn_x2", 1), ("bcomplex32", 4), ("float8_e5m3fnu", 1),
];

const MOST_DIMS: usize = 10;

/// An `IntArrayRef`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Integers(*const u64, usize);

impl Integers {
    #[inline]
    fn get(&self) -> &[u64] {
        // SAFETY: only a hook's caller makes one, and its array outlives the call.
        if self.1 == 0 { &[] } else { unsafe { std::slice::from_raw_parts(self.0, self.1) } }
    }
}

/// A `const Tensor&`.
#[repr(transparent)]
#[derive(Clone, Copy)]
struct Tensor(Reference);

impl Tensor {
    /// Through PyTorch's stable C interface, so that none of its layouts need be known.
    fn dtype(self) -> Option<i32> {
        static GET: Function = Function::new(c"aoti_torch_get_dtype");
        type Get = extern "C-unwind" fn(Tensor, &mut i32) -> i32;
        // SAFETY: that is its signature in `torch/csrc/inductor/aoti_torch/c/shim.h`.
        let (get, mut dtype) = (unsafe { transmute::<usize, Get>(GET.address()?) }, 0);
        (get(self, &mut dtype) == 0).then_some(dtype)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Shape {
    /// The dtype, and then the dims.
    words: [u64; 1 + MOST_DIMS],
    rank: usize,
    /// What its storage takes, with any padding between rows.
    bytes: u64,
}

impl Shape {
    /// The arguments are not checked yet, so nothing here may overflow.
    #[inline]
    fn new(sizes: Integers, strides: Option<Integers>, dtype: i32) -> Option<Self> {
        let (dims, mut words) = (sizes.get(), [dtype as u64; 1 + MOST_DIMS]);
        words.get_mut(1..=dims.len())?.iter_mut().zip(dims).for_each(|(word, dim)| *word = *dim);
        let items = match &strides {
            None => dims.iter().try_fold(1u64, |items, &dim| items.checked_mul(dim)),
            Some(strides) => dims.iter().zip(strides.get()).try_fold(1u64, |items, (dim, &by)| {
                items.checked_add(dim.checked_sub(1)?.checked_mul(by)?)
            }),
        };
        let bytes = items?.checked_mul(DTYPES.get(usize::try_from(dtype).ok()?)?.1)?;
        Some(Self { words, rank: dims.len(), bytes })
    }
}

thread_local! {
    static MAKING: Cell<Option<Shape>> = const { Cell::new(None) };
}

/// Lasts while a tensor is being made, which an exception may end.
struct Making;

impl Making {
    #[inline]
    fn begin(shape: Option<Shape>) -> Self {
        MAKING.set(shape);
        Self
    }
}

impl Drop for Making {
    #[inline]
    fn drop(&mut self) {
        MAKING.set(None);
    }
}

/// The shape of the block that the allocator reports. `requested` is 0 where it is not known.
#[inline]
pub(super) fn take(size: u64, requested: u64) -> Option<Shape> {
    MAKING.take().filter(|shape| shape.bytes <= size && [0, shape.bytes].contains(&requested))
}

/// The shapes that one lane has defined.
#[derive(Default)]
struct Defined(FxHashMap<Box<[u64]>, ShapeId>);

#[inline]
pub(super) fn id_of(shape: &Shape, lane: &mut Lane) -> ShapeId {
    let words = &shape.words[..=shape.rank];
    lane.with_slot(|Defined(known), lane| {
        known.get(words).copied().unwrap_or_else(|| define(words, known, lane))
    })
}

#[cold]
fn define(words: &[u64], known: &mut FxHashMap<Box<[u64]>, ShapeId>, lane: &mut Lane) -> ShapeId {
    static ALLOWANCE: Allowance = Allowance::new();
    if !ALLOWANCE.take() {
        lane.note("some shapes", "the program made more different ones than the log has room for");
        return ShapeId::NONE;
    }
    let (id, dtype) = (ids::shape(), DTYPES[words[0] as usize].0.into());
    lane.write(&memtrace_format::Shape { id, dtype, dims: words[1..].into() });
    known.insert(words.into(), id);
    id
}
