//! NVIDIA's cards, through NVML. Signatures and layouts are those of `nvml.h` 13.0.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

use anyhow::{Context, Result, ensure};
use libloading::Library;
use memtrace_format::DeviceSample;

use super::Card;

type Status = c_int;
type Handle = *mut c_void;

const SUCCESS: Status = 0;
const INSUFFICIENT_SIZE: Status = 7;
const TEMPERATURE_OF_DIE: c_uint = 0;
const CLOCK_SM: c_uint = 1;
const CLOCK_MEMORY: c_uint = 2;
const NOT_AVAILABLE: u64 = u64::MAX;

#[repr(C)]
#[derive(Default)]
struct Memory {
    total: u64,
    free: u64,
    used: u64,
}

#[repr(C)]
#[derive(Default)]
struct MemoryV2 {
    version: c_uint,
    total: u64,
    reserved: u64,
    free: u64,
    used: u64,
}

#[repr(C)]
#[derive(Default)]
struct Pci {
    legacy_text: [c_char; 16],
    domain: c_uint,
    bus: c_uint,
    device: c_uint,
    device_id: c_uint,
    subsystem_id: c_uint,
    text: [c_char; 32],
}

#[repr(C)]
#[derive(Clone, Default)]
struct Process {
    pid: c_uint,
    bytes: u64,
    gpu_instance: c_uint,
    compute_instance: c_uint,
}

/// Calls NVML's function of that name. `None` if this driver has none.
macro_rules! call {
    ($library:expr, $name:expr $(, $argument:expr => $type:ty)*) => {{
        // SAFETY: each use states the function's type in nvml.h.
        let function = unsafe { $library.get::<unsafe extern "C" fn($($type),*) -> Status>($name) };
        // SAFETY: each use passes a handle that NVML gave, and places of the size that it writes.
        function.ok().map(|function| unsafe { function($($argument),*) })
    }};
}

struct NvidiaCard {
    /// Never unloaded: NVML may have threads of its own.
    library: &'static Library,
    handle: Handle,
    uuid: String,
    pci: String,
}

pub(super) fn cards() -> Result<Vec<Box<dyn Card>>> {
    // SAFETY: NVML's initialisers have no precondition.
    let library = unsafe { Library::new("libnvidia-ml.so.1") };
    let library = &*Box::leak(Box::new(library.ok().context("libnvidia-ml.so.1 was not found")?));
    let status = call!(library, "nvmlInit_v2").context("NVML has no nvmlInit_v2")?;
    ensure!(status == SUCCESS, "NVML did not start (error {status})");
    let mut count = 0;
    call!(library, "nvmlDeviceGetCount_v2", &mut count => *mut c_uint);
    // A card that this user may not open is left out.
    let cards: Vec<_> = (0..count).filter_map(|index| NvidiaCard::open(library, index)).collect();
    ensure!(!cards.is_empty(), "NVML lists no device");
    Ok(cards)
}

impl NvidiaCard {
    fn open(library: &'static Library, index: c_uint) -> Option<Box<dyn Card>> {
        let mut handle = std::ptr::null_mut();
        let name = "nvmlDeviceGetHandleByIndex_v2";
        (call!(library, name, index => c_uint, &mut handle => *mut Handle)? == SUCCESS)
            .then_some(())?;
        let mut text = [0_u8; 96];
        call!(library, "nvmlDeviceGetUUID", handle => Handle, text.as_mut_ptr() => *mut u8, 96 => c_uint);
        let uuid = CStr::from_bytes_until_nul(&text).ok()?.to_string_lossy().into_owned();
        let mut card = Self { library, handle, uuid, pci: String::new() };
        if let Some(pci) = card.get("nvmlDeviceGetPciInfo_v3", Pci::default()) {
            card.pci = format!("{:04x}:{:02x}:{:02x}.0", pci.domain, pci.bus, pci.device);
        }
        Some(Box::new(card))
    }

    /// For a function of the form `f(device, T *out)`.
    fn get<T>(&self, name: &str, mut out: T) -> Option<T> {
        let status = call!(self.library, name, self.handle => Handle, &mut out => *mut T)?;
        (status == SUCCESS).then_some(out)
    }

    /// For a function of the form `f(device, which, unsigned *out)`.
    fn get_one_of(&self, name: &str, which: c_uint) -> Option<u32> {
        let (device, mut out) = (self.handle, 0);
        let status =
            call!(self.library, name, device => Handle, which => c_uint, &mut out => *mut c_uint)?;
        (status == SUCCESS).then_some(out)
    }

    /// Used and total bytes. The second version leaves out what the driver keeps for itself.
    fn memory(&self) -> Option<(u64, u64)> {
        let asked =
            MemoryV2 { version: size_of::<MemoryV2>() as u32 | 2 << 24, ..Default::default() };
        match self.get("nvmlDeviceGetMemoryInfo_v2", asked) {
            Some(memory) => Some((memory.used, memory.total.saturating_sub(memory.reserved))),
            None => {
                self.get("nvmlDeviceGetMemoryInfo", Memory::default()).map(|m| (m.used, m.total))
            }
        }
    }

    fn processes(&self) -> Option<Vec<(u32, u64)>> {
        // The second version's entries have one size in every driver. Early R535 drivers fill 8
        // bytes more for the third, so that is only for a driver too new to have the second.
        let second = "nvmlDeviceGetComputeRunningProcesses_v2";
        // SAFETY: the symbol is only looked for.
        let has_second = unsafe { self.library.get::<*const c_void>(second) }.is_ok();
        let name = if has_second { second } else { "nvmlDeviceGetComputeRunningProcesses_v3" };
        let mut room = 64;
        // More processes may start between learning the count and asking again.
        for _ in 0..3 {
            let (mut listed, mut count) = (vec![Process::default(); room as usize], room);
            let (device, first) = (self.handle, listed.as_mut_ptr());
            match call!(self.library, name, device => Handle, &mut count => *mut c_uint, first => *mut Process)?
            {
                SUCCESS => {
                    let known = |one: &Process| {
                        (one.bytes != NOT_AVAILABLE).then_some((one.pid, one.bytes))
                    };
                    return listed.iter().take(count as usize).map(known).collect();
                }
                INSUFFICIENT_SIZE => room = count.saturating_mul(2).min(1 << 16),
                _ => return None,
            }
        }
        None
    }
}

impl Card for NvidiaCard {
    fn sample(&self, now: &dyn Fn() -> u64) -> DeviceSample {
        let processes = self.processes();
        let (t, memory) = (now(), self.memory());
        let busy = self.get("nvmlDeviceGetUtilizationRates", [0_u32; 2]);
        DeviceSample {
            t,
            uuid: self.uuid.clone(),
            pci: self.pci.clone(),
            used: memory.map(|(used, _)| used),
            total: memory.map(|(_, total)| total),
            processes,
            busy_percent: busy.map(|[cores, _]| cores),
            memory_busy_percent: busy.map(|[_, memory]| memory),
            milliwatts: self.get("nvmlDeviceGetPowerUsage", 0),
            celsius: self.get_one_of("nvmlDeviceGetTemperature", TEMPERATURE_OF_DIE),
            clock_mhz: self.get_one_of("nvmlDeviceGetClockInfo", CLOCK_SM),
            memory_clock_mhz: self.get_one_of("nvmlDeviceGetClockInfo", CLOCK_MEMORY),
        }
    }
}
