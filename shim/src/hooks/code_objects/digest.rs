//! Tells whether two modules, of either API, were loaded from the same code.

use std::hash::BuildHasher;

use memtrace_format::Address;
use rustc_hash::FxBuildHasher;

use super::image::{BUNDLE, COMPRESSED, ELF, Image};
use crate::loader::Memory;

/// What nvcc and hipcc put into a program: it points to the code.
const WRAPPERS: [&[u8]; 2] = [b"\xb1CbF", b"FPIH"];
const FAT_BINARY: &[u8] = b"\x50\xed\x55\xba";
/// Of a longer image, half of this is read from each end.
const MOST_READ: u64 = 1 << 20;

/// `None` if the image cannot be read. No call gives its length, so its format has to.
pub(in crate::hooks) fn digest(start: Address) -> Option<u64> {
    let image = Image::Memory(start);
    let length = match &image.bytes(0, 4)?[..] {
        // The code never moves, and to read it would page in all of a library's kernels.
        magic if WRAPPERS.contains(&magic) => return image.number(8, 8),
        FAT_BINARY => image.number(6, 2)?.checked_add(image.number(8, 8)?)?,
        magic if magic == ELF => elf_length(&image, 0)?,
        // Its header has a hash of the rest.
        magic if magic == COMPRESSED => 32,
        _ if image.starts_with(0, BUNDLE) => {
            let last = image.bundled().into_iter().max()?;
            last.checked_add(elf_length(&image, last)?)?
        }
        _ => {
            let text = Memory::checked().text(start.0 as usize).take(MOST_READ as usize);
            return Some(FxBuildHasher.hash_one(text.collect::<Vec<_>>()));
        }
    };
    let half = length.min(MOST_READ).div_ceil(2);
    let ends = [image.bytes(0, half as usize)?, image.bytes(length - half, half as usize)?];
    Some(FxBuildHasher.hash_one((length, ends)))
}

/// Up to the end of its table of sections, which follows their contents.
fn elf_length(image: &Image, start: u64) -> Option<u64> {
    let field = |offset: u64, size| image.number(start.checked_add(offset)?, size);
    field(40, 8)?.checked_add(field(58, 2)? * field(60, 2)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_format_is_read_to_its_end_and_no_further() {
        let mut elf = [ELF.as_slice(), &[0; 92]].concat();
        (elf[40], elf[58], elf[60]) = (64, 16, 2);
        let mut fat = [FAT_BINARY, &[0; 44]].concat();
        (fat[6], fat[8]) = (16, 32);
        for (image, terminator) in [(elf, 0), (fat, 0), (b".entry work() {}\0".to_vec(), 1)] {
            let of = |changed: usize| {
                let mut copy = [&image[..], &[0; 32]].concat();
                copy[changed] ^= 1;
                digest(Address(copy.as_ptr() as u64)).unwrap()
            };
            assert_eq!(of(image.len()), of(image.len() + 1));
            assert_ne!(of(image.len()), of(image.len() - 1 - terminator));
        }
        assert_eq!(digest(Address(8)), None);
    }
}
