//! How one number, a dim or a count of bytes, follows the size that a program is run at.

/// A convolution's or a pooling's stride is at most this, over all the layers before it.
const LONGEST_STRIDE: i128 = 64;
/// A further point may be this far off the curve.
const TOLERANCE: f64 = 0.02;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Law {
    /// The coefficients of 1, the size and its square.
    Polynomial([f64; 3]),
    /// The size plus `offset`, over `stride`, rounded down.
    Strided { stride: u64, offset: i64 },
}

/// A size, and the number at it.
pub(super) type Point = (u64, u64);

impl Law {
    pub fn at(self, size: u64) -> u64 {
        match self {
            Self::Polynomial([a, b, c]) => {
                (a + (b + c * size as f64) * size as f64 - 1e-6).ceil() as u64
            }
            Self::Strided { stride, offset } => size.saturating_add_signed(offset) / stride,
        }
    }

    /// `points` rise in size. `None` if the number falls, or follows no curve that is known.
    pub fn of_dim(points: &[Point]) -> Option<Self> {
        let (&first, &last) = (points.first()?, points.last()?);
        let (line, square) = (line(first, last), square(first, last));
        let is_whole = |law: &Self| matches!(law, Self::Polynomial(all) if all.iter().all(|it| it.fract() == 0.0));
        // Through two points, a flattened image's square shows only by the line's large intercept.
        let is_square = points.len() == 2 && square.intercept().abs() < -line.intercept() / 4.0;
        let exact = |law: &Self| points.iter().all(|&(size, value)| law.at(size) == value);
        let candidates = [
            Some(square).filter(|_| is_square),
            Some(line).filter(is_whole),
            strided(points),
            Some(line),
        ];
        let law = candidates.into_iter().flatten().find(exact).or_else(|| parabola(points));
        law.filter(|law| last.1 >= first.1 && law.passes_near(points))
    }

    /// The same for a block with no shape, which may be a library's workspace that levels off.
    pub fn of_bytes(points: &[Point]) -> Option<Self> {
        let &[.., before, last] = points else { return None };
        let curve = parabola(points).filter(|law| law.passes_near(points));
        curve.or((last.1 >= before.1).then(|| line(before, last)))
    }

    pub fn proportional((size, value): Point) -> Self {
        line((0, 0), (size, value))
    }

    fn intercept(self) -> f64 {
        match self {
            Self::Polynomial([intercept, ..]) => intercept,
            Self::Strided { stride, offset } => offset as f64 / stride as f64,
        }
    }

    fn passes_near(self, points: &[Point]) -> bool {
        points.iter().all(|&(size, value)| {
            self.at(size).abs_diff(value) as f64 <= 1.0 + TOLERANCE * value as f64
        })
    }
}

fn slope((x0, y0): Point, (x1, y1): Point) -> f64 {
    (y1 as f64 - y0 as f64) / (x1 as f64 - x0 as f64).max(1.0)
}

fn line(first: Point, last: Point) -> Law {
    let slope = slope(first, last);
    Law::Polynomial([first.1 as f64 - slope * first.0 as f64, slope, 0.0])
}

/// With no linear part.
fn square(first: Point, last: Point) -> Law {
    let factor = slope(first, last) / (first.0 as f64 + last.0 as f64);
    Law::Polynomial([first.1 as f64 - factor * (first.0 as f64).powi(2), 0.0, factor])
}

/// Through the first, a middle and the last point. `None` if it bends down.
fn parabola(points: &[Point]) -> Option<Law> {
    let (&[first, _, .., last], middle) = (points, *points.get(points.len() / 2)?) else {
        return None;
    };
    let [x0, x1, x2] = [first, middle, last].map(|point| point.0 as f64);
    let c = (slope(middle, last) - slope(first, middle)) / (x2 - x0);
    let b = slope(first, middle) - c * (x0 + x1);
    (c >= 0.0).then_some(Law::Polynomial([first.1 as f64 - (b + c * x0) * x0, b, c]))
}

/// Of the strides that fit, a power of two with little padding is the likeliest. Of its offsets, the
/// highest never gives too little.
fn strided(points: &[Point]) -> Option<Law> {
    let fitting = (2..=LONGEST_STRIDE).filter_map(|stride| {
        let lowest =
            points.iter().map(|&(size, value)| stride * i128::from(value) - i128::from(size));
        let (low, high) = (lowest.clone().max()?, lowest.min()? + stride - 1);
        let padding = 0.clamp(low, high.max(low)).abs() / stride;
        let doubt = padding + if stride.count_ones() == 1 { 0 } else { 2 };
        (low <= high && padding <= 4).then_some((doubt, stride as u64, high as i64))
    });
    fitting.min().map(|(_, stride, offset)| Law::Strided { stride, offset })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_dims_are_found_from_few_sizes() {
        type Dim = fn(u64) -> u64;
        let dims: [(&[u64], Dim); 8] = [
            (&[2, 4], |_| 768),
            (&[2, 4], |batch| 512 * batch),
            (&[128, 256], |length| length - 1),
            (&[100, 130], |side| side.div_ceil(4)),
            (&[64, 96], |side| side / 32),
            (&[64, 96], |side| (side / 16).pow(2) + 1),
            (&[32, 48, 64], |side| 3 * (side - 2).pow(2)),
            (&[10, 20, 30, 40], |length| length * (length + 1) / 2),
        ];
        for (sizes, dim) in dims {
            let law =
                Law::of_dim(&Vec::from_iter(sizes.iter().map(|&size| (size, dim(size))))).unwrap();
            assert_eq!(law.at(640), dim(640), "{law:?} from {sizes:?}");
        }
    }

    #[test]
    fn a_dim_that_falls_or_jumps_about_has_no_law() {
        assert_eq!(Law::of_dim(&[(2, 800), (4, 400)]), None);
        assert_eq!(Law::of_dim(&[(1, 100), (2, 900), (3, 200), (4, 1000)]), None);
    }
}
