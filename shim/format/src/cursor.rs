//! Reads JSON exactly as the shim writes it. Anything else is `None`, and goes to `serde_json`.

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
        let (value, digits) = self.digits(10, |byte| byte.wrapping_sub(b'0'));
        let leading_zero = digits.len() > 1 && digits[0] == b'0';
        ((1..=ALWAYS_FITS).contains(&digits.len()) && !leading_zero).then_some(value)
    }

    #[inline(always)]
    pub fn hexadecimal(&mut self) -> Option<u64> {
        const VALUES: [u8; 256] = {
            let mut values = [u8::MAX; 256];
            let mut value = 0;
            while value < 16 {
                values[b"0123456789abcdef"[value] as usize] = value as u8;
                value += 1;
            }
            values
        };
        let (value, digits) = self.digits(16, |byte| VALUES[usize::from(byte)]);
        (1..=16).contains(&digits.len()).then_some(value)
    }

    #[inline(always)]
    fn digits(&mut self, base: u8, value_of: impl Fn(u8) -> u8) -> (u64, &'a [u8]) {
        let (mut value, mut count) = (0u64, 0);
        while let Some(digit) = self.rest.get(count).map(|&byte| value_of(byte)) {
            if digit >= base {
                break;
            }
            value = value.wrapping_mul(base.into()).wrapping_add(digit.into());
            count += 1;
        }
        let (digits, rest) = self.rest.split_at(count);
        self.rest = rest;
        (value, digits)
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

#[inline(always)]
pub fn needs_escape(byte: u8) -> bool {
    byte == b'"' || byte == b'\\' || byte < b' '
}
