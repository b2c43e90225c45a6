//! Means, deviations and correlation of a series of pairs, without keeping the pairs.

/// Updated by Welford's method, which stays exact where sums of squares would cancel.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct PairStats {
    count: u64,
    mean: (f64, f64),
    /// Sums of products of distances from the means.
    xx: f64,
    xy: f64,
    yy: f64,
}

impl PairStats {
    pub fn add(&mut self, x: f64, y: f64) {
        self.count += 1;
        let (dx, dy) = (x - self.mean.0, y - self.mean.1);
        self.mean = (self.mean.0 + dx / self.count as f64, self.mean.1 + dy / self.count as f64);
        self.xx += dx * (x - self.mean.0);
        self.xy += dx * (y - self.mean.1);
        self.yy += dy * (y - self.mean.1);
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn mean_x(&self) -> f64 {
        self.mean.0
    }

    pub fn mean_y(&self) -> f64 {
        self.mean.1
    }

    pub fn deviation_x(&self) -> f64 {
        self.deviation(self.xx)
    }

    pub fn deviation_y(&self) -> f64 {
        self.deviation(self.yy)
    }

    /// The sample's standard deviation.
    fn deviation(&self, squares: f64) -> f64 {
        (squares / self.count.saturating_sub(1).max(1) as f64).sqrt()
    }

    /// Pearson's r. `None` if either side never varies.
    pub fn correlation(&self) -> Option<f64> {
        (self.xx > 0.0 && self.yy > 0.0).then(|| self.xy / (self.xx * self.yy).sqrt())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_values_keep_their_small_differences() {
        let mut series = PairStats::default();
        [(1.0, 3.0), (2.0, 1.0), (3.0, 2.0)].iter().for_each(|(x, y)| series.add(1e15 + x, *y));
        assert_eq!((series.mean_y(), series.deviation_x()), (2.0, 1.0));
        assert_eq!(series.correlation(), Some(-0.5));
    }
}
