//! Packs a group of blocks into about a quarter of their size.
//!
//! A block is a row of 32-bit words. The group's first row is kept whole, and each column then
//! takes only as many bytes a row as it needs to say how the others differ from that one.

use std::io::{self, Read};

use bytemuck::{Pod, Zeroable, bytes_of, bytes_of_mut, cast_slice_mut};

use crate::replay::{Block, Point};

pub(super) const GROUP: usize = u128::BITS as usize;
const COLUMNS: usize = size_of::<Block>() / size_of::<u32>();

type Row = [u32; COLUMNS];

/// The places in a group whose blocks are kept elsewhere.
#[repr(transparent)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub(super) struct Holes(u128);

impl Holes {
    pub fn add(&mut self, index: usize) {
        self.0 |= 1 << index;
    }

    pub fn indices(self) -> impl Iterator<Item = usize> {
        let rests = std::iter::successors(Some(self.0), |rest| Some(rest & rest.wrapping_sub(1)));
        rests.take_while(|&rest| rest != 0).map(|rest| rest.trailing_zeros() as usize)
    }
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Head {
    holes: Holes,
    first: Row,
    widths: [u8; COLUMNS],
}

/// Appends the group to `out`, and overwrites its blocks in doing so.
pub(super) fn pack(group: &mut [Block], holes: Holes, out: &mut Vec<u8>) {
    let filler = group.get(holes.0.trailing_ones() as usize).copied().unwrap_or(Block::zeroed());
    holes.indices().for_each(|index| group[index] = filler);
    shift_moments(group, |at, born| match at {
        Point::NEVER => Point::default(),
        _ => Point { seq: at.seq.wrapping_sub(born.seq) + 1, t: at.t.wrapping_sub(born.t) },
    });
    let rows: &[Row] = cast_slice_mut(group);
    let (first, mut differences) = (rows[0], [0; COLUMNS]);
    for row in rows {
        (0..COLUMNS).for_each(|column| differences[column] |= row[column] ^ first[column]);
    }
    let widths = differences.map(|bits| 4 - bits.leading_zeros() as u8 / 8);
    out.extend_from_slice(bytes_of(&Head { holes, first, widths }));
    for (column, width) in widths.into_iter().enumerate() {
        match width {
            0 => {}
            1 => pack_column::<1>(rows, column, out),
            2 => pack_column::<2>(rows, column, out),
            3 => pack_column::<3>(rows, column, out),
            _ => pack_column::<4>(rows, column, out),
        }
    }
}

/// Takes one group off the front of `bytes`. What it puts in the holes means nothing.
pub(super) fn unpack(bytes: &mut &[u8], group: &mut [Block; GROUP]) -> io::Result<Holes> {
    let mut head = Head::zeroed();
    bytes.read_exact(bytes_of_mut(&mut head))?;
    let rows: &mut [Row] = cast_slice_mut(group);
    rows.fill(head.first);
    for (column, width) in head.widths.into_iter().enumerate() {
        let packed = bytes.split_off(..GROUP * usize::from(width));
        let packed = packed.ok_or(io::ErrorKind::UnexpectedEof)?;
        match width {
            0 => {}
            1 => unpack_column::<1>(packed, column, rows),
            2 => unpack_column::<2>(packed, column, rows),
            3 => unpack_column::<3>(packed, column, rows),
            _ => unpack_column::<4>(packed, column, rows),
        }
    }
    shift_moments(group, |after, born| match after.seq {
        0 => Point::NEVER,
        seq => Point { seq: born.seq.wrapping_add(seq - 1), t: born.t.wrapping_add(after.t) },
    });
    Ok(head.holes)
}

/// A block's later moments are packed as their distance from its birth, which is mostly small.
#[inline]
fn shift_moments(group: &mut [Block], shift: impl Fn(Point, Point) -> Point) {
    for Block { born, died, first_use, last_use, .. } in group {
        for moment in [died, first_use, last_use] {
            *moment = shift(*moment, *born);
        }
    }
}

fn pack_column<const WIDTH: usize>(rows: &[Row], column: usize, out: &mut Vec<u8>) {
    let start = out.len();
    out.resize(start + GROUP * WIDTH, 0);
    for (packed, row) in out[start..].chunks_exact_mut(WIDTH).zip(rows) {
        packed.copy_from_slice(&row[column].to_le_bytes()[..WIDTH]);
    }
}

fn unpack_column<const WIDTH: usize>(packed: &[u8], column: usize, rows: &mut [Row]) {
    for (packed, row) in packed.chunks_exact(WIDTH).zip(rows) {
        let mut word = row[column].to_le_bytes();
        word[..WIDTH].copy_from_slice(packed);
        row[column] = u32::from_le_bytes(word);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 32,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_group_comes_back_as_it_was(
            shifts in prop::array::uniform32(0..40u32),
            rows in prop::collection::vec((any::<Row>(), any::<[bool; 4]>()), GROUP),
        ) {
            let (mut group, mut holes) = ([Block::zeroed(); GROUP], Holes::default());
            for (index, (row, [is_gap, never @ ..])) in rows.into_iter().enumerate() {
                let row: Row = std::array::from_fn(|at| row[at].unbounded_shr(shifts[at]));
                group[index] = bytemuck::cast(row);
                let Block { born, died, first_use, last_use, .. } = &mut group[index];
                for (moment, is_never) in [died, first_use, last_use].into_iter().zip(never) {
                    *moment = if is_never { Point::NEVER } else { *moment.max(born) };
                }
                if is_gap {
                    holes.add(index);
                }
            }
            let (mut packed, mut found) = (Vec::new(), [Block::zeroed(); GROUP]);

            pack(&mut group.clone(), holes, &mut packed);
            let rest = &mut packed.as_slice();
            unpack(rest, &mut found)?.indices().for_each(|index| found[index] = group[index]);

            prop_assert_eq!(found, group);
            prop_assert!(rest.is_empty());
        }
    }
}
