//! A leak is many blocks that differ only in time and address. A `repeat` record holds each in a
//! sixth of the room, so that more of them fit in a budget.

use rustc_hash::FxHashMap;

use crate::{Address, Alloc, Line, Nanos, Record, Repeat, Tensor};

/// Short lines leave little of a small chunk unused.
const BLOCKS_PER_LINE: usize = 32;
/// JSON tools round numbers from 2^53 on.
const FARTHEST: u64 = 1 << 51;

fn address(record: &Record) -> Option<Address> {
    match record {
        Record::Alloc(Alloc { ptr, .. }) | Record::Tensor(Tensor { ptr, .. }) => Some(*ptr),
        _ => None,
    }
}

/// The same block at another time and place. The time in its call is in the totals already.
fn moved(record: &Record, t: Nanos, ptr: Address) -> Record {
    match record {
        Record::Alloc(alloc) => Alloc { t, ptr, dur: 0, ..alloc.clone() }.into(),
        Record::Tensor(tensor) => Tensor { t, ptr, ..tensor.clone() }.into(),
        other => other.clone(),
    }
}

#[derive(Default)]
pub(super) struct Packer {
    /// A *model* is a record that later blocks repeat. This has each one's number and last address,
    /// by its line without time and address.
    models: FxHashMap<Vec<u8>, (u64, Address)>,
    count: u64,
    key: Vec<u8>,
    pending: Repeat,
    tid: u32,
    last: Nanos,
}

impl Packer {
    pub(super) fn pack(&mut self, tid: u32, record: &Record, out: &mut dyn FnMut(u32, Record)) {
        if tid != self.tid || self.pending.blocks.len() >= 3 * BLOCKS_PER_LINE {
            self.flush(out);
        }
        self.tid = tid;
        if !self.try_repeat(record) {
            self.flush(out);
            out(tid, record.clone());
        }
    }

    fn try_repeat(&mut self, record: &Record) -> bool {
        let (Some(ptr), Some(t)) = (address(record), record.time()) else { return false };
        self.key.clear();
        moved(record, 0, Address(0)).write(&mut self.key);
        let near = |(_, last): &&mut (u64, Address)| last.0.abs_diff(ptr.0) < FARTHEST;
        let Some((number, last)) = self.models.get_mut(&self.key).filter(near) else {
            self.models.insert(self.key.clone(), (self.count, ptr));
            self.count += 1;
            return false;
        };
        if self.pending.blocks.is_empty() {
            (self.pending.t, self.last) = (t, t);
        }
        let distance = 2 * last.0.abs_diff(ptr.0) - u64::from(ptr < *last);
        self.pending.blocks.extend([*number, t.saturating_sub(self.last), distance]);
        (*last, self.last) = (ptr, t.max(self.last));
        true
    }

    pub(super) fn flush(&mut self, out: &mut dyn FnMut(u32, Record)) {
        if !self.pending.blocks.is_empty() {
            out(self.tid, std::mem::take(&mut self.pending).into());
        }
    }
}

/// Turns the `repeat` records of one state back into `alloc` and `tensor` records.
#[derive(Default)]
pub struct Repeats {
    /// The records that `repeat` refers to, each as it was last given out.
    models: Vec<Record>,
}

impl Repeats {
    /// Takes every record of the state, in order. A block whose model is missing is left out.
    pub fn expand(&mut self, record: Record, out: &mut impl FnMut(Record)) {
        let Record::Repeat(repeat) = record else {
            self.models.extend(address(&record).map(|_| record.clone()));
            return out(record);
        };
        let mut t = repeat.t;
        for &[number, after, distance] in repeat.blocks.as_chunks().0 {
            t = t.saturating_add(after);
            let Some(model) = self.models.get_mut(number as usize) else { continue };
            let step = (distance >> 1) ^ (distance & 1).wrapping_neg();
            *model =
                moved(model, t, Address(address(model).unwrap_or_default().0.wrapping_add(step)));
            out(model.clone());
        }
    }
}
