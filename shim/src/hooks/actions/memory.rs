//! Getting and giving up memory.

use memtrace_format::{Address, Alloc, Export, Free, Handle, Map, Memory, OUT_OF_MEMORY};
use memtrace_format::{AddressFree, Retain, Stream, Unmap};

use super::addresses::{ON_DEVICE, PINNED};
use super::{graphs, pools};
use crate::hooks::abi::*;
use crate::hooks::call::Call;
use crate::hooks::device::{DeviceContext, devices};
use crate::hooks::queries::get;

impl Call {
    pub(in crate::hooks) fn allocate(&mut self, kind: Memory, ptr: Out<Address>, size: u64) {
        self.log_alloc(Alloc { kind, ptr: self.result(ptr), size, ..Default::default() }, None);
    }

    pub(in crate::hooks) fn allocate_pitched(
        &mut self,
        ptr: Out<Address>,
        pitch: Out<u64>,
        width: u64,
        rows: u64,
    ) {
        self.allocate(Memory::Device, ptr, self.result(pitch).max(width).saturating_mul(rows));
    }

    pub(in crate::hooks) fn allocate_3d(&mut self, pitched: Out<hipPitchedPtr>, extent: hipExtent) {
        let (pitch, rows) =
            (self.result(pitched).pitch, extent.height.saturating_mul(extent.depth));
        self.allocate(
            Memory::Device,
            pitched.first(),
            pitch.max(extent.width).saturating_mul(rows),
        );
    }

    pub(in crate::hooks) fn register(&mut self, ptr: Address, size: u64) {
        self.log_alloc(Alloc { kind: Memory::Registered, ptr, size, ..Default::default() }, None);
    }

    pub(in crate::hooks) fn allocate_on(
        &mut self,
        stream: RawStream,
        ptr: Out<Address>,
        size: u64,
        pool: Option<Handle>,
    ) {
        let (api, stream, ptr) = (self.api, self.normalise(stream), self.result(ptr));
        if self.succeeded() && self.captures(stream) {
            return self.add_alloc(self.captured_graph(stream), ptr, size, None);
        }
        let kind = pool.map_or(Memory::Pooled, pools::kind);
        // The pool or the stream chooses the device, which need not be the current one.
        let ordinal =
            |dev: &mut _| api.pointer_attribute(dev, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, ptr);
        let dev = (kind == Memory::Pooled && ptr.0 != 0).then(|| get(ordinal)).flatten();
        self.log_alloc(Alloc { kind, stream: Some(stream), ptr, size, ..Default::default() }, dev);
        if kind == Memory::Pooled {
            self.review_pool(pool, dev);
        }
    }

    pub(in crate::hooks) fn create_physical(
        &mut self,
        handle: Out<Address>,
        size: u64,
        location: Option<CUmemLocation>,
    ) {
        let is_valid = self.succeeded() || self.status == Some(OUT_OF_MEMORY);
        let location = location.filter(|_| is_valid).unwrap_or_default();
        let mappable = location.is_host();
        let kind = if mappable { Memory::Pinned } else { Memory::Physical };
        let alloc = Alloc { kind, ptr: self.result(handle), size, mappable, ..Default::default() };
        self.log_alloc(alloc, location.device());
    }

    pub(in crate::hooks) fn create_hip_physical(
        &mut self,
        handle: Out<Address>,
        size: u64,
        props: In<hipMemAllocationProp>,
    ) {
        let location = match self.api.is_hip_before(5, 3) {
            true => props.part::<hipMemAllocationProp_5, 0>().get().map(|props| props.location),
            false => props.get().map(|props| props.location),
        };
        self.create_physical(handle, size, location);
    }

    /// Without a size, it asks for that of the whole block.
    pub(in crate::hooks) fn import(&mut self, ptr: Out<Address>, size: Option<u64>) {
        let whole = |size: &mut _| self.api.address_range(&mut Address(0), size, self.result(ptr));
        self.allocate(Memory::Imported, ptr, size.or_else(|| get(whole)).unwrap_or(0));
    }

    pub(in crate::hooks) fn import_handle(&mut self, handle: Out<Address>) {
        let (kind, ptr) = (Memory::Imported, self.result(handle));
        self.log_alloc(Alloc { kind, ptr, mappable: true, ..Default::default() }, None);
    }

    /// What the call put in an `Out`, which after a failure is nothing.
    fn result<T: Copy + Default>(&self, out: Out<T>) -> T {
        self.succeeded().then(|| out.get()).flatten().unwrap_or_default()
    }

