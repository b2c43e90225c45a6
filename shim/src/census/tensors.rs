//! What lies under a `torch.Tensor`: its storage, its gradient and the depth of its graph.
//!
//! The offsets are those of `TensorImpl.h`, `StorageImpl.h`, `variable.h` and `Node`. Where versions
//! differ, the structure itself shows which it is. The analyzer checks each address against the log.

use std::ops::RangeInclusive;

use super::api::Python;
use super::classes::CUPY_ARRAY;
use super::pages::Pages;
use crate::stack::python::objects::Object;

const KNOWN_MINORS: RangeInclusive<u32> = 6..=16;
/// In a Python object and in a `TensorImpl`, where the next structure's pointer is.
const NEXT: isize = 16;
const AUTOGRAD_META: isize = 24;
/// `sizes_and_strides_`, after a slot for the Python object of one word or of two.
const SIZES: [isize; 2] = [56, 64];
const MOST_INLINE_DIMS: usize = 5;
const NUMEL_AFTER_SIZES: isize = 96;
const DATA: isize = 16;
const DEVICE: isize = 40;
const STORAGE_BYTES: isize = 48;
/// `DeviceType::CUDA`, which ROCm builds use too.
const GPU: usize = 1;
/// The bytes of the widest usual item, twice.
const VIEW_RATIO: u64 = 16;

pub(super) fn check_version(version: Option<&str>) -> Result<(), String> {
    let minor = version.and_then(|it| it.strip_prefix("2.")?.split('.').next()?.parse().ok());
    let (first, last) = (KNOWN_MINORS.start(), KNOWN_MINORS.end());
    minor.filter(|minor| KNOWN_MINORS.contains(minor)).map(drop).ok_or_else(|| {
        format!(
            "a census knows PyTorch 2.{first} to 2.{last}, not {}",
            version.unwrap_or("this build")
        )
    })
}

#[derive(Clone, Copy, Default)]
pub(super) struct Tensor {
    pub address: u64,
    pub storage_bytes: u64,
    /// It is a small part of its storage.
    pub is_view: bool,
    /// The longest way from its `grad_fn` to a leaf, if it has one.
    pub graph_depth: Option<u64>,
}

/// A Python tensor or storage points to its C++ object, in older versions after a flag.
pub(super) fn native(object: usize, pages: &mut Pages) -> Option<usize> {
    [NEXT, NEXT + 8]
        .into_iter()
        .find_map(|at| pages.word(object, at).filter(|it| it % 8 == 0 && *it > 0xffff))
}

/// `None` unless it is on a GPU.
pub(super) fn of_storage(storage: usize, pages: &mut Pages) -> Option<Tensor> {
    pages.word(storage, DEVICE).filter(|device| device & 0xff == GPU)?;
    let (address, storage_bytes) =
        (pages.pointer(storage, DATA)?, pages.word(storage, STORAGE_BYTES)?);
    Some(Tensor {
        address: address as u64,
        storage_bytes: storage_bytes as u64,
        ..Tensor::default()
    })
}

/// Of a `TensorImpl`: itself, and its gradient.
pub(super) fn of(tensor: usize, pages: &mut Pages) -> [Option<Tensor>; 2] {
    let plain = |tensor, pages: &mut Pages| of_storage(pages.pointer(tensor, NEXT)?, pages);
    let Some(mut own) = plain(tensor, pages) else { return [None; 2] };
    let items = SIZES.into_iter().find_map(|at| items(tensor, at, pages));
    own.is_view = items.is_some_and(|items| items.saturating_mul(VIEW_RATIO) <= own.storage_bytes);
    let Some(meta) = pages.pointer(tensor, AUTOGRAD_META) else { return [Some(own), None] };
    // `grad_` follows an empty `std::string`: in the new ABI, one that points into itself.
    let grad = if pages.word(meta, 8) == Some(meta.wrapping_add(24)) { 40 } else { 16 };
    own.graph_depth = pages.pointer(meta, grad + 8).map(|node| depth(node, pages).unwrap_or(0));
    [Some(own), pages.pointer(meta, grad).and_then(|grad| plain(grad, pages))]
}

/// CuPy's objects are all Python's, and the GIL protects them.
pub(super) fn of_array(array: Object, python: Python) -> Option<Tensor> {
    let of_memory = |memory| {
        let number = |name| python.number(memory, b"cupy.cuda.memory.BaseMemory", name);
        Some((number("ptr").filter(|&ptr| ptr != 0)?, number("size")?))
    };
    let of_pointer =
        |it| python.with_field(it, b"cupy.cuda.memory.MemoryPointer", "mem", of_memory);
    let (address, storage_bytes) = python.with_field(array, CUPY_ARRAY, "data", of_pointer)?;
    let items = python.number(array, CUPY_ARRAY, "size");
    let is_view = items.is_some_and(|items| items.saturating_mul(VIEW_RATIO) <= storage_bytes);
    Some(Tensor { address, storage_bytes, is_view, graph_depth: None })
}

/// `numel_`, if the sizes at this offset multiply to it.
fn items(tensor: usize, at: isize, pages: &mut Pages) -> Option<u64> {
    let dims = pages.word(tensor, at).filter(|&dims| dims <= MOST_INLINE_DIMS)? as isize;
    let product =
        (1..=dims).try_fold(1usize, |all, dim| all.checked_mul(pages.word(tensor, at + 8 * dim)?));
    product.filter(|_| product == pages.word(tensor, at + NUMEL_AFTER_SIZES)).map(|it| it as u64)
}

/// `topological_nr_`. A node that is shared by `shared_ptr` starts with a weak pointer to itself.
fn depth(node: usize, pages: &mut Pages) -> Option<u64> {
    let at = if pages.word(node, 8) == Some(node) { 32 } else { 24 };
    pages.word(node, at).map(|depth| depth as u64)
}
