//! Reads and writes the commonest runs of digits, with no loop and no check of bounds.
//!
//! A hook runs with cold caches, where `itoa`'s table and a call of `memcpy` cost more than this.

const EACH_BYTE: u64 = u64::MAX / 255;

/// The eight digits of a value below 10^8, and how many of them are leading zeros.
#[inline(always)]
pub fn decimal_digits(value: u64) -> (u64, usize) {
    // The reverse of `eight_decimal`. The products divide by 100 and by 10.
    let fours = (value / 10_000) | (value % 10_000) << 32;
    let hundreds = ((fours * 10_486) >> 20) & 0x0000_007f_0000_007f;
    let twos = hundreds | (fours - 100 * hundreds) << 16;
    let tens = ((twos * 103) >> 10) & 0x000f_000f_000f_000f;
    let digits = tens | (twos - 10 * tens) << 8;
    (digits | (EACH_BYTE * u64::from(b'0')), (digits | 1 << 56).trailing_zeros() as usize / 8)
}

/// The eight hexadecimal digits of a value, with the first in the lowest byte.
#[inline(always)]
pub fn hexadecimal_digits(value: u32) -> u64 {
    let halves = (u64::from(value) | u64::from(value) << 16) & 0x0000_ffff_0000_ffff;
    let bytes = (halves | halves << 8) & 0x00ff_00ff_00ff_00ff;
    let nibbles = ((bytes | bytes << 4) & (EACH_BYTE * 15)).swap_bytes();
    let letters = ((nibbles + EACH_BYTE * 6) >> 4) & EACH_BYTE;
    nibbles + EACH_BYTE * u64::from(b'0') + letters * u64::from(b'a' - b'0' - 10)
}

/// `None` unless all are digits.
#[inline(always)]
pub fn eight_decimal(bytes: &[u8; 8]) -> Option<u64> {
    let values = u64::from_le_bytes(*bytes) ^ (EACH_BYTE * u64::from(b'0'));
    // Adding 6 takes whatever is above 9 out of the low nibble.
    if (values | values.wrapping_add(EACH_BYTE * 6)) & (EACH_BYTE * 0xf0) != 0 {
        return None;
    }
    // Neighbours join into numbers of two digits, then four, then eight.
    let twos = (values.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (twos.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    Some(fours.wrapping_mul(10_000 << 32 | 1) >> 32)
}

/// Appends the digits that `bytes` start with to `value`, and counts them. `None` if all are
/// digits.
#[inline(always)]
pub fn few_decimal(mut value: u64, bytes: &[u8; 8]) -> Option<(u64, usize)> {
    for (count, byte) in bytes.iter().enumerate() {
        let digit = u64::from(*byte).wrapping_sub(b'0'.into());
        if digit > 9 {
            return Some((value, count));
        }
        value = value * 10 + digit;
    }
    None
}

/// A 48-bit address, as nearly all in a log are. `None` unless all are digits in lower case.
#[inline(always)]
pub fn twelve_hexadecimal(bytes: &[u8; 12]) -> Option<u64> {
    /// By two bytes of text. The entries for digits lie in a few dozen cache lines.
    static VALUES: [i16; 1 << 16] = {
        let (mut values, digits) = ([-1; 1 << 16], b"0123456789abcdef");
        let mut value = 0;
        while value < 256 {
            let pair = u16::from_le_bytes([digits[value / 16], digits[value % 16]]);
            values[pair as usize] = value as i16;
            value += 1;
        }
        values
    };
    // Any other pair sets the sign, which no later shift can clear.
    let pairs =
        bytes.as_chunks().0.iter().map(|&pair| VALUES[usize::from(u16::from_le_bytes(pair))]);
    pairs.fold(0, |value: i64, pair| value << 8 | i64::from(pair)).try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Tries the text with each of its bytes changed to each value.
    fn check<const N: usize>(read: fn(&[u8; N]) -> Option<u64>, base: u32, text: &[u8; N]) {
        for change in 0..N * 256 {
            let mut bytes = *text;
            bytes[change / 256] = change as u8;
            let is_plain = bytes.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'z'));
            let plain = str::from_utf8(&bytes).ok().filter(|_| is_plain);
            let expected = plain.and_then(|text| u64::from_str_radix(text, base).ok());
            assert_eq!(read(&bytes), expected, "{bytes:?}");
        }
    }

    #[test]
    fn numbers_are_written_as_the_standard_library_has_them() {
        use crate::records::field::Field;
        let edges = (0..20).map(|power| 10u64.pow(power)).chain((0..64).map(|power| 1 << power));
        let spread = (0..30_000u64).map(|n| n.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (n % 64));
        let near_edges = edges.flat_map(|edge| [edge - 1, edge]);
        for value in near_edges.chain(spread).chain(0..20_000).chain([u64::MAX]) {
            let mut text = Vec::new();
            (value, crate::Address(value)).write(&mut text);
            assert_eq!(str::from_utf8(&text).unwrap(), format!("[{value},\"{value:#x}\"]"));
        }
    }

    #[test]
    fn any_byte_in_any_place_reads_as_the_standard_library_has_it() {
        for text in [b"00000000", b"99999999", b"12345678"] {
            check(eight_decimal, 10, text);
        }
        for text in [b"000000000000", b"ffffffffffff", b"7fa0c9e1b200"] {
            check(twelve_hexadecimal, 16, text);
        }
    }
}
