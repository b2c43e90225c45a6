//! The blocks of a site that are still live at the end, by when they were born.
//!
//! A site's *floors*, its lowest live bytes in each part of the run, miss a leak that comes once an
//! epoch, starts late, or is mixed with short-lived blocks. Such a leak still shows here: its
//! blocks are far older than any that the site has freed, and their number keeps rising.

use super::windows::Windows;
use crate::base::units::share;
use crate::replay::{Block, Point};

/// The run is cut into this many equal slices of work.
const SLICES: u64 = 64;
/// Survivors from this many slices are a leak, and from half as many if they are evenly spaced.
const MIN_SLICES: usize = 8;
/// The last quarter must have added this share, or the site has levelled off.
pub(crate) const MIN_RECENT_SHARE: f64 = 0.1;

#[derive(Clone, Debug, Default)]
pub(crate) struct Survivors {
    /// Only the slices that have any, in order.
    slices: Vec<Slice>,
    /// The longest life of a block that was freed, in records.
    longest_life: u64,
}

#[derive(Clone, Copy, Debug)]
struct Slice {
    index: u64,
    first: Point,
    bytes: u64,
}

/// `bytes` joined the survivors from `from` up to `to`.
pub(crate) struct Rise {
    pub from: Point,
    pub to: Point,
    pub bytes: u64,
    /// Set when it came in this many evenly spaced jumps.
    pub jumps: Option<u64>,
}

fn slice_of(seq: u64, windows: &Windows) -> Option<u64> {
    let start = windows.starts.first()?.at.seq;
    let length = windows.end.saturating_sub(start).max(1);
    Some((u128::from(seq.checked_sub(start)?) * u128::from(SLICES) / u128::from(length)) as u64)
}

impl Survivors {
    pub fn add(&mut self, block: &Block, windows: &Windows) {
        let Some(index) = slice_of(block.born.seq, windows) else { return };
        match self.slices.last_mut() {
            Some(slice) if slice.index == index => {
                slice.bytes = slice.bytes.saturating_add(block.size)
            }
            _ => self.slices.push(Slice { index, first: block.born, bytes: block.size }),
        }
    }

    pub fn saw_freed(&mut self, life: u64) {
        self.longest_life = self.longest_life.max(life);
    }

    pub fn keep_coming(&self) -> bool {
        keep_coming(&self.slices, SLICES)
    }

    pub fn rise(&self, windows: &Windows) -> Option<Rise> {
        // A younger block may just not have been freed yet.
        let horizon = slice_of(
            windows.end.checked_sub(self.longest_life.saturating_mul(2).saturating_add(1))?,
            windows,
        )?;
        let old = &self.slices[..self.slices.partition_point(|slice| slice.index <= horizon)];
        let (first, last) = (old.first()?, old.last()?);
        let gaps = old.windows(2).map(|pair| pair[1].index - pair[0].index);
        let (shortest, longest) = (gaps.clone().min()?, gaps.max()?);
        let is_even =
            shortest > 2 && 2 * longest <= 3 * shortest && 2 * (last.index - first.index) >= SLICES;
        let is_enough = old.len() >= if is_even { MIN_SLICES / 2 } else { MIN_SLICES };
        let goes_on = horizon - last.index <= longest + 1 && horizon >= SLICES / 2;
        (is_enough && goes_on && keep_coming(old, last.index + 1)).then(|| Rise {
            from: first.first,
            to: last.first,
            bytes: total(&old[..old.len() - 1]),
            jumps: is_even.then_some(old.len() as u64 - 1),
        })
    }
}

/// Whether the last quarter of the slices before `end` added its share.
fn keep_coming(slices: &[Slice], end: u64) -> bool {
    let start = slices.first().map_or(0, |slice| slice.index);
    let recent = slices.partition_point(|slice| 4 * slice.index < start + 3 * end);
    let recent = recent.min(slices.partition_point(|slice| slice.index + 1 < end));
    share(total(&slices[recent..]), total(slices)) >= MIN_RECENT_SHARE
}

fn total(slices: &[Slice]) -> u64 {
    slices.iter().fold(0, |sum, slice| sum.saturating_add(slice.bytes))
}
