//! AMD's cards, through the files that the `amdgpu` and `amdkfd` kernel drivers keep in sysfs.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use memtrace_format::DeviceSample;

use super::{Card, field, number_in};

struct AmdCard {
    device: PathBuf,
    sensors: PathBuf,
    uuid: String,
    pci: String,
    /// The folder of compute processes, and the name of each one's file for this card.
    processes: Option<(PathBuf, String)>,
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let listing = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<PathBuf> = listing.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

pub(super) fn cards(sysfs: &Path) -> Result<Vec<Box<dyn Card>>> {
    let drm = sysfs.join("class/drm");
    // A card is there as `cardN` and again as `renderDN`.
    let mut devices: Vec<PathBuf> = entries(&drm)
        .iter()
        .filter_map(|node| node.join("device").canonicalize().ok())
        .filter(|device| device.join("mem_info_vram_total").exists())
        .collect();
    devices.sort();
    devices.dedup();
    ensure!(!devices.is_empty(), "{} has no amdgpu card", drm.display());
    Ok(devices.into_iter().map(|device| AmdCard::open(device, sysfs)).collect())
}

impl AmdCard {
    fn open(device: PathBuf, sysfs: &Path) -> Box<dyn Card> {
        let pci = device.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let kfd = sysfs.join("class/kfd/kfd");
        Box::new(Self {
            sensors: entries(&device.join("hwmon")).pop().unwrap_or_else(|| device.clone()),
            uuid: fs::read_to_string(device.join("unique_id")).unwrap_or_default().trim().into(),
            processes: compute_id(&kfd, &pci).map(|id| (kfd.join("proc"), format!("vram_{id}"))),
            pci,
            device,
        })
    }

    fn processes(&self) -> Option<Vec<(u32, u64)>> {
        let (folder, file) = self.processes.as_ref().filter(|(folder, _)| folder.is_dir())?;
        let usage = |process: &PathBuf| {
            let pid = process.file_name()?.to_str()?.parse().ok()?;
            Some((pid, number_in(&process.join(file)).filter(|bytes| *bytes > 0)?))
        };
        Some(entries(folder).iter().filter_map(usage).collect())
    }
}

/// The number by which the compute driver knows the card at this PCI address.
fn compute_id(kfd: &Path, pci: &str) -> Option<u64> {
    entries(&kfd.join("topology/nodes")).iter().find_map(|node| {
        let properties = fs::read_to_string(node.join("properties")).ok()?;
        let (domain, at) = (field(&properties, "domain")?, field(&properties, "location_id")?);
        let address = format!("{domain:04x}:{:02x}:{:02x}.{}", at >> 8, at >> 3 & 31, at & 7);
        number_in(&node.join("gpu_id")).filter(|id| *id != 0 && address == pci)
    })
}

impl Card for AmdCard {
    fn sample(&self, now: &dyn Fn() -> u64) -> DeviceSample {
        let own = |name| number_in(&self.device.join(name));
        // Which of two files a card has depends on its generation.
        let sensor = |names: &[&str], unit: u64| {
            let value = names.iter().find_map(|name| number_in(&self.sensors.join(name)))?;
            u32::try_from(value / unit).ok()
        };
        DeviceSample {
            processes: self.processes(),
            t: now(),
            used: own("mem_info_vram_used"),
            total: own("mem_info_vram_total"),
            uuid: self.uuid.clone(),
            pci: self.pci.clone(),
            busy_percent: own("gpu_busy_percent").map(|percent| percent as u32),
            memory_busy_percent: own("mem_busy_percent").map(|percent| percent as u32),
            milliwatts: sensor(&["power1_average", "power1_input"], 1000),
            celsius: sensor(&["temp1_input", "temp2_input"], 1000),
            clock_mhz: sensor(&["freq1_input"], 1_000_000),
            memory_clock_mhz: sensor(&["freq2_input"], 1_000_000),
        }
    }
}
