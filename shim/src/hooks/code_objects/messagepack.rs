//! Reads MessagePack in place.
//!
//! A library's metadata can run to many megabytes, so this walks it and builds no tree.

use rmp::Marker;

enum Token<'a> {
    Number(u64),
    Text(&'a [u8]),
    Array(u64),
    Map(u64),
    Other,
}

/// The bytes from the next value on.
#[derive(Clone, Copy)]
pub(super) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    /// Goes to a map's value for `key`.
    pub(super) fn field(mut self, key: &[u8]) -> Option<Self> {
        let Token::Map(count) = self.token()? else { return None };
        for _ in 0..count {
            if self.text()? == key {
                return Some(self);
            }
            self.skip()?;
        }
        None
    }

    /// Goes to a map's first value, whatever its key.
    pub(super) fn first_value(mut self) -> Option<Self> {
        let Token::Map(1..) = self.token()? else { return None };
        self.skip().map(|()| self)
    }

    /// Goes to one item of an array.
    pub(super) fn item(mut self, index: u64) -> Option<Self> {
        let Token::Array(count) = self.token()? else { return None };
        (index < count).then_some(())?;
        (0..index).try_for_each(|_| self.skip()).map(|()| self)
    }

    pub(super) fn map(
        &mut self,
        mut entry: impl FnMut(&[u8], &mut Self) -> Option<()>,
    ) -> Option<()> {
        let Token::Map(count) = self.token()? else { return None };
        (0..count).try_for_each(|_| entry(self.text()?, self))
    }

    pub(super) fn array(&mut self, mut item: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        let Token::Array(count) = self.token()? else { return None };
        (0..count).try_for_each(|_| item(self))
    }

    pub(super) fn text(&mut self) -> Option<&'a [u8]> {
        if let Token::Text(text) = self.token()? { Some(text) } else { None }
    }

    pub(super) fn number(&mut self) -> Option<u64> {
        if let Token::Number(number) = self.token()? { Some(number) } else { None }
    }

    pub(super) fn skip(&mut self) -> Option<()> {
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
        use Marker::*;
        Some(match Marker::from_u8(*self.0.split_off_first()?) {
            FixPos(number) => Token::Number(number.into()),
            U8 | I8 => Token::Number(self.big_endian(1)?),
            U16 | I16 => Token::Number(self.big_endian(2)?),
            U32 | I32 => Token::Number(self.big_endian(4)?),
            U64 | I64 => Token::Number(self.big_endian(8)?),
            FixStr(length) => Token::Text(self.take(length.into())?),
            Str8 => Token::Text(self.counted(1)?),
            Str16 => Token::Text(self.counted(2)?),
            Str32 => Token::Text(self.counted(4)?),
            FixArray(count) => Token::Array(count.into()),
            Array16 => Token::Array(self.big_endian(2)?),
            Array32 => Token::Array(self.big_endian(4)?),
            FixMap(count) => Token::Map(count.into()),
            Map16 => Token::Map(self.big_endian(2)?),
            Map32 => Token::Map(self.big_endian(4)?),
            Null | True | False | FixNeg(_) => Token::Other,
            F32 => self.take(4).map(|_| Token::Other)?,
            F64 => self.take(8).map(|_| Token::Other)?,
            Bin8 => self.counted(1).map(|_| Token::Other)?,
            Bin16 => self.counted(2).map(|_| Token::Other)?,
            Bin32 => self.counted(4).map(|_| Token::Other)?,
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
