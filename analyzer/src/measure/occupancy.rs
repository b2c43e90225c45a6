//! Theoretical occupancy: the share of a multiprocessor's warp slots that a kernel can fill.

use serde::Serialize;

/// What one thread block of a launch needs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Resources {
    pub threads: u64,
    /// For each thread.
    pub registers: u64,
    /// Static and dynamic together.
    pub shared_bytes: u64,
}

/// In the order in which ties are settled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Limiter {
    Warps,
    Registers,
    SharedMemory,
    Blocks,
}

impl Limiter {
    pub fn word(self) -> &'static str {
        ["warps", "registers", "shared memory", "blocks"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(crate) struct Occupancy {
    /// From 0 to 1.
    pub fraction: f64,
    pub blocks_per_multiprocessor: u64,
    pub limiter: Limiter,
    /// The occupancy that each resource alone would allow.
    pub by_warps: f64,
    pub by_registers: f64,
    pub by_shared_memory: f64,
    pub by_blocks: f64,
}

/// One multiprocessor (NVIDIA) or compute unit (AMD), and the units in which it hands things out.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Multiprocessor {
    warp_size: u64,
    warps: u64,
    blocks: u64,
    /// A warp's registers all come from one of this many equal files.
    register_files: u64,
    /// For each SIMD lane of one register file.
    registers: u64,
    register_unit: u64,
    shared_bytes: u64,
    shared_unit: u64,
    /// What the driver adds to each thread block's shared memory.
    shared_overhead: u64,
}

impl Multiprocessor {
    /// From a `device` record. `None` if a limit that matters is missing.
    pub fn new(api: &str, limits: &[(String, u64)]) -> Option<Self> {
        let limit = |name: &str| {
            let found = limits.iter().find(|(key, _)| key == name);
            found.map(|(_, value)| *value).filter(|value| (1..1 << 32).contains(value))
        };
        let (major, minor) = (limit("major")?, limit("minor").unwrap_or(0));
        let warp_size = limit("warp_size")?;
        let warps = Some(limit("threads_per_multiprocessor")? / warp_size).filter(|n| *n > 0)?;
        if api == "hip" {
            let (registers, register_unit) = amd_registers(major, minor, limit("gfx"))?;
            // A wave of 64 lanes on a card built for 32 takes two registers for each.
            let halves = if major >= 10 && warp_size == 64 { 2 } else { 1 };
            return Some(Self {
                warp_size,
                warps: warps.min(if major < 10 { 32 } else { 64 }),
                blocks: u64::MAX,
                register_files: 4,
                registers: registers / halves,
                register_unit: register_unit / halves,
                shared_bytes: limit("shared_per_multiprocessor").or(limit("shared_per_block"))?,
                shared_unit: 1,
                shared_overhead: 0,
            });
        }
        let register_files = if (major, minor) == (6, 0) { 2 } else { 4 };
        Some(Self {
            warp_size,
            warps,
            blocks: limit("blocks_per_multiprocessor")?,
            register_files,
            registers: limit("registers_per_multiprocessor")? / register_files / warp_size,
            register_unit: 8,
            shared_bytes: limit("shared_per_multiprocessor")?,
            shared_unit: if major < 8 { 256 } else { 128 },
            shared_overhead: limit("reserved_shared_per_block").unwrap_or(0),
        })
    }

    pub fn occupancy(&self, block: Resources) -> Option<Occupancy> {
        let warps = Some(block.threads.div_ceil(self.warp_size)).filter(|warps| *warps > 0)?;
        let registers = block.registers.next_multiple_of(self.register_unit);
        let shared = (block.shared_bytes + self.shared_overhead).next_multiple_of(self.shared_unit);
        let warps_in_a_file = self.registers.checked_div(registers);
        let limits = [
            (self.warps / warps, Limiter::Warps),
            (
                warps_in_a_file.map_or(u64::MAX, |n| n * self.register_files / warps),
                Limiter::Registers,
            ),
            (self.shared_bytes.checked_div(shared).unwrap_or(u64::MAX), Limiter::SharedMemory),
            (self.blocks, Limiter::Blocks),
        ];
        let share =
            |blocks: u64| (blocks.saturating_mul(warps) as f64 / self.warps as f64).min(1.0);
        let (blocks, limiter) = limits.into_iter().min()?;
        let [by_warps, by_registers, by_shared_memory, by_blocks] = limits.map(|(n, _)| share(n));
        Some(Occupancy {
            fraction: share(blocks),
            blocks_per_multiprocessor: blocks,
            limiter,
            by_warps,
            by_registers,
            by_shared_memory,
            by_blocks,
        })
    }
}

/// Vector registers for each lane of a SIMD, and the unit in which a wave takes them.
/// `None` where cards of one version differ and the log does not name the chip.
fn amd_registers(major: u64, minor: u64, chip: Option<u64>) -> Option<(u64, u64)> {
    Some(match (major, minor) {
        (..=8, _) => (256, 4),
        (9, 0) if chip? != 0x90a => (256, 4),
        (9, _) => (512, 8),
        (10, ..=2) => (1024, 8),
        (10, _) => (1024, 16),
        (11, _) if ![0x1100, 0x1101, 0x1151].contains(&chip?) => (1024, 16),
        (11, _) | (12, 0) => (1536, 24),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    // NVIDIA's rules are checked against the vendor's own header, in
    // tests/device/test_occupancy.py.

    fn amd(major: u64, warp_size: u64, chip: u64) -> Option<Multiprocessor> {
        let limits = [
            ("major", major),
            ("gfx", chip),
            ("warp_size", warp_size),
            ("threads_per_multiprocessor", 2048),
            ("shared_per_block", 65536),
        ];
        Multiprocessor::new("hip", &limits.map(|(name, value)| (name.to_owned(), value)))
    }

    #[test]
    fn each_amd_generation_has_its_own_register_file() {
        let block = Resources { threads: 256, registers: 120, shared_bytes: 0 };
        let fraction = |card: Option<Multiprocessor>| Some(card?.occupancy(block)?.fraction);
        assert_eq!(fraction(amd(9, 64, 0x908)), Some(0.25));
        assert_eq!(fraction(amd(9, 64, 0x90a)), Some(0.5));
        assert_eq!(fraction(amd(11, 32, 0x1100)), Some(0.75));
        assert_eq!(fraction(amd(11, 32, 0x1102)), Some(0.5));
        assert_eq!(fraction(amd(9, 64, 0)), None);
    }

    #[test]
    fn local_data_share_limits_an_amd_kernel() {
        let block = Resources { threads: 256, registers: 16, shared_bytes: 30_000 };
        let found = amd(9, 64, 0x90a).unwrap().occupancy(block).unwrap();
        assert_eq!((found.fraction, found.limiter), (0.25, Limiter::SharedMemory));
    }
}
