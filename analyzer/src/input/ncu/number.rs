//! Numbers and units as `ncu` prints them, which follows the locale of its user.

use anyhow::{Result, anyhow, bail};

/// Which of `.` and `,` starts a fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Decimal {
    Point,
    Comma,
}

impl Decimal {
    /// The mark that `cell` proves. `1,024` and `1.024` prove nothing.
    pub fn proven_by(cell: &str) -> Option<Self> {
        let number = figure(cell);
        let last = number.rfind(['.', ','])?;
        let (before, after) = (&number[..last], &number[last + 1..]);
        let (mark, other) = match &number[last..=last] {
            "." => (Self::Point, Self::Comma),
            _ => (Self::Comma, Self::Point),
        };
        let groups = !before.starts_with('0') && after.len() == 3;
        match (mark.read(number), other.read(number).filter(|_| groups)) {
            (Some(_), None) => Some(mark),
            (None, Some(_)) => Some(other),
            _ => None,
        }
    }

    fn read(self, number: &str) -> Option<f64> {
        let (mark, separator) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let (whole, fraction) = number.split_once(mark).unwrap_or((number, ""));
        // A file in a legacy encoding has U+FFFD for its no-break space or apostrophe.
        let marks = [separator, ' ', '\'', '’', '\u{a0}', '\u{202f}', '\u{fffd}'];
        let groups: Vec<&str> = whole.split(marks).collect();
        if let [first, middle @ .., last] = &groups[..] {
            // Indian locales group by two above the first thousand.
            let leads = (1..=3).contains(&first.trim_start_matches('-').len());
            let fits = middle.iter().all(|group| matches!(group.len(), 2 | 3));
            (leads && fits && last.len() == 3).then_some(())?;
        }
        let point = if fraction.is_empty() { "" } else { "." };
        let value: f64 = format!("{}{point}{fraction}", groups.concat()).parse().ok()?;
        value.is_finite().then_some(value)
    }
}

/// `--print-metric-instances` puts a list in brackets after the total.
fn figure(cell: &str) -> &str {
    cell.split('(').next().unwrap_or(cell).trim().trim_end_matches('%').trim_end()
}

/// `None` where the profiler had no value. With no known mark, both readings must agree.
pub(super) fn parse(cell: &str, decimal: Option<Decimal>) -> Result<Option<f64>> {
    let number = figure(cell.trim_start_matches("(!)"));
    let absent = ["", "-", "n/a", "#n/a", "nan", "-nan", "inf", "-inf", "no data"];
    if absent.iter().any(|word| number.eq_ignore_ascii_case(word)) {
        return Ok(None);
    }
    let value = match decimal {
        Some(decimal) => decimal.read(number),
        None => match (Decimal::Point.read(number), Decimal::Comma.read(number)) {
            (Some(one), Some(other)) if one != other => {
                bail!("{cell:?} may be {one} or {other}; export the report again with LC_ALL=C")
            }
            (one, other) => one.or(other),
        },
    };
    value.map(Some).ok_or_else(|| anyhow!("{cell:?} is not a number"))
}

/// What a metric measures, and so which units it may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dimension {
    Nanoseconds,
    Bytes,
    BytesPerSecond,
    Percent,
    /// `ncu` never scales a count, and its units for them are not to be trusted.
    Count,
}

impl Dimension {
    /// What to multiply a value in `unit` by, if that is a unit of this dimension.
    pub fn scale(self, unit: &str) -> Option<f64> {
        match self {
            Self::Count => Some(1.0),
            Self::Percent => matches!(unit, "%" | "").then_some(1.0),
            Self::Bytes => {
                let prefix = unit.strip_suffix("byte").or(unit.strip_suffix("bytes"))?;
                let power = ["", "K", "M", "G", "T"].iter().position(|known| *known == prefix)?;
                Some(1000_f64.powi(power as i32))
            }
            Self::Nanoseconds => match unit.strip_suffix("second").or(unit.strip_suffix('s'))? {
                "n" => Some(1.0),
                "u" | "µ" | "μ" | "\u{fffd}" => Some(1e3),
                "m" => Some(1e6),
                "" => Some(1e9),
                _ => None,
            },
            Self::BytesPerSecond => {
                let (bytes, time) = unit.split_once('/')?;
                Some(Self::Bytes.scale(bytes)? * (1e9 / Self::Nanoseconds.scale(time)?))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_each_locale() {
        for (cell, mark) in [
            ("1,234,567.5", Decimal::Point),
            ("12,34,567.5", Decimal::Point),
            ("1'234'567.5", Decimal::Point),
            ("1.234.567,5", Decimal::Comma),
            ("1\u{202f}234\u{202f}567,5", Decimal::Comma),
            ("1234567,5 (1; 2)", Decimal::Comma),
        ] {
            assert_eq!(Decimal::proven_by(cell), Some(mark), "{cell}");
            assert_eq!(parse(cell, Some(mark)).unwrap(), Some(1_234_567.5), "{cell}");
        }
        assert_eq!(Decimal::proven_by("1.234.567"), Some(Decimal::Comma));
        assert_eq!(Decimal::proven_by("0,125"), Some(Decimal::Comma));
        assert_eq!(Decimal::proven_by("127.0.0.1"), None);
    }

    #[test]
    fn never_guesses() {
        assert_eq!(Decimal::proven_by("1,024"), None);
        assert!(parse("1,024", None).unwrap_err().to_string().contains("LC_ALL=C"));
        assert!(parse("12,5", Some(Decimal::Point)).is_err());
        assert_eq!(parse("(!) n/a", None).unwrap(), None);
    }

    #[test]
    fn scales_old_and_new_units() {
        assert_eq!(Dimension::Nanoseconds.scale("usecond"), Some(1e3));
        assert_eq!(Dimension::Nanoseconds.scale("ms"), Some(1e6));
        assert_eq!(Dimension::Bytes.scale("Kbyte"), Some(1e3));
        assert_eq!(Dimension::BytesPerSecond.scale("Gbyte/second"), Some(1e9));
        assert_eq!(Dimension::BytesPerSecond.scale("%"), None);
    }
}
