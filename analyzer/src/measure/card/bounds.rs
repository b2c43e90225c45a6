//! A quantity that is known only to lie between two values, and its course over a run.

/// Spans kept of one course. A longer one is kept more coarsely.
const MAX_SPANS: usize = 1 << 13;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Bounds {
    pub low: i64,
    pub high: i64,
}

impl Bounds {
    pub fn exactly(value: i64) -> Self {
        Self { low: value, high: value }
    }

    pub fn hull(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    pub fn minus(self, other: Self) -> Self {
        Self { low: self.low.saturating_sub(other.high), high: self.high.saturating_sub(other.low) }
    }
}

/// Changes that came close together.
#[derive(Clone, Copy, Debug)]
struct Span {
    from: u64,
    until: u64,
    during: Bounds,
    after: Bounds,
}

impl Span {
    fn absorb(&mut self, later: Self) {
        self.from = self.from.min(later.from);
        self.until = later.until;
        self.during = self.during.hull(later.during);
        self.after = later.after;
    }
}

/// Starts at zero. Coarsening widens the bounds around a change, and never makes them wrong.
#[derive(Debug, Default)]
pub(crate) struct Course {
    spans: Vec<Span>,
    /// The longest time that a span is allowed to gather.
    grain: u64,
}

impl Course {
    /// The quantity became `after` at some moment from `from` to `until`.
    pub fn change(&mut self, from: u64, until: u64, after: Bounds) {
        let last = self.spans.last();
        let before = last.map(|span| span.after).unwrap_or_default();
        if before == after {
            return;
        }
        let until = until.max(last.map_or(from, |span| span.until));
        self.push(Span { from, until, during: before.hull(after), after });
        while self.spans.len() > MAX_SPANS {
            self.grain = (until - self.spans[0].from) / (MAX_SPANS as u64 / 4) + self.grain + 1;
            std::mem::take(&mut self.spans).into_iter().for_each(|span| self.push(span));
        }
    }

    #[inline]
    fn push(&mut self, span: Span) {
        let grain = self.grain;
        let joins =
            |last: &Span, span: &Span| span.from <= last.until || span.until - last.from <= grain;
        match self.spans.last_mut() {
            Some(last) if joins(last, &span) => last.absorb(span),
            _ => return self.spans.push(span),
        }
        while let [.., before, last] = &mut self.spans[..]
            && joins(before, last)
        {
            before.absorb(*last);
            self.spans.pop();
        }
    }

    /// Every value that the quantity may have had from `from` to `until`.
    pub fn between(&self, from: u64, until: u64) -> Bounds {
        let first = self.spans.partition_point(|span| span.until < from);
        let before = self.spans[..first].last().map(|span| span.after).unwrap_or_default();
        let within = self.spans[first..].iter().take_while(|span| span.from <= until);
        within.fold(before, |bounds, span| bounds.hull(span.during))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn is_exact_away_from_a_change() {
        let mut course = Course::default();
        course.change(10, 20, Bounds::exactly(5));
        course.change(50, 60, Bounds::exactly(2));
        assert_eq!(course.between(0, 9), Bounds::exactly(0));
        assert_eq!(course.between(15, 15), Bounds { low: 0, high: 5 });
        assert_eq!(course.between(21, 49), Bounds::exactly(5));
        assert_eq!(course.between(61, 99), Bounds::exactly(2));
    }

    #[test]
    fn a_long_course_stays_small_and_true() {
        let mut course = Course::default();
        (1..50_000).for_each(|n| course.change(10 * n, 10 * n + 1, Bounds::exactly(n as i64)));
        assert!(course.spans.len() <= MAX_SPANS);
        for n in (1..50_000).step_by(97) {
            let Bounds { low, high } = course.between(10 * n + 5, 10 * n + 5);
            assert!((low..=high).contains(&(n as i64)) && high - low < 100, "{low} {n} {high}");
        }
    }
}