    fn log_alloc(&mut self, mut alloc: Alloc, dev: Option<u32>) {
        // A request for no bytes may succeed, and gives nothing to free.
        if self.succeeded() && alloc.ptr.0 == 0 {
            return;
        }
        self.claim();
        if self.succeeded() {
            match alloc.kind {
                _ if alloc.mappable || alloc.size == 0 => {}
                Memory::Array | Memory::Physical => {}
                Memory::Pinned | Memory::Registered => PINNED.add(alloc.ptr, alloc.size),
                _ => ON_DEVICE.add(alloc.ptr, alloc.size),
            }
        }
        self.record(|call, lane, place| {
            (alloc.t, alloc.dur, alloc.status) = (call.end(), call.dur, call.status.unwrap_or(0));
            (alloc.stack, alloc.dev, alloc.ctx) =
                (lane.stack(), dev.unwrap_or(place.dev), place.ctx);
            if dev.is_some_and(|dev| dev != place.dev || !place.has_context) && call.succeeded() {
                devices::describe(call.api, alloc.dev, lane);
            }
            lane.write(&alloc);
            if alloc.status == OUT_OF_MEMORY {
                devices::read_memory(call.api, place, lane);
                lane.flush();
            } else {
                call.read_memory_if_due(place, lane);
            }
        });
    }

    pub(in crate::hooks) fn free(&mut self, kind: Memory, ptr: Address) {
        self.log_free(kind, ptr, None);
    }

    pub(in crate::hooks) fn free_on(&mut self, stream: RawStream, ptr: Address) {
        let stream = self.normalise(stream);
        if self.succeeded() && ptr.0 != 0 && self.captures(stream) {
            return self.add_free_node(self.captured_graph(stream), ptr);
        }
        self.log_free(Memory::Device, ptr, Some(stream));
    }

    fn log_free(&mut self, kind: Memory, ptr: Address, stream: Option<Stream>) {
        if ptr.0 == 0 {
            return;
        }
        self.claim();
        if self.succeeded() {
            graphs::note_freed(ptr);
        }
        self.record(|call, lane, DeviceContext { dev, .. }| {
            let (t, dur, status, stack) =
                (call.start, call.dur, call.status.unwrap_or(0), lane.stack());
            lane.write(&Free { t, dur, stack, dev, kind, stream, ptr, status, implied: false });
        });
    }

    pub(in crate::hooks) fn map(&mut self, ptr: Address, size: u64, handle: Address) {
        ON_DEVICE.add(ptr, size);
        self.record(|call, lane, _| {
            lane.write(&Map { t: call.end(), dur: call.dur, ptr, size, handle });
        });
    }

    pub(in crate::hooks) fn unmap(&mut self, ptr: Address, size: u64) {
        self.record(|call, lane, _| lane.write(&Unmap { t: call.start, dur: call.dur, ptr, size }));
    }

    pub(in crate::hooks) fn free_addresses(&mut self, ptr: Address, size: u64) {
        self.record(|call, lane, _| lane.write(&AddressFree { t: call.start, ptr, size }));
    }

    pub(in crate::hooks) fn retain(&mut self, handle: Out<Address>) {
        let handle = self.result(handle);
        self.record(|call, lane, _| lane.write(&Retain { t: call.start, handle }));
    }

    pub(in crate::hooks) fn export(&mut self, ptr: Address) {
        self.record(|call, lane, _| lane.write(&Export { t: call.start, ptr }));
    }

    /// Kernels are given the texture, so the address behind it never shows among their arguments.
    pub(in crate::hooks) fn bind_texture(&mut self, resource: Option<(u32, Address)>) {
        if let Some((CU_RESOURCE_TYPE_LINEAR | CU_RESOURCE_TYPE_PITCH2D, ptr)) = resource {
            self.export(ptr);
        }
    }
}

impl CUmemLocation {
    pub(super) fn is_host(self) -> bool {
        (CU_MEM_LOCATION_TYPE_HOST..=CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT).contains(&self.r#type)
    }

    pub(super) fn device(self) -> Option<u32> {
        match self.r#type {
            CU_MEM_LOCATION_TYPE_DEVICE => Some(self.id),
            CU_MEM_LOCATION_TYPE_DEVICE_LOCALITY_DOMAIN => Some(self.id & 0xff),
            _ => None,
        }
    }
}
