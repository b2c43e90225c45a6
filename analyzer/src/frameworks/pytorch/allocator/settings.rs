//! `PYTORCH_CUDA_ALLOC_CONF`, and the sizes that follow from it.

use std::str::FromStr;

use anyhow::{Context, Result, anyhow, bail, ensure};

use crate::base::units::MIB;

/// Every block is a multiple of this, unless `roundup_power2_divisions` rounds it further.
pub(crate) const MIN_BLOCK: u64 = 512;
/// Blocks up to this size come from the small pool.
pub(crate) const SMALL_BLOCK: u64 = MIB;
pub(crate) const SMALL_SEGMENT: u64 = 2 * MIB;
/// From this size a block gets a segment of its own.
const OWN_SEGMENT: u64 = 10 * MIB;
/// Larger requests are cut to this, which no device has, so that no sum overflows.
const MAX_REQUEST: u64 = 1 << 60;
/// `roundup_power2_divisions` has a value for each power of two from 1 MiB to 32 GiB.
const RANGES: usize = 16;

const MODELLED: [&str; 8] = [
    "expandable_segments",
    "max_split_size_mb",
    "max_non_split_rounding_mb",
    "large_segment_size_mb",
    "roundup_power2_divisions",
    "garbage_collection_threshold",
    "per_process_memory_fraction",
    "backend",
];

/// PyTorch accepts these, and they do not change where a device block goes.
const IGNORED: [&str; 12] = [
    "release_lock_on_cudamalloc",
    "release_lock_on_hipmalloc",
    "pinned_use_cuda_host_register",
    "pinned_use_hip_host_register",
    "pinned_use_background_threads",
    "pinned_num_register_threads",
    "pinned_reserve_segment_size_mb",
    "pinned_max_cached_size_mb",
    "pinned_max_round_threshold_mb",
    "pinned_free_catch_all",
    "graph_capture_record_stream_reuse",
    "throw_on_cudamalloc_oom",
];

/// PyTorch accepts these too. They limit how far one segment can grow, which the model leaves out.
const UNMODELLED: [&str; 2] =
    ["expandable_segments_reserve", "expandable_segments_reserve_by_class"];

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Settings {
    pub expandable: bool,
    pub large_segment: u64,
    pub max_split: Option<u64>,
    pub gc_threshold: Option<f64>,
    /// The share of the device that the pool may reserve, if below 1.
    pub memory_fraction: Option<f64>,
    non_split_rounding: Option<u64>,
    divisions: [u64; RANGES],
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            expandable: false,
            large_segment: 20 * MIB,
            max_split: None,
            gc_threshold: None,
            memory_fraction: None,
            non_split_rounding: None,
            divisions: [0; RANGES],
        }
    }
}

impl Settings {
    /// The text that PyTorch reads among a process's variables. Only the first one set is used.
    pub fn text_in(env: &[(String, String)]) -> &str {
        ["PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_HIP_ALLOC_CONF", "PYTORCH_ALLOC_CONF"]
            .iter()
            .find_map(|wanted| env.iter().find(|(name, _)| name == wanted))
            .map_or("", |(_, value)| value)
    }

    /// Settings that PyTorch has accepted, so that an unknown key is a newer version's and no typo.
    pub fn recorded(text: &str) -> Result<Self> {
        Self::from_pairs(pairs(text)?.into_iter().filter(|(key, _)| is_known(key)))
    }

    /// The keys in `text` that may matter, and that the model leaves out.
    pub fn unmodelled_keys(text: &str) -> Vec<String> {
        let keys = pairs(text).unwrap_or_default().into_iter().map(|(key, _)| key);
        keys.filter(|key| !is_known(key) || UNMODELLED.contains(&key.as_str())).collect()
    }

    /// The size that the allocator searches for.
    pub fn round(&self, request: u64) -> u64 {
        let request = request.clamp(1, MAX_REQUEST);
        let divisions = self.divisions[range_of(request / MIB)];
        if divisions > 1 && request > MIN_BLOCK.saturating_mul(divisions) {
            request.next_multiple_of((1 << request.ilog2()) / divisions)
        } else {
            request.next_multiple_of(MIN_BLOCK)
        }
    }

    /// The size of the segment that a miss asks the driver for.
    pub fn segment_for(&self, rounded: u64) -> u64 {
        match rounded {
            ..=SMALL_BLOCK => SMALL_SEGMENT,
            size if size < OWN_SEGMENT => self.large_segment,
            size => size.min(MAX_REQUEST).next_multiple_of(2 * MIB),
        }
    }

