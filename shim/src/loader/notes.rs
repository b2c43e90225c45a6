//! The notes of an ELF file, of the host or of a GPU.

use object::NativeEndian;
use object::elf::FileHeader64;
use object::read::elf::NoteIterator;

/// The contents of each note with this owner and type, up to the first that is damaged.
pub(crate) fn contents<'a>(
    notes: &'a [u8],
    owner: &'a [u8],
    kind: u32,
) -> impl Iterator<Item = &'a [u8]> {
    let all = NoteIterator::<FileHeader64<NativeEndian>>::new(NativeEndian, 4, notes);
    let whole = all.into_iter().flatten().map_while(Result::ok);
    whole
        .filter(move |note| note.name() == owner && note.n_type(NativeEndian).0 == kind)
        .map(|note| note.desc())
}
