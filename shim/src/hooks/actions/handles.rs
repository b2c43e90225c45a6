//! The making and the end of streams, events, graphs, modules and pools.

use std::hash::BuildHasher;
use std::sync::Mutex;

use memtrace_format::{Address, Create, Handle, HandleKind};
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::op_counts;
use crate::hooks::abi::{Out, Text};
use crate::hooks::call::Call;
use crate::hooks::code_objects;
use crate::hooks::device::handles::{self, Maker};
use crate::sync::{PerProcess, lock};
use crate::{lane, log};

/// A digest of each image that has been loaded, together with where.
static LOADED: PerProcess<Mutex<FxHashSet<u64>>> = PerProcess::new();
/// Graphs that are being captured into, which the capture's end hands back and does not make.
static LENT: PerProcess<Mutex<FxHashSet<Handle>>> = PerProcess::new();

impl Call {
    pub(in crate::hooks) fn create(&mut self, kind: HandleKind, handle: Out<Handle>) {
        self.log_creation(kind, handle.get(), || None);
    }

    pub(in crate::hooks) fn create_from_image(
        &mut self,
        kind: HandleKind,
        handle: Out<Handle>,
        image: Address,
    ) {
        self.log_creation(kind, handle.get(), || code_objects::digest(image));
    }

    pub(in crate::hooks) fn create_from_file(
        &mut self,
        kind: HandleKind,
        handle: Out<Handle>,
        path: Text,
    ) {
        self.log_creation(kind, handle.get(), || Some(FxBuildHasher.hash_one(path.get()?)));
    }

    pub(in crate::hooks) fn lend_graph(&mut self, graph: Handle) {
        lock(&LENT).insert(graph);
    }

    pub(in crate::hooks) fn create_captured(&mut self, graph: Out<Handle>) {
        let was_lent = |graph: &Handle| LENT.if_used().is_some_and(|all| lock(all).remove(graph));
        self.log_creation(HandleKind::Graph, graph.get().filter(|it| !was_lent(it)), || None);
    }

    /// Comes before the call, after which another thread may be given the same handle.
    pub(in crate::hooks) fn destroy(&mut self, kind: HandleKind, handle: Handle) {
        if let Some(maker) = handles::remove(kind, handle) {
            let record = maker.destroy(lane::now(), kind, handle);
            lane::with(|lane| {
                op_counts::write_pending(lane, record.t);
                lane.write(&record);
            });
        }
    }

    pub(super) fn log_creation(
        &mut self,
        kind: HandleKind,
        handle: Option<Handle>,
        digest: impl FnOnce() -> Option<u64>,
    ) {
        let Some(handle) = handle.filter(|handle| handle.0 != 0) else { return };
        // A library needs no context: the runtime loads them in a process that only counts devices.
        if kind == HandleKind::Library && !log::is_open() {
            return;
        }
        self.record(|call, lane, place| {
            let (t, api, stack) = (call.end(), call.api, lane.stack());
            let loaded = digest().map(|image| FxBuildHasher.hash_one((image, api, place)));
            let reload = loaded.is_some_and(|loaded| !lock(&LOADED).insert(loaded));
            op_counts::write_pending(lane, t);
            if let Some(earlier) = handles::insert(kind, handle, Maker { stack, api, place }) {
                lane.write(&earlier.destroy(t, kind, handle));
            }
            lane.write(&Create { t, stack, dev: place.dev, kind, handle, reload });
        });
    }
}
