//! Gives the points of a folded stretch the numbers that their records had.

use memtrace_format::Nanos;

use super::Point;

/// Leaves room to keep counting without overflow, whatever a damaged log says.
const HIGHEST_NUMBER: u64 = 1 << 62;

/// Some records' numbers and times. A log that states none is numbered by its nanoseconds.
#[derive(Default)]
pub(crate) struct FoldClock(Vec<Point>);

impl FoldClock {
    pub fn new(ticks: &[(u64, Nanos)]) -> Self {
        let rising = ticks.iter().scan(Point::default(), |last, &(seq, t)| {
            *last = Point { seq: seq.clamp(last.seq, HIGHEST_NUMBER), t: t.max(last.t) };
            Some(*last)
        });
        Self(rising.collect())
    }

    #[inline]
    pub fn at_time(&self, t: Nanos) -> Point {
        Point { seq: self.convert(t, |at| at.t, |at| at.seq), t }
    }

    pub fn at_number(&self, seq: u64) -> Point {
        Point { seq, t: self.convert(seq, |at| at.seq, |at| at.t) }
    }

    /// Between two ticks, records are taken to have come evenly.
    #[inline]
    fn convert(&self, value: u64, from: fn(&Point) -> u64, to: fn(&Point) -> u64) -> u64 {
        let Some(last) = self.0.last() else { return value.min(HIGHEST_NUMBER) };
        if value >= from(last) {
            return to(last);
        }
        let next = self.0.partition_point(|at| from(at) <= value);
        let (before, after) = (next.checked_sub(1).map(|at| self.0[at]), &self.0[next]);
        let before = &before.unwrap_or_default();
        let part = u128::from(value - from(before)) * u128::from(to(after) - to(before));
        to(before) + (part / u128::from(from(after) - from(before))) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_has_no_length() {
        let clock = FoldClock::new(&[(1, 1000), (101, 1100), (201, 9100), (301, 9200)]);

        let numbers = [1000, 1050, 9150, 20_000].map(|t| clock.at_time(t).seq);
        assert_eq!(numbers, [1, 51, 251, 301]);
        assert_eq!([51, 251].map(|seq| clock.at_number(seq).t), [1050, 9150]);
    }

    #[test]
    fn ticks_that_go_back_do_no_harm() {
        let clock = FoldClock::new(&[(u64::MAX, 10), (5, 5), (5, 20)]);
        assert_eq!([0, 15].map(|t| clock.at_time(t).seq), [0, HIGHEST_NUMBER]);
    }
}
