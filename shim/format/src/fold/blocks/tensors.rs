//! Follows tensors, and how much of each has memory.

use super::{Block, Books, End, asker};
use crate::fold::accounts::Account;
use crate::fold::lives::{Moment, Serial};
use crate::{Address, Backing, Memory, Tensor, TensorFree, Vacancy};

pub(super) struct LiveTensor {
    life: Serial,
    dev: u32,
    pub size: u64,
    /// The number of the record that allocated it.
    born: u64,
    in_capture: bool,
    /// `None` in another owner's memory.
    pub usage: Option<(Account, usize)>,
    /// The bytes that have memory.
    backed: u64,
    /// Once it has slept, each stretch with memory is a life of its own, to be kept or not.
    stretch: Option<Serial>,
}

impl Books<'_> {
    pub(super) fn tensor(&mut self, tensor: Tensor) {
        let backward = self.backward;
        let Tensor { t, dev, ptr, size, stack, .. } = tensor;
        let (beneath, segments) = self.claim_segments(ptr, size);
        if self.blocks.tensors.contains_key(&ptr) {
            self.blocks.missed_frees += 1;
            self.bury_tensor(End::default(), TensorFree { t, dev, ptr, ..Default::default() });
        }
        let vacant = self.blocks.vacancies.kind_in(ptr, size);
        let kind = vacant.unwrap_or(beneath.of_tensors());
        let pool = Account::device(dev);
        let totals = self.accounts.of(pool);
        let reserved = totals.reserved_count.at_tensor(tensor.reserved);
        totals.reserved.live = reserved.unwrap_or(totals.reserved.live);
        // The record that last gave the figure may not be kept.
        let record = Tensor { reserved: Some(totals.reserved.live), ..tensor }.into();
        let life = match vacant {
            None => self.lives.begin(record),
            Some(kind) => {
                let life = self.lives.begin(Vacancy { t, kind, ptr, size }.into());
                self.lives.extend(life, record, |_| false);
                life
            }
        };
        totals.counts.tensors += 1;
        totals.tensors.add(size);
        totals.tensors.mark_if_peak(Moment::TensorPeak(pool), self.lives);
        totals.reserved.mark_if_peak(Moment::ReservedPeak(pool), self.lives);
        // Only its first tensor shows a driver block to be a segment.
        segments.into_iter().for_each(|segment| self.lives.tie(segment, life));
        backward.into_iter().for_each(|backward| self.lives.tie(life, backward.life));
        let (backed, now) = (if vacant.is_none() { size } else { 0 }, self.lives.now());
        let usage = Account::of(kind, dev).map(|account| {
            self.accounts.rise(account, backed, now);
            (account, self.accounts.ask(asker(account, stack, backward), size, 0, now))
        });
        let (born, in_capture) = (self.lives.number(), self.blocks.circumstances.open_captures > 0);
        let tensor = LiveTensor { life, dev, size, born, in_capture, usage, backed, stretch: None };
        self.blocks.tensors.insert(ptr, tensor);
        if vacant.is_some() {
            self.set_backing(ptr, self.blocks.vacancies.backed(ptr, size));
        }
    }

    /// Returns the kind of memory under a tensor, and the blocks there that had no tensor before.
    fn claim_segments(&mut self, ptr: Address, size: u64) -> (Memory, Vec<Serial>) {
        let (mut kind, mut new) = (Memory::Device, Vec::new());
        for life in self.blocks.beneath(ptr, size) {
            let Some(block) = self.blocks.driver.get(&life) else { continue };
            kind = block.kind;
            new.extend((!block.has_witness).then_some(life));
        }
        for &life in &new {
            let Some(block) = self.blocks.driver.get_mut(&life) else { continue };
            block.has_witness = true;
            if let Block { dev, size, is_segment: false, .. } = *block {
                self.make_segment(life);
                self.accounts.of(Account::device(dev)).reserved.add(size);
            }
        }
        (kind, new)
    }

    pub(super) fn bury_tensor(&mut self, end: End, free: TensorFree) {
        if self.blocks.tensors.get(&free.ptr).is_some_and(|tensor| tensor.stretch.is_some()) {
            self.set_backing(free.ptr, 0);
        }
        let Some(tensor) = self.blocks.tensors.remove(&free.ptr) else { return };
        let totals = self.accounts.of(Account::device(tensor.dev));
        totals.counts.tensor_frees += u64::from(end.counts);
        totals.tensors.remove(tensor.size);
        if let Some((account, usage)) = tensor.usage {
            self.accounts.fall(account, tensor.backed, self.lives);
            self.release(usage, tensor.size, tensor.born, end);
            self.remember(free.ptr, tensor.size, usage, Some(tensor.in_capture), end);
        }
        self.lives.end(tensor.life, || free.into());
    }

    /// Memory came or went at these addresses of a pool. Returns whether any tensor lies there.
    pub(super) fn review_backing(&mut self, ptr: Address, size: u64) -> bool {
        let below = self.blocks.tensors.range(..Address(ptr.0.saturating_add(size))).rev();
        let tensors = below.map(|(&at, tensor)| (at, tensor.size));
        let tensors: Vec<_> =
            tensors.take_while(|(at, size)| at.0.saturating_add(*size) > ptr.0).collect();
        for &(ptr, size) in &tensors {
            self.set_backing(ptr, self.blocks.vacancies.backed(ptr, size));
        }
        !tensors.is_empty()
    }

    fn set_backing(&mut self, ptr: Address, size: u64) {
        let Some(tensor) = self.blocks.tensors.get_mut(&ptr).filter(|it| it.backed != size) else {
            return;
        };
        let (t, before) = (self.lives.now(), std::mem::replace(&mut tensor.backed, size));
        match tensor.usage {
            Some((account, _)) if size > before => self.accounts.rise(account, size - before, t),
            Some((account, _)) => self.accounts.fall(account, before - size, self.lives),
            None => {}
        }
        let gone = Backing { t, ptr, size: 0 }.into();
        match tensor.stretch.take() {
            Some(stretch) => self.lives.end(stretch, || gone),
            None if before > 0 => self.lives.extend(tensor.life, gone, |_| false),
            None => {}
        }
        if size > 0 {
            let stretch = self.lives.begin(Backing { t, ptr, size }.into());
            self.lives.tie(stretch, tensor.life);
            tensor.stretch = Some(stretch);
        }
    }
}