    /// The unit in which an expandable segment is mapped.
    pub fn page(&self, small: bool) -> u64 {
        if small { SMALL_SEGMENT } else { self.large_segment }
    }

    /// Whether `max_split_size_mb` lets a free block serve a request that fits in it.
    pub fn may_serve(&self, block: u64, rounded: u64) -> bool {
        match self.max_split {
            None => true,
            Some(limit) if rounded < limit => block < limit,
            Some(_) => block < rounded + self.non_split_rounding.unwrap_or(self.large_segment),
        }
    }

    /// Whether the rest of a free block stays free, or goes with the request.
    pub fn splits(&self, block: u64, rounded: u64) -> bool {
        let rest = block.saturating_sub(rounded);
        if rounded <= SMALL_BLOCK || self.expandable {
            rest >= MIN_BLOCK
        } else {
            rest > SMALL_BLOCK && self.max_split.is_none_or(|limit| rounded < limit)
        }
    }

    fn set(&mut self, key: &str, value: &str) -> Result<()> {
        match key {
            "expandable_segments" => {
                ensure!(matches!(value, "True" | "False"), "it must be `True` or `False`");
                self.expandable = value == "True";
            }
            "max_split_size_mb" => self.max_split = Some(mebibytes(value)?),
            "max_non_split_rounding_mb" => self.non_split_rounding = Some(mebibytes(value)?),
            "large_segment_size_mb" => {
                self.large_segment = mebibytes(value)?;
                ensure!(self.large_segment > OWN_SEGMENT, "it must be above 10");
            }
            "roundup_power2_divisions" => self.divisions = divisions(value)?,
            "garbage_collection_threshold" => {
                let share = value.parse().ok().filter(|share| 0.0 < *share && *share < 1.0);
                self.gc_threshold = Some(share.context("it must be above 0 and below 1")?);
            }
            "per_process_memory_fraction" => {
                let share = value.parse().ok().filter(|share| (0.0..=1.0).contains(share));
                let share: f64 = share.context("it must be from 0 to 1")?;
                self.memory_fraction = (share < 1.0).then_some(share);
            }
            "backend" => ensure!(value == "native", "only the `native` backend is modelled"),
            _ if is_known(key) => {}
            _ => return Err(unknown(key)),
        }
        Ok(())
    }

    fn from_pairs(pairs: impl IntoIterator<Item = (String, String)>) -> Result<Self> {
        let mut settings = Self::default();
        for (key, value) in pairs {
            settings.set(&key, &value).map_err(|why| anyhow!("\"{key}:{value}\": {why}"))?;
        }
        for (key, size) in [
            ("max_split_size_mb", settings.max_split),
            ("max_non_split_rounding_mb", settings.non_split_rounding),
        ] {
            let least = settings.large_segment;
            ensure!(
                size.is_none_or(|size| size >= least),
                "{key} must be at least {}",
                least / MIB
            );
        }
        Ok(settings)
    }
}

/// Settings that a user has typed.
impl FromStr for Settings {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::from_pairs(pairs(text)?)
    }
}

/// Each key with its value, which may be a list in brackets.
fn pairs(text: &str) -> Result<Vec<(String, String)>> {
    let text: String = text.split_whitespace().collect();
    let mut in_list = false;
    let between_pairs = |letter| {
        in_list = (in_list || letter == '[') && letter != ']';
        letter == ',' && !in_list
    };
    let split = |pair: &str| match pair.split_once(':') {
        Some((key, value)) => Ok((key.to_owned(), value.to_owned())),
        None => bail!("{pair:?} is not of the form key:value, as in expandable_segments:True"),
    };
    text.split(between_pairs).filter(|pair| !pair.is_empty()).map(split).collect()
}

fn known_keys() -> impl Iterator<Item = &'static str> {
    MODELLED.into_iter().chain(IGNORED).chain(UNMODELLED)
}

fn is_known(key: &str) -> bool {
    known_keys().any(|known| known == key)
}

fn unknown(key: &str) -> anyhow::Error {
    let known = known_keys().map(|name| (strsim::jaro_winkler(key, name), name));
    match known.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((likeness, name)) if likeness > 0.85 => anyhow!("unknown key; did you mean {name}?"),
        _ => anyhow!("unknown key; the model knows {}", MODELLED.join(", ")),
    }
}

