//! Sizes, times and counts, as people read and type them.

use std::fmt;
use std::str::FromStr;

use memtrace_format::Nanos;

pub(crate) const MIB: u64 = 1 << 20;
pub(crate) const GIB: u64 = 1 << 30;
pub(crate) const SECOND: Nanos = 1_000_000_000;

/// Reads `1536`, `2G` or `1.5 GiB`, and shows as `1.50 GiB`. Units are powers of 1024.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Bytes(pub u64);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let power = (self.0.max(1).ilog2() / 10).min(4);
        let unit = ["B", "KiB", "MiB", "GiB", "TiB"][power as usize];
        match power {
            0 => f.pad(&format!("{} B", self.0)),
            _ => f.pad(&three_digits(self.0 as f64 / (1u64 << (10 * power)) as f64, unit)),
        }
    }
}

impl FromStr for Bytes {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let bytes = parse_size::Config::new().with_binary().parse_size(text.trim()).ok();
        bytes.map(Self).ok_or_else(|| format!("`{text}` is not a size such as 1536, 512M or 1.5G"))
    }
}

/// Shows as `12.5 ms` or `1 h 30 min`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Duration(pub Nanos);

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (ns, seconds) = (self.0 as f64, self.0 / SECOND);
        f.pad(&match self.0 {
            0..1_000 => format!("{ns} ns"),
            1_000..1_000_000 => three_digits(ns / 1e3, "µs"),
            1_000_000..SECOND => three_digits(ns / 1e6, "ms"),
            _ if seconds < 120 => three_digits(ns / 1e9, "s"),
            _ if seconds < 3600 => format!("{} min {} s", seconds / 60, seconds % 60),
            _ if seconds < 48 * 3600 => format!("{} h {} min", seconds / 3600, seconds / 60 % 60),
            _ => format!("{} d {} h", seconds / 86400, seconds / 3600 % 24),
        })
    }
}

pub(crate) fn parse_duration(text: &str) -> Result<Nanos, String> {
    let ns = humantime::parse_duration(text).ok().and_then(|it| it.as_nanos().try_into().ok());
    ns.ok_or_else(|| format!("`{text}` is not a time with a unit, such as 250ms, 90s or 1.5h"))
}

/// Shows as `1,234,567`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Count(pub u64);

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut digits = self.0.to_string();
        for at in (1..digits.len()).rev().skip(2).step_by(3) {
            digits.insert(at, ',');
        }
        f.pad(&digits)
    }
}

/// `1 block`, `1,200 blocks`, `2 launches`, `3 copies`.
pub(crate) fn counted(count: u64, noun: &str) -> String {
    let (stem, ending) = match noun.strip_suffix('y') {
        _ if count == 1 => (noun, ""),
        Some(stem) if !stem.ends_with('a') => (stem, "ies"),
        _ if noun.ends_with("ch") || noun.ends_with('s') => (noun, "es"),
        _ => (noun, "s"),
    };
    format!("{} {stem}{ending}", Count(count))
}

/// `+1.50 MiB`, `-512 B` or `0`.
pub(crate) fn signed(bytes: i64) -> String {
    match bytes {
        0 => "0".into(),
        _ => format!("{}{}", if bytes < 0 { '-' } else { '+' }, Bytes(bytes.unsigned_abs())),
    }
}

pub(crate) fn change(from: u64, to: u64) -> i64 {
    to.wrapping_sub(from).cast_signed()
}

/// `16.0 MiB a step`, or by the second where there are no steps.
pub(crate) fn pace(bytes_per_step: Option<f64>, bytes_per_second: f64) -> String {
    match bytes_per_step {
        Some(rate) => format!("{} a step", Bytes(rate as u64)),
        None => format!("{} a second", Bytes(bytes_per_second as u64)),
    }
}

/// 0 when `whole` is.
pub(crate) fn share(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { part as f64 / whole as f64 }
}

pub(crate) fn percent(share: f64) -> String {
    if share > 0.0 && share < 0.005 { "<1%".into() } else { format!("{:.0}%", 100.0 * share) }
}

fn three_digits(value: f64, unit: &str) -> String {
    let decimals = usize::from(value < 9.995) + usize::from(value < 99.95);
    format!("{value:.decimals$} {unit}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_in_powers_of_1024() {
        for (text, bytes) in [("1536", 1536), ("2G", 2 << 30), ("1.5 GiB", 3 << 29), ("4kb", 4096)]
        {
            assert_eq!(text.parse(), Ok(Bytes(bytes)));
        }
        for text in ["", "G", "-1", "1X", "1,5G", "99999999999T"] {
            assert!(text.parse::<Bytes>().is_err(), "{text}");
        }
    }

    #[test]
    fn figures_show_three_digits() {
        let sizes = [0, 1023, 1024, 8410112, 296826368].map(|bytes| Bytes(bytes).to_string());
        assert_eq!(sizes, ["0 B", "1023 B", "1.00 KiB", "8.02 MiB", "283 MiB"]);
        let times = [12_500_000, 5400 * SECOND].map(|ns| Duration(ns).to_string());
        assert_eq!(times, ["12.5 ms", "1 h 30 min"]);
        let counts = [counted(1, "copy"), counted(1234567, "copy"), counted(100, "launch")];
        assert_eq!(counts, ["1 copy", "1,234,567 copies", "100 launches"]);
    }
}
