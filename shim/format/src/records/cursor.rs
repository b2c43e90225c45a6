//! Reads JSON exactly as the shim writes it. Anything else is `None`, and goes to `serde_json`.

use super::digits::{eight_decimal, few_decimal, twelve_hexadecimal};

pub struct Cursor<'a> {
    rest: &'a [u8],
}

impl<'a> Cursor<'a> {
    #[inline(always)]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes }
    }

    #[inline(always)]
    pub fn remaining(&self) -> usize {
        self.rest.len()
    }

    #[inline(always)]
    pub fn eat(&mut self, literal: &[u8]) -> bool {
        self.rest.strip_prefix(literal).map(|rest| self.rest = rest).is_some()
    }

    #[inline(always)]
    pub fn expect(&mut self, literal: &[u8]) -> Option<()> {
        self.eat(literal).then_some(())
    }

    #[inline(always)]
    pub fn decimal(&mut self) -> Option<u64> {
        let quickly = match self.rest.as_chunks::<8>().0 {
            [first @ [b'1'..=b'9', ..], second, ..] => match eight_decimal(first) {
                Some(high) => few_decimal(high, second).map(|(value, count)| (value, count + 8)),
                None => few_decimal(0, first),
            },
            _ => None,
        };
        self.take_number(quickly)
    }

    /// Ids and dimensions mostly have a digit or two.
    #[inline(always)]
    pub fn short_decimal(&mut self) -> Option<u32> {
        let quickly = match self.rest.first_chunk::<8>() {
            Some(bytes @ [b'1'..=b'9', ..]) => few_decimal(0, bytes),
            _ => None,
        };
        self.take_number(quickly)?.try_into().ok()
    }

    /// Passes the number that was `read` with its length, or else one of any form.
    #[inline(always)]
    fn take_number(&mut self, read: Option<(u64, usize)>) -> Option<u64> {
        if let Some((value, length)) = read {
            self.rest = self.rest.get(length..)?;
            return Some(value);
        }
        let (value, length) = any_decimal(self.rest)?;
        self.rest = self.rest.get(length..)?;
        Some(value)
    }

    /// A string of `0x` and hexadecimal digits.
    #[inline(always)]
    pub fn hexadecimal(&mut self) -> Option<u64> {
        if let Some(([b'"', b'0', b'x', digits @ .., b'"'], rest)) =
            self.rest.split_first_chunk::<16>()
            && let Some(address) = twelve_hexadecimal(digits)
        {
            self.rest = rest;
            return Some(address);
        }
        let (value, length) = any_hexadecimal(self.rest)?;
        self.rest = self.rest.get(length..)?;
        Some(value)
    }

    /// A string with no escapes in it.
    #[inline]
    pub fn plain_string(&mut self) -> Option<&'a str> {
        self.expect(b"\"")?;
        let length = self.rest.iter().position(|&byte| needs_escape(byte))?;
        let (text, rest) = self.rest.split_at(length);
        self.rest = rest;
        self.expect(b"\"")?;
        std::str::from_utf8(text).ok()
    }
}

/// The number that `text` starts with, and its length.
#[cold]
fn any_decimal(text: &[u8]) -> Option<(u64, usize)> {
    const ALWAYS_FITS: usize = 19;
    let count = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let has_leading_zero = count > 1 && text[0] == b'0';
    let add = |value: u64, byte: &u8| value * 10 + u64::from(byte - b'0');
    let is_plain = (1..=ALWAYS_FITS).contains(&count) && !has_leading_zero;
    is_plain.then(|| (text[..count].iter().fold(0, add), count))
}

/// The value of the string that `text` starts with, and its length.
#[inline(never)]
fn any_hexadecimal(text: &[u8]) -> Option<(u64, usize)> {
    let digits = text.strip_prefix(b"\"0x")?;
    let count = digits.iter().take(17).position(|&byte| byte == b'"').filter(|&count| count > 0)?;
    let add = |value: u64, &byte: &u8| Some(value << 4 | u64::from(char::from(byte).to_digit(16)?));
    Some((digits[..count].iter().try_fold(0, add)?, count + 4))
}

#[inline(always)]
pub fn needs_escape(byte: u8) -> bool {
    byte == b'"' || byte == b'\\' || byte < b' '
}
