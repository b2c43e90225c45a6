//! CPython's three tables from an instruction to its line.

#[derive(Clone, Copy)]
pub(crate) enum LineFormat {
    /// 3.9's `co_lnotab`: pairs of the distance to the next line's start and the change of line.
    Increments,
    /// 3.10's `co_linetable`: pairs of a range's length and its change of line.
    Ranges,
    /// `co_linetable` from 3.11: entries of varying size, which also hold columns.
    Locations,
}

/// The line of the instruction at byte `offset`. One that the compiler added has no line of its
/// own, and gets that of the instruction before it.
pub(super) fn line_at(format: LineFormat, table: &[u8], first_line: i32, offset: usize) -> u32 {
    let change = match format {
        LineFormat::Increments => increments(table, offset),
        LineFormat::Ranges => within(ranges(table), offset),
        LineFormat::Locations => within(locations(table), offset),
    };
    u32::try_from(i64::from(first_line) + change).unwrap_or(0)
}

fn increments(table: &[u8], offset: usize) -> i64 {
    let (mut start, mut change) = (0, 0);
    for pair in table.chunks_exact(2) {
        start += usize::from(pair[0]);
        if start > offset {
            break;
        }
        change += i64::from(pair[1].cast_signed());
    }
    change
}

/// Sums the changes of line up to the range that holds `offset`.
fn within(ranges: impl Iterator<Item = (usize, i64)>, offset: usize) -> i64 {
    let (mut end, mut total) = (0, 0);
    for (length, change) in ranges {
        end += length;
        total += change;
        if end > offset {
            break;
        }
    }
    total
}

fn ranges(table: &[u8]) -> impl Iterator<Item = (usize, i64)> {
    const NO_LINE: i8 = i8::MIN;
    table.chunks_exact(2).map(|pair| {
        let change = pair[1].cast_signed();
        (usize::from(pair[0]), if change == NO_LINE { 0 } else { change.into() })
    })
}

/// Only an entry's first byte has its top bit set. It holds a form and a count of instructions.
fn locations(table: &[u8]) -> impl Iterator<Item = (usize, i64)> {
    table.chunk_by(|_, next| next & 0x80 == 0).map(|entry| {
        let change = match (entry[0] >> 3) & 15 {
            form @ 10..=12 => i64::from(form - 10),
            13 | 14 => signed_varint(&entry[1..]),
            _ => 0,
        };
        (2 * (usize::from(entry[0] & 7) + 1), change)
    })
}

/// Six bits to a byte, lowest first. The lowest bit of all is the sign.
fn signed_varint(bytes: &[u8]) -> i64 {
    let mut value = 0;
    for (index, byte) in bytes.iter().take(6).enumerate() {
        value |= i64::from(byte & 63) << (6 * index);
        if byte & 64 == 0 {
            break;
        }
    }
    if value & 1 == 0 { value >> 1 } else { -(value >> 1) }
}

#[cfg(test)]
mod tests {
    use super::LineFormat::*;
    use super::*;

    fn lines(format: LineFormat, table: &[u8], count: usize) -> Vec<u32> {
        (0..count).map(|index| line_at(format, table, 10, 2 * index)).collect()
    }

    #[test]
    fn increments_join_pairs_for_a_long_jump() {
        assert_eq!(lines(Increments, &[0, 1, 4, 127, 0, 73, 2, 0xFF], 4), [11, 11, 211, 210]);
    }

    #[test]
    fn a_range_without_a_line_keeps_the_one_before() {
        assert_eq!(lines(Ranges, &[2, 1, 2, 0x80, 0, 127, 2, 3], 3), [11, 11, 141]);
    }

    #[test]
    fn locations_have_short_long_and_empty_forms() {
        let one_line_on = [0x80 | 11 << 3 | 1, 4, 9];
        let hundred_on = [0x80 | 14 << 3, 64 | 8, 3, 0, 1, 1];
        let three_back = [0x80 | 13 << 3, 7];
        let table = [&one_line_on[..], &hundred_on, &[0xF8], &three_back, &[0x80, 5]].concat();
        assert_eq!(lines(Locations, &table, 6), [11, 11, 111, 111, 108, 108]);
    }
}
