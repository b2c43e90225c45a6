//! Reads JSON exactly as the shim writes it. Anything else is `None`, and goes to `serde_json`.

use crate::digits::{eight_decimal, twelve_hexadecimal};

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
        const ALWAYS_FITS: usize = 19;
        let eight = self.rest.first_chunk().and_then(eight_decimal);
        let (mut value, mut count) = eight.map_or((0, 0), |value| (value, 8));
        while let Some(digit @ b'0'..=b'9') = self.rest.get(count) {
            value = value.wrapping_mul(10).wrapping_add((digit - b'0').into());
            count += 1;
        }
        let digits = self.rest.split_off(..count)?;
        let leading_zero = count > 1 && digits[0] == b'0';
        ((1..=ALWAYS_FITS).contains(&count) && !leading_zero).then_some(value)
    }

    /// Ids and dimensions mostly have a digit or two.
    #[inline(always)]
    pub fn short_decimal(&mut self) -> Option<u32> {
        let [first @ b'0'..=b'9', rest @ ..] = self.rest else { return None };
        let mut value = u32::from(first - b'0');
        self.rest = rest;
        // A digit after a leading zero is left for the caller to stumble on.
        while let ([next @ b'0'..=b'9', rest @ ..], 1..) = (self.rest, first - b'0') {
            value = (u64::from(value) * 10 + u64::from(next - b'0')).try_into().ok()?;
            self.rest = rest;
        }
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
