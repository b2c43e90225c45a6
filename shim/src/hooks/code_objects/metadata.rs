//! Reads argument layouts from an AMD code object's metadata, which is MessagePack.
//!
//! A library's metadata can run to many megabytes, so this walks it once and builds no tree.

use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::hooks) struct Parameter {
    pub offset: u32,
    pub size: u32,
}

/// The parameters that a launch passes, in order.
pub(in crate::hooks) type Layout = Box<[Parameter]>;

/// By kernel name.
pub(super) type Layouts = FxHashMap<Box<[u8]>, Layout>;

pub(super) fn read(metadata: &[u8]) -> Option<Layouts> {
    let mut layouts = Layouts::default();
    Reader(metadata).map(|key, reader| match key {
        b"amdhsa.kernels" => reader.array(|reader| {
            layouts.extend([reader.kernel()?]);
            Some(())
        }),
        _ => reader.skip(),
    })?;
    Some(layouts)
}

enum Token<'a> {
    Number(u64),
    Text(&'a [u8]),
    Array(u64),
    Map(u64),
    Other,
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn kernel(&mut self) -> Option<(Box<[u8]>, Layout)> {
        let (mut name, mut layout) = (None, Vec::new());
        self.map(|key, reader| match key {
            b".name" => reader.text().map(|text| name = Some(text)),
            b".args" => {
                reader.array(|reader| reader.argument().map(|passed| layout.extend(passed)))
            }
            _ => reader.skip(),
        })?;
        Some((name?.into(), layout.into()))
    }

    /// The inner `None` is an argument that the runtime adds.
    fn argument(&mut self) -> Option<Option<Parameter>> {
        let (mut offset, mut size, mut hidden) = (None, None, false);
        self.map(|key, reader| match key {
            b".offset" => reader.small_number().map(|number| offset = Some(number)),
            b".size" => reader.small_number().map(|number| size = Some(number)),
            b".value_kind" => reader.text().map(|kind| hidden = kind.starts_with(b"hidden_")),
            _ => reader.skip(),
        })?;
        Some((!hidden).then_some(Parameter { offset: offset?, size: size? }))
    }

    fn map(&mut self, mut entry: impl FnMut(&[u8], &mut Self) -> Option<()>) -> Option<()> {
        let Token::Map(count) = self.token()? else { return None };
        (0..count).try_for_each(|_| entry(self.text()?, self))
    }

    fn array(&mut self, mut item: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        let Token::Array(count) = self.token()? else { return None };
        (0..count).try_for_each(|_| item(self))
    }

    fn text(&mut self) -> Option<&'a [u8]> {
        if let Token::Text(text) = self.token()? { Some(text) } else { None }
    }

    fn small_number(&mut self) -> Option<u32> {
        if let Token::Number(n @ ..=0xffff) = self.token()? { Some(n as u32) } else { None }
    }

    fn skip(&mut self) -> Option<()> {
        let mut left = 1u64;
        while left > 0 {
            left = (left - 1).checked_add(match self.token()? {
                Token::Array(count) => count,
                Token::Map(count) => 2 * count,
                _ => 0,
            })?;
        }
        Some(())
    }

    fn token(&mut self) -> Option<Token<'a>> {
        let tag = self.big_endian(1)?;
        Some(match tag {
            0x00..=0x7f => Token::Number(tag),
            0x80..=0x8f => Token::Map(tag & 15),
            0x90..=0x9f => Token::Array(tag & 15),
            0xa0..=0xbf => Token::Text(self.take(tag & 31)?),
            0xc0 | 0xc2 | 0xc3 | 0xe0..=0xff => Token::Other,
            0xc4..=0xc6 => self.counted(1 << (tag - 0xc4)).map(|_| Token::Other)?,
            0xca | 0xcb => self.take(4 << (tag - 0xca)).map(|_| Token::Other)?,
            0xcc..=0xd3 => Token::Number(self.big_endian(1 << (tag & 3))?),
            0xd9..=0xdb => Token::Text(self.counted(1 << (tag - 0xd9))?),
            0xdc | 0xdd => Token::Array(self.big_endian(2 << (tag & 1))?),
            0xde | 0xdf => Token::Map(self.big_endian(2 << (tag & 1))?),
            _ => return None,
        })
    }

    fn counted(&mut self, count_size: u64) -> Option<&'a [u8]> {
        let count = self.big_endian(count_size)?;
        self.take(count)
    }

    fn big_endian(&mut self, size: u64) -> Option<u64> {
        Some(self.take(size)?.iter().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    fn take(&mut self, count: u64) -> Option<&'a [u8]> {
        self.0.split_off(..usize::try_from(count).ok()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const METADATA: &[u8] = b"\x82\xaeamdhsa.version\x92\x01\xcd\x01\x00\xaeamdhsa.kernels\x91\
        \x83\xa5.args\x93\
        \x83\xa7.offset\x00\xa5.size\x08\xab.value_kind\xadglobal_buffer\
        \x83\xa7.offset\x08\xa5.size\xcd\x02\x20\xab.value_kind\xa8by_value\
        \x83\xa7.offset\xcd\x02\x28\xa5.size\x08\xab.value_kind\xabhidden_none\
        \xa6.other\x81\xa1a\x92\xc2\xff\xa5.name\xd9\x05saxpy";

    #[test]
    fn it_keeps_the_arguments_that_a_launch_passes() {
        let layouts = read(METADATA).unwrap();
        let expected = [Parameter { offset: 0, size: 8 }, Parameter { offset: 8, size: 544 }];
        assert_eq!(*layouts[&b"saxpy"[..]], expected);
    }

    #[test]
    fn damaged_metadata_never_panics_and_cut_metadata_gives_nothing() {
        for at in 0..METADATA.len() {
            assert!(read(&METADATA[..at]).is_none());
            for byte in 0..=255 {
                let mut damaged = METADATA.to_vec();
                damaged[at] = byte;
                read(&damaged);
            }
        }
    }
}
