//! What each device is, and how full.

use std::ffi::CStr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use memtrace_format::{Device, Nanos, Reading};
use rustc_hash::FxHashSet;

use super::{DeviceContext, capture};
use crate::hooks::abi::*;
use crate::hooks::queries::{Answer, Api, get};
use crate::hooks::scopes;
use crate::lane::{self, Lane};
use crate::sync::{PerProcess, lock};

/// Each limit's name in the log, the driver's attribute for it, and HIP's.
#[rustfmt::skip]
const LIMITS: &[(&str, u32, Option<u32>)] = &[
    ("major", CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
        Some(hipDeviceAttributeComputeCapabilityMajor)),
    ("minor", CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
        Some(hipDeviceAttributeComputeCapabilityMinor)),
    ("multiprocessors", CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
        Some(hipDeviceAttributeMultiprocessorCount)),
    ("warp_size", CU_DEVICE_ATTRIBUTE_WARP_SIZE, Some(hipDeviceAttributeWarpSize)),
    ("threads_per_block", CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
        Some(hipDeviceAttributeMaxThreadsPerBlock)),
    ("threads_per_multiprocessor", CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR,
        Some(hipDeviceAttributeMaxThreadsPerMultiProcessor)),
    ("blocks_per_multiprocessor", CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, None),
    ("registers_per_block", CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK,
        Some(hipDeviceAttributeMaxRegistersPerBlock)),
    ("registers_per_multiprocessor", CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, None),
    ("shared_per_block", CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK,
        Some(hipDeviceAttributeMaxSharedMemoryPerBlock)),
    ("shared_per_multiprocessor", CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR,
        Some(hipDeviceAttributeMaxSharedMemoryPerMultiprocessor)),
    ("reserved_shared_per_block", CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK, None),
    ("l2_bytes", CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, Some(hipDeviceAttributeL2CacheSize)),
    ("integrated", CU_DEVICE_ATTRIBUTE_INTEGRATED, Some(hipDeviceAttributeIntegrated)),
];

/// Readings start close together, so that a short run has several, and then thin out.
const SHORTEST_GAP: Nanos = 100_000_000;
const LONGEST_GAP: Nanos = 2_000_000_000;
/// A reading can take milliseconds on some systems. This holds them to 0.2% of the time.
const GAP_PER_COST: u64 = 500;

/// When a device's memory is read.
#[derive(Default)]
struct Pace {
    due: AtomicU64,
    last_cost: AtomicU64,
}

static DESCRIBED: PerProcess<Mutex<FxHashSet<(Api, u32)>>> = PerProcess::new();
static PACES: PerProcess<[Pace; 32]> = PerProcess::new();

/// Writes the device's record, once.
#[cold]
pub(in crate::hooks) fn describe(api: Api, dev: u32, lane: &mut Lane) {
    if !api.may_ask() || !lock(&DESCRIBED).insert((api, dev)) {
        return;
    }
    let total = get(|bytes| api.device_total(bytes, dev));
    let uuid = get(|uuid| api.device_uuid(uuid, dev)).filter(|uuid| *uuid != [0; 16]);
    lane.write(&Device {
        dev,
        api: api.name().into(),
        name: text(|name, room| api.device_name(name, room, dev)),
        uuid: uuid.iter().flatten().map(|byte| format!("{byte:02x}")).collect(),
        pci: text(|id, room| api.device_pci(id, room, dev)),
        total: total.or_else(|| Some(memory_of_current(api, dev)?.1)),
        limits: limits(api, dev),
    });
    scopes::note_another_tool(lane);
    let (key, version) = match api {
        Api::Cuda => ("driver_version", get(|v| api.version(v)).map(|v| (v / 1000, v % 1000 / 10))),
        Api::Hip => {
            let known = Some(Api::hip_version()).filter(|&v| v > 0);
            ("hip_version", known.map(|v| (v / 10_000_000, v / 100_000 % 100)))
        }
    };
    if let Some((major, minor)) = version {
        lane.fact(key, &format!("{major}.{minor}"));
    }
}

fn text(query: impl FnOnce(&mut [u8; 256], u32) -> Answer) -> String {
    let mut bytes = [0; 256];
    query(&mut bytes, 255).map(|()| until_nul(&bytes)).unwrap_or_default()
}

fn until_nul(bytes: &[u8]) -> String {
    CStr::from_bytes_until_nul(bytes).unwrap_or_default().to_string_lossy().into_owned()
}

fn limits(api: Api, dev: u32) -> Vec<(String, u64)> {
    let limit = |&(name, cuda, hip): &(&str, u32, Option<u32>)| {
        let which = if api == Api::Cuda { cuda } else { hip? };
        let value = get(|value| api.device_attribute(value, which, dev))?;
        (value != 0).then(|| (name.to_owned(), value.into()))
    };
    // "gfx90a:sramecc+" gives 0x90a. AMD's major and minor do not tell its architectures apart.
    let gfx = get(|all| api.device_properties(all, dev)).and_then(|all| {
        let name = until_nul(all.gcnArchName.as_flattened());
        u64::from_str_radix(name.strip_prefix("gfx")?.split(':').next()?, 16).ok()
    });
    LIMITS.iter().filter_map(limit).chain(gfx.map(|gfx| ("gfx".to_owned(), gfx))).collect()
}

/// The free and total bytes of `dev`, which can be asked only of the current device.
fn memory_of_current(api: Api, dev: u32) -> Option<(u64, u64)> {
    let _pass = capture::pass()?;
    get(|current| api.current_device(current)).filter(|&current| current == dev)?;
    get(|(free, total): &mut (u64, u64)| api.memory_info(free, total))
        .filter(|&(_, total)| total > 0)
}

#[cold]
pub(in crate::hooks) fn read_memory(
    api: Api,
    DeviceContext { dev, .. }: DeviceContext,
    lane: &mut Lane,
) {
    if let Some((free, total)) = memory_of_current(api, dev) {
        lane.write(&Reading { t: lane::now(), dev, free, total });
    }
}

#[inline]
pub(in crate::hooks) fn read_memory_if_due(
    api: Api,
    place: DeviceContext,
    now: Nanos,
    lane: &mut Lane,
) {
    let Some(pace) = PACES.get(place.dev as usize) else { return };
    let due = pace.due.load(Relaxed);
    if now >= due && place.has_context {
        let later = now + (now / 50).clamp(SHORTEST_GAP, LONGEST_GAP);
        if pace.due.compare_exchange(due, later, Relaxed, Relaxed).is_ok() {
            let start = lane::now();
            read_memory(api, place, lane);
            pace.back_off(start, lane::now());
        }
    }
}

impl Pace {
    /// It takes two slow readings in a row: one may only mean that the thread was descheduled.
    fn back_off(&self, start: Nanos, end: Nanos) {
        let cost = self.last_cost.swap(end - start, Relaxed).min(end - start);
        self.due.fetch_max(end + cost * GAP_PER_COST, Relaxed);
    }
}