fn mebibytes(value: &str) -> Result<u64> {
    let count: u64 = value.parse().ok().context("it must be a whole number of MiB")?;
    Ok(count.saturating_mul(MIB).min(MAX_REQUEST))
}

fn range_of(mebibytes: u64) -> usize {
    (mebibytes.max(1).ilog2() as usize).min(RANGES - 1)
}

fn divisions(value: &str) -> Result<[u64; RANGES]> {
    let power = |word: &str| {
        let number = word.parse::<u64>().ok().filter(|n| *n == 0 || n.is_power_of_two());
        number.with_context(|| format!("{word:?} is not a power of two"))
    };
    let Some(list) = value.strip_prefix('[') else { return Ok([power(value)?; RANGES]) };
    let list = list.strip_suffix(']').context("the list has no closing `]`")?;
    let mut table = [0; RANGES];
    let mut last = None;
    for entry in list.split(',') {
        let (key, count) = entry.split_once(':').context("a list reads [256:1,512:2,>:4]")?;
        let count = power(count)?;
        if key == ">" {
            table[last.unwrap_or(0) + 1..].fill(count);
        } else {
            let range = range_of(power(key)?);
            table[if last.is_none() { 0 } else { range }..=range].fill(count);
            last = Some(range);
        }
    }
    Ok(table)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Settings {
        text.parse().unwrap()
    }

    #[test]
    fn requests_round_to_512_bytes_or_to_a_division() {
        assert_eq!([1, 512, 513].map(|size| parse("").round(size)), [512, 512, 1024]);
        let quarters = parse("roundup_power2_divisions:4");
        assert_eq!(quarters.round(1200), 1536, "too small to be divided");
        assert_eq!(quarters.round(1200 * MIB), 1280 * MIB);
        assert_eq!(quarters.round(1024 * MIB), 1024 * MIB);
    }

    #[test]
    fn a_list_of_divisions_skips_the_ranges_that_it_does_not_name() {
        let list = parse("roundup_power2_divisions:[8:2, 32:4, >:8], expandable_segments:True");
        let rounded = [5, 9, 17, 33, 65].map(|size| list.round(size * MIB) / MIB);
        assert_eq!(rounded, [6, 12, 17, 40, 72]);
        assert!(list.expandable);
    }

    #[test]
    fn segments_come_in_three_sizes() {
        let sizes = [MIB, MIB + 512, 10 * MIB, 10 * MIB + 512];
        assert_eq!(sizes.map(|size| parse("").segment_for(size) / MIB), [2, 20, 10, 12]);
        assert_eq!(parse("large_segment_size_mb:64").segment_for(2 * MIB), 64 * MIB);
    }

    #[test]
    fn the_cuda_variable_wins_whole() {
        let env = [("PYTORCH_ALLOC_CONF", "a"), ("PYTORCH_CUDA_ALLOC_CONF", "b")]
            .map(|(name, value)| (name.to_owned(), value.to_owned()));
        assert_eq!((Settings::text_in(&env), Settings::text_in(&env[..1])), ("b", "a"));
    }

    #[test]
    fn a_recorded_key_that_is_unknown_leaves_the_others_in_force() {
        let text = "later:[a:1,b:2], expandable_segments_reserve:40G, max_split_size_mb:64";
        assert_eq!(Settings::recorded(text).unwrap(), parse("max_split_size_mb:64"));
        assert_eq!(Settings::unmodelled_keys(text), ["later", "expandable_segments_reserve"]);
        assert!(text.parse::<Settings>().is_err());
    }

    #[test]
    fn a_bad_setting_is_named_with_what_is_wrong() {
        for (text, message) in [
            ("expandable_segment:True", "did you mean expandable_segments?"),
            ("colour:red", "the model knows expandable_segments, "),
            ("expandable_segments=True", "not of the form key:value"),
            ("expandable_segments:true", "must be `True` or `False`"),
            ("max_split_size_mb:10", "max_split_size_mb must be at least 20"),
            ("max_split_size_mb:1G", "whole number of MiB"),
            ("large_segment_size_mb:10", "above 10"),
            ("roundup_power2_divisions:3", "\"3\" is not a power of two"),
            ("roundup_power2_divisions:[8:2", "no closing"),
            ("garbage_collection_threshold:1", "below 1"),
            ("per_process_memory_fraction:NaN", "from 0 to 1"),
            ("backend:cudaMallocAsync", "only the `native` backend"),
        ] {
            let error = text.parse::<Settings>().unwrap_err().to_string();
            assert!(error.contains(message), "{text}: {error}");
        }
    }
}
